"""What stands in a hunk's place once part of it was kept, or an earlier version of it was seen.

That text lies between the base and the disk, and the review shows only the way from it to the disk.
With the first line of this hunk kept:

    base     seen     disk     still shown
    a = 1    a = 2    a = 2
    b = 1    b = 1    b = 2    -b = 1  +b = 2

For a hunk that is kept in part, the text is built from the numbers of the kept lines. For an
earlier version of a hunk only its text is known, so diffs with the base and with the disk tell
which of today's changed lines it had already made.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit, diff_lines, unchanged
from turnback.storage.text.lines import Replacement, replaced
from turnback.storage.text.pairing import paired
from turnback.storage.text.picked_lines import (
    NEW,
    OLD,
    Line,
    edits_left,
    lines_from,
    lines_of,
    sources_with,
)
from turnback.storage.workspace.review_notes import Seen


class SeenPart(NamedTuple):
    """The text that was seen in a hunk's place, and how it relates to the base and the disk."""

    lines: list[bytes]  # in place of the hunk's old lines
    rest: list[Edit]  # from `lines` to the file's new text
    stands_for: Sequence[int | None]  # for each of `lines`, the base's line that it is or replaced
    kept: frozenset[Line]  # the hunk's removed and added lines that count as kept


class HunkText(NamedTuple):
    """A hunk that has lines, and the two texts of its file."""

    old: list[bytes]
    new: list[bytes]
    hunk: Hunk

    @property
    def old_lines(self) -> list[bytes]:
        """The lines that the hunk spans on the old side of its file."""
        return self.old[self.hunk.extent.old_start : self.hunk.extent.old_end]

    @property
    def new_lines(self) -> list[bytes]:
        """The lines of today's text that the hunk spans."""
        return self.new[self.hunk.extent.new_start : self.hunk.extent.new_end]

    def kept_in_part(self, picked: Iterable[Line]) -> SeenPart:
        """Builds the hunk's text with only the picked lines removed and added.

        It goes by line numbers and makes no diff, so equal lines are never mixed up. The result is
        what a commit of those lines would hold, and what the rest is shown against.
        """
        edits, extent = self.hunk.edits, self.hunk.extent
        kept = frozenset(picked).intersection(lines_of(edits))
        sources = sources_with(self.old, self.new, edits, kept, extent)
        lines = lines_from(self.old, self.new, sources)
        return SeenPart(lines, edits_left(sources, extent), [s.old for s in sources], kept)

    def noted_in(self, mark: Seen, part: SeenPart) -> Seen:
        """Returns the mark with a note that only this part is kept. `kept_by` reads it back."""
        extent, kept = self.hunk.extent, sorted(part.kept)
        return replace(
            mark,
            in_part=True,
            lines=b"".join(part.lines).decode("latin-1"),
            removed=tuple(at - extent.old_start for side, at in kept if side == OLD),
            added=tuple(at - extent.new_start for side, at in kept if side == NEW),
        )

    def kept_by(self, mark: Seen) -> SeenPart:
        """Reads back which part of this hunk a mark keeps.

        The mark's line numbers decide if they give the mark's text. Otherwise, as when it has no
        numbers, the kept lines are worked out from that text.
        """
        extent = self.hunk.extent
        removed = [(OLD, extent.old_start + at) for at in mark.removed]
        added = [(NEW, extent.new_start + at) for at in mark.added]
        by_numbers = self.kept_in_part(removed + added)
        if b"".join(by_numbers.lines) == mark.content:
            return by_numbers
        return self.kept_in_part(self._changes_made_in(_lines_of_mark(mark)))

    def seen_earlier(self, marks: Sequence[Seen]) -> SeenPart | None:
        """Rebuilds the text that was seen in this hunk's place, from marks of earlier hunks.

        The review shows the hunk against that text. None if no mark within the hunk holds any.
        """
        inside = [mark for mark in marks if mark.lines is not None and self._spans(mark)]
        if not inside:
            return None
        lines, shift = self._lines_seen_by(inside), self.hunk.extent.new_start
        rest = [
            edit._replace(new_start=edit.new_start + shift, new_end=edit.new_end + shift)
            for edit in diff_lines(lines, self.new_lines)
        ]
        in_base = self._base_lines_of(lines)
        stands_for = [in_base.same.get(at, in_base.partners.get(at)) for at in range(len(lines))]
        kept = self._changes_made_in(self._lines_seen_by(mark for mark in inside if mark.kept))
        return SeenPart(lines, rest, stands_for, kept)

    def _spans(self, mark: Seen) -> bool:
        """Whether the old lines that a mark covers all lie within this hunk.

        Only then can the text that the mark holds be put in their place, to show what was seen.
        """
        extent = self.hunk.extent
        return extent.old_start <= mark.start and mark.end <= extent.old_end

    def _lines_seen_by(self, marks: Iterable[Seen]) -> list[bytes]:
        """Returns the hunk's old lines, with the text of each mark in place of what it covers.

        That is the hunk as the person saw it when they set those marks.
        """
        start = self.hunk.extent.old_start
        parts = (
            Replacement(mark.start - start, mark.end - start, tuple(_lines_of_mark(mark)))
            for mark in marks
        )
        return io.BytesIO(replaced(self.old_lines, parts)).readlines()

    def _changes_made_in(self, lines: list[bytes]) -> frozenset[Line]:
        """Returns the hunk's removals and additions that an earlier version of it had made too.

        `lines` is that version, which the person kept, and the result is what still counts as kept.
        A removal does not count if the line that replaced the removed one has changed again, or a
        commit of the result would have neither line:

            old side    lines    today
            a = 1       a = 2    a = 2    -a = 1 and +a = 2 count
            b = 1       b = 2    b = 3    neither -b = 1 nor +b = 3 does
        """
        extent, in_base = self.hunk.extent, self._base_lines_of(lines)
        in_new = dict(_equal_lines(_with_line_ends(lines), _with_line_ends(self.new_lines)))
        added = {
            (NEW, extent.new_start + now) for at, now in in_new.items() if at not in in_base.same
        }
        staying = set(in_base.same.values())
        staying |= {partner for at, partner in in_base.partners.items() if at not in in_new}
        removed = {(OLD, at) for at in range(extent.old_start, extent.old_end) if at not in staying}
        return frozenset(removed | added).intersection(lines_of(self.hunk.edits))

    def _base_lines_of(self, lines: list[bytes]) -> "_BaseLines":
        """Finds, for each line of a version of the hunk, the old line that it is or replaced.

        The old lines are those of the committed file, in which marks and commits count.
        """
        start, old = self.hunk.extent.old_start, self.old_lines
        # The base's last line may have got an end only because lines were put after it.
        if old and _with_line_ends(old)[-1] not in self.new_lines:
            old, lines = _with_line_ends(old), _with_line_ends(lines)
        pairs = (pair for edit in diff_lines(old, lines) for pair in paired(old, lines, edit))
        return _BaseLines(
            same={now: start + was for was, now in _equal_lines(old, lines)},
            partners={
                p.new: start + p.old for p in pairs if p.old is not None and p.new is not None
            },
        )


class _BaseLines(NamedTuple):
    """Lines of the base, by the indexes of the lines in a version of a hunk."""

    same: dict[int, int]  # for an unchanged line, the line that it is
    partners: dict[int, int]  # for a changed line, the line that it replaced


def _lines_of_mark(mark: Seen) -> list[bytes]:
    """Returns the lines that stood in a hunk's place when it was marked."""
    return io.BytesIO(mark.content).readlines()


def _with_line_ends(lines: list[bytes]) -> list[bytes]:
    """Gives a last line its missing newline, so that it equals the same line further up."""
    return [line if line.endswith(b"\n") else line + b"\n" for line in lines]


def _equal_lines(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int]]:
    """Yields the old and the new index of each line that a diff finds unchanged."""
    for was, now, length in unchanged(old, new):
        yield from ((was + step, now + step) for step in range(length))
