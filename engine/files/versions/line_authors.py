"""Playing what happened to a file in order, and following each line from version to version.

Invariant: a line is a turn's only if that turn's own recorded change added it, and every later
version either kept the line or got it back from a version that had it. Whatever appears between
two records is yours.

    turn 1 writes    a b       1 1
    a person adds    a b c     1 1 -
    turn 2 changes   a B c     1 2 -
    undo of turn 2   a b c     1 1 -     b comes from the version that turn 2 began with
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.record import Authored
from turnback.engine.files.versions.edits import TurnEdit
from turnback.engine.files.versions.origins import (
    LineOrigin,
    Passage,
    Shelf,
    Surroundings,
    Writing,
    kept_from,
    settle,
)
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.writer import GIT, YOU, Writer
from turnback.storage.snapshots.state import State, same
from turnback.storage.text.line_diff import diff_lines
from turnback.storage.workspace.journal import Operation, Write

_MOST_SEARCHED = 50  # versions, for a line that an operation brought back
_File = tuple[str, str]  # a workspace's root, and a path in it


@dataclass
class Contest:
    """Who gets what a version's writer seemed to do, once a record that ran beside it is played."""

    removers: dict[LineOrigin, Writer] = field(default_factory=dict)  # of the lines that it lost
    maker: Writer | None = None  # of its change as a whole


@dataclass(frozen=True, eq=False)
class Version:
    path: str
    state: State | None
    time: float  # with no `cause`, it came about at some time before this
    cause: OwnedTurn | Operation | None
    origins: list[LineOrigin] = field(repr=False)  # one for each line
    previous: "Version | None" = field(repr=False)
    may_be_gits: bool = False  # so what it lacks of the one before may only be put aside
    writer: Writer = YOU
    # What an operation took its lines from, the likeliest first, or what git brought back whole.
    drew_on: "Sequence[Version]" = field(default=(), repr=False)
    moved_from: "Version | None" = field(default=None, repr=False)  # the file at its old path
    writing: Writing | None = field(default=None, repr=False)  # if a turn made it
    contest: Contest = field(default_factory=Contest, repr=False)


class LineAuthors:
    def __init__(self, store: VersionStore, sources: Mapping[str, str]) -> None:
        """`sources` has the old paths of files that are known to have moved, by their new ones."""
        self._store, self._old_paths = store, sources
        self._versions: defaultdict[_File, list[Version]] = defaultdict(list)
        # By a turn's key and a file: the file on each side of each of the turn's edits.
        self._edited: defaultdict[tuple[str, _File], list[tuple[Version, Version]]]
        self._edited = defaultdict(list)
        self._removed = Shelf()  # by anyone
        self._shelved = Shelf()  # those of them that git may have put aside
        self._before_operation: dict[tuple[int | None, _File], Version] = {}

    def seen(self, file: _File, state: State | None, time: float, writer: Writer = YOU) -> Version:
        """The file was found in this state. Only lines that it had before can be a turn's."""
        latest = self._as_of(file)
        if latest and same(latest.state, state):
            return latest
        pairs = pairwise(self._versions.get(file, ()))
        left = [old for old, new in pairs if new.may_be_gits and same(old.state, state)]
        if left:  # as after a pop, or a visit to another git branch
            origins = left[-1].origins
        elif state and (source := self._before_move(file)):
            origins = self._followed(source, state, Writing(writer))
            moved = Version(file[1], state, time, None, origins, source, writer=writer)
            return self._add(file, replace(moved, moved_from=source))
        else:
            origins = self._followed(latest, state, Writing(writer), self._shelved)
        version = Version(file[1], state, time, None, origins, latest, True, writer, left[-1:])
        return self._add(file, version)

    def _before_move(self, file: _File) -> Version | None:
        """For a file that turns up with no record of its move, its last version at its old path."""
        (root, path), latest = file, self._as_of(file)
        if path not in self._old_paths or (latest and latest.state):
            return None
        versions = self._versions.get((root, self._old_paths[path]), ())
        return next((version for version in reversed(versions) if version.state), None)

    def edit(self, edit: TurnEdit) -> None:
        root, (path, before, after) = edit.by.mapper.workspace.root, edit.made.change
        file, made, source = (root, path), edit.made, None
        writing = Writing(Writer.of(edit.by, made.author), made.time, made.by_edit_tool)
        overtaker = self._written_meanwhile(file, made)
        start = overtaker or self.seen(file, before, made.since)
        if made.author == "git":
            self.seen(file, after, made.time, GIT)
            return
        if overtaker:
            origins = self._beside_others(start, edit, writing)
            self._contest(start, made, writing)
        elif moved := edit.moved_from:
            source = self._with_state((root, moved.path), moved.before, made.since)
            origins = self._followed(source, after, writing)
            start = start if start.previous else source
        else:
            shelf = self._shelved if made.through_git else None
            origins = self._followed(start, after, writing, shelf)
        version = Version(
            path,
            after,
            made.time,
            edit.by,
            origins,
            previous=start,
            may_be_gits=made.through_git,
            writer=writing.writer,
            moved_from=source,
            writing=writing,
        )
        self._edited[edit.by.turn.key, file].append((start, self._add(file, version)))

    def operate(self, root: str, operation: Operation, step: Write) -> None:
        """An operation writes nothing new: each line that it adds comes from another version."""
        file, writer = (root, step.path), Writer(operation=operation.title)
        start = self.seen(file, step.before, operation.time)
        self._before_operation[operation.number, file] = start
        sources = [version for version in self._sources(operation, file, step.after) if version]
        exact = next((source for source in sources if same(source.state, step.after)), None)
        if exact and not operation.adoption:
            origins = exact.origins
        else:
            origins = self._merged(start, operation, file, step.after, sources)
        version = Version(step.path, step.after, operation.time, operation, origins, start)
        self._add(file, replace(version, writer=writer, drew_on=sources))

    def check_out(
        self, file: _File, state: State | None, time: float, source_root: str, as_of: float
    ) -> None:
        """A worktree was made, from the files that another workspace had at some time."""
        source = (source_root, file[1])
        sources = [v for v in (self._as_of(source, as_of), self._last_with(source, state)) if v]
        if exact := next((version for version in sources if same(version.state, state)), None):
            self._add(file, exact)
        else:
            sources += self._recent(source, as_of)
            origins = self._followed(None, state, Writing())
            self._fill(origins, set(range(len(origins))), state, sources)
            previous = sources[0] if sources else None
            self._add(file, Version(file[1], state, time, None, origins, previous))

    def _sources(
        self, operation: Operation, file: _File, result: State | None
    ) -> Iterator[Version | None]:
        """The versions that an operation drew on, the likeliest first."""
        yield self._before_operation.get((operation.reverses, file))
        if operation.traits.copies_old_version:
            yield self._restored(file, result)
        if adoption := operation.adoption:  # its branch need not be the last that ran there
            worktree = (adoption.worktree, file[1])
            yield self._last_with(worktree, adoption.bases.get(file[1]))
            yield self._as_of(worktree)
        marks = [mark for mark in operation.marks if mark.path == file[1]]
        back, out = list[Version](), list[Version]()
        for mark in marks:
            for before, after in self._edits_by(mark.turn, file):
                (out if mark.undone else back).append(before if mark.undone else after)
        yield from sorted(back, key=lambda version: -version.time)
        yield from sorted(out, key=lambda version: version.time)
        yield from (self._before_operation.get((number, file)) for number in operation.replaces)

    def _edits_by(self, key: str, file: _File) -> list[tuple[Version, Version]]:
        """A worktree can take out a turn that it inherited, and that ran somewhere else."""
        elsewhere = (other for other in self._versions if other[1] == file[1])
        found = (self._edited.get((key, there)) for there in (file, *elsewhere))
        return next(filter(None, found), [])

    def _restored(self, file: _File, state: State | None) -> Version | None:
        version = self._as_of(file)
        while version and not same(version.state, state):
            version = version.previous
        return version

    def _written_meanwhile(self, file: _File, made: Authored) -> Version | None:
        """The latest version, if another record made it while this change was under way."""
        latest = self._as_of(file)
        if latest and latest.time > made.since and not same(latest.state, made.change.before):
            return latest
        return None

    def _merged(
        self,
        start: Version,
        operation: Operation,
        file: _File,
        state: State | None,
        sources: Sequence[Version],
    ) -> list[LineOrigin]:
        """The origins of what an operation made of `start`, where no one version had just that."""
        writing = Writing(Writer(operation=operation.title))
        origins = self._followed(
            start, state, writing, None if operation.adoption else self._removed
        )
        taken_out = {mark.turn for mark in operation.marks if mark.undone and mark.path == file[1]}
        open_lines = {
            at
            for at, origin in enumerate(origins)
            if origin.writing is writing or origin.writing.writer.turn_key in taken_out
        }
        # Where turns wrote over each other, one that comes back brings its neighbours' lines.
        recent = [] if operation.adoption else self._recent(file, operation.time)
        self._fill(origins, open_lines, state, [*sources, *recent])
        return origins

    def _beside_others(self, latest: Version, edit: TurnEdit, ours: Writing) -> list[LineOrigin]:
        """Another session changed the file meanwhile, so both records may hold the same lines."""
        path, before, after = edit.made.change
        alone = self._followed(self._derived(None, path, before, 0), after, ours)
        claimant = cache(partial(_claimant, ours=ours, path=path, since=edit.made.since))
        origins = []
        for theirs, own in zip(self._kept(latest, after), alone, strict=True):
            if theirs and own.writing is ours and claimant(theirs.writing) is not theirs.writing:
                origins.append(LineOrigin(claimant(theirs.writing), own.at))
            else:
                origins.append(theirs or own)
        return origins

    def _contest(self, latest: Version, made: Authored, ours: Writing) -> None:
        """What other records removed or replaced while this change was under way, it saw too."""
        path, before, _ = made.change
        version = latest
        while (older := version.previous) and version.time > made.since:
            if version.writing:
                writer = _claimant(version.writing, ours, path, made.since).writer
                if writer != version.writer:
                    lost = set(filter(None, self._kept(older, before))) - set(version.origins)
                    version.contest.removers |= dict.fromkeys(lost, writer)
                    version.contest.maker = writer
            version = older

    def _fill(
        self,
        origins: list[LineOrigin],
        open_lines: set[int],
        state: State | None,
        sources: Collection[Version],
    ) -> None:
        """Each open line gets its origin from the first of the sources that has it."""
        for source in sources:
            if open_lines:
                settle(origins, open_lines, self._kept(source, state))

    def _kept(self, old: Version, state: State | None) -> list[LineOrigin | None]:
        old_lines, lines = self._store.lines(old.state), self._store.lines(state)
        return kept_from(old_lines or [], old.origins, lines or [])

    def _followed(
        self, old: Version | None, state: State | None, writing: Writing, shelf: Shelf | None = None
    ) -> list[LineOrigin]:
        """The origins of the lines of `state`, which `writing` made of `old`.

        A passage that returns from the shelf gets back the origins that it had.
        """
        lines = self._store.lines(state) or []
        if old is None:
            return writing.origins(0, len(lines))
        if (old_lines := self._store.lines(old.state)) is None:  # so what is new is not known
            return Writing().origins(0, len(lines))
        origins = list(old.origins)
        for start, end, new_start, new_end in reversed(diff_lines(old_lines, lines)):
            place = Surroundings.of(old.origins, start, end)
            returning = shelf.find(lines[new_start:new_end], place) if shelf else ()
            origins[start:end] = returning or writing.origins(new_start, new_end)
            if start < end:
                gone = Passage(old.origins[start:end], place)
                self._removed.put(old_lines[start:end], gone)
                if shelf is self._shelved:
                    self._shelved.put(old_lines[start:end], gone)
        return origins

    def _derived(self, old: Version | None, path: str, state: State | None, time: float) -> Version:
        return Version(path, state, time, None, self._followed(old, state, Writing()), old)

    def _with_state(self, file: _File, state: State | None, time: float) -> Version:
        """A file that is being renamed, whose deletion may or may not have been played yet."""
        latest = self._as_of(file)
        if latest and latest.state is None:
            latest = latest.previous
        if latest and same(latest.state, state):
            return latest
        return self._derived(latest, file[1], state, time)

    def _as_of(self, file: _File, time: float = float("inf")) -> Version | None:
        return next((v for v in reversed(self._versions.get(file, ())) if v.time <= time), None)

    def _recent(self, file: _File, time: float) -> list[Version]:
        earlier = [version for version in self._versions.get(file, ()) if version.time <= time]
        return earlier[::-1][:_MOST_SEARCHED]

    def _last_with(self, file: _File, state: State | None) -> Version | None:
        versions = reversed(self._versions.get(file, ()))
        return next((version for version in versions if same(version.state, state)), None)

    def _add(self, file: _File, version: Version) -> Version:
        self._versions[file].append(version)
        return version


def _claimant(theirs: Writing, ours: Writing, path: str, since: float) -> Writing:
    """Whose a line is that two records hold. Ours began at `since`, and ended after theirs.

    An edit tool's claim beats a command's. A command that names the file beats one that does not.
    Otherwise the one that saw the line first is the likelier, but no more than that.
    """
    if not (owned := theirs.writer.owned):
        return theirs
    if theirs.by_edit_tool or theirs.writer.turn_key == ours.writer.turn_key:
        return theirs
    if ours.by_edit_tool:
        return ours
    if theirs.time <= since:
        return theirs
    naming = [writing for writing in (theirs, ours) if _names(writing, path)]
    return naming[0] if len(naming) == 1 else replace(theirs, writer=Writer.of(owned, "unsure"))


def _names(writing: Writing, path: str) -> bool:
    owned = writing.writer.owned
    return owned is not None and owned.mapper.record(owned.turn).names(path, writing.time)
