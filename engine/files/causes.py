"""Who changed a file between two moments, by all that is recorded of the project.

The recorded changes are laid end to end, from the file as it was to the file as it became. Where
they do not meet, someone else was at work: git, if HEAD moved just so, and otherwise you.

    was A, became D      another session made B of A, and an undo made D of C
    so                   that session, you, the undo
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.project_history import ProjectHistory, ProjectReader
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.files.records.record import Authored, TurnRecord
from turnback.engine.files.versions.writer import GIT, YOU, Writer
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.git.commits import BlobChange, blobs_changed
from turnback.storage.git.state import moves_between
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal

_MOST_MOVES = 20  # of HEAD, that are asked what they brought


class Period(NamedTuple):
    since: float
    until: float

    @classmethod
    def of(cls, record: TurnRecord) -> "Period":
        """From a turn's first look at the files to its last."""
        if isinstance(record, SnapshotRecord):
            return cls(record.observations[0].time, record.observations[-1].time)
        return cls(record.turn.started, record.turn.ended)

    def overlaps(self, other: "Period") -> bool:
        return self.since < other.until and other.since < self.until


class _Made(NamedTuple):
    """A recorded change, which came about at some time in its period."""

    change: Change
    period: Period
    writer: Writer


class Causes:
    """Its methods read the disk, so call them in a thread."""

    def __init__(self, project: ProjectHistory, period: Period) -> None:
        self._project, self.period = project, period

    def of(self, change: Change, period: Period) -> list[Writer]:
        """Each once, and oldest first. The file held the change's sides at the period's ends."""
        stop_if_abandoned()
        state, reached = change.before, list[_Made]()
        for made in self._made_in(change, period):
            if made.period.since >= period.since and not same(state, made.change.before):
                reached.append(self._unrecorded(change.path, state, made.change.before))
            reached.append(made)
            state = made.change.after
        ran_on = reached and reached[-1].period.until > period.until
        if not (reached and (ran_on or same(state, change.after))):
            reached.append(self._unrecorded(change.path, state, change.after))
        return list(dict.fromkeys(made.writer for made in _lasting(reached) or reached))

    def of_run(self, run: Authored) -> list[Writer]:
        """Of a change that a turn saw, and that none of its calls made."""
        return self.of(run.change, Period(run.since, run.time))

    def _made_in(self, change: Change, period: Period) -> list[_Made]:
        found = [*self._by_turns(change.path), *self._by_operations.get(change.path, ())]
        within = (made for made in found if _is_part_of(made, change, period))
        return sorted(within, key=attrgetter("period.until"))

    def _by_turns(self, path: str) -> Iterator[_Made]:
        for owned in self._project.suspects(path):
            if owned.turn.started < self.period.until:
                for run in _runs_of(owned, path):
                    writer = Writer.of(owned, run.author) if run.is_own else GIT
                    yield _Made(run.change, Period(run.since, run.time), writer)

    @cached_property
    def _by_operations(self) -> dict[str, list[_Made]]:
        found: dict[str, list[_Made]] = {}
        for operation in Journal(self._project.workspace).since(self.period.since):
            when, writer = Period(operation.time, operation.time), Writer(operation=operation.title)
            for step in operation.steps:
                change = Change(step.path, step.before, step.after)
                found.setdefault(step.path, []).append(_Made(change, when, writer))
        return found

    def _unrecorded(self, path: str, before: State | None, after: State | None) -> _Made:
        brought = [changes[path] for changes in self._brought_by_git if path in changes]
        was, became = (state.blob if state else None for state in (before, after))
        is_gits = was in {one.old for one in brought} and became in {one.new for one in brought}
        return _Made(Change(path, before, after), Period(0, 0), GIT if is_gits else YOU)

    @cached_property
    def _brought_by_git(self) -> list[dict[str, BlobChange]]:
        """What each pull, switch or other move of HEAD changed. A commit changes no file."""
        root, (since, until) = self._project.workspace.root, self.period
        pairs = [
            (earlier.commit, move.commit)
            for earlier, move in pairwise(moves_between(root, 0, until))
            if move.time >= int(since) and not move.message.startswith("commit")
        ]
        return [blobs_changed(root, *pair) for pair in pairs[-_MOST_MOVES:]]


async def read_causes(catalog: Catalog, workspace: Workspace, periods: Iterable[Period]) -> Causes:
    """For changes within any of these periods. It reads only the sessions that were active then."""
    starts, ends = zip(*periods, strict=True)
    period = Period(min(starts), max(ends))
    recent = await reading(branches_in, catalog, workspace, period.since)
    active = [branch for branch in recent if branch.started < period.until]
    return Causes(await ProjectReader(catalog).of_branches(workspace, active), period)


def _runs_of(owned: OwnedTurn, path: str) -> list[Authored]:
    """Those that the turn's calls made, themselves or through git."""
    runs = owned.mapper.by_path.runs(owned.turn, path)
    if runs is None:
        runs = [run for run in owned.mapper.record(owned.turn).authored if run.change.path == path]
    return [run for run in runs if run.is_own or run.author == "git"]


def _is_part_of(made: _Made, change: Change, period: Period) -> bool:
    """Where its period reaches over an end of the other, the file tells on which side it lies."""
    was_before = made.period.since < period.since and same(made.change.after, change.before)
    came_after = made.period.until > period.until and same(made.change.before, change.after)
    return made.period.overlaps(period) and not (was_before or came_after)


def _lasting(changes: Sequence[_Made]) -> list[_Made]:
    """Less those that came to nothing together, such as an undo and its redo."""
    lasting: list[_Made] = []
    for made in changes:
        lasting.append(made)
        back = (at for at, one in enumerate(lasting) if same(one.change.before, made.change.after))
        del lasting[next(back, len(lasting)) :]
    return lasting
