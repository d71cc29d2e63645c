"""The files that the selected turn changed."""

from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from turnback.storage.text import from_home
from turnback.storage.transcripts.model import FileChange
from turnback.tui.browser.panes.list_pane import ListPane
from turnback.tui.browser.selection import Selection
from turnback.tui.drawing.lines import change_counts, plain, spread

if TYPE_CHECKING:
    from turnback.engine.files.deltas.reader import Summary

_UNDONE = {"no": "", "partly": " · part undone", "yes": " · undone"}


class ChangeList(ListPane):
    def __init__(self) -> None:
        super().__init__("Changes")
        self._turn: tuple[str, int] | None = None
        self._summary: Summary | None = None

    @property
    def files(self) -> tuple[FileChange, ...]:
        return self._summary.files if self._summary else ()

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus and bool(self.files)

    def show(self, selection: Selection, summary: "Summary | None") -> None:
        """There is no `summary` while it is being worked out, or while the turn runs."""
        branch, number = selection
        turn = (branch.id, number) if branch and number else None
        if (turn, summary) == (self._turn, self._summary):
            return
        cursor = self.cursor if turn == self._turn else 0
        self._turn, self._summary = turn, summary
        undone = _UNDONE[summary.undone] if summary else ""
        self.border_title = f"Changes · turn {number}{undone}" if turn else "Changes"
        self.reset(max(1, len(self.files)) if summary else 0, cursor)
        self.reveal_cursor()

    def draw(self, index: int, width: int) -> Text:
        assert self._summary
        palette = self.palette
        if not self.files:
            # Only snapshots see what a shell command did.
            is_sure = self._summary.coverage == "workspace"
            return Text(" No file changed" if is_sure else " No edits recorded", palette.faint)
        file = self.files[index]
        counts = Text.assemble(change_counts(file.added, file.removed, palette), " ")
        path = _tail(plain(from_home(file.path)).plain, width - counts.cell_len - 1)
        folder, slash, name = path.rpartition("/")
        left = Text.assemble(" ", (folder + slash, palette.muted), name)
        if self._summary.undone == "yes":
            left.stylize(palette.muted + Style(strike=True), 1)
        return spread(left, counts, width)


def _tail(path: str, width: int) -> str:
    """Cut from the left, since the file's name says the most."""
    if cell_len(path) <= width:
        return path
    path = path[-max(1, width) :]
    while path and cell_len(path) >= width:
        path = path[1:]
    return f"…{path}"
