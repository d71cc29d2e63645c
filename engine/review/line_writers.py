"""Who made each changed line of a reviewed file.

The base's lines are paired with today's in two ways. The pairing by identity comes from the file's
versions, and is what really happened. The pairing by diff is what the review shows. It knows only
text, so among equal lines it may pair others.

A line that the diff shows as changed therefore stands for a twin that really did change. The twin
is found by following the two pairings alternately, until a line has no partner:

    base    x1 x2     two equal lines, and the versions tell that you removed x1
    today   x2        the diff pairs x1 with today's line, and shows x2 as removed

By identity, the base's x2 is today's line. By diff, today's line is x1. By identity, x1 has no
partner, so x1 is the twin, and the removal that is shown is yours.

The walk can also end at a line that has no partner by diff. Nobody changed that line, and the diff
shows it as removed in one place and added in another. It goes to whoever changed its line end, else
to whoever moved other lines past it, and else to the writer of its neighbours.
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
from turnback.engine.files.versions.writer import YOU, Writer, turns_first
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.git.commits import Past, past_of
from turnback.storage.snapshots.state import ANY_MODE, State, is_folder
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit
from turnback.storage.text.picked_lines import NEW, OLD, Line, lines_of

_MOST_COMMITS = 50  # of a file, in which to look for one of its versions
_Pairing = dict[Line, Line]  # from a line of either side to its partner on the other


class _LinePair(NamedTuple):
    """What is taken for one line: its index in the base, and its index today."""

    old: int
    new: int

    @classmethod
    def of(cls, *lines: Line) -> "_LinePair":
        """Pairs a line of a reviewed file's old side with one of its new side, in either order."""
        index_by_side = dict(lines)
        return cls(index_by_side[OLD], index_by_side[NEW])


class _LineWriters(NamedTuple):
    lines: dict[Line, Writer]
    unchanged: set[_LinePair]  # the diff shows these as removed and added, though nobody did either


class Writers(NamedTuple):
    """Who made each part of one reviewed file's change."""

    lines: dict[Line, Writer]  # of every removed line, and of all of today's lines
    # Lines that nobody changed, but that the diff removes, each with where it adds them again.
    added_again: dict[Line, Line]
    last: Writer  # of the file's content as a whole
    of_mode: Writer
    of_move: Writer
    last_held: State | None  # what the file holds, or held before it was deleted

    def of(self, hunk: Hunk) -> list[Writer]:
        """Lists who made a hunk, each once: the turns oldest first, then whoever is no session."""
        if hunk.is_move:
            return [self.of_move]
        if not hunk.edits:
            return [self.of_mode if hunk.about.startswith("mode ") else self.last]
        found = dict.fromkeys(self.lines[line] for line in lines_of(hunk.edits))
        return turns_first(_each_turn_once(found))


def _each_turn_once(writers: Collection[Writer]) -> list[Writer]:
    """Lists a hunk's writers so that no turn is there twice, as both sure and unsure.

    A turn is unsure of lines that the person may have saved during its command. That entry is the
    one that stays, so that the doubt is shown.
    """
    doubted = {writer.turn_key for writer in writers if writer.by == "unsure"}
    return [one for one in writers if one.by == "unsure" or one.turn_key not in doubted]


def work_out_writers(file: ReviewedFile, history: FileVersions, commit: str) -> Writers:
    """Works out from a file's history who made each line, mode and move of its reviewed change.

    `commit` is the one that the review compares with, or "" for none. This may run git, so call it
    in a thread.
    """
    since = SinceBase(history.store, history.now, _base_of(file, history, commit))
    last = since.last_to_change(lambda was, now: was.blob != now.blob)
    lines, unchanged = _writers_of_lines(file, since, _todays_origins(file, history), last)
    return Writers(
        lines,
        added_again={(OLD, pair.old): (NEW, pair.new) for pair in unchanged},
        last=last,
        of_mode=since.last_to_change(_differ_in_mode),
        of_move=_mover(history),
        last_held=_last_held(history),
    )


def _base_of(file: ReviewedFile, history: FileVersions, commit: str) -> Base:
    """Describes the old side of a reviewed file, so that it can be sought among the versions."""
    paths = {version.path for version in history.versions}
    past = partial(past_of, history.workspace.root, commit, paths, _MOST_COMMITS)
    return Base(
        path=file.moved_from or history.path,
        state=file.change.before,
        lines=bare_lines(b"".join(file.old)),
        past=past if commit else Past,
    )


def _last_held(history: FileVersions) -> State | None:
    """Returns what a file holds, or last held before it was deleted. None if it never existed."""
    states = (version.state for version in reversed(history.versions))
    return next((state for state in states if state and not is_folder(state)), None)


def _mover(history: FileVersions) -> Writer:
    """Returns who last put the file at its path, by creating it or moving it there.

    Operations are passed over, since one only repeats what someone did before.
    """
    for version in reversed(history.versions):
        was_there = version.previous and version.previous.state and not version.moved_from
        if version.state and not (was_there or version.writer.operation):
            return version.writer
    return YOU


def _differ_in_mode(was: State, now: State) -> bool:
    """Whether two states of a file have different permissions, and both are known."""
    return was.mode != now.mode and ANY_MODE not in (was.mode, now.mode)


def _todays_origins(file: ReviewedFile, history: FileVersions) -> list[LineOrigin]:
    """Returns the origin of each line on the new side of a reviewed file, which names its writer.

    The disk may have changed since the review was read. A line that it has lost counts as the
    person's.
    """
    now, lines = history.now, bare_lines(b"".join(file.new))
    kept = kept_from(history.store.lines(now.state) or [], now.origins, lines)
    unknown = Writing()
    return [origin or LineOrigin(unknown, at) for at, origin in enumerate(kept)]


def _writers_of_lines(
    file: ReviewedFile, since: SinceBase, today: Sequence[LineOrigin], last: Writer
) -> _LineWriters:
    """Finds the writer of each line that the diff shows as changed, and of today's other lines.

    Among equal lines, the diff may show another as changed than the one that really was. Each shown
    line gets the writer of that real one, its twin. `today` has the origins of the new side's
    lines, and `last` gets any edit of which no line has a writer.
    """
    edits = [edit for hunk in file.whole.hunks for edit in hunk.edits]
    by_identity = _paired_by_identity(since.origins, today)
    by_diff = _paired_by_diff(edits, len(file.old), len(file.new))
    changed = _really_changed(since, today, by_identity)
    found: dict[Line, Writer | None] = {}
    unchanged: set[_LinePair] = set()
    for line in lines_of(edits):
        twin = _twin_of(line, by_identity, by_diff)
        found[line] = changed.get(twin)
        if twin in by_identity:
            unchanged.add(_LinePair.of(line, twin))

    found |= _writers_of_unchanged(file, since, today, unchanged, _HiddenChanges(by_diff, changed))
    todays = {(NEW, at): origin.writing.writer for at, origin in enumerate(today)}
    return _LineWriters(todays | dict(_filled_from_neighbours(found, edits, last)), unchanged)


def _paired_by_identity(old: Sequence[LineOrigin], new: Sequence[LineOrigin]) -> _Pairing:
    """Pairs each old line of a reviewed file with the new line that is really the same one.

    Two lines are the same if they have one origin, which equal text does not prove. Either line
    leads to the other, and a line that was removed or added has no partner.
    """
    places = {origin: at for at, origin in enumerate(new)}
    pairs = {places[origin]: at for at, origin in enumerate(old) if origin in places}
    return _both_ways({(OLD, was): (NEW, now) for now, was in pairs.items()})


def _paired_by_diff(edits: Sequence[Edit], old_length: int, new_length: int) -> _Pairing:
    """Pairs the lines that the diff shows as unchanged, in order and in both directions."""
    changed = set(lines_of(edits))
    old = ((OLD, at) for at in range(old_length) if (OLD, at) not in changed)
    new = ((NEW, at) for at in range(new_length) if (NEW, at) not in changed)
    return _both_ways(dict(zip(old, new, strict=True)))


def _both_ways(pairs: _Pairing) -> _Pairing:
    """Adds the reverse of each pair, so that either line leads to its partner."""
    return pairs | {new: old for old, new in pairs.items()}


def _really_changed(
    since: SinceBase, today: Sequence[LineOrigin], by_identity: _Pairing
) -> dict[Line, Writer | None]:
    """Returns the lines of a reviewed file that truly went or came, with who removed or added each.

    They are those with no partner in `by_identity`, which pairs lines by their origins. They need
    not be the lines that the review's diff shows as changed, since that can mix up equal lines.
    """
    gone = {at: line for at, line in enumerate(since.origins) if (OLD, at) not in by_identity}
    come = {at: line for at, line in enumerate(today) if (NEW, at) not in by_identity}
    removers = since.removers(gone.values())
    removed = {(OLD, at): removers[line] for at, line in gone.items()}
    return removed | {(NEW, at): since.adder(line) for at, line in come.items()}


def _twin_of(line: Line, by_identity: _Pairing, by_diff: _Pairing) -> Line:
    """Finds the equal line that really changed, for a line that the diff shows as changed.

    `by_identity` pairs old and new lines that are really the same, and `by_diff` those that the
    diff takes for the same. They are followed alternately until a line has no partner. So if the
    first of two equal lines was removed, and the diff shows the second as removed, the result is
    the first.

    If no line really changed, the result is the line on the other side that the diff also shows as
    changed.
    """
    while line in by_identity:
        partner = by_identity[line]
        if partner not in by_diff:
            return partner
        line = by_diff[partner]
    return line


class _HiddenChanges:
    """Lines that did change, and that the diff shows as staying.

    When someone moves a line past others, the diff may show those as moving instead.
    """

    def __init__(self, by_diff: _Pairing, changed: dict[Line, Writer | None]) -> None:
        """Lists the really changed lines that the diff pairs up, in order, with their writers.

        If both lines of a pair changed, and one was yours, the pair is yours. A running count of
        your pairs lets `writer_across` answer by bisection.
        """
        hidden = {
            _LinePair.of(line, by_diff[line]): writer
            for line, writer in sorted(changed.items(), key=lambda item: item[1] == YOU)
            if writer and line in by_diff
        }
        self._places = sorted(hidden)
        self._writers = [hidden[place] for place in self._places]
        self._yours_before = [0, *accumulate(int(writer == YOU) for writer in self._writers)]

    def writer_across(self, pair: _LinePair) -> Writer | None:
        """Returns who really made a move that the diff pins on a line which nobody touched.

        If someone moves b above a, the diff may show a as removed and added again instead. `pair`
        is a's old and new index, and the answer is whoever moved b. It is the person if they moved
        any of the lines passed, so that no agent is given their move. None if it passed none.
        """
        was = bisect(self._places, pair.old, key=attrgetter("old"))
        now = bisect(self._places, pair.new, key=attrgetter("new"))
        if self._yours_before[was] != self._yours_before[now]:
            return YOU
        return self._writers[min(was, now)] if was != now else None


def _writers_of_unchanged(
    file: ReviewedFile,
    since: SinceBase,
    today: Sequence[LineOrigin],
    unchanged: Collection[_LinePair],
    hidden: _HiddenChanges,
) -> dict[Line, Writer | None]:
    """Finds writers for lines that the diff shows as removed and added, though nobody wrote them.

    Such a line goes to whoever changed its line end, or else moved other lines past it. It gets
    None if nobody did either.
    """
    retouched = [pair for pair in unchanged if file.old[pair.old] != file.new[pair.new]]
    retouchers = since.retouchers(today[pair.new] for pair in retouched)
    found: dict[Line, Writer | None] = {}
    for pair in unchanged:
        writer = retouchers.get(today[pair.new]) or hidden.writer_across(pair)
        found[OLD, pair.old] = found[NEW, pair.new] = writer
    return found


def _filled_from_neighbours(
    found: dict[Line, Writer | None], edits: Sequence[Edit], otherwise: Writer
) -> Iterator[tuple[Line, Writer]]:
    """Yields each changed line with a writer, giving a neighbour's to a line that has none.

    A line that nobody changed, such as a blank one in a rewrite, takes the writer before it in its
    edit, or else the first after it. `otherwise` gets an edit in which no line has a writer.
    """
    for edit in edits:
        writers = {line: found[line] for line in lines_of([edit])}
        nearest = next(filter(None, writers.values()), otherwise)
        for line, writer in writers.items():
            nearest = writer or nearest
            yield line, nearest
