"""What the board knows, kept current while attempts run and checks end."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials import board
from turnback.engine.trials.board import Siblings, Standing
from turnback.engine.trials.check import Checked
from turnback.storage.errors import Failure, explain
from turnback.storage.transcripts.model import Branch

FORK_POINT = "the fork point"


class BoardState:
    """It outlives the screen, so a board that is opened again is complete at once."""

    def __init__(
        self, catalog: Catalog, siblings: Siblings, activity: Callable[[], Mapping[str, str]]
    ) -> None:
        self.catalog, self.siblings, self._activity = catalog, siblings, activity
        self.command = board.check_for(catalog, siblings)
        self.fork_point: Checked | str | None = None  # or why it could not be checked
        self.checking = ""  # a branch's id, or FORK_POINT
        self._loaded: dict[str, Standing] = {}
        self._loaded_from: dict[str, Branch] = {}
        self._checked: dict[str, tuple[Tree, Standing]] = {}  # with the files that it ran on
        self._again = False

    @property
    def running(self) -> dict[str, str]:
        """What each is doing that this app runs, or has queued."""
        return {name: now for name, now in self._activity().items() if name in self.siblings.ids}

    @property
    def standings(self) -> list[Standing]:
        """Best first."""
        branches = (self.catalog.branches.get(name) for name in self.siblings.ids)
        rows = (self._loaded.get(branch.id, Standing(branch)) for branch in branches if branch)
        return board.ranked([self._with_check(row) or row for row in rows])

    @property
    def stale(self) -> list[str]:
        known = self.catalog.branches
        return [n for n in self.siblings.ids if n in known and self._loaded_from.get(n) != known[n]]

    @property
    def has_checks_due(self) -> bool:
        has_side = any(standing.side for standing in self._loaded.values())
        return bool(self.command) and (bool(self._due()) or (has_side and not self.fork_point))

    async def load(self) -> None:
        loaded = await board.load_standings(self.catalog, self.siblings, only=self.stale)
        self._loaded |= {standing.branch.id: standing for standing in loaded}
        self._loaded_from |= {standing.branch.id: standing.branch for standing in loaded}

    def check_with(self, command: str) -> None:
        """Giving the same command again runs it again, whatever is remembered."""
        self._again = command == self.command
        self.command, self.fork_point, self._checked = command, None, {}
        self._loaded_from.clear()  # a worktree may have been edited by hand meanwhile

    async def check_next(self) -> None:
        """One at a time, since tests often share a port or a database."""
        try:
            if due := self._due():
                row = due[0]
                assert row.side
                self.checking = row.branch.id
                done = await board.checked(row, self.command, again=self._again)
                self._checked[row.branch.id] = row.side.result, done
            else:
                self.checking = FORK_POINT
                self.fork_point = await self._check_fork_point()
        finally:
            self.checking = ""

    async def _check_fork_point(self) -> Checked | str | None:
        rows = list(self._loaded.values())
        try:
            return await board.check_fork_point(rows, self.command, again=self._again)
        except (Failure, OSError) as error:
            return explain(error)

    def _with_check(self, row: Standing) -> Standing | None:
        tree, done = self._checked.get(row.branch.id, (None, row))
        if row.side is None or row.side.result != tree:
            return None
        return replace(row, check=done.check, problem=done.problem)

    def _due(self) -> list[Standing]:
        busy = {*self.running, *self.stale}
        return [
            row
            for name, row in self._loaded.items()
            if row.side and name not in busy and row.branch.status != "running"
            if not self._with_check(row)
        ]
