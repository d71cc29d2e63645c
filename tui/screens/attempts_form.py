"""The form that says which attempts will run."""

import math
import re
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label, Static

from turnback.engine.forking.start import Files, Start
from turnback.engine.trials.attempts import Batch
from turnback.storage.errors import BadRequest
from turnback.storage.notices import Kind, texts
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.screens.dialogs import Dialog
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, paging_keys


class Order(NamedTuple):
    """The attempts that the person asked for, and the files that all of them start from."""

    batch: Batch
    files: Files


class AttemptsForm(Dialog[Order]):
    """Says what would run as each field is typed, so nothing starts that was not shown."""

    DEFAULT_CSS = "AttemptsForm #about-files { max-height: 20vh; margin-left: 13; }"

    def __init__(
        self, batch: Batch, start: Start, after: int, first_number: int, usual_times: int
    ) -> None:
        """`usual_times` is how often one prompt runs on one model, if no number is typed."""
        title = f"Attempts after turn {after}" if after else "Attempts from the start"
        super().__init__(title, ["…"], "enter starts · tab next field · esc back")
        self._start, self._offered = start, files_to_start_from(start, after)
        self._files: Files = "now" if "now" in start.trees else "turn"
        self._files_name = Static()
        self._about_files = Lines(id="about-files", has_cursor=False)
        self._about_files.can_focus = False
        self.given, self.first_number, self.usual_times = batch, first_number, usual_times
        self.told.add_class("-with-choices")
        budget = f"{batch.total_budget_usd:g}" if batch.total_budget_usd else ""
        self.fields = {
            "Times each": Input(),
            "Models": Input(placeholder="such as: sonnet opus haiku"),
            "Check": Input(batch.check, placeholder="such as: pytest -q"),
            "At once": Input(str(batch.at_once)),
            "Total in $": Input(budget, placeholder="no limit"),
        }

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            for label, field in self.fields.items():
                field.cursor_blink = False
                yield Horizontal(Label(label), field, classes="field")
            if self._offered:
                yield Horizontal(Label("Start from"), self._files_name, classes="field")
            yield self._about_files

    def handlers(self) -> Handlers:
        return super().handlers() | {"other_files": self._take_other_files}

    def why_not(self, name: str) -> str:
        if name == "other_files" and not self._offered:
            return "There are no other files to start from."
        return ""

    def fixed_keys(self) -> Handlers:
        """The focus moves at once, so what is typed ahead lands in the next field."""
        forward, back = self.focus_next, self.focus_previous
        moves: Handlers = {"tab": forward, "down": forward, "shift+tab": back, "up": back}
        moves |= paging_keys(self._about_files)
        return super().fixed_keys() | moves | {"enter": self._accept}

    def on_mount(self) -> None:
        self.on_input_changed()
        self._show_files()

    def on_input_changed(self) -> None:
        try:
            told, ink = "\n".join(self._batch().described(self.first_number)), None
        except BadRequest as error:
            told, ink = str(error), palette_of(self.app).bad

        def lines(width: int) -> list[Text]:
            return wrapped(told, width, ink or "")

        self.told.show(lines)

    def _accept(self) -> None:
        try:
            self.dismiss(Order(self._batch(), self._files))
        except BadRequest:
            self.app.bell()

    def _take_other_files(self) -> None:
        """Goes on to the next of the files that the attempts could start from."""
        if choices := list(self._offered):
            self._files = choices[(choices.index(self._files) + 1) % len(choices)]
            self._show_files()

    def _show_files(self) -> None:
        """Names the chosen files, what is unknown of them, and what has changed since the turn."""
        palette = palette_of(self.app)
        if self._offered:
            way = plain(f" · {keys.first_of('other_files')} changes that", palette.muted)
            self._files_name.update(Text.assemble(f" {self._offered[self._files]}", way))
        told = [(gap, palette.warning) for gap in self._start.trees[self._files].gaps]
        told += [(change, palette.muted) for change in texts(self._start.since)]
        self._about_files.display = bool(told)
        self._about_files.show(
            lambda width: [line for text, ink in told for line in wrapped(text, width, ink)]
        )

    def _batch(self) -> Batch:
        """The attempts that the fields describe. It raises BadRequest for a mistyped field."""
        times, models, check, at_once, total = (f.value.strip() for f in self.fields.values())
        named = tuple(filter(None, re.split(r"[\s,]+", models)))
        usual = self.usual_times if len(self.given.prompts) == 1 and len(named) < 2 else 1
        self.fields["Times each"].placeholder = str(usual)
        return Batch(
            self.given.prompts,
            self.given.settings,
            _whole(times, "Times each") if times else usual,
            _whole(at_once, "At once"),
            named,
            _dollars(total) if total else None,
            check,
        )


def files_to_start_from(start: Start, after: int) -> dict[Files, str]:
    """The files that a worktree could start from, with their names. Empty if they are all alike."""
    causes = {notice.kind for notice in start.since}
    if not causes:
        return {}
    offered: dict[Files, str] = {"now": "the files as they are now"}
    if causes > {Kind.EDITED_SINCE}:  # with only your edits, these would be today's files
        offered["edited"] = f"turn {after}'s files, with your edits"
    offered["turn"] = f"turn {after}'s files"
    return offered


def _whole(typed: str, name: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,5}", typed):
        raise BadRequest(f"“{name}” should be a whole number, from 1.")
    return int(typed)


def _dollars(typed: str) -> float:
    try:
        amount = float(typed.removeprefix("$"))
    except ValueError:
        amount = 0
    if not 0 < amount < math.inf:
        raise BadRequest("The total should be an amount such as 2.50, or empty for no limit.")
    return amount
