"""Siblings as a table: what each did, how its check went, and which is best."""

from collections.abc import Container, Hashable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.compare import Side, side_of, start_alike
from turnback.engine.files.moments import ForkPoint
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.engine.trials.check import Checked, check_tree
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.forks import Attempt
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import reply_in
from turnback.storage.transcripts.model import Branch


class Siblings(Struct, frozen=True):
    ids: tuple[str, ...]  # oldest first
    shared_turns: int


class Standing(Struct, frozen=True):
    """One row of the board."""

    branch: Branch
    side: Side | None = None
    check: Checked | None = None
    problem: str = ""  # why it has no side, or its check could not run
    same_as: Branch | None = None  # the best of the rows that made the very same changes

    @property
    def has_run(self) -> bool:
        return self.branch.turns > self.branch.shared_turns

    @property
    def outcome(self) -> Hashable | None:
        """Equal for identical results. None if it changed nothing, or that is not known."""
        changes = self.side.changes.values() if self.side else ()
        if not changes or not all(change.is_recorded for change in changes):
            return None
        return frozenset((change.path, change.after) for change in changes)


def attempt_of(catalog: Catalog, branch: Branch) -> Attempt | None:
    fork = catalog.forks.get(branch.id)
    return fork.attempt if fork else None


def siblings_of(catalog: Catalog, branch: Branch, turn: int | None = None) -> Siblings:
    """The branches that leave after `turn`, else those that the branch is one of.

    An attempt is one of those that were started with it. Any other fork is one of all that leave
    its parent where it does, and of the parent too if that went on.
    """
    points = {child.shared_turns for child in _forks_of(catalog, branch)}
    if turn in points:
        return _leaving(catalog, branch, turn or 0)
    if attempt := attempt_of(catalog, branch):
        batch = [
            f for f in catalog.forks.values() if f.attempt and f.attempt.batch == attempt.batch
        ]
        batch.sort(key=lambda fork: fork.created)
        return Siblings(
            tuple(f.id for f in batch if f.id in catalog.branches), batch[0].shared_turns
        )
    if parent := catalog.branches.get(branch.parent or ""):
        if _came_back(catalog, branch):
            return siblings_of(catalog, parent)
        return _leaving(catalog, parent, branch.shared_turns)
    if not points:
        raise Refusal("This session has no forks or attempts to rank.")
    return _leaving(catalog, branch, max(points))


def check_for(catalog: Catalog, siblings: Siblings) -> str:
    """The command that the newest attempts among them were started with."""
    forks = (catalog.forks.get(name) for name in reversed(siblings.ids))
    return next((fork.attempt.check for fork in forks if fork and fork.attempt), "")


async def load_standings(
    catalog: Catalog, siblings: Siblings, only: Container[str] | None = None
) -> list[Standing]:
    """Unchecked, oldest first. One that cannot be read says why, and the rest are still there."""
    branches = [catalog.branches[name] for name in siblings.ids if name in catalog.branches]
    histories = []
    for branch in branches:
        with suppress(Failure, OSError):  # its own row will say why
            histories.append(await load_history(catalog, branch))
    point, standings = ForkPoint(siblings.shared_turns, tuple(histories)), []
    for branch in (branch for branch in branches if only is None or branch.id in only):
        try:
            side = await reading(side_of, await open_files(catalog, branch), point)
            standings.append(Standing(branch, side))
        except (Failure, OSError) as error:
            standings.append(Standing(branch, problem=explain(error)))
    return standings


async def checked(
    standing: Standing, command: str, *, again: bool = False, timeout: float | None = None
) -> Standing:
    """A branch that has neither run nor changed anything has nothing to check."""
    side = standing.side
    if side is None or not (standing.has_run or side.changes):
        return standing
    try:
        check = await check_tree(side.files, side.result, command, again=again, timeout=timeout)
        return replace(standing, check=check)
    except (Failure, OSError) as error:
        return replace(standing, problem=explain(error))


async def check_fork_point(
    standings: Sequence[Standing],
    command: str,
    *,
    again: bool = False,
    timeout: float | None = None,
) -> Checked | None:
    """None if they started from different files, since no one result would speak for all."""
    sides = [standing.side for standing in standings if standing.side]
    if not sides or not await reading(start_alike, sides):
        return None
    return await check_tree(
        sides[0].files, sides[0].start, command, timeout=timeout, again=again, as_original=True
    )


def ranked(standings: Sequence[Standing]) -> list[Standing]:
    """Best first, and each followed by those whose result is identical to its own.

    Doing nothing passes a check that passed before, and is the smallest change, so those that
    changed nothing come last. Half a change is small too, so size counts only between branches
    that both finished or both did not.
    """

    def merit(standing: Standing) -> tuple[bool, int, bool, int, int]:
        side, check = standing.side, standing.check
        lines = side.figures.added + side.figures.removed if side else 0
        files = len(side.changes) if side else 0
        verdict = 1 if check is None else 0 if check.passed else 2
        finished = standing.has_run and standing.branch.status == "done"
        return not files, verdict, not finished, lines, files

    groups: dict[Hashable, list[Standing]] = {}
    for standing in sorted(standings, key=merit):
        group = groups.setdefault(standing.outcome or standing.branch.id, [])
        group.append(replace(standing, same_as=group[0].branch if group else None))
    return [standing for group in groups.values() for standing in group]


def last_words(standing: Standing) -> str:
    """The end of its conversation. This reads the transcript."""
    turns = standing.side.turns if standing.side else ()
    return reply_in(turns[-1].entries()) if turns else ""


def _came_back(catalog: Catalog, branch: Branch) -> bool:
    parent = catalog.branches.get(branch.parent or "")
    return (
        bool(parent and parent.worktree and catalog.worktrees_left(branch)) and not branch.worktree
    )


def _forks_of(catalog: Catalog, parent: Branch) -> list[Branch]:
    return [child for child in catalog.children(parent) if not _came_back(catalog, child)]


def _leaving(catalog: Catalog, parent: Branch, after: int) -> Siblings:
    forks = [child for child in _forks_of(catalog, parent) if child.shared_turns == after]
    forks.sort(key=lambda fork: fork.started)
    members = [parent, *forks] if parent.turns > after else forks
    return Siblings(tuple(member.id for member in members), after)
