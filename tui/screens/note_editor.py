"""A few lines of text to write or edit: a note, a comment or a commit's message."""

import asyncio
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.widgets import TextArea

from turnback.tui import keys
from turnback.tui.screens.dialogs import Dialog


class NoteEditor(Dialog[str]):
    BINDINGS = keys.bindings(tuple(key for key in keys.COMPOSER if key.id in ("send", "newline")))

    def __init__(self, note: str, title: str, told: Sequence[str] = ()) -> None:
        hint = f"enter ok · {keys.first_of('newline')} new line · f7 selects all · esc cancel"
        super().__init__(title, told, hint)
        self.text = TextArea(note, id="note", highlight_cursor_line=False)
        self.text.cursor_blink = False

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.text

    def on_mount(self) -> None:
        self.text.move_cursor(self.text.document.end)

    async def action_send(self) -> None:
        """This key has priority, so it first waits for the characters that were typed before it."""
        typed = asyncio.Event()
        if self.text.call_later(typed.set):
            await typed.wait()
        self.dismiss(self.text.text.strip())

    def action_newline(self) -> None:
        self.text.insert("\n")
