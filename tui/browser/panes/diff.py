"""The diff of the file that the cursor is on in Changes."""

from textual.message import Message

from turnback.tui import keys
from turnback.tui.widgets.diff_view import DiffView

_PAN = 20  # columns


class DiffPane(DiffView):
    BINDINGS = keys.bindings(keys.DIFF)

    class PastEdge(Message):
        def __init__(self, step: int) -> None:
            super().__init__()
            self.step = step

    @property
    def shows_cursor(self) -> bool:
        return self.has_cursor and self.has_focus

    def action_hunk_down(self) -> None:
        if not self.go_to_hunk(1):
            self.post_message(self.PastEdge(1))

    def action_hunk_up(self) -> None:
        if not self.go_to_hunk(-1):
            self.post_message(self.PastEdge(-1))

    def action_diff_right(self) -> None:
        self.pan(_PAN)

    def action_diff_left(self) -> None:
        self.pan(-_PAN)

    def action_choose(self) -> None:
        """There is nothing deeper to go to."""
