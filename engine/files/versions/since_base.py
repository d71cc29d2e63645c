"""Who added and who removed each line of a file, since it had some base text.

The base's lines get their identities from the versions. A line of the base that is not there today
was removed by the version after the last that had it. Any other new line is its writer's.

    base         x1 x2        as two equal lines
    you          x2
    turn 1       y3           so you removed x1, and turn 1 removed x2 and added y3

The base need not be a version. After a commit of some lines it is pieced together from several. A
commit between two records may hold lines that no version has, and then it is you who removed them.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from turnback.engine.files.versions.line_authors import Version
from turnback.engine.files.versions.origins import LineOrigin, Writing, settle
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.git.commits import Past
from turnback.storage.snapshots.state import State, same
from turnback.storage.text.line_diff import Lines, counts, diff_lines, unchanged


class Base(NamedTuple):
    path: str  # which is not today's if the file has moved since
    state: State | None
    lines: Lines  # without their ends
    past: Callable[[], Past]  # which runs git, so it is asked only if the base is no version


class SinceBase:
    def __init__(self, store: VersionStore, now: Version, base: Base) -> None:
        self._store, self._base = store, base
        self._recorded = _lineage(now, base.path)
        self._lineage = _without_detours(self._recorded)
        start = self._last_committed()
        self._is_first_committed = start is not None
        self.versions = self._lineage[start or 0 :]  # the first is no newer than the base

    @cached_property
    def origins(self) -> list[LineOrigin]:
        """Those of the base's lines."""
        lines = self._base.lines
        origins, open_lines = Writing().origins(0, len(lines)), set(range(len(lines)))
        for version in self._nearest_first():
            if not open_lines:
                break
            settle(origins, open_lines, self._offered_by(version))
        return origins

    def _offered_by(self, version: Version) -> list[LineOrigin | None]:
        """The diff runs from the base, as the review's does, so that it picks the same twins."""
        offered: list[LineOrigin | None] = [None] * len(self._base.lines)
        for was, now, length in unchanged(self._base.lines, self._store.lines(version.state) or []):
            offered[was : was + length] = version.origins[now : now + length]
        return offered

    def adder(self, line: LineOrigin) -> Writer | None:
        """Of a line that the base lacks. None if nobody can have added it since."""
        if writer := self._brought_in.get(line):
            return writer
        return self._unexplained if line in self._committed else line.writing.writer

    def removers(self, lines: Iterable[LineOrigin]) -> dict[LineOrigin, Writer | None]:
        """Of lines of the base that are gone. None if nobody can have removed one since."""
        found: dict[LineOrigin, Writer | None] = dict.fromkeys(lines, self._unexplained)
        for version, lost in _losses(self.versions[::-1], set(found)):
            found |= {line: version.contest.removers.get(line, version.writer) for line in lost}
            found |= _removed_before(version, lost)
        return found

    def retouchers(self, lines: Iterable[LineOrigin]) -> dict[LineOrigin, Writer | None]:
        """Who last gave each of these lines another end or byte order mark."""
        sought = set(lines)
        found: dict[LineOrigin, Writer | None] = dict.fromkeys(sought, self._unexplained)
        for older, newer in reversed(list(pairwise(self.versions))):
            if not sought:
                break
            was, now = self._as_saved(older), self._as_saved(newer)
            changed = {line for line in sought if was.get(line) != now.get(line)}
            found |= dict.fromkeys(changed, self._maker(newer))
            sought -= changed
        return found

    def last_to_change(self, differ: Callable[[State, State], bool]) -> Writer:
        """Who last made or deleted the file, or changed something about it, such as its mode."""
        for older, newer in reversed(list(pairwise(self._lineage))):
            if not (older.state and newer.state) or differ(older.state, newer.state):
                return self._maker(newer)
            if newer.moved_from and self._base.path == newer.path:  # to the base, it is a new file
                return self._maker(newer)
        return YOU

    @cached_property
    def _unexplained(self) -> Writer | None:
        """You, or None if records tell every change from a committed version until today."""
        first = self.versions[0]
        if first.state and not self._is_first_committed:
            return YOU
        if self._places_of_base and not self._has_the_bytes_of_base(first):
            return YOU
        later = self._recorded[self._recorded.index(first) + 1 :]
        return YOU if any(one.writer == YOU and not one.drew_on for one in later) else None

    def _maker(self, version: Version) -> Writer:
        """An operation that only brings back, or brings over, a later state is not its maker."""
        sources = (one for one in version.drew_on if same(one.state, version.state))
        source = next(sources, None)
        is_news = source and (source.time > self.versions[0].time or source not in self._lineage)
        if source and is_news:
            return self._maker(source)
        return version.contest.maker or version.writer

    def _last_committed(self) -> int | None:
        """The place of the base among the versions, or else of the latest older commit."""
        if places := self._places_of_base:
            return places[-1]
        if self._base.state is None or all(version.writer == YOU for version in self._lineage):
            return None
        blobs = self._past.blobs
        states = enumerate(version.state for version in self._lineage)
        return max((at for at, state in states if state and state.blob in blobs), default=None)

    @cached_property
    def _places_of_base(self) -> list[int]:
        places = [at for at, version in enumerate(self._lineage) if self._is_base(version)]
        # Git may keep other line ends than the disk has. If it does not, they tell versions apart.
        return [at for at in places if self._has_the_bytes_of_base(self._lineage[at])] or places

    def _has_the_bytes_of_base(self, version: Version) -> bool:
        base = self._base.state
        return base is None or (version.state is not None and version.state.blob == base.blob)

    def _is_base(self, version: Version) -> bool:
        base = self._base
        if base.state is None:
            return version.state is None or version.path != base.path
        if version.state is None or version is self._lineage[-1]:
            return False
        return self._has_the_bytes_of_base(version) or (
            len(version.origins) == len(base.lines) > 0
            and self._store.lines(version.state) == base.lines
        )

    def _nearest_first(self) -> Iterator[Version]:
        """The versions that the base can have been made of, from the likeliest.

        That is the first, unless the base was committed between two records.
        """
        first, *later = self.versions
        if self._places_of_base or not later:
            yield first
            return
        older = [first, *takewhile(lambda one: one.writer.time <= self._past.until, later)]
        gaps = [at for at, version in enumerate(older) if version.writer == YOU]
        nearest = min(sorted({0, *gaps, *(at - 1 for at in gaps if at)}), key=self._distance)
        yield from older[nearest:]
        yield from reversed(older[:nearest])

    @cached_property
    def _past(self) -> Past:
        return self._base.past()

    def _distance(self, at: int) -> int:
        lines = self._store.lines(self.versions[at].state) or []
        return sum(counts(diff_lines(lines, self._base.lines)))

    @cached_property
    def _committed(self) -> set[LineOrigin]:
        return set(self.versions[0].origins) if self._is_first_committed else set()

    @cached_property
    def _brought_in(self) -> dict[LineOrigin, Writer]:
        """Lines that are older than their place here: they came by a move, or an undo."""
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
        """The lines that the file had until it first stood as in the base."""
        if not self._is_first_committed:
            return set()
        first = min(self._places_of_base, default=self._lineage.index(self.versions[0]))
        return {line for version in self._lineage[: first + 1] for line in version.origins}

    def _as_saved(self, version: Version) -> dict[LineOrigin, bytes]:
        lines = io.BytesIO(self._store.text(version.state) or b"").readlines()
        return dict(zip(version.origins, lines, strict=True))


def _lineage(now: Version, old_path: str) -> list[Version]:
    """Oldest first. If the file came from that path, they are the versions that it had there."""
    versions = [now]
    while True:
        version = versions[-1]
        has_moved_since = version.moved_from and version.path != old_path
        if not (previous := version.moved_from if has_moved_since else version.previous):
            return versions[::-1]
        versions.append(previous)


def _without_detours(versions: Sequence[Version]) -> list[Version]:
    """Less what was put aside and came back whole, as between a stash and its pop."""
    direct: list[Version] = []
    for version in versions:
        if version.cause is None and version.drew_on and version.drew_on[0] in direct:
            del direct[direct.index(version.drew_on[0]) + 1 :]
        else:
            direct.append(version)
    return direct


def _losses(
    newest_first: Iterable[Version], lines: set[LineOrigin]
) -> Iterator[tuple[Version, set[LineOrigin]]]:
    """The versions that last lost any of these lines, each with those that it lost."""
    for newer, older in pairwise(newest_first):
        if not lines:
            return
        if lost := lines.intersection(older.origins):
            yield newer, lost
            lines = lines - lost


def _removed_before(version: Version, lost: set[LineOrigin]) -> dict[LineOrigin, Writer]:
    """A redo or an adopt only repeats a removal. This finds who made it in the first place."""
    found: dict[LineOrigin, Writer] = {}
    for source in version.drew_on:
        lacking = lost.difference(source.origins, found)
        for earlier, its in _losses(_ancestors(source), lacking):
            found |= dict.fromkeys(its, earlier.writer) | _removed_before(earlier, its)
    return found


def _ancestors(version: Version | None) -> Iterator[Version]:
    while version:
        yield version
        version = version.moved_from or version.previous
