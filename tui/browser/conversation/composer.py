"""Where prompts are typed. Its border says what sending will do."""

from dataclasses import dataclass

from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from turnback.storage.config import PermissionMode
from turnback.storage.text import one_line
from turnback.tui import keys
from turnback.tui.terminal import edit_text

_MODES: tuple[PermissionMode, ...] = ("default", "acceptEdits", "plan")


class Composer(TextArea):
    BINDINGS = keys.bindings(keys.COMPOSER)

    @dataclass
    class Closed(Message):
        text: str
        mode: PermissionMode
        sent: bool  # rather than put away

    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self.display = False
        self.cursor_blink = False
        self.mode: PermissionMode = "default"
        self._modes = _MODES
        self._details = ""
        self._may_be_empty = False

    def arm(
        self,
        title: str,
        details: str,
        text: str,
        mode: PermissionMode,
        *,
        replaceable: bool,
        may_be_empty: bool,
    ) -> None:
        self.border_title = Content(one_line(title))
        self.placeholder = "Type a prompt"
        if may_be_empty:
            self.placeholder += f", or press {keys.first_of('send')} to fork without one"
        self._details, self._may_be_empty = details, may_be_empty
        self._modes = tuple(dict.fromkeys((mode, *_MODES)))
        self._set_mode(mode)
        self.load_text(text)
        self.move_cursor(self.document.end)
        if replaceable:
            self.select_all()
        self.display = True

    def hide(self) -> None:
        self.display = False

    # These keys have priority, so letters typed just before them may still be in the queue.
    def action_send(self) -> None:
        self.call_later(self._close, sent=True)

    def action_put_away(self) -> None:
        self.call_later(self._close, sent=False)

    def action_newline(self) -> None:
        self.call_later(
            lambda: self.replace("\n", *self.selection, maintain_selection_offset=False)
        )

    def _close(self, *, sent: bool) -> None:
        if not sent or self.text.strip() or self._may_be_empty:
            self.post_message(
                self.Closed(self.text.strip() if sent else self.text, self.mode, sent)
            )

    def action_mode(self) -> None:
        self._set_mode(self._modes[(self._modes.index(self.mode) + 1) % len(self._modes)])

    def action_editor(self) -> None:
        async def edit() -> None:
            self.load_text(await edit_text(self.app, self.text))
            self.move_cursor(self.document.end)

        self.run_worker(edit())

    def _set_mode(self, mode: PermissionMode) -> None:
        self.mode = mode
        self.border_subtitle = Content(one_line(f"{mode} mode · {self._details}"))
