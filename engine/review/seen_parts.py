"""What stands in a hunk's place once part of it was kept, or an earlier version of it was seen."""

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
    lines: list[bytes]  # in place of the hunk's old lines
    rest: list[Edit]  # from `lines` to the file's new text
    stands_for: Sequence[int | None]  # for each of `lines`, the base's line that it is or replaced
    kept: frozenset[Line]  # of the hunk


class HunkText(NamedTuple):
    """A hunk that has lines, and the two texts of its file."""

    old: list[bytes]
    new: list[bytes]
    hunk: Hunk

    @property
    def old_lines(self) -> list[bytes]:
        return self.old[self.hunk.extent.old_start : self.hunk.extent.old_end]

    @property
    def new_lines(self) -> list[bytes]:
        return self.new[self.hunk.extent.new_start : self.hunk.extent.new_end]

    def kept_in_part(self, picked: Iterable[Line]) -> SeenPart:
        """The hunk with those of its lines made. Nothing is diffed, so twins never swap."""
        edits, extent = self.hunk.edits, self.hunk.extent
        kept = frozenset(picked).intersection(lines_of(edits))
        sources = sources_with(self.old, self.new, edits, kept, extent)
        lines = lines_from(self.old, self.new, sources)
        return SeenPart(lines, edits_left(sources, extent), [s.old for s in sources], kept)

    def noted_in(self, mark: Seen, part: SeenPart) -> Seen:
        """The mark, saying that only this part is kept. `kept_by` reads it."""
        extent, kept = self.hunk.extent, sorted(part.kept)
        return replace(
            mark,
            in_part=True,
            lines=b"".join(part.lines).decode("latin-1"),
            removed=tuple(at - extent.old_start for side, at in kept if side == OLD),
            added=tuple(at - extent.new_start for side, at in kept if side == NEW),
        )

    def kept_by(self, mark: Seen) -> SeenPart:
        """The part that a mark of this very hunk keeps.

        Its text decides if its numbers do not give that text, as in a mark that has none.
        """
        extent = self.hunk.extent
        removed = [(OLD, extent.old_start + at) for at in mark.removed]
        added = [(NEW, extent.new_start + at) for at in mark.added]
        part, lines = self.kept_in_part(removed + added), _lines_of_mark(mark)
        is_same = b"".join(part.lines) == b"".join(lines)
        return part if is_same else self.kept_in_part(self._made_in(lines))

    def seen_earlier(self, marks: Sequence[Seen]) -> SeenPart | None:
        """What the marks of earlier hunks saw in this one's place. None if they hold no text."""
        extent = self.hunk.extent
        with_text = (mark for mark in marks if mark.lines is not None)
        inside = [m for m in with_text if extent.old_start <= m.start and m.end <= extent.old_end]
        if not inside:
            return None
        lines, shift = self._lines_after(inside), extent.new_start
        rest = [
            edit._replace(new_start=edit.new_start + shift, new_end=edit.new_end + shift)
            for edit in diff_lines(lines, self.new_lines)
        ]
        origins = self._origins(lines)
        stands_for = [origins.same.get(at, origins.partners.get(at)) for at in range(len(lines))]
        kept = self._made_in(self._lines_after(mark for mark in inside if mark.kept))
        return SeenPart(lines, rest, stands_for, kept)

    def _lines_after(self, marks: Iterable[Seen]) -> list[bytes]:
        start = self.hunk.extent.old_start
        parts = (Replacement(m.start - start, m.end - start, (*_lines_of_mark(m),)) for m in marks)
        return io.BytesIO(replaced(self.old_lines, parts)).readlines()

    def _made_in(self, lines: list[bytes]) -> frozenset[Line]:
        """The hunk's lines that another version of it has made.

        A base line stays if the one that replaced it is gone since, or a commit would have neither.
        """
        extent, origins = self.hunk.extent, self._origins(lines)
        in_new = dict(_equal_lines(_ended(lines), _ended(self.new_lines)))
        come = (to for at, to in in_new.items() if at not in origins.same)
        added = {(NEW, extent.new_start + at) for at in come}
        staying = {*origins.same.values()}
        staying |= {partner for at, partner in origins.partners.items() if at not in in_new}
        removed = {(OLD, at) for at in range(extent.old_start, extent.old_end) if at not in staying}
        return frozenset(removed | added).intersection(lines_of(self.hunk.edits))

    def _origins(self, lines: list[bytes]) -> "_Origins":
        start, old = self.hunk.extent.old_start, self.old_lines
        # The base's last line may have got an end only because lines were put after it.
        if old and _ended(old)[-1] not in self.new_lines:
            old, lines = _ended(old), _ended(lines)
        pairs = (pair for edit in diff_lines(old, lines) for pair in paired(old, lines, edit))
        return _Origins(
            same={now: start + was for was, now in _equal_lines(old, lines)},
            partners={
                p.new: start + p.old for p in pairs if p.old is not None and p.new is not None
            },
        )


class _Origins(NamedTuple):
    """For the lines of a version of a hunk, by their index, those of the base."""

    same: dict[int, int]
    partners: dict[int, int]  # the line that it replaced


def _lines_of_mark(mark: Seen) -> list[bytes]:
    return io.BytesIO(mark.content).readlines()


def _ended(lines: list[bytes]) -> list[bytes]:
    return [line if line.endswith(b"\n") else line + b"\n" for line in lines]


def _equal_lines(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int]]:
    for was, now, length in unchanged(old, new):
        yield from ((was + step, now + step) for step in range(length))
