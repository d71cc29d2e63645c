"""Playing what happened to a file in order, and following each line from version to version.

Each event makes a version. A diff from the version before tells which lines stay, and those keep
their origins. The other lines are the event's own if it is a turn's edit. If it is an operation,
they are sought in the versions that the operation drew on.

Invariant: a line is a turn's only if that turn's own recorded change added it, and every later
version either kept the line or got it back from a version that had it. Whatever appears between two
records is yours.

    event            lines     writers
    turn 1 writes    a b       1 1
    you add          a b c     1 1 you
    turn 2 changes   a B c     1 2 you
    undo of turn 2   a b c     1 1 you     b comes from the version that turn 2 began with
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from turnback.engine.files.records.record import Authored
from turnback.engine.files.versions.claims import claimant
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
from turnback.engine.files.versions.version import Version
from turnback.engine.files.versions.writer import GIT, YOU, Writer
from turnback.storage.snapshots.state import State, same
from turnback.storage.text.line_diff import diff_lines
from turnback.storage.workspace.journal import Operation, Write

_MOST_SEARCHED = 50  # versions, for a line that an operation brought back


class FileKey(NamedTuple):
    """One path in one workspace. The same path in a fork's worktree is another file."""

    root: str
    path: str


class _AroundEdit(NamedTuple):
    """The versions of a file just before and just after one edit by a turn."""

    before: Version
    after: Version


class LineAuthors:
    """Builds a file's versions from events, which must be played oldest first.

    The events are `edit` for a turn, `operate` for an operation of turnback's, `check_out` for a
    new worktree, and `seen` for a state that was merely observed.
    """

    def __init__(self, store: VersionStore, old_paths: Mapping[str, str]) -> None:
        """Starts with no version of any file.

        `old_paths` has the old path of each file that is known to have moved, by its new one.
        """
        self._store, self._old_paths = store, old_paths
        self._versions = defaultdict[FileKey, list[Version]](list)
        self._edited = defaultdict[tuple[str, FileKey], list[_AroundEdit]](list)  # by turn key
        self._removed = Shelf()  # every passage that anyone removed
        self._put_aside_by_git = Shelf()  # the passages that git may only have put aside
        self._before_operation: dict[tuple[int | None, FileKey], Version] = {}  # by its number

    def seen(
        self, file: FileKey, state: State | None, time: float, writer: Writer = YOU
    ) -> Version:
        """Notes that a file was found in this state, and returns the version for that state.

        If the state is new, no record explains the change, so its new lines are `writer`'s. Lines
        that git only put aside and brought back, as by a stash and its pop, keep their origins.
        """
        latest = self._as_of(file)
        if latest and same(latest.state, state):
            return latest
        put_aside = self._version_put_aside(file, state)
        if put_aside:
            origins = put_aside.origins
        elif state and (source := self._last_at_old_path(file)):
            origins = self._next_origins(source, state, Writing(writer))
            moved = Version(file.path, state, time, None, origins, source, writer=writer)
            return self._add(file, replace(moved, moved_from=source))
        else:
            origins = self._next_origins(latest, state, Writing(writer), self._put_aside_by_git)
        version = Version(
            file.path,
            state,
            time,
            cause=None,
            origins=origins,
            previous=latest,
            may_be_gits=True,
            writer=writer,
            drew_on=[put_aside] if put_aside else [],
        )
        return self._add(file, version)

    def _version_put_aside(self, file: FileKey, state: State | None) -> Version | None:
        """Finds the latest version with this state that git may have replaced for a while.

        A stash does that, and so does a visit to another git branch. When the state returns, its
        lines get their writers back from that version, and do not count as newly written.
        """
        pairs = pairwise(self._versions.get(file, ()))
        replaced = [old for old, new in pairs if new.may_be_gits and same(old.state, state)]
        return replaced[-1] if replaced else None

    def _last_at_old_path(self, file: FileKey) -> Version | None:
        """Finds the last version at the old path of a file that appears by an unrecorded move.

        None if the file is not known to have moved, or is at its new path already.
        """
        latest = self._as_of(file)
        if file.path not in self._old_paths or (latest and latest.state):
            return None
        versions = self._versions.get(FileKey(file.root, self._old_paths[file.path]), ())
        return next((version for version in reversed(versions) if version.state), None)

    def edit(self, edit: TurnEdit) -> None:
        """Plays a turn's recorded change: adds a version in which the new lines are the turn's.

        If the change began from another state than the latest, you edited the file before it, or
        another session wrote meanwhile. A change that git made during the turn is git's.
        """
        made, root = edit.made, edit.by.files.workspace.root
        path, before, after = made.change
        file = FileKey(root, path)
        writing = Writing(Writer.of(edit.by, made.author), made.time, made.by_edit_tool)
        written_meanwhile = self._written_meanwhile(file, made)
        start = written_meanwhile or self.seen(file, before, made.since)
        if made.author == "git":
            self.seen(file, after, made.time, GIT)
            return
        source = None
        if written_meanwhile:
            origins = self._origins_beside_others(start, edit, writing)
            self._contest_removals(start, made, writing)
        elif moved := edit.moved_from:
            source = self._version_before_move(FileKey(root, moved.path), moved.before, made.since)
            origins = self._next_origins(source, after, writing)
            if not start.previous:  # the new path has no past, so the old path's is the file's
                start = source
        else:
            shelf = self._put_aside_by_git if made.through_git else None
            origins = self._next_origins(start, after, writing, shelf)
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
        self._add(file, version)
        self._edited[edit.by.turn.key, file].append(_AroundEdit(start, version))

    def operate(self, root: str, operation: Operation, step: Write) -> None:
        """Plays one write of an operation, such as an undo, and adds the version that it left.

        An operation writes nothing new, so each line that it adds keeps the origin that it has in
        the version that it came from.
        """
        file, writer = FileKey(root, step.path), Writer(operation=operation.title)
        start = self.seen(file, step.before, operation.time)
        self._before_operation[operation.number, file] = start
        sources = [version for version in self._sources(operation, file, step.after) if version]
        exact = next((source for source in sources if same(source.state, step.after)), None)
        if exact and not operation.adoption:
            origins = exact.origins
        else:
            origins = self._merged_origins(start, operation, file, step.after, sources)
        version = Version(step.path, step.after, operation.time, operation, origins, start)
        self._add(file, replace(version, writer=writer, drew_on=sources))

    def check_out(
        self, file: FileKey, state: State | None, time: float, source_root: str, as_of: float
    ) -> None:
        """Plays the making of a worktree, so that the file's lines keep their writers in it.

        The file came from the workspace at `source_root`, as that was at the time `as_of`.
        """
        source = FileKey(source_root, file.path)
        likeliest = (self._as_of(source, as_of), self._last_with(source, state))
        sources = [version for version in likeliest if version]
        if exact := next((version for version in sources if same(version.state, state)), None):
            self._add(file, exact)
        else:
            sources += self._recent(source, as_of)
            origins = self._next_origins(None, state, Writing())
            self._fill_origins(origins, set(range(len(origins))), state, sources)
            previous = sources[0] if sources else None
            self._add(file, Version(file.path, state, time, None, origins, previous))

    def _sources(
        self, operation: Operation, file: FileKey, result: State | None
    ) -> Iterator[Version | None]:
        """Yields the versions that an operation may have taken its lines from, likeliest first.

        None stands for a kind of source that this operation does not have.
        """
        yield self._before_operation.get((operation.reverses, file))
        if operation.traits.copies_old_version:
            yield self._restored_version(file, result)
        if adoption := operation.adoption:  # its branch need not be the last that ran there
            in_worktree = FileKey(adoption.worktree, file.path)
            yield self._last_with(in_worktree, adoption.bases.get(file.path))
            yield self._as_of(in_worktree)
        yield from self._sources_by_turns(operation, file)
        yield from (self._before_operation.get((number, file)) for number in operation.replaces)

    def _sources_by_turns(self, operation: Operation, file: FileKey) -> Iterator[Version]:
        """Yields the versions that an operation returns to as it puts turns back or undoes them.

        First come those that the returning turns left, newest first. Then come those that the
        undone turns began with, oldest first.
        """
        redone: list[Version] = []
        undone: list[Version] = []
        for mark in operation.marks:
            if mark.path != file.path:
                continue
            edits = self._edits_of_turn(mark.turn, file)
            if mark.undone:
                undone += [edit.before for edit in edits]
            else:
                redone += [edit.after for edit in edits]
        yield from sorted(redone, key=lambda version: -version.time)
        yield from sorted(undone, key=lambda version: version.time)

    def _edits_of_turn(self, turn_key: str, file: FileKey) -> list[_AroundEdit]:
        """Returns a turn's edits of a file, or else of the same path in another workspace.

        A worktree can undo a turn that it inherited, and that ran somewhere else.
        """
        same_path = (other for other in self._versions if other.path == file.path)
        for candidate in (file, *same_path):
            if edits := self._edited.get((turn_key, candidate)):
                return edits
        return []

    def _restored_version(self, file: FileKey, state: State | None) -> Version | None:
        """Finds the version that a restore copied: the latest ancestor that has this state.

        Its lines keep their writers. None if the file never had the state.
        """
        version = self._as_of(file)
        while version and not same(version.state, state):
            version = version.previous
        return version

    def _written_meanwhile(self, file: FileKey, made: Authored) -> Version | None:
        """Returns the file's latest version, if someone else made it while `made` was under way.

        That happens when two sessions run at once. None if the change had the file to itself.
        """
        latest = self._as_of(file)
        if latest and latest.time > made.since and not same(latest.state, made.change.before):
            return latest
        return None

    def _merged_origins(
        self,
        start: Version,
        operation: Operation,
        file: FileKey,
        state: State | None,
        sources: Sequence[Version],
    ) -> list[LineOrigin]:
        """Works out the origins of the lines in `state`, which an operation merged from `start`.

        Lines that stay keep theirs. Lines that came, and lines that still name an undone turn, are
        sought in `sources`. Any that are not found there count as the operation's.
        """
        writing = Writing(Writer(operation=operation.title))
        shelf = None if operation.adoption else self._removed
        origins = self._next_origins(start, state, writing, shelf)
        undone = {mark.turn for mark in operation.marks if mark.undone and mark.path == file.path}
        unsettled = {
            index
            for index, origin in enumerate(origins)
            if origin.writing is writing or origin.writing.writer.turn_key in undone
        }
        # Where turns wrote over each other, one that comes back brings its neighbours' lines.
        recent = [] if operation.adoption else self._recent(file, operation.time)
        self._fill_origins(origins, unsettled, state, [*sources, *recent])
        return origins

    def _origins_beside_others(
        self, latest: Version, edit: TurnEdit, ours: Writing
    ) -> list[LineOrigin]:
        """Works out who wrote each line after an edit, `ours`, during which another made `latest`.

        Both records may show the same line as added, and `claimant` then decides whose it is. Any
        other line of `latest` keeps its origin.
        """
        path, before, after = edit.made.change
        found = self._unrecorded_version(None, path, before, time=0)  # only its lines are used
        origins_if_alone = self._next_origins(found, after, ours)
        winner = cache(partial(claimant, later=ours, path=path, later_began=edit.made.since))
        origins = []
        for theirs, own in zip(self._kept_origins(latest, after), origins_if_alone, strict=True):
            if theirs and own.writing is ours and winner(theirs.writing) is not theirs.writing:
                origins.append(LineOrigin(winner(theirs.writing), own.at))
            else:
                origins.append(theirs or own)
        return origins

    def _contest_removals(self, latest: Version, made: Authored, ours: Writing) -> None:
        """Corrects who removed lines in the versions that other turns made while this turn wrote.

        `made` is this turn's change, and `ours` its writing. Both turns' records saw those lines
        go. If `claimant` prefers `ours`, or is unsure, the other version's `contest` says so.
        """
        path, before, _ = made.change
        version = latest
        while (older := version.previous) and version.time > made.since:
            if version.writing:
                writer = claimant(version.writing, ours, path, made.since).writer
                if writer != version.writer:
                    found_by_both = set(filter(None, self._kept_origins(older, before)))
                    lost = found_by_both - set(version.origins)
                    version.contest.removers |= dict.fromkeys(lost, writer)
                    version.contest.maker = writer
            version = older

    def _fill_origins(
        self,
        origins: list[LineOrigin],
        open_lines: set[int],
        state: State | None,
        sources: Collection[Version],
    ) -> None:
        """Gives lines of `state` their origins from the first of some versions that has each.

        `open_lines` are the indexes of the lines whose origin is still sought, such as those that
        an undo brought back. It and `origins` are changed in place.
        """
        for source in sources:
            if open_lines:
                settle(origins, open_lines, self._kept_origins(source, state))

    def _kept_origins(self, old: Version, state: State | None) -> list[LineOrigin | None]:
        """Returns for each line of `state` its origin in `old`, or None if `old` lacks it."""
        old_lines, lines = self._store.lines(old.state), self._store.lines(state)
        return kept_from(old_lines or [], old.origins, lines or [])

    def _next_origins(
        self, old: Version | None, state: State | None, writing: Writing, shelf: Shelf | None = None
    ) -> list[LineOrigin]:
        """Works out the origins of the lines of `state`, which `writing` made out of `old`.

        Unchanged lines keep their origins, and added lines are the writing's, unless `shelf` knows
        them as a passage that returns to its place. Removed passages are remembered for that. If
        `old` is binary or lost, all lines count as yours.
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
                if shelf is self._put_aside_by_git:
                    self._put_aside_by_git.put(old_lines[start:end], gone)
        return origins

    def _unrecorded_version(
        self, old: Version | None, path: str, state: State | None, time: float
    ) -> Version:
        """Makes a version, outside the file's history, whose changes from `old` count as yours.

        It gives origins to the lines of a state that an edit began from, where no version has that
        state.
        """
        return Version(path, state, time, None, self._next_origins(old, state, Writing()), old)

    def _version_before_move(self, file: FileKey, state: State | None, time: float) -> Version:
        """Returns the version that a renamed file had at its old path, with this state.

        The deletion of the old path may or may not have been played yet. If no recorded version has
        the state, one is made up in which the difference is yours.
        """
        latest = self._as_of(file)
        if latest and latest.state is None:
            latest = latest.previous
        if latest and same(latest.state, state):
            return latest
        return self._unrecorded_version(latest, file.path, state, time)

    def _as_of(self, file: FileKey, time: float = float("inf")) -> Version | None:
        """Returns the version that a file had at a time, by default its latest so far."""
        return next((v for v in reversed(self._versions.get(file, ())) if v.time <= time), None)

    def _recent(self, file: FileKey, time: float) -> list[Version]:
        """Lists a file's last few versions up to a time, newest first, to seek lost lines in."""
        earlier = [version for version in self._versions.get(file, ()) if version.time <= time]
        return earlier[::-1][:_MOST_SEARCHED]

    def _last_with(self, file: FileKey, state: State | None) -> Version | None:
        """Finds the latest version in which a file had this state."""
        versions = reversed(self._versions.get(file, ()))
        return next((version for version in versions if same(version.state, state)), None)

    def _add(self, file: FileKey, version: Version) -> Version:
        """Makes a version the file's latest, and returns it."""
        self._versions[file].append(version)
        return version
