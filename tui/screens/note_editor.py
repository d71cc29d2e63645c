"""A few lines of text to write or edit: a note, a comment or a commit's message."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.widgets import TextArea

from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.dialogs import Dialog


class NoteEditor(Dialog[str]):
    def __init__(self, note: str, title: str, told: Sequence[str] = ()) -> None:
        accept, newline = keys.first_of("send"), keys.first_of("newline")
        hint = f"{accept} ok · {newline} new line · f7 selects all · esc cancel"
        super().__init__(title, told, hint)
        self.text = TextArea(note, id="note", highlight_cursor_line=False)
        self.text.cursor_blink = False

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.text

    def on_mount(self) -> None:
        self.text.move_cursor(self.text.document.end)

    def handlers(self) -> Handlers:
        return super().handlers() | {"send": self.accept, "newline": self.break_line}

    def accept(self) -> None:
        self.dismiss(self.text.text.strip())

    def break_line(self) -> None:
        self.text.insert("\n")
