"""The history of a workspace: the turns of all its sessions, in the order that they ran."""

from collections.abc import Sequence
from functools import cached_property

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.index.by_path import TurnsByPath
from turnback.engine.files.index.logs import LogIndex
from turnback.engine.files.index.summary import Looks
from turnback.engine.files.now import catch_up
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.versions.edits import OwnedTurn
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.directory import Workspace


class ProjectHistory:
    """Its parts read the disk when they are first asked for, so ask in a thread."""

    def __init__(self, catalog: Catalog, workspace: Workspace, sessions: Sequence[History]) -> None:
        self.catalog, self.workspace, self.sessions = catalog, workspace, sessions
        self._logs = LogIndex(catalog)

    @cached_property
    def turns(self) -> list[OwnedTurn]:
        """Those that ran in this workspace, oldest first. Each is there once, whoever copied it."""
        found: dict[str, OwnedTurn] = {}
        for session in sorted(self.sessions, key=lambda history: history.branch.started):
            files = BranchFiles(self.catalog, session, ())
            for turn in filter(files.ran_here, session.own):
                known = found.get(turn.key)
                if known is None or len(turn.copies) < len(known.turn.copies):
                    found[turn.key] = OwnedTurn(turn, files)
        return sorted(found.values(), key=lambda owned: owned.turn.started)

    def turns_changing(self, path: str) -> list[OwnedTurn]:
        """Those whose agent changed a path, with hooks or without, oldest first.

        `path` is relative to the workspace.
        """
        suspects = self._by_path.suspects(path)
        return [self._owned[t.key] for t in suspects if self._by_path.has_changed(t, path)]

    def looks(self, owned: OwnedTurn) -> Looks | None:
        """The first and the last snapshot of one of `turns`. None if it has no snapshots."""
        return self._looks.get(owned.turn.key)

    @cached_property
    def _looks(self) -> dict[str, Looks | None]:
        summaries = self._logs.summaries(owned.turn.as_run.prompt_ids for owned in self.turns)
        return {
            owned.turn.key: summary.looks if summary else None
            for owned, summary in zip(self.turns, summaries, strict=True)
        }

    @cached_property
    def _by_path(self) -> TurnsByPath:
        turns = [owned.turn for owned in self.turns]
        return TurnsByPath(self._logs, self.workspace.root, turns, self._record)

    @cached_property
    def _owned(self) -> dict[str, OwnedTurn]:
        return {owned.turn.key: owned for owned in self.turns}

    def _record(self, turn: NumberedTurn) -> TurnRecord:
        return self._owned[turn.key].mapper.record(turn)


async def read_project(catalog: Catalog, workspace: Workspace, since: float = 0) -> ProjectHistory:
    """Sessions that have been idle since that time are left out."""
    await writing(catch_up, catalog, workspace)
    branches = await reading(branches_in, catalog, workspace, since)
    sessions = [await load_history(catalog, branch) for branch in branches]
    return ProjectHistory(catalog, workspace, sessions)
