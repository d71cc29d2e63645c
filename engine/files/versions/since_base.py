"""Who added and who removed each line of a file, since it had some base text such as HEAD's.

The base is looked up among the file's versions, which gives its lines their identities. A line of
the base that is gone today was removed by the version after the last that had it. A line that the
base lacks was added by its writer.

    base      x1 x2     two equal lines
    you       x1
    turn 1    y         so you removed x2, and turn 1 removed x1 and added y

The base need not be a version. After a commit of only some lines, it is pieced together from
several. A commit between two records may hold lines that no version has, and then it is you who
removed them.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from turnback.engine.files.versions.origins import LineOrigin, Writing, settle
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.version import Version
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.git.commits import Past
from turnback.storage.snapshots.state import State, same
from turnback.storage.text.line_diff import Lines, counts, diff_lines, unchanged


class Base(NamedTuple):
    """The text that a file is compared with, as git has it in the review's base commit."""

    path: str  # differs from today's if the file has moved since
    state: State | None
    lines: Lines  # without their ends
    past: Callable[[], Past]  # runs git, so it is called only if the base is no version


class _Loss(NamedTuple):
    """A version, and lines that it lacks although the version before it had them."""

    version: Version
    lines: set[LineOrigin]


class SinceBase:
    """Answers who changed what in a file between a base text and its version `now`."""

    def __init__(self, store: VersionStore, now: Version, base: Base) -> None:
        """Finds where the uncommitted work begins among a file's versions, and keeps those since.

        The base is the file as the review's base commit has it, usually HEAD.
        """
        self._store, self._base = store, base
        self._with_detours = _lineage(now, base.path)
        self._lineage = _without_detours(self._with_detours)
        start = self._index_of_last_committed()
        self._starts_at_a_commit = start is not None
        self.versions = self._lineage[start or 0 :]  # the first is no newer than the base

    @cached_property
    def origins(self) -> list[LineOrigin]:
        """The identity of each line of the committed base, from the likeliest version that has it.

        By these the review follows a removed line to whoever removed it. A line that no version has
        gets a new identity, and counts as yours.
        """
        lines = self._base.lines
        origins, open_lines = Writing().origins(0, len(lines)), set(range(len(lines)))
        for version in self._likely_sources_of_base():
            if not open_lines:
                break
            settle(origins, open_lines, self._offered_by(version))
        return origins

    def _offered_by(self, version: Version) -> list[LineOrigin | None]:
        """Returns, for each line of the committed base, its identity in a version, or None.

        The diff runs from the base, as the review's does, so that both pair equal lines alike.
        """
        offered: list[LineOrigin | None] = [None] * len(self._base.lines)
        for was, now, length in unchanged(self._base.lines, self._store.lines(version.state) or []):
            offered[was : was + length] = version.origins[now : now + length]
        return offered

    def adder(self, line: LineOrigin) -> Writer | None:
        """Returns who added a line that the committed base lacks. None if nobody can have.

        That is the line's writer, unless a move or an undo brought it here, or it was written
        before the last commit and so cannot be that writer's uncommitted work.
        """
        if writer := self._brought_in.get(line):
            return writer
        return self._fallback_writer if line in self._committed_lines else line.writing.writer

    def removers(self, lines: Iterable[LineOrigin]) -> dict[LineOrigin, Writer | None]:
        """Returns who removed each of these lines of the committed base. None if nobody can have.

        That is the writer of the version after the last that had the line. If a redo or an adopt
        only repeated the removal, it is whoever first made it.
        """
        found: dict[LineOrigin, Writer | None] = dict.fromkeys(lines, self._fallback_writer)
        for version, lost in _losses(self.versions[::-1], set(found)):
            found |= {line: version.contest.removers.get(line, version.writer) for line in lost}
            found |= _first_removers(version, lost)
        return found

    def retouchers(self, lines: Iterable[LineOrigin]) -> dict[LineOrigin, Writer | None]:
        """Returns who last changed only the line end or byte order mark of each of these lines.

        Such a line keeps its identity and its writer, but the review shows it as changed.
        """
        sought = set(lines)
        found: dict[LineOrigin, Writer | None] = dict.fromkeys(sought, self._fallback_writer)
        for older, newer in reversed(list(pairwise(self.versions))):
            if not sought:
                break
            was, now = self._exact_lines(older), self._exact_lines(newer)
            changed = {line for line in sought if was.get(line) != now.get(line)}
            found |= dict.fromkeys(changed, self._maker(newer))
            sought -= changed
        return found

    def last_to_change(self, differ: Callable[[State, State], bool]) -> Writer:
        """Returns who last created or deleted the file, or changed it as `differ` tests for.

        The review asks this for changes that have no lines, such as a mode or a binary file.
        """
        for older, newer in reversed(list(pairwise(self._lineage))):
            if not (older.state and newer.state) or differ(older.state, newer.state):
                return self._maker(newer)
            if newer.moved_from and self._base.path == newer.path:  # to the base, it is a new file
                return self._maker(newer)
        return YOU

    @cached_property
    def _fallback_writer(self) -> Writer | None:
        """Who gets a change that no version accounts for: you, if the records have a gap.

        None if the records tell every change from a committed version until today. Nobody can
        then have made such a change, and it only comes from how the diff pairs lines.
        """
        first = self.versions[0]
        if first.state and not self._starts_at_a_commit:
            return YOU
        if self._indexes_of_base and not self._has_the_bytes_of_base(first):
            return YOU
        later = self._with_detours[self._with_detours.index(first) + 1 :]
        has_your_edit = any(version.writer == YOU and not version.drew_on for version in later)
        return YOU if has_your_edit else None

    def _maker(self, version: Version) -> Writer:
        """Returns who is to be named for the change that gave a version.

        A redo or an adopt may only repeat a state from after the last commit, or from another
        workspace. Whoever first made that state is then named, and not the operation.
        """
        repeated = next((one for one in version.drew_on if same(one.state, version.state)), None)
        if repeated and (repeated.time > self.versions[0].time or repeated not in self._lineage):
            return self._maker(repeated)
        return version.contest.maker or version.writer

    def _index_of_last_committed(self) -> int | None:
        """Finds the version at which the uncommitted work begins. None if none was committed.

        That is the last version that equals the base, which is the file in the review's base
        commit, or else the last that any older commit holds.
        """
        if places := self._indexes_of_base:
            return places[-1]
        if self._base.state is None or all(version.writer == YOU for version in self._lineage):
            return None
        blobs = self._past.blobs
        states = enumerate(version.state for version in self._lineage)
        return max(
            (index for index, state in states if state and state.blob in blobs), default=None
        )

    @cached_property
    def _indexes_of_base(self) -> list[int]:
        """The indexes, among all of the file's versions, of those that equal the committed base.

        git may store other line ends than the disk has, so equal lines are enough. But if some
        versions have the very bytes of the base, only those count.
        """
        alike = [index for index, version in enumerate(self._lineage) if self._is_base(version)]
        exact = [index for index in alike if self._has_the_bytes_of_base(self._lineage[index])]
        return exact or alike

    def _has_the_bytes_of_base(self, version: Version) -> bool:
        """Whether a version equals the committed base byte for byte, line ends included.

        If the commit lacks the file, there are no bytes to differ, and this is true of any version.
        """
        base = self._base.state
        return base is None or (version.state is not None and version.state.blob == base.blob)

    def _is_base(self, version: Version) -> bool:
        """Whether a version has the file as the review's base commit has it, line ends apart.

        If the base lacks the file, that is any version in which nothing was at the base's path.
        Otherwise today's version never counts, since it is the one under review.
        """
        base = self._base
        if base.state is None:
            return version.state is None or version.path != base.path
        if version.state is None or version is self._lineage[-1]:
            return False
        return self._has_the_bytes_of_base(version) or (
            len(version.origins) == len(base.lines) > 0
            and self._store.lines(version.state) == base.lines
        )

    def _likely_sources_of_base(self) -> Iterator[Version]:
        """Yields the versions that the committed base's lines can have come from, likeliest first.

        If the base is a version, that is the only one. Otherwise it was committed between two
        records, or only in part. The search then starts from the version most like it, among the
        first and those on either side of an edit of yours, and leaves out later turns' versions.
        """
        first, *later = self.versions
        if self._indexes_of_base or not later:
            yield first
            return
        before_commit = [first, *takewhile(lambda one: one.writer.time <= self._past.until, later)]
        yours = [index for index, version in enumerate(before_commit) if version.writer == YOU]
        before_yours = [index - 1 for index in yours if index]
        nearest = min(sorted({0, *yours, *before_yours}), key=self._distance_from_base)
        yield from before_commit[nearest:]
        yield from reversed(before_commit[:nearest])

    @cached_property
    def _past(self) -> Past:
        """What git's history has of the file up to the review's base commit. git runs only once.

        It tells which versions were ever committed, and by when.
        """
        return self._base.past()

    def _distance_from_base(self, index: int) -> int:
        """Counts the lines that differ between the committed base and one of `versions`.

        Where no version equals the base, its lines are sought first in the one that differs least.
        """
        lines = self._store.lines(self.versions[index].state) or []
        return sum(counts(diff_lines(lines, self._base.lines)))

    @cached_property
    def _committed_lines(self) -> set[LineOrigin]:
        """The lines of the last version that was committed, which are no one's uncommitted work."""
        return set(self.versions[0].origins) if self._starts_at_a_commit else set()

    @cached_property
    def _brought_in(self) -> dict[LineOrigin, Writer]:
        """The lines that a move or an undo put here since the last commit, each with who did that.

        Such lines were written earlier, so their writers did not make the change under review.
        """
        found: dict[LineOrigin, Writer] = {}
        for older, newer in pairwise(self.versions):
            if newer.moved_from and self._base.path == newer.path:
                found |= dict.fromkeys(newer.moved_from.origins, newer.writer)
            elif newer.writer.operation:
                back = set(newer.origins).difference(older.origins) & self._older_than_base
                found |= dict.fromkeys(back - found.keys(), newer.writer)
        return found

    @cached_property
    def _older_than_base(self) -> set[LineOrigin]:
        """The lines that the file ever had until it first equalled the committed text.

        If an undo revives one, it counts as added by the undo, and not by its first writer.
        The set is empty if no version of the file is known to have been committed.
        """
        if not self._starts_at_a_commit:
            return set()
        first = min(self._indexes_of_base, default=self._lineage.index(self.versions[0]))
        return {line for version in self._lineage[: first + 1] for line in version.origins}

    def _exact_lines(self, version: Version) -> dict[LineOrigin, bytes]:
        """Returns a version's lines with their ends and byte order mark, by their identities.

        Versions are otherwise compared without those, so this shows who changed only a line's end.
        """
        lines = io.BytesIO(self._store.text(version.state) or b"").readlines()
        return dict(zip(version.origins, lines, strict=True))


def _lineage(now: Version, base_path: str) -> list[Version]:
    """Lists the versions that led to `now`, oldest first.

    A move is followed back to the file's earlier path, unless it was a move onto `base_path`, the
    path in the commit that the file is compared with. What counts then is what stood at that path
    before.
    """
    versions = [now]
    while True:
        version = versions[-1]
        has_moved_since = version.moved_from and version.path != base_path
        if not (previous := version.moved_from if has_moved_since else version.previous):
            return versions[::-1]
        versions.append(previous)


def _without_detours(versions: Sequence[Version]) -> list[Version]:
    """Drops the versions between a state and git's return to it, as between a stash and its pop.

    Otherwise git or you would seem to have removed and added the lines that were only put aside.
    """
    direct: list[Version] = []
    for version in versions:
        if version.cause is None and version.drew_on and version.drew_on[0] in direct:
            del direct[direct.index(version.drew_on[0]) + 1 :]
        else:
            direct.append(version)
    return direct


def _losses(newest_first: Iterable[Version], lines: set[LineOrigin]) -> Iterator[_Loss]:
    """Walks back through a file's versions, and yields the one that last lost each given line."""
    for newer, older in pairwise(newest_first):
        if not lines:
            return
        if lost := lines.intersection(older.origins):
            yield _Loss(newer, lost)
            lines = lines - lost


def _first_removers(version: Version, lost: set[LineOrigin]) -> dict[LineOrigin, Writer]:
    """Finds who first removed the lines that a version lost, if a redo or an adopt made it.

    Such an operation only repeats a removal, which is sought in the versions that it drew on.
    """
    found: dict[LineOrigin, Writer] = {}
    for source in version.drew_on:
        lacking = lost.difference(source.origins, found)
        for loss in _losses(_ancestors(source), lacking):
            found |= dict.fromkeys(loss.lines, loss.version.writer)
            found |= _first_removers(loss.version, loss.lines)
    return found


def _ancestors(version: Version | None) -> Iterator[Version]:
    """Yields a version and all before it, newest first, following the file back through moves."""
    while version:
        yield version
        version = version.moved_from or version.previous
