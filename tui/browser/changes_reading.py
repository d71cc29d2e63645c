"""What Changes, its diff and the transcript read of one branch's files."""

from collections.abc import Sequence

from turnback.engine.files.branch_files import BranchFiles, files_of
from turnback.engine.files.diff import Changes, FileDiff, branch_changes, span_changes, turn_changes
from turnback.engine.files.line_counts import (
    Summary,
    counted,
    counted_by_command,
    summary_with_moves,
)
from turnback.engine.files.moved_files import with_moves
from turnback.engine.files.others import with_others
from turnback.engine.operations.redo import next_to_redo
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.text.diff import Diff
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import FileChange
from turnback.tui.browser.panes.changes import Listed, Scope
from turnback.tui.drawing.diffs import Label

_LABELS = {"yes": Label(remark="undone", is_out=True), "partly": Label(remark="part undone")}
_IN_ROWS = (Kind.CHANGED_BY_OTHERS, Kind.CHANGED_BESIDE)


class BranchReading:
    """Reads a branch's changes and remembers them, so a new turn or operation needs a new one."""

    def __init__(self, files: BranchFiles) -> None:
        self.history, self._files = files.history, files

    def summaries(self, turns: Sequence[NumberedTurn]) -> tuple[dict[int, Summary], bool]:
        """What these turns' rows show, and whether the branch has anything to redo."""
        operation = next_to_redo(self._files.catalog, self.history.branch)
        found = {turn.number: summary_with_moves(self._files, turn) for turn in turns}
        return found, operation is not None

    async def listing(
        self, scope: Scope
    ) -> tuple[Sequence[NumberedTurn], list[Listed], list[Notice]]:
        """Reads a scope's turns, the files that they changed with counts of lines, and caveats."""
        changes = await with_others(self._files, await self._changes(scope))
        # The rows of other authors say these themselves.
        notices = [n for n in changes.notices if n.kind not in _IN_ROWS]
        diffs = await reading(
            with_moves, self._files.store, [*changes.files, *changes.unattributed]
        )
        lines = await reading(counted, self._files.store, diffs)
        listed = [Listed(d, n.added, n.removed) for d, n in zip(diffs, lines, strict=True)]
        return changes.turns, listed, notices

    def labelled(self, file: FileDiff) -> tuple[Diff, dict[str, Label]]:
        """A file's diff, with a label on each hunk that is wholly or partly undone."""
        store = self._files.store
        labels = {name: _LABELS[out] for name, out in file.hunks_out(store).items()}
        return file.diff(store), labels

    def changed_by_calls(self, turn: NumberedTurn) -> dict[str, Sequence[FileChange]]:
        """The files that each of a turn's shell commands changed, by the call's id."""
        return counted_by_command(self._files.record(turn))

    async def _changes(self, scope: Scope) -> Changes:
        if scope.turns is None:
            return await reading(branch_changes, self._files)
        first, last = scope.turns
        if first == last:
            return await reading(turn_changes, self._files, first)
        return await reading(span_changes, self._files, first - 1, last)


async def read_branch(catalog: Catalog, history: History) -> BranchReading:
    return BranchReading(await files_of(catalog, history))
