"""Where prompts are typed. It edits text, and leaves what the other keys mean to its owner."""

from collections.abc import Awaitable, Callable

from textual import events
from textual.binding import Binding
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from turnback.tui import keys
from turnback.tui.browser.conversation.pastes import Pastes
from turnback.tui.terminal import edit_text


class Composer(TextArea):
    """`on_action` is called and not sent a message, so the next letter finds its work done."""

    BINDINGS = [
        Binding(
            key.keys, f"press('{key.id}')", key.label, tooltip=key.help, id=key.id, priority=True
        )
        for key in keys.COMPOSER
    ]

    def __init__(
        self, on_action: Callable[[str], Awaitable[None]], takes_digit: Callable[[int], bool]
    ) -> None:
        super().__init__(highlight_cursor_line=False)
        self.display = False
        self.cursor_blink = False
        self._pastes = Pastes()
        self._on_action, self._takes_digit = on_action, takes_digit

    @property
    def prompt(self) -> str:
        """The text, with its pastes in full."""
        return self._pastes.unfolded(self.text)

    @property
    def has_paste(self) -> bool:
        return any(map(self._pastes.spans, self.document.lines))

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def is_on_first_row(self) -> bool:
        return self.navigator.is_first_wrapped_line(self.cursor_location)

    @property
    def is_on_last_row(self) -> bool:
        return self.navigator.is_last_wrapped_line(self.cursor_location)

    def put(self, text: str, *, replaceable: bool = False) -> None:
        self.load_text(text)
        self.move_cursor(self.document.end)
        if replaceable:
            self.select_all()

    def replace_before_cursor(self, length: int, text: str) -> None:
        row, column = self.cursor_location
        self.replace(text, (row, column - length), (row, column), maintain_selection_offset=False)

    def edit(self, edit: Edit) -> EditResult:
        """A paste's label is edited as one character, or a slip would lose the paste unseen."""
        (top, left), (bottom, right) = edit.top, edit.bottom
        is_insertion = edit.top == edit.bottom
        for start, end in self._pastes.spans(self.document[top]):
            if start < left < end:
                left = end if is_insertion else start
        for start, end in self._pastes.spans(self.document[bottom]):
            if start < right < end:
                right = end
        if ((top, left), (bottom, right)) != (edit.top, edit.bottom):
            edit = Edit(edit.text, (top, left), (bottom, right), False)
        return super().edit(edit)

    async def _on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self._type(self._pastes.folded(event.text))

    async def _on_key(self, event: events.Key) -> None:
        is_number = event.key.isdecimal() and not self.text
        if is_number and self._takes_digit(int(event.key)):
            event.prevent_default().stop()

    def action_press(self, action: str) -> None:
        """These keys have priority, so letters typed just before may still be in the queue."""
        self.call_later(self._press, action)

    async def _press(self, action: str) -> None:
        if action == "newline":
            self._type("\n")
        elif action == "unfold":
            self.put(self.prompt)
        elif action == "editor":
            self.run_worker(self._edit_outside())
        else:
            await self._on_action(action)

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    async def _edit_outside(self) -> None:
        self.put(await edit_text(self.app, self.prompt))
