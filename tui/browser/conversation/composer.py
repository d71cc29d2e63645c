"""Where prompts are typed. It edits text, and leaves what the other keys mean to its owner."""

import re
from collections.abc import Callable
from functools import partial

from textual import events
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from turnback.storage.strings import count
from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.terminal import edit_text

_MOST_LINES, _MOST_CHARACTERS = 8, 1000
_LABEL = re.compile(r"\[paste \d+: \d[\d,]* \w+\]")


class _Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def folded(self, pasted: str) -> str:
        """Returns a small paste as it is. A large one is kept here, and its label is returned."""
        text = pasted.replace("\r\n", "\n").replace("\r", "\n")  # terminals paste line ends as CR
        lines = len(text.splitlines())
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        label = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def unfolded(self, text: str) -> str:
        """The text with each label replaced by its paste."""
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def spans(self, line: str) -> list[tuple[int, int]]:
        """The start and end columns of each paste's label in a line."""
        return [label.span() for label in _LABEL.finditer(line) if label[0] in self._texts]


class Composer(TextArea, TakesKeys):
    """`other_handlers` gives the handlers of the composer's keys that do more than edit text."""

    def __init__(
        self, other_handlers: Callable[[], Handlers], takes_digit: Callable[[int], bool]
    ) -> None:
        super().__init__(highlight_cursor_line=False)
        self.display = False
        self.cursor_blink = False
        self._pastes = _Pastes()
        self._other_handlers, self._takes_digit = other_handlers, takes_digit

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

    def put(self, text: str, *, replaceable: bool = False) -> None:
        """Replaces the text. If it is `replaceable`, it is selected, so that typing replaces it."""
        self.load_text(text)
        self.move_cursor(self.document.end)
        if replaceable:
            self.select_all()

    def replace_before_cursor(self, length: int, text: str) -> None:
        row, column = self.cursor_location
        self.replace(text, (row, column - length), (row, column), maintain_selection_offset=False)

    def edit(self, edit: Edit) -> EditResult:
        """Widens an edit to whole labels of pastes, so that a slip cannot lose a paste unseen."""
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

    def handlers(self) -> Handlers:
        own: Handlers = {
            "newline": partial(self._type, "\n"),
            "unfold": self._unfold_pastes,
            "editor": self._open_editor,
        }
        return self._other_handlers() | own

    def _unfold_pastes(self) -> None:
        self.put(self.prompt)

    def _open_editor(self) -> None:
        self.run_worker(self._edit_outside())

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    async def _edit_outside(self) -> None:
        self.put(await edit_text(self.app, self.prompt))
