"""The diff of the file that the cursor is on in Changes."""

from functools import partial

from textual.message import Message

from turnback.tui.dispatch import Handlers
from turnback.tui.widgets.diff_view import DiffView

_PAN = 20  # columns


class DiffPane(DiffView):
    class PastEdge(Message):
        def __init__(self, step: int) -> None:
            super().__init__()
            self.step = step

    @property
    def shows_cursor(self) -> bool:
        return self.has_cursor and self.has_focus

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "hunk_down": partial(self._step_hunk, 1),
            "hunk_up": partial(self._step_hunk, -1),
            "diff_right": partial(self.pan, _PAN),
            "diff_left": partial(self.pan, -_PAN),
        }

    def choose(self) -> None:
        """Does nothing, since there is nothing deeper to go to."""

    def _step_hunk(self, step: int) -> None:
        """Goes to the next or the previous hunk, or asks for the file that has it."""
        if not self.go_to_hunk(step):
            self.post_message(self.PastEdge(step))
