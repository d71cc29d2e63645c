"""All that is recorded of one branch's files, gathered once and then read without waiting."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from turnback.engine.files.index.by_path import TurnsByPath
from turnback.engine.files.index.logs import LogIndex
from turnback.engine.files.ledger.turns import Ledger
from turnback.engine.files.now import catch_up
from turnback.engine.files.records.path_mapper import PathMapper, workspace_of
from turnback.engine.files.records.reading import read_record
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import reading, stop_if_abandoned, writing
from turnback.storage.transcripts.model import Branch


class BranchFiles(PathMapper):
    """Its methods read the disk, so call them in a thread. The journal is read once."""

    def __init__(
        self,
        catalog: Catalog,
        history: History,
        relatives: Sequence[History],
        logs: LogIndex | None = None,
    ) -> None:
        super().__init__(catalog, history.branch)
        self.history = history
        self.relatives = relatives  # the branches of its family that share its workspace
        self.store = self.workspace.store
        self.trees = Trees(self.store)
        self._logs = logs or LogIndex(catalog)
        self._records: dict[str, TurnRecord] = {}

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.workspace, self.journal, self.by_path, self.history.turns)

    @cached_property
    def by_path(self) -> TurnsByPath:
        return TurnsByPath(self._logs, self.workspace.root, self.turns, self.record)

    @cached_property
    def turns(self) -> list[NumberedTurn]:
        """Its own and its relatives', in the order they ran."""
        theirs = {turn.key: turn for relative in self.relatives for turn in relative.turns}
        for turn in self.history.turns if theirs else ():
            theirs.pop(turn.key, None)
        here = [turn for turn in theirs.values() if not self._came_by_adopt(turn)]
        return sorted([*self.history.turns, *here], key=lambda turn: turn.started)

    def _came_by_adopt(self, turn: NumberedTurn) -> bool:
        """A relative may have brought it from a worktree. The journal accounts for its files."""
        fork = self.catalog.forks.get(turn.original.session)
        return bool(fork and fork.worktree) and not self.branch.worktree

    def record(self, turn: NumberedTurn) -> TurnRecord:
        if turn.key not in self._records:
            stop_if_abandoned()
            self._records[turn.key] = read_record(self, turn, self.trees, self.ledger)
        return self._records[turn.key]


class OwnedTurn(NamedTuple):
    """A turn, with the branch that ran it rather than a fork that inherited it."""

    turn: NumberedTurn
    mapper: BranchFiles

    @property
    def branch(self) -> Branch:
        return self.mapper.branch

    def record(self, trees: Trees) -> TurnRecord:
        return read_record(self.mapper, self.turn, trees, self.mapper.ledger)


async def open_files(catalog: Catalog, branch: Branch) -> BranchFiles:
    return await files_of(catalog, await load_history(catalog, branch))


async def files_of(catalog: Catalog, history: History) -> BranchFiles:
    family = [member for member in catalog.family(history.branch) if member.id != history.branch.id]

    workspace = await reading(workspace_of, catalog, history.branch)
    await writing(catch_up, catalog, workspace)

    def sharing() -> list[Branch]:
        root = workspace.root
        return [member for member in family if workspace_of(catalog, member).root == root]

    relatives = [await load_history(catalog, member) for member in await reading(sharing)]
    return await reading(BranchFiles, catalog, history, relatives)
