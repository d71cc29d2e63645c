"""The dialogs around attempts: what will run, and the note for the winner."""

import math
import re

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label, TextArea

from turnback.engine.trials.attempts import Trial
from turnback.storage.errors import BadRequest
from turnback.tui import keys
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Dialog
from turnback.tui.themes import palette_of


class TrialForm(Dialog[Trial]):
    """Says what would run as each field is typed, so nothing starts that was not shown."""

    BINDINGS = [  # with priority, what is typed ahead lands in the next field
        Binding("tab,down", "app.focus_next", show=False, priority=True),
        Binding("shift+tab,up", "app.focus_previous", show=False, priority=True),
    ]

    def __init__(self, title: str, trial: Trial, first_number: int, usual_times: int) -> None:
        """`usual_times` is how often one prompt runs on one model, if no number is typed."""
        super().__init__(title, ["…"], "enter starts · tab next field · esc back")
        self.given, self.first_number, self.usual_times = trial, first_number, usual_times
        self.told.add_class("-with-choices")
        budget = f"{trial.total_budget_usd:g}" if trial.total_budget_usd else ""
        self.fields = {
            "Times each": Input(),
            "Models": Input(placeholder="such as: sonnet opus haiku"),
            "Check": Input(trial.check, placeholder="such as: pytest -q"),
            "At once": Input(str(trial.at_once)),
            "Total in $": Input(budget, placeholder="no limit"),
        }

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            for label, field in self.fields.items():
                field.cursor_blink = False
                yield Horizontal(Label(label), field, classes="field")

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        try:
            told, ink = "\n".join(self._trial().described(self.first_number)), None
        except BadRequest as error:
            told, ink = str(error), palette_of(self.app).bad

        def lines(width: int) -> list[Text]:
            return wrapped(told, width, ink or "")

        self.told.show(lines)

    def on_input_submitted(self) -> None:
        try:
            self.dismiss(self._trial())
        except BadRequest:
            self.app.bell()

    def _trial(self) -> Trial:
        times, models, check, at_once, total = (f.value.strip() for f in self.fields.values())
        named = tuple(filter(None, re.split(r"[\s,]+", models)))
        usual = self.usual_times if len(self.given.prompts) == 1 and len(named) < 2 else 1
        self.fields["Times each"].placeholder = str(usual)
        return Trial(
            self.given.prompts,
            self.given.settings,
            _whole(times, "Times each") if times else usual,
            _whole(at_once, "At once"),
            named,
            _dollars(total) if total else None,
            check,
        )


class NoteEditor(Dialog[str]):
    BINDINGS = keys.bindings(tuple(key for key in keys.COMPOSER if key.id in ("send", "newline")))

    def __init__(self, note: str) -> None:
        told = ["It goes to the model with your next prompt. Empty it to send none."]
        hint = f"enter ok · {keys.first_of('newline')} new line · f7 selects all · esc cancel"
        super().__init__("Tell it what else was tried", told, hint)
        self.text = TextArea(note, id="note", highlight_cursor_line=False)
        self.text.cursor_blink = False

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.text

    def on_mount(self) -> None:
        self.text.move_cursor(self.text.document.end)

    def action_send(self) -> None:
        self.dismiss(self.text.text.strip())

    def action_newline(self) -> None:
        self.text.insert("\n")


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
