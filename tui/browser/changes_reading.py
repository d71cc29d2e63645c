"""What Changes, its diff and the transcript read of one branch's files."""

from collections.abc import Sequence

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.contents import count_lines
from turnback.engine.files.diff import (
    Changes,
    FileDiff,
    branch_changes,
    span_changes,
    turn_changes,
)
from turnback.engine.files.steps import steps_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.shown import Shown
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import FileChange
from turnback.storage.transcripts.tool_names import EDITING
from turnback.tui.browser.panes.changes import Listed, Scope
from turnback.tui.drawing.diffs import Label

_LABELS = {"yes": Label(remark="undone", is_out=True), "partly": Label(remark="part undone")}


class BranchReading:
    """It remembers what it has read, so an operation or a new turn calls for a new one."""

    def __init__(self, catalog: Catalog, history: History) -> None:
        self.history, self._files = history, BranchFiles(catalog, history)
        self._with_relatives: BranchFiles | None = None

    async def listing(
        self, scope: Scope
    ) -> tuple[Sequence[NumberedTurn], list[Listed], list[Notice]]:
        changes = await self._changes(scope)
        # The rows of unknown authors say this one themselves.
        notices = [n for n in changes.notices if n.kind is not Kind.CHANGED_BY_OTHERS]
        diffs = [*changes.files, *changes.unattributed]
        return changes.turns, await reading(self._counted, diffs), notices

    def labelled(self, file: FileDiff) -> tuple[Shown, dict[str, Label]]:
        store = self._files.store
        labels = {name: _LABELS[out] for name, out in file.hunks_out(store).items()}
        return file.shown(store), labels

    def changed_by_calls(self, turn: NumberedTurn) -> dict[str, Sequence[FileChange]]:
        """An edit tool is left out, since it shows its own patch."""
        if not self._files.reader.observations(turn):
            return {}
        return {
            step.call.id: count_lines(self._files.store, step.changes.values())
            for step in steps_of(self._files, turn)
            if step.call.name not in EDITING
        }

    async def _changes(self, scope: Scope) -> Changes:
        if scope.turns and scope.turns[0] == scope.turns[1]:
            return await reading(turn_changes, self._files, scope.turns[0])
        if self._with_relatives is None:
            self._with_relatives = await open_files(self._files.catalog, self.history.branch)
        if scope.turns is None:
            return await reading(branch_changes, self._with_relatives)
        return await reading(span_changes, self._with_relatives, scope.turns[0] - 1, scope.turns[1])

    def _counted(self, diffs: list[FileDiff]) -> list[Listed]:
        store = self._files.store
        counts: dict[tuple[str, bool], tuple[int, int]] = {}
        for by_agent in (True, False):  # a path can be listed once for each
            exact = (d.change for d in diffs if d.by_agent == by_agent and d.change.is_recorded)
            counts |= {(f.path, by_agent): (f.added, f.removed) for f in count_lines(store, exact)}
        return [
            Listed(diff, *counts.get((diff.path, diff.by_agent)) or diff.shown(store).counts)
            for diff in diffs
        ]
