"""The form that says which attempts will run."""

import math
import re

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from turnback.engine.trials.attempts import Batch
from turnback.storage.errors import BadRequest
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Dialog
from turnback.tui.themes import palette_of


class AttemptsForm(Dialog[Batch]):
    """Says what would run as each field is typed, so nothing starts that was not shown."""

    def __init__(self, title: str, batch: Batch, first_number: int, usual_times: int) -> None:
        """`usual_times` is how often one prompt runs on one model, if no number is typed."""
        super().__init__(title, ["…"], "enter starts · tab next field · esc back")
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

    def fixed_keys(self) -> Handlers:
        """These move the focus at once, so what is typed ahead lands in the next field."""
        forward, back = self.focus_next, self.focus_previous
        return {"tab": forward, "down": forward, "shift+tab": back, "up": back}

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        try:
            told, ink = "\n".join(self._batch().described(self.first_number)), None
        except BadRequest as error:
            told, ink = str(error), palette_of(self.app).bad

        def lines(width: int) -> list[Text]:
            return wrapped(told, width, ink or "")

        self.told.show(lines)

    def on_input_submitted(self) -> None:
        try:
            self.dismiss(self._batch())
        except BadRequest:
            self.app.bell()

    def _batch(self) -> Batch:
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
