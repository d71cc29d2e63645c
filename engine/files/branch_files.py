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
    """The way to all that is recorded of a branch's files: its records, index and ledger.

    Its methods read the disk, so call them in a thread. The journal and each record are read once,
    so open it anew after an operation.
    """

    def __init__(
        self,
        catalog: Catalog,
        history: History,
        relatives: Sequence[History],
        logs: LogIndex | None = None,
    ) -> None:
        """Prepares to read a branch's files. Several branches can share one index, `logs`."""
        super().__init__(catalog, history.branch)
        self.history = history
        self.relatives = relatives  # the branches of its family that share its workspace
        self.store = self.workspace.store
        self.trees = Trees(self.store)
        self._logs = logs or LogIndex(catalog)
        self._records: dict[str, TurnRecord] = {}

    @cached_property
    def ledger(self) -> Ledger:
        """The ledger that says how much of each turn's change the branch's workspace holds."""
        return Ledger(self.workspace, self.journal, self.by_path, self.history.turns)

    @cached_property
    def by_path(self) -> TurnsByPath:
        """The index that finds which turns of the branch and its relatives changed a path."""
        return TurnsByPath(self._logs, self.workspace.root, self.turns, self.record)

    @cached_property
    def turns(self) -> list[NumberedTurn]:
        """The branch's turns and those of its relatives in this workspace, in the order they ran.

        Forks that share a directory lie on top of each other in its files, so the ledger needs all.
        """
        only_relatives = {turn.key: turn for relative in self.relatives for turn in relative.turns}
        if only_relatives:
            for turn in self.history.turns:
                only_relatives.pop(turn.key, None)
        here = [turn for turn in only_relatives.values() if not self._came_by_adopt(turn)]
        return sorted([*self.history.turns, *here], key=lambda turn: turn.started)

    def _came_by_adopt(self, turn: NumberedTurn) -> bool:
        """Whether a relative's turn ran in a worktree, while this branch works in none.

        Its changes can have come here only by an adopt. The journal accounts for those, so the
        ledger must not count the turn as well.
        """
        fork = self.catalog.forks.get(turn.original.session)
        return bool(fork and fork.worktree) and not self.branch.worktree

    def record(self, turn: NumberedTurn) -> TurnRecord:
        """The record of a turn, with its paths in this branch's workspace. It is read once."""
        if turn.key not in self._records:
            stop_if_abandoned()
            self._records[turn.key] = read_record(self, turn, self.trees, self.ledger)
        return self._records[turn.key]


class OwnedTurn(NamedTuple):
    """A turn, with the files of the branch that ran it rather than of a fork that inherited it.

    If the session that ran it is gone, its first fork stands in.
    """

    turn: NumberedTurn
    files: BranchFiles

    @property
    def branch(self) -> Branch:
        """The branch that ran the turn."""
        return self.files.branch

    def record(self, trees: Trees) -> TurnRecord:
        """Reads the turn's record anew through `trees`, and does not keep it in memory.

        Blame passes trees that look at one path only. Such a record is quick to make but partial,
        so it must not take the place of the one that `files.record` keeps.
        """
        return read_record(self.files, self.turn, trees, self.files.ledger)


async def open_files(catalog: Catalog, branch: Branch) -> BranchFiles:
    """Loads a branch's history, and gathers what is needed to read its files at any moment."""
    return await files_of(catalog, await load_history(catalog, branch))


async def files_of(catalog: Catalog, history: History) -> BranchFiles:
    """Gathers what is needed to read a branch's files, given its loaded history.

    That takes the histories of its relatives in the same workspace. The records of stopped turns
    are completed first.
    """
    family = [member for member in catalog.family(history.branch) if member.id != history.branch.id]

    workspace = await reading(workspace_of, catalog, history.branch)
    await writing(catch_up, catalog, workspace)

    def sharing_the_workspace() -> list[Branch]:
        """The other branches of the family that work in the same workspace as this one."""
        root = workspace.root
        return [member for member in family if workspace_of(catalog, member).root == root]

    sharing = await reading(sharing_the_workspace)
    relatives = [await load_history(catalog, member) for member in sharing]
    return await reading(BranchFiles, catalog, history, relatives)
