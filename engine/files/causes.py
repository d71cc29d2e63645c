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

_MOST_MOVES = 20  # of HEAD, for which git is asked what they changed


class Period(NamedTuple):
    """A span of time."""

    since: float
    until: float

    @classmethod
    def of(cls, record: TurnRecord) -> "Period":
        """The time that a turn's record covers: from its first look at the files to its last.

        Without snapshots, it is from the turn's start to its end, as the transcript has them.
        """
        if isinstance(record, SnapshotRecord):
            return cls(record.observations[0].time, record.observations[-1].time)
        return cls(record.turn.started, record.turn.ended)

    def overlaps(self, other: "Period") -> bool:
        """Whether two periods share some time. To touch at an end is not enough."""
        return self.since < other.until and other.since < self.until


_UNDATED = Period(0, 0)  # of a change that no record explains, which only its neighbours place


class _Made(NamedTuple):
    """A recorded change, which came about at some time in its period."""

    change: Change
    period: Period
    writer: Writer


class Causes:
    """Names who changed a project's files within one period.

    Its methods read the disk, so call them in a thread.
    """

    def __init__(self, project: ProjectHistory, period: Period) -> None:
        """Prepares to name who changed files in a period, from the sessions active during it."""
        self._project, self.period = project, period

    def of(self, change: Change, period: Period) -> list[Writer]:
        """Names who made a change to a file during a period, each writer once and oldest first.

        The file held the change's two sides at the period's ends. Writers whose work came to
        nothing, such as an undo and its redo, are named only if there are no others.
        """
        stop_if_abandoned()
        chain = self._end_to_end(change, period)
        return list(dict.fromkeys(made.writer for made in _lasting(chain) or chain))

    def _end_to_end(self, change: Change, period: Period) -> list[_Made]:
        """Breaks a file's change over a period into the recorded changes and the gaps between.

        A gap is put down to git or to the person. If a recorded change began before the period or
        ended after it, no gap is assumed at that end, since the file was then somewhere within that
        change.
        """
        state = change.before
        chain: list[_Made] = []
        for made in self._made_in(change, period):
            if made.period.since >= period.since and not same(state, made.change.before):
                chain.append(self._unrecorded(change.path, state, made.change.before))
            chain.append(made)
            state = made.change.after
        if chain and (chain[-1].period.until > period.until or same(state, change.after)):
            return chain
        return [*chain, self._unrecorded(change.path, state, change.after)]

    def of_run(self, run: Authored) -> list[Writer]:
        """Names who made a change that a turn saw, and that none of its own calls made."""
        return self.of(run.change, Period(run.since, run.time))

    def _made_in(self, change: Change, period: Period) -> list[_Made]:
        """The recorded changes, by turns and operations, that are part of a file's change.

        `period` is when that change came about. They are sorted by when each was first seen.
        """
        found = [*self._by_turns(change.path), *self._by_operations.get(change.path, ())]
        within = (made for made in found if _is_part_of(made, change, period))
        return sorted(within, key=attrgetter("period.until"))

    def _by_turns(self, path: str) -> Iterator[_Made]:
        """Yields the changes that any session's turn made to a path, itself or through git.

        Turns that began after the period of interest are not read.
        """
        for owned in self._project.suspects(path):
            if owned.turn.started < self.period.until:
                for run in _runs_of(owned, path):
                    writer = Writer.of(owned, run.author) if run.is_own else GIT
                    yield _Made(run.change, Period(run.since, run.time), writer)

    @cached_property
    def _by_operations(self) -> dict[str, list[_Made]]:
        """What turnback's own operations have written since the period began, by path."""
        found: dict[str, list[_Made]] = {}
        for operation in Journal(self._project.workspace).since(self.period.since):
            when, writer = Period(operation.time, operation.time), Writer(operation=operation.title)
            for step in operation.steps:
                change = step.change
                found.setdefault(step.path, []).append(_Made(change, when, writer))
        return found

    def _unrecorded(self, path: str, before: State | None, after: State | None) -> _Made:
        """Attributes a change that no record explains: to git, or else to the person.

        It is git's if moves of HEAD in the period took the file from that content and to this one.
        """
        brought = [changes[path] for changes in self._brought_by_git if path in changes]
        was, became = (state.blob if state else None for state in (before, after))
        is_by_git = was in {one.old for one in brought} and became in {one.new for one in brought}
        return _Made(Change(path, before, after), _UNDATED, GIT if is_by_git else YOU)

    @cached_property
    def _brought_by_git(self) -> list[dict[str, BlobChange]]:
        """The files that each pull, switch or other move of HEAD in the period changed.

        A commit is left out, since it changes no file on disk. Only the last few moves are asked.
        """
        root, (since, until) = self._project.workspace.root, self.period
        pairs = [
            (earlier.commit, move.commit)
            for earlier, move in pairwise(moves_between(root, 0, until))
            if move.time >= int(since) and not move.message.startswith("commit")
        ]
        return [blobs_changed(root, *pair) for pair in pairs[-_MOST_MOVES:]]


async def read_causes(catalog: Catalog, workspace: Workspace, periods: Iterable[Period]) -> Causes:
    """Prepares to name who changed a workspace's files within any of these periods.

    It reads only the sessions that were active from the first of them to the last.
    """
    starts, ends = zip(*periods, strict=True)
    period = Period(min(starts), max(ends))
    recent = await reading(branches_in, catalog, workspace, period.since)
    active = [branch for branch in recent if branch.started < period.until]
    return Causes(await ProjectReader(catalog).of_branches(workspace, active), period)


def _runs_of(owned: OwnedTurn, path: str) -> list[Authored]:
    """The changes that a turn's calls made to a path, themselves or through git.

    They come from the index if it has them, and else from the turn's record.
    """
    runs = owned.files.by_path.runs(owned.turn, path)
    if runs is None:
        runs = [run for run in owned.files.record(owned.turn).authored if run.change.path == path]
    return [run for run in runs if run.is_own or run.author == "git"]


def _is_part_of(made: _Made, change: Change, period: Period) -> bool:
    """Whether a recorded change, `made`, is a part of what happened to a file during a period.

    Their times must overlap. Where `made` reaches over an end of the period, the file's content
    tells on which side it lies.
    """
    was_before = made.period.since < period.since and same(made.change.after, change.before)
    came_after = made.period.until > period.until and same(made.change.before, change.after)
    return made.period.overlaps(period) and not (was_before or came_after)


def _lasting(changes: Sequence[_Made]) -> list[_Made]:
    """Drops each series of changes that left a file as it found it, such as undo and redo.

    Their writers did not cause the file's change, and so need not be named.
    """
    lasting: list[_Made] = []
    for made in changes:
        lasting.append(made)
        for index, earlier in enumerate(lasting):
            if same(earlier.change.before, made.change.after):
                del lasting[index:]
                break
    return lasting
