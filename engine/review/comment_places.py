"""Where a comment's lines are in another version of its file.

A comment holds a fingerprint of the file that it was written on: a checksum for each line. The diff
from that to another version carries its lines over, also when they were edited themselves.

    then   a b c d        the comment is on c
    now    x a b C C d    it is on C C, and its lines have changed
"""

import base64
import zlib
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from turnback.storage.strings import split_lines
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import MAX_DIFF_BYTES, as_text
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Comment

_SUM_BYTES = 4
_ALIKE = 0.6  # from this likeness on, a line is taken for an edit of another
_MOST_COMPARED = 200  # lines, and characters of each


class Spot(NamedTuple):
    """A comment's place in one version of its file."""

    line: int  # from 1, or 0 for the whole file
    end: int
    has_changed: bool


def lines_on_disk(workspace: Workspace, path: str) -> list[str]:
    """Reads a file's lines without their ends. Anything but a text file of fair size has none."""
    file = Path(workspace.absolute(path))
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_DIFF_BYTES:
        return []
    return without_ends(split_lines(as_text(file.read_bytes()) or ""))


def without_ends(lines: Iterable[str]) -> list[str]:
    """Drops the carriage returns left on split lines, so that CRLF does not affect comments."""
    return [line.rstrip("\r") for line in lines]


def pinned(comment: Comment, lines: list[str], line: int, end: int) -> Comment:
    """Returns the comment anchored to the lines `line` to `end` of this version of its file.

    It stores a checksum of every line, so that later changes are measured from this version.
    """
    fingerprint = base64.b64encode(b"".join(_checksums(lines))).decode()
    around = _neighbours(lines, line, end)
    return replace(comment, line=line, end=end, around=around, fingerprint=fingerprint)


def spot_in(comment: Comment, lines: list[str]) -> Spot:
    """Finds where a comment's lines are in this version of its file, and if they have changed.

    If the lines were deleted, the comment stands on the line that took their place. A comment that
    was stored without a fingerprint is sought by the text that it quotes.
    """
    if comment.fingerprint is None:
        found = _spot_by_text(comment, lines, range(len(lines)))
        return found or Spot(comment.line, comment.end, bool(comment.quoted))
    then, now = _stored_checksums(comment), _checksums(lines)
    if then == now or not comment.line:
        return Spot(comment.line, comment.end, then != now)
    edits = diff_lines(then, now)
    touching = [edit for edit in edits if _touches(edit, comment)]
    if touching and (moved := _moved_spot(comment, lines, edits, touching)):
        return moved
    first, last = _carried_lines(comment, lines, edits, touching)
    last = min(max(first, last), max(len(lines), 1))
    return Spot(min(first, last), last, bool(touching))


def likeness_of_file(comment: Comment, lines: list[str]) -> float:
    """Returns the share of lines, from 0 to 1, that a text has in common with a comment's file.

    The comment's file is as its stored checksums have it. A high share shows where that file has
    moved to.
    """
    then, now = set(_stored_checksums(comment)), set(_checksums(lines))
    return len(then & now) / max(len(then), len(now), 1)


def _touches(edit: Edit, comment: Comment) -> bool:
    """Whether an edit changes the lines that a comment is on.

    For a comment about removed lines, an insertion beside its line counts, as they come back there.
    """
    if comment.removed and edit.old_start == edit.old_end:
        return comment.line - 1 <= edit.old_start <= comment.end
    return edit.old_start < comment.end and comment.line - 1 < edit.old_end


def _carried_lines(
    comment: Comment, lines: list[str], edits: Sequence[Edit], touching: Sequence[Edit]
) -> tuple[int, int]:
    """Returns the numbers of a comment's first and last line after these edits to its file.

    Edits above the comment shift it. `touching` are the edits of its own lines.
    """
    first = comment.line + _growth(edit for edit in edits if edit.old_end < comment.line)
    last = comment.end + _growth(edit for edit in edits if edit.old_end < comment.end)
    if not touching:
        return first, last
    top, bottom = touching[0], touching[-1]
    if top.old_start < comment.line:
        first = _first_line_in(top, comment, lines)
    if bottom.old_end >= comment.end:
        last = _last_line_in(bottom, comment, lines)
    return first, last


def _first_line_in(edit: Edit, comment: Comment, lines: list[str]) -> int:
    """Returns the number of a comment's first line, after an edit that rewrote that line.

    It is the edit's first, unless the edit began higher up and has a line like the quoted one.
    """
    begins_above = edit.old_start < comment.line - 1
    alike = _most_alike(comment.quoted[:1], lines, edit) if begins_above else None
    return alike or edit.new_start + 1


def _last_line_in(edit: Edit, comment: Comment, lines: list[str]) -> int:
    """Returns the number of a comment's last line, after an edit that rewrote that line.

    It is the edit's last, unless the edit ended further down and has a line like the quoted one.
    """
    ends_below = edit.old_end > comment.end
    alike = _most_alike(comment.quoted[-1:], lines, edit) if ends_below else None
    return alike or edit.new_end


def _growth(edits: Iterable[Edit]) -> int:
    """Counts how many more lines these edits add than they remove."""
    return sum((e.new_end - e.new_start) - (e.old_end - e.old_start) for e in edits)


def _most_alike(quoted: Sequence[str], lines: list[str], edit: Edit) -> int | None:
    """Returns the number of the edit's new line that most resembles a quoted line, if any does."""
    text = "".join(quoted).strip()[:_MOST_COMPARED]
    likeness = {
        at + 1: SequenceMatcher(None, lines[at].strip()[:_MOST_COMPARED], text).ratio()
        for at in range(edit.new_start, edit.new_end)[:_MOST_COMPARED]
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= _ALIKE else None


def _moved_spot(
    comment: Comment, lines: list[str], edits: Sequence[Edit], touching: Sequence[Edit]
) -> Spot | None:
    """Finds a comment's lines among those that the edits added, as when its code was moved.

    `touching` are the edits of the comment's own lines. If those put other lines in their place,
    the lines may have been edited instead, so the line above or below must have moved along. None
    if they did not move.
    """
    added_indexes = (at for edit in edits for at in range(edit.new_start, edit.new_end))
    if not (found := _spot_by_text(comment, lines, added_indexes)):
        return None
    is_replaced = any(edit.new_end > edit.new_start for edit in touching)
    return None if is_replaced and _changed_neighbours(comment, lines, found) == 2 else found


def _spot_by_text(comment: Comment, lines: list[str], starts: Iterable[int]) -> Spot | None:
    """Finds a comment's quoted lines in a text, at one of the indexes `starts`. None if absent.

    Of several places, the one with the comment's neighbours wins, and then the nearest.
    """
    quoted = list(comment.quoted)
    spots = [
        Spot(at + 1, at + len(quoted), has_changed=False)
        for at in starts
        if quoted and lines[at : at + len(quoted)] == quoted
    ]

    def unlikeness(spot: Spot) -> tuple[int, int]:
        """Ranks a place for the comment: by changed neighbours, and then by distance."""
        return _changed_neighbours(comment, lines, spot), abs(spot.line - comment.line)

    return min(spots, key=unlikeness, default=None)


def _changed_neighbours(comment: Comment, lines: list[str], spot: Spot) -> int:
    """Counts how many of the two lines around a spot differ from those around the comment."""
    pairs = zip(_neighbours(lines, spot.line, spot.end), comment.around, strict=True)
    return sum(now != then for now, then in pairs)


def _neighbours(lines: list[str], line: int, end: int) -> tuple[str, str]:
    """Returns the lines just above `line` and just below `end`, with "" at the file's edges.

    A comment stores them, to tell its own lines from equal ones elsewhere in the file.
    """
    return "".join(lines[max(0, line - 2) : max(0, line - 1)]), "".join(lines[end : end + 1])


def _stored_checksums(comment: Comment) -> list[bytes]:
    """Unpacks a comment's fingerprint: a checksum for each line that its file had."""
    packed = base64.b64decode(comment.fingerprint or "")
    return [packed[at : at + _SUM_BYTES] for at in range(0, len(packed), _SUM_BYTES)]


def _checksums(lines: list[str]) -> list[bytes]:
    """Returns a short checksum of each line, which a diff can compare in place of the text."""
    encoded = (line.encode(errors="backslashreplace") for line in lines)
    return [zlib.crc32(line).to_bytes(_SUM_BYTES, "big") for line in encoded]
