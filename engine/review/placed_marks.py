"""Which hunk of a file each stored mark is about.

A mark counts the lines of the base that it was set on. A commit gives the file another base, and so
does taking one back. The mark is then carried over by the diff between the two bases. Its stored
form never changes, so it still fits if the old base returns.

    the mark     lines 5 to 6 of the old base become `new`
    the commit   put one line on top
    carried      lines 6 to 7 of the new base become `new`

Once it counts in today's base, a mark is placed by the first rule that fits:

1. On the hunk that has its id, whose own mark it is.
2. If it kept only some lines: on the hunks that hold exactly those lines now, as their own.
3. On the hunks that stand in its place, which have then changed since it was set.
"""

import io
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.review.seen_parts import HunkText
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.hunks import Hunk, hunks_of, without_twin_number
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import Replacement, Texts, replaced
from turnback.storage.text.picked_lines import Line, lines_of
from turnback.storage.workspace.review_notes import NOWHERE, Seen

_MOST_BASES = 8  # that one file's marks are carried from; older marks go by their ids alone


class Placed(NamedTuple):
    """A stored mark, with the hunk of today that it is about."""

    stored: Seen
    mark: Seen  # in terms of today's path and base
    hunk: str
    is_own: bool  # else the mark is of an earlier hunk that stood in this hunk's place


def earlier_bases(marks: Iterable[Seen], base: str) -> dict[str, Seen]:
    """Returns the earlier versions of a file that its marks were set against, with a mark of each.

    A mark counts lines in its base, the committed version that the review compared with, and a
    commit gives the file another. `base` is the id of today's. Each earlier one costs a diff to
    carry its marks over, so only the most recent few count.
    """
    latest: dict[str, Seen] = {}
    others = (mark for mark in marks if mark.base != base)
    for mark in sorted(others, key=lambda mark: -mark.time):
        if len(latest) < _MOST_BASES:
            latest.setdefault(mark.base, mark)
    return latest


def _covered_by_later(placed: Sequence[Placed]) -> Iterator[Placed]:
    """Yields the marks that a later mark on the same lines supersedes.

    Lines get two marks if they are kept once in their commit, and again with all commits as one.
    """
    for at, one in enumerate(placed):
        start, end = one.mark.start, one.mark.end
        later = (other.mark for other in placed[at + 1 :])
        if any(mark.start == start or (mark.start < end and start < mark.end) for mark in later):
            yield one


def _other_parts(placed: Sequence[Placed], dropped: Sequence[Placed]) -> list[Seen]:
    """Returns the marks that must be stored anew when the marks `dropped` are removed.

    One stored mark can be about several of today's hunks. To unmark one hunk deletes the stored
    mark, so each of its other hunks gets a mark of its own. `placed` has all of the file's marks,
    each with its hunk.
    """
    stored, parts = {one.stored for one in dropped}, {one.mark for one in dropped}
    return [one.mark for one in placed if one.stored in stored and one.mark not in parts]


class _Spans:
    """Edits that rise and do not overlap, to be looked up by their old lines."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        """Lists where the edits start and end in the old text, for `touching` to bisect."""
        self.edits = edits
        self._starts = [edit.old_start for edit in edits]
        self._ends = [edit.old_end for edit in edits]

    def touching(self, start: int, end: int) -> range:
        """Returns the indexes of the edits that overlap these old lines, or border on them."""
        return range(bisect_left(self._ends, start), bisect_right(self._starts, end))


class MarkPlacer:
    """Finds which of one file's hunks each stored mark is about, after commits and moves."""

    def __init__(
        self, store: Scratch, change: Change, hunks: Sequence[Hunk], texts: Sequence[list[bytes]]
    ) -> None:
        """Indexes the hunks by id and by place. `texts` are the file's old and new lines."""
        self._store, self._change = store, change
        self._old, self._new = texts
        self._base = change.before.blob if change.before else ""
        self._hunks = {hunk.id: hunk for hunk in hunks}
        self._with_lines = [hunk for hunk in hunks if hunk.edits]
        self._extents = _Spans([hunk.extent for hunk in self._with_lines])
        starts = (extent.old_start for extent in self._extents.edits)
        self._by_start = dict(zip(starts, self._with_lines, strict=True))
        self._ids_by_path: dict[str, dict[str, str]] = {}

    def place(self, marks: Sequence[Seen]) -> Iterator[Placed]:
        """Yields each of this file's marks with the hunk that it is about, oldest first.

        A mark is left out if no hunk is in its place, or if a later one supersedes it.
        """
        placed = list(self._all_placed(marks))
        of_earlier_hunks = defaultdict[str, list[Placed]](list)
        for one in placed:
            if not one.is_own:
                of_earlier_hunks[one.hunk].append(one)
        covered = {one for group in of_earlier_hunks.values() for one in _covered_by_later(group)}
        return (one for one in placed if one not in covered)

    def _all_placed(self, marks: Sequence[Seen]) -> Iterator[Placed]:
        """Yields each stored mark with each of today's hunks that it is about.

        A mark is first brought up to date, if its file has moved since, or if a commit has changed
        the old side in which it counts lines.
        """
        changes = {base: self._change_of_base(base) for base in earlier_bases(marks, self._base)}
        for stored in marks:
            here = self._under_this_path(stored)
            since = changes.get(stored.base) if stored.has_place else None
            for mark in self._carried(here, since) if since else [here]:
                yield from self._placed(stored, mark)

    def _placed(self, stored: Seen, mark: Seen) -> list[Placed]:
        """Finds the hunks that one mark is about. `mark` is `stored` with today's path and lines.

        That is the very hunk that it was set on, else those that hold the lines which it kept, else
        any that stand in its place and so have changed since.
        """
        if own := self._own_hunk(mark):
            return [Placed(stored, mark, own.id, is_own=True)]
        if parts := self._marks_of_kept_lines(mark):
            return [Placed(stored, part, part.hunk, is_own=True) for part in parts]
        return [Placed(stored, mark, h.id, is_own=False) for h in self._hunks_in_place_of(mark)]

    def without(
        self, marks: Sequence[Seen], names: Collection[str], *, only_own: bool = False
    ) -> list[Seen]:
        """Returns the marks less all that they say of the named hunks, to unmark those.

        A stored mark can be about several hunks, and what it says of the others is preserved.
        With `only_own`, marks of earlier hunks in the place of the named ones stay too.
        """
        placed, unmarked = list(self._all_placed(marks)), set(names)
        about = [one for one in placed if one.hunk in unmarked and (one.is_own or not only_own)]
        dropped = {one.stored for one in about}
        return [mark for mark in marks if mark not in dropped] + _other_parts(placed, about)

    def _own_hunk(self, mark: Seen) -> Hunk | None:
        """Finds the very hunk that a mark was set on, if the file still has it.

        The hunk's id decides. If the file's old side is still the one that the mark was set
        against, the hunk must also begin where the mark does, since the same lines with the same
        neighbours can be written in another place too.
        """
        named = self._hunks.get(mark.hunk)
        if named and not (named.edits and mark.base == self._base):
            return named
        there = self._by_start.get(mark.start) if mark.base == self._base else None
        if there and without_twin_number(there.id) == without_twin_number(mark.hunk):
            return there
        return None

    def _hunks_in_place_of(self, mark: Seen) -> list[Hunk]:
        """Returns the hunks that overlap or border on a mark's lines, and so took its hunk's place.

        In a file with no lines, such as a binary one, that is its only hunk besides a move.
        """
        if mark.base != self._base or mark.start == NOWHERE:
            return []
        if self._with_lines:
            return [self._with_lines[at] for at in self._extents.touching(mark.start, mark.end)]
        hunks = [hunk for hunk in self._hunks.values() if not hunk.is_move]
        return hunks if len(hunks) == 1 else []

    def _marks_of_kept_lines(self, mark: Seen) -> list[Seen]:
        """Makes a mark for each hunk that now holds the lines kept of a partly kept hunk.

        The hunk's other lines may have been rejected or rewritten, which changes its id and can
        cut it in two. There are no marks unless today's hunks give exactly the kept lines.
        """
        if not (mark.kept and mark.in_part and self._with_lines):
            return []
        if not (hunks := self._hunks_in_place_of(mark)):
            return []
        joined = _one_hunk_over(hunks, mark.start, mark.end)
        text, start = HunkText(self._old, self._new, joined), joined.extent.old_start
        kept = Replacement(mark.start - start, mark.end - start, tuple(io.BytesIO(mark.content)))
        wanted = replaced(text.old_lines, [kept])
        found = text.kept_by(replace(mark, lines=wanted.decode("latin-1"), removed=(), added=()))
        # Among the kept lines, an old one that stays may now stand elsewhere, beside a new partner.
        if sorted(found.lines) != sorted(io.BytesIO(wanted)):
            return []
        with_kept = (hunk for hunk in hunks if not found.kept.isdisjoint(lines_of(hunk.edits)))
        return [self._mark_on(hunk, mark, found.kept) for hunk in with_kept]

    def _mark_on(self, hunk: Hunk, like: Seen, kept: Collection[Line]) -> Seen:
        """Copies the mark `like` onto a hunk of today, with those `kept` lines that it has.

        Lines that were kept stay kept that way, when their hunk has changed around them.
        """
        text, extent = HunkText(self._old, self._new, hunk), hunk.extent
        part = text.kept_in_part(kept)
        mark = replace(like, hunk=hunk.id, start=extent.old_start, end=extent.old_end)
        return replace(text.noted_in(mark, part), in_part=part.lines != text.new_lines)

    def _under_this_path(self, mark: Seen) -> Seen:
        """Translates a mark that was set before the file moved to today's path and hunk id.

        A hunk's id comes from its path, so a move gives every hunk another.
        """
        change = self._change
        if mark.path == change.path:
            return mark
        if mark.path not in self._ids_by_path:
            then = hunks_of(self._store, change._replace(path=mark.path))
            pairs = zip(then, hunks_of(self._store, change), strict=True)
            self._ids_by_path[mark.path] = {without_twin_number(a.id): b.id for a, b in pairs}
        name = self._ids_by_path[mark.path].get(without_twin_number(mark.hunk), mark.hunk)
        return replace(mark, path=change.path, hunk=name)

    def _change_of_base(self, base: str) -> "_BaseChange | None":
        """Diffs an earlier old side of the file against today's, to carry marks over to it.

        `base` is the id of the earlier text, from before a commit, or "" for no file. None if that
        text is not known, or there are no lines to carry a mark to.
        """
        if not self._with_lines or (base and not self._store.has(base)):
            return None
        texts = Texts.read(self._store, State("file", 0, base) if base else None)
        return _BaseChange(texts.lines[0], self._old) if texts else None

    def _carried(self, mark: Seen, since: "_BaseChange") -> list[Seen]:
        """Brings a mark up to date after a commit has changed the old side whose lines it counts.

        `since` has the edits from that old side to today's. If none touches the mark, it only
        shifts. If they committed part of its hunk, the rest stays marked. Any other edit there
        means that the mark is lost, and nothing is returned.
        """
        touching = since.touching(mark.start, mark.end)
        start = mark.start + since.shifts[touching.start]
        end = mark.end + since.shifts[touching.stop]
        carried = replace(mark, base=self._base, start=start, end=end)
        if not touching:
            return [carried]
        if all(self._commits_part_of(mark, since.edits[at]) for at in touching):
            return self._marks_of_uncommitted_rest(carried)
        return []

    def _commits_part_of(self, mark: Seen, edit: Edit) -> bool:
        """Whether an edit, committed since a mark was set, is only a part of the marked hunk.

        The rest of the hunk can then stay marked. The edit must lie within the mark, and add only
        lines that the mark holds.
        """
        is_inside = mark.start <= edit.old_start and edit.old_end <= mark.end
        seen = {line.rstrip(b"\r\n") for line in io.BytesIO(mark.content)}
        added = self._old[edit.new_start : edit.new_end]
        return is_inside and all(line.rstrip(b"\r\n") in seen for line in added)

    def _marks_of_uncommitted_rest(self, mark: Seen) -> list[Seen]:
        """Makes a mark for each hunk that is left of a marked hunk that was committed in part.

        There are none unless those hunks together give exactly the text that was seen.
        """
        left = (self._with_lines[at] for at in self._extents.touching(mark.start, mark.end))
        marks, parts = [], []
        for hunk in left:
            start, end, new_start, new_end = hunk.extent
            if start < mark.start or mark.end < end:
                return []
            lines = tuple(self._new[new_start:new_end])
            parts.append(Replacement(start - mark.start, end - mark.start, lines))
            text = b"".join(lines).decode("latin-1")
            marks.append(replace(mark, hunk=hunk.id, start=start, end=end, lines=text))
        is_exact = replaced(self._old[mark.start : mark.end], parts) == mark.content
        if mark.lines is None or not is_exact:
            return []
        return [replace(one, in_part=False, removed=(), added=()) for one in marks]


def _one_hunk_over(hunks: Sequence[Hunk], start: int, end: int) -> Hunk:
    """Joins hunks into one that also covers the old lines from `start` to `end`.

    An empty edit at each end stretches it, so that a mark on those lines can be read against it.
    """
    first, last = hunks[0].extent, hunks[-1].extent
    above, below = max(0, first.old_start - start), max(0, end - last.old_end)
    old_top, new_top = first.old_start - above, first.new_start - above
    old_bottom, new_bottom = last.old_end + below, last.new_end + below
    top = Edit(old_top, old_top, new_top, new_top)
    bottom = Edit(old_bottom, old_bottom, new_bottom, new_bottom)
    return Hunk("", (top, *(edit for hunk in hunks for edit in hunk.edits), bottom))


class _BaseChange(_Spans):
    """The edits from an earlier base to today's."""

    def __init__(self, then: list[bytes], now: list[bytes]) -> None:
        """Diffs two versions of a file, and sums up how far each edit shifts the lines below it."""
        super().__init__(diff_lines(then, now))
        growths = ((e.new_end - e.new_start) - (e.old_end - e.old_start) for e in self.edits)
        self.shifts = [0, *accumulate(growths)]  # how far lines have moved, after that many edits
