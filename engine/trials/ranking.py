"""Two or more branches as a table: what each did, how its check went, and which is best."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.compare import Side, load_sides, shared_turns
from turnback.engine.files.moments import as_worked_on
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check import Checked, check_tree
from turnback.engine.trials.check_command import project_of
from turnback.engine.trials.siblings import Siblings
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import Kind
from turnback.storage.progress import Progress, under_heading, unwatched
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import reply_in
from turnback.storage.transcripts.model import Branch

FORK_POINT = "the fork point"  # stands where a branch's id would
Activity = Callable[[], Mapping[str, str]]  # what each run of this process is doing, by branch


class Standing(Struct, frozen=True):
    """One row of a ranking."""

    branch: Branch
    side: Side | None = None
    check: Checked | None = None
    error: Failure | OSError | None = None  # why it has no side, or its check could not run
    same_as: Branch | None = None  # the best of the rows that made the very same changes

    @property
    def problem(self) -> str:
        return explain(self.error) if self.error else ""

    @property
    def has_run(self) -> bool:
        """Whether the branch has a turn of its own, beyond those that it was forked with."""
        return self.branch.turns > self.branch.shared_turns

    @property
    def outcome(self) -> Hashable | None:
        """A value that is equal for branches which made identical changes.

        It is None if the branch changed nothing, or if its changes are not all known.
        """
        changes = self.side.changes.values() if self.side else ()
        if not changes or not all(change.is_recorded for change in changes):
            return None
        return frozenset((change.path, change.after) for change in changes)


class _Check(NamedTuple):
    tree: Tree  # the files that it ran on
    result: Checked | Failure | OSError


class _Merit(NamedTuple):
    """What branches are ranked by. Less is better, and an earlier field weighs more."""

    changed_nothing: bool
    verdict: int  # 0 if it passed, 1 if it was not checked, and 2 if it failed
    is_unfinished: bool
    lines: int
    files: int


class Ranking:
    """Branches side by side, best first, with the result of a check on each.

    Call `load` and `check_due` to bring it up to date, as often as branches run and change.
    """

    def __init__(self, catalog: Catalog, members: Siblings, activity: Activity = dict) -> None:
        self.catalog, self._activity = catalog, activity
        self.ids, self.shared_turns = members.ids, members.shared_turns
        self.are_siblings = True  # else a person chose them one by one
        forks = (catalog.forks.get(name) for name in reversed(self.ids))
        self.command = next((fork.attempt.check for fork in forks if fork and fork.attempt), "")
        self.checking = ""  # a branch's id, or FORK_POINT
        self.is_cancelled = False  # no check is due until the next `check_with`
        self._loaded: dict[str, Standing] = {}
        self._checks: dict[str, _Check] = {}
        self._again = False

    @classmethod
    async def of_chosen(
        cls, catalog: Catalog, branches: Sequence[Branch], activity: Activity = dict
    ) -> "Ranking":
        """Returns a loaded ranking of branches that a person chose, whether related or not."""
        shared = await shared_turns(catalog, branches)
        ranking = cls(catalog, Siblings(tuple(branch.id for branch in branches), shared), activity)
        ranking.are_siblings = False
        await ranking.load()
        ranking.raise_errors()
        return ranking

    @property
    def branches(self) -> list[Branch]:
        return [self.catalog.branches[name] for name in self.ids if name in self.catalog.branches]

    @property
    def running(self) -> dict[str, str]:
        """What each ranked branch that this process is running is doing, by its id."""
        return {name: now for name, now in self._activity().items() if name in self.ids}

    @property
    def standings(self) -> list[Standing]:
        """The ranking's rows, best first, each with its check if that still holds."""
        rows = (self._loaded.get(branch.id, Standing(branch)) for branch in self.branches)
        return _ranked([self._with_check(row.branch.id, row) for row in rows])

    @property
    def fork_point(self) -> Standing | None:
        """The row for the check of the files that the branches started from.

        It is None if there is no check, or if the branches are of several projects.
        """
        row = self._loaded.get(FORK_POINT)
        return self._with_check(FORK_POINT, row) if row and self.command else None

    @property
    def stale(self) -> list[str]:
        """The ids of the branches that have changed since their rows were loaded, or have none."""
        loaded = {name: row.branch for name, row in self._loaded.items()}
        return [branch.id for branch in self.branches if loaded.get(branch.id) != branch]

    @property
    def due(self) -> list[str]:
        """The ids of the rows that are ready for a check and have none. The fork point is last."""
        if self.is_cancelled or not self.command:
            return []
        busy = {*self.running, *self.stale}

        def is_due(name: str, row: Standing) -> bool:
            if row.side is None or self._result(name, row):
                return False
            if name == FORK_POINT or not (self.are_siblings or name in self._checks):
                return True  # one that a person chose is checked once, whatever state it is in
            has_ended = name not in busy and row.branch.status != "running"
            return has_ended and (row.has_run or bool(row.side.changes))

        return [name for name, row in self._loaded.items() if is_due(name, row)]

    async def load(self, *, afresh: bool = False) -> None:
        """Reads what each branch has changed, for those that have run since the last load.

        With `afresh` it reads them all, since a worktree may have been edited by hand.
        """
        branches, only = self.branches, self.ids if afresh else self.stale
        sides = await load_sides(self.catalog, branches, self.shared_turns, only)
        projects = await reading(lambda: {project_of(self.catalog, b).root for b in branches})
        self._loaded.pop(FORK_POINT, None)
        for branch in branches:
            if isinstance(side := sides.get(branch.id), Side):
                self._loaded[branch.id] = Standing(branch, side)
            elif side:
                self._loaded[branch.id] = Standing(branch, error=side)
        first = next((row.side for row in self._loaded.values() if row.side), None)
        if first and len(projects) == 1:
            unchanged = replace(first, result=first.start)
            self._loaded[FORK_POINT] = Standing(first.files.branch, unchanged)

    def check_with(self, command: str, *, again: bool = False) -> None:
        """Sets the check's command, and drops the results so far, so that all rows are due.

        With `again`, the command runs even where its result is remembered.
        """
        self.command, self._again, self._checks, self.is_cancelled = command, again, {}, False

    async def check_due(
        self,
        progress: Progress = unwatched,
        timeout: float | None = None,
        but: str = "",
    ) -> None:
        """Runs every check that is due, except that of the row `but`.

        They run one at a time, since tests often share a port or a database.
        """
        while name := next((name for name in self.due if name != but), ""):
            await self._check(name, progress, timeout)

    def raise_errors(self) -> None:
        """Raises the first error that kept a row from being loaded or checked, if any did."""
        for row in (*self.standings, self.fork_point):
            if row and row.error:
                raise row.error

    async def _check(self, name: str, progress: Progress, timeout: float | None) -> None:
        """Runs the command on the files of one row, and keeps its result or its error."""
        row, checks = self._loaded[name], self._checks  # a new command gets new `_checks`
        title = FORK_POINT if name == FORK_POINT else row.branch.title
        side = row.side
        assert side
        self.checking = name
        try:
            tree = side.result
            if name != FORK_POINT:
                tree = await reading(as_worked_on, side.files, tree, self.shared_turns)
            checked = await check_tree(
                side.files,
                tree,
                self.command,
                progress=under_heading(f"Checking {one_line(title, 24)}", progress),
                timeout=timeout,
                again=self._again,
                as_original=name == FORK_POINT,
            )
            told = (notice for notice in tree.notices if notice.kind is Kind.CHANGED_MEANWHILE)
            checks[name] = _Check(side.result, replace(checked, notices=(*checked.notices, *told)))
        except (Failure, OSError) as error:
            checks[name] = _Check(side.result, error)
        finally:
            self.checking = ""

    def _result(self, name: str, row: Standing) -> Checked | Failure | OSError | None:
        """Returns how a row's check went. None if it had none, or its files have changed since."""
        check = self._checks.get(name)
        return check.result if check and row.side and row.side.result == check.tree else None

    def _with_check(self, name: str, row: Standing) -> Standing:
        """Returns a row with its check's result, or its check's error, filled in."""
        result = self._result(name, row)
        if isinstance(result, Checked):
            return replace(row, check=result)
        return replace(row, error=result or row.error)


def last_words(standing: Standing) -> str:
    """Returns the agent's last reply in a ranked branch. This reads the transcript."""
    turns = standing.side.turns if standing.side else ()
    return reply_in(turns[-1].entries()) if turns else ""


def _ranked(standings: Sequence[Standing]) -> list[Standing]:
    """Sorts rows best first, with each followed by those whose changes are identical to its own."""
    groups: dict[Hashable, list[Standing]] = {}
    for standing in sorted(standings, key=_merit):
        group = groups.setdefault(standing.outcome or standing.branch.id, [])
        group.append(replace(standing, same_as=group[0].branch if group else None))
    return [standing for group in groups.values() for standing in group]


def _merit(standing: Standing) -> _Merit:
    """Returns the key that sorts a ranking's rows: a small change that passes comes first.

    Doing nothing passes a check that passed before, and is the smallest change, so those that
    changed nothing come last. Half a change is small too, so size counts only between branches
    that both finished or both did not.
    """
    side, check = standing.side, standing.check
    files = len(side.changes) if side else 0
    verdict = 1
    if check is not None:
        verdict = 0 if check.passed else 2
    return _Merit(
        changed_nothing=not files,
        verdict=verdict,
        is_unfinished=not (standing.has_run and standing.branch.status == "done"),
        lines=side.figures.added + side.figures.removed if side else 0,
        files=files,
    )
