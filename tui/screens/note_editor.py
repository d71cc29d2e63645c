"""The note that tells a winner what else was tried."""

from textual.app import ComposeResult
from textual.widgets import TextArea

from turnback.tui import keys
from turnback.tui.screens.dialogs import Dialog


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
