"""All that is recorded of one branch's files, gathered once and then read without waiting."""

from collections.abc import Sequence
from functools import cached_property

from turnback.engine.files.deltas.delta import Delta
from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.snapshots.state import Change
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.model import Branch


class BranchFiles:
    """Its methods read the disk, so call them in a thread. The journal is read once."""

    def __init__(
        self, catalog: Catalog, history: History, relatives: Sequence[History] = ()
    ) -> None:
        self.catalog, self.history, self.branch = catalog, history, history.branch
        self.relatives = relatives  # the branches of its family that share its workspace
        self.reader = DeltaReader(catalog, self.branch)
        self.workspace, self.trees = self.reader.workspace, self.reader.trees
        self.store = self.workspace.store
        self._deltas: dict[str, Delta] = {}
        self._nets: dict[str, dict[str, Change]] = {}

    @cached_property
    def turns(self) -> list[NumberedTurn]:
        """Its own and its relatives', in the order they ran."""
        theirs = {turn.key: turn for relative in self.relatives for turn in relative.turns}
        for turn in self.history.turns:
            theirs.pop(turn.key, None)
        here = [turn for turn in theirs.values() if not self._came_by_adopt(turn)]
        return sorted([*self.history.turns, *here], key=lambda turn: turn.started)

    def _came_by_adopt(self, turn: NumberedTurn) -> bool:
        """A relative may have brought it from a worktree. The journal accounts for its files."""
        fork = self.catalog.forks.get(turn.original.session)
        return bool(fork and fork.worktree) and not self.branch.worktree

    def delta(self, turn: NumberedTurn) -> Delta:
        if turn.key not in self._deltas:
            stop_if_abandoned()
            self._deltas[turn.key] = self.reader.delta(turn)
        return self._deltas[turn.key]

    def changes(self, turn: NumberedTurn) -> dict[str, Change]:
        """What the agent did in a turn, as one change for each path."""
        if turn.key not in self._nets:
            self._nets[turn.key] = self.delta(turn).net(self.store)
        return self._nets[turn.key]


async def open_files(catalog: Catalog, branch: Branch) -> BranchFiles:
    root = workspace_of(catalog, branch).root
    relatives = [
        await load_history(catalog, member)
        for member in catalog.family(branch)
        if member.id != branch.id and workspace_of(catalog, member).root == root
    ]
    return BranchFiles(catalog, await load_history(catalog, branch), relatives)
