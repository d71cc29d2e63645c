"""Who made each changed line of a reviewed file.

The versions tell which line of the base is which line of today. The review's diff knows only text,
so among equal lines it may pair others. A line that it shows as changed then stands for the twin
that really did change, which is found by going over the two pairings by turns.

    base    x1 x2     you removed x1
    today   x2        the diff pairs x1 with today's line, and shows x2 as removed

x2 is today's line, which the diff took for x1, which is gone. So that removal is yours.
"""

from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.versions.origins import LineOrigin, Writing, kept_from
from turnback.engine.files.versions.reading import FileVersions
from turnback.engine.files.versions.since_base import Base, SinceBase
from turnback.engine.files.versions.texts import bare_lines
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.git.commits import Past, past_of
from turnback.storage.snapshots.state import ANY_MODE, State, is_folder
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit
from turnback.storage.text.picked_lines import NEW, OLD, Line, lines_of

_MOST_COMMITS = 50  # of a file, in which to look for one of its versions
_Pairing = dict[Line, Line]  # from a line of either side to its partner on the other


class Writers(NamedTuple):
    lines: dict[Line, Writer]  # for the file's change from the base, and all of today's lines
    # For a line that nobody changed, and that the diff removes in one place and adds in another.
    added_again: dict[Line, Line]
    last: Writer  # of the file's content as a whole
    of_mode: Writer
    of_move: Writer
    last_held: State | None  # what the file holds, or held before it was deleted

    def of(self, hunk: Hunk) -> list[Writer]:
        """Each once: the turns oldest first, and then whoever is no session."""
        if hunk.is_move:
            return [self.of_move]
        if not hunk.edits:
            return [self.of_mode if hunk.about.startswith("mode ") else self.last]
        found = dict.fromkeys(self.lines[line] for line in lines_of(hunk.edits))
        return sorted(_each_turn_once(found), key=lambda writer: (not writer.id, writer.time))


def _each_turn_once(writers: Collection[Writer]) -> list[Writer]:
    """A turn that is unsure of some of its lines counts as unsure, so that no doubt is hidden."""
    doubted = {writer.turn_key for writer in writers if writer.by == "unsure"}
    return [one for one in writers if one.by == "unsure" or one.turn_key not in doubted]


def writers_of(file: ReviewedFile, history: FileVersions, commit: str) -> Writers:
    """`commit` is the review's base, if it has one. This may run git, so call it in a thread."""
    old_path = file.moved_from or history.path
    paths = {version.path for version in history.versions}
    past = partial(past_of, history.workspace.root, commit, paths, _MOST_COMMITS)
    old = bare_lines(b"".join(file.old))
    base = Base(old_path, file.change.before, old, past if commit else Past)
    since = SinceBase(history.store, history.now, base)

    last = since.last_to_change(lambda was, now: was.blob != now.blob)
    lines, unchanged = _writers_of_lines(file, since, _todays_origins(file, history), last)
    states = (version.state for version in reversed(history.versions))
    held = next((state for state in states if state and not is_folder(state)), None)
    return Writers(
        lines,
        added_again={(OLD, same.old): (NEW, same.new) for same in unchanged},
        last=last,
        of_mode=since.last_to_change(_differ_in_mode),
        of_move=_mover(history),
        last_held=held,
    )


def _mover(history: FileVersions) -> Writer:
    """Who last put the file at its path. An operation only repeats what someone did before."""
    for version in reversed(history.versions):
        was_there = version.previous and version.previous.state and not version.moved_from
        if version.state and not (was_there or version.writer.operation):
            return version.writer
    return YOU


def _differ_in_mode(was: State, now: State) -> bool:
    return was.mode != now.mode and ANY_MODE not in (was.mode, now.mode)


def _todays_origins(file: ReviewedFile, history: FileVersions) -> list[LineOrigin]:
    """Of the lines under review, which the disk may have moved on from."""
    now, lines = history.now, bare_lines(b"".join(file.new))
    kept = kept_from(history.store.lines(now.state) or [], now.origins, lines)
    unknown = Writing()
    return [origin or LineOrigin(unknown, at) for at, origin in enumerate(kept)]


def _writers_of_lines(
    file: ReviewedFile, since: SinceBase, today: Sequence[LineOrigin], last: Writer
) -> tuple[dict[Line, Writer], set["_Same"]]:
    """Also returns the lines that the diff shows as removed and added, though nobody did either."""
    edits = [edit for hunk in file.whole.hunks for edit in hunk.edits]
    by_identity = _paired_by_identity(since.origins, today)
    by_diff = _paired_by_diff(edits, len(file.old), len(file.new))
    changed = _really_changed(since, today, by_identity)
    found: dict[Line, Writer | None] = {}
    unchanged: set[_Same] = set()
    for line in lines_of(edits):
        twin = _twin_of(line, by_identity, by_diff)
        found[line] = changed.get(twin)
        if twin in by_identity:
            unchanged.add(_Same.of(line, twin))

    found |= _of_unchanged(file, since, today, unchanged, _HiddenChanges(by_diff, changed))
    todays = {(NEW, at): origin.writing.writer for at, origin in enumerate(today)}
    return todays | dict(_with_neighbours(found, edits, last)), unchanged


def _paired_by_identity(old: Sequence[LineOrigin], new: Sequence[LineOrigin]) -> _Pairing:
    places = {origin: at for at, origin in enumerate(new)}
    pairs = {places[origin]: at for at, origin in enumerate(old) if origin in places}
    return _both_ways({(OLD, was): (NEW, now) for now, was in pairs.items()})


def _paired_by_diff(edits: Sequence[Edit], old_length: int, new_length: int) -> _Pairing:
    shown = set(lines_of(edits))
    old = (line for at in range(old_length) if (line := (OLD, at)) not in shown)
    new = (line for at in range(new_length) if (line := (NEW, at)) not in shown)
    return _both_ways(dict(zip(old, new, strict=True)))


def _both_ways(pairs: _Pairing) -> _Pairing:
    return pairs | {new: old for old, new in pairs.items()}


def _really_changed(
    since: SinceBase, today: Sequence[LineOrigin], by_identity: _Pairing
) -> dict[Line, Writer | None]:
    """The lines that only one side has, with who removed or added each."""
    gone = {at: line for at, line in enumerate(since.origins) if (OLD, at) not in by_identity}
    come = {at: line for at, line in enumerate(today) if (NEW, at) not in by_identity}
    removers = since.removers(gone.values())
    removed = {(OLD, at): removers[line] for at, line in gone.items()}
    return removed | {(NEW, at): since.adder(line) for at, line in come.items()}


def _twin_of(line: Line, by_identity: _Pairing, by_diff: _Pairing) -> Line:
    """The line that really changed, for one that the diff shows as changed.

    If none did, it is the line on the other side that the diff shows as changed in its stead.
    """
    while line in by_identity:
        partner = by_identity[line]
        if partner not in by_diff:
            return partner
        line = by_diff[partner]
    return line


class _Same(NamedTuple):
    """The two places of what is taken for one line."""

    old: int
    new: int

    @classmethod
    def of(cls, *lines: Line) -> "_Same":
        places = dict(lines)
        return cls(places[OLD], places[NEW])


class _HiddenChanges:
    """Lines that did change, and that the diff shows as staying.

    When someone moves a line past others, the diff may show those as moving instead.
    """

    def __init__(self, by_diff: _Pairing, changed: dict[Line, Writer | None]) -> None:
        hidden = {
            _Same.of(line, by_diff[line]): writer
            for line, writer in sorted(changed.items(), key=lambda item: item[1] == YOU)
            if writer and line in by_diff
        }
        self._places = sorted(hidden)
        self._writers = [hidden[place] for place in self._places]
        self._yours_before = [0, *accumulate(int(writer == YOU) for writer in self._writers)]

    def writer_across(self, same: _Same) -> Writer | None:
        """Who changed the lines that this one seems to have passed. You, if you are among them."""
        was = bisect(self._places, same.old, key=attrgetter("old"))
        now = bisect(self._places, same.new, key=attrgetter("new"))
        if self._yours_before[was] != self._yours_before[now]:
            return YOU
        return self._writers[min(was, now)] if was != now else None


def _of_unchanged(
    file: ReviewedFile,
    since: SinceBase,
    today: Sequence[LineOrigin],
    unchanged: Collection[_Same],
    hidden: _HiddenChanges,
) -> dict[Line, Writer | None]:
    """Such a line shows because its end changed, or because others moved past it."""
    retouched = [same for same in unchanged if file.old[same.old] != file.new[same.new]]
    retouchers = since.retouchers(today[same.new] for same in retouched)
    found: dict[Line, Writer | None] = {}
    for same in unchanged:
        writer = retouchers.get(today[same.new]) or hidden.writer_across(same)
        found[OLD, same.old] = found[NEW, same.new] = writer
    return found


def _with_neighbours(
    found: dict[Line, Writer | None], edits: Sequence[Edit], otherwise: Writer
) -> Iterator[tuple[Line, Writer]]:
    """A line that nobody changed, such as a blank one in a rewrite, goes with its edit's others."""
    for edit in edits:
        writers = {line: found[line] for line in lines_of([edit])}
        nearest = next(filter(None, writers.values()), otherwise)
        for line, writer in writers.items():
            nearest = writer or nearest
            yield line, nearest
