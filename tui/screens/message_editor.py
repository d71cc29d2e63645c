"""A commit's message, to edit or to have drafted by the session that wrote the lines."""

from collections.abc import Awaitable, Callable, Sequence

from rich.style import Style
from textual.app import ComposeResult
from textual.widgets import Static

from turnback.engine.review.asked_message import AskedMessage
from turnback.storage.errors import Failure, explain
from turnback.storage.strings import dollars
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.lines import plain
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import run_later


class MessageEditor(NoteEditor):
    def __init__(
        self,
        message: str,
        title: str,
        told: Sequence[str],
        ask: Callable[[], Awaitable[AskedMessage]] | None,
    ) -> None:
        """`ask` is None if no session wrote the lines."""
        super().__init__(message, title, told)
        self._ask = ask
        self._status = Static()
        self._status.display = bool(ask)

    @property
    def _is_asking(self) -> bool:
        return self.text.read_only

    def compose(self) -> ComposeResult:
        with self.box:
            yield self.told
            yield self.text
            yield self._status

    def on_mount(self) -> None:
        self._offer_asking()

    def handlers(self) -> Handlers:
        return super().handlers() | {"ask_message": self._ask_session}

    def _ask_session(self) -> None:
        """Starts asking for a message. The text cannot be edited until the answer is there."""
        if self._ask and not self._is_asking:
            self.text.read_only = True
            self._tell("Asking the session… · esc cancels", palette_of(self.app).warning)
            run_later(self, self._take_answer, "ask")

    def accept(self) -> None:
        if not self._is_asking:
            super().accept()

    def break_line(self) -> None:
        if not self._is_asking:
            super().break_line()

    def close(self) -> None:
        if self._is_asking:
            self.workers.cancel_group(self, "ask")
            self.text.read_only = False
            self._offer_asking()
        else:
            super().close()

    async def _take_answer(self) -> None:
        assert self._ask
        palette = palette_of(self.app)
        try:
            asked = await self._ask()
        except (Failure, OSError) as error:
            self._tell(explain(error), palette.bad)
        else:
            self.text.history.checkpoint()
            self.text.replace(asked.text, (0, 0), self.text.document.end)
            self._tell(f"Drafted for {dollars(asked.cost)}. ctrl+z takes it back.", palette.muted)
        self.text.read_only = False

    def _offer_asking(self) -> None:
        offer = f"{keys.first_of('ask_message')} asks the session that wrote it for a message."
        self._tell(offer, palette_of(self.app).muted)

    def _tell(self, text: str, ink: Style) -> None:
        self._status.update(plain(text, ink))
