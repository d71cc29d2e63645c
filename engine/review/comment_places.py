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
    """Without their line ends. Empty for anything but a text file."""
    file = Path(workspace.absolute(path))
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_DIFF_BYTES:
        return []
    return without_ends(split_lines(as_text(file.read_bytes()) or ""))


def without_ends(lines: Iterable[str]) -> list[str]:
    return [line.rstrip("\r") for line in lines]


def pinned(comment: Comment, lines: list[str], line: int, end: int) -> Comment:
    """The comment on those lines of this version of its file. Changes count from here."""
    fingerprint = base64.b64encode(b"".join(_sums(lines))).decode()
    around = _around(lines, line, end)
    return replace(comment, line=line, end=end, around=around, fingerprint=fingerprint)


def spot_in(comment: Comment, lines: list[str]) -> Spot:
    """If its lines were deleted, it stands on the line that took their place."""
    if comment.fingerprint is None:
        found = _by_text(comment, lines, range(len(lines)))
        return found or Spot(comment.line, comment.end, bool(comment.quoted))
    then, now = _sums_of(comment), _sums(lines)
    if then == now or not comment.line:
        return Spot(comment.line, comment.end, then != now)
    edits = diff_lines(then, now)
    touching = [edit for edit in edits if _touches(edit, comment)]
    if touching and (moved := _moved(comment, lines, edits, touching)):
        return moved
    first, last = _carried(comment, lines, edits, touching)
    last = min(max(first, last), max(len(lines), 1))
    return Spot(min(first, last), last, bool(touching))


def likeness_of_file(comment: Comment, lines: list[str]) -> float:
    """From 0 to 1: how many of their lines this text and the comment's file have in common."""
    then, now = set(_sums_of(comment)), set(_sums(lines))
    return len(then & now) / max(len(then), len(now), 1)


def _touches(edit: Edit, comment: Comment) -> bool:
    """Removed lines come back beside the line that a comment about them stands on."""
    if comment.removed and edit.old_start == edit.old_end:
        return comment.line - 1 <= edit.old_start <= comment.end
    return edit.old_start < comment.end and comment.line - 1 < edit.old_end


def _carried(
    comment: Comment, lines: list[str], edits: Sequence[Edit], touching: Sequence[Edit]
) -> tuple[int, int]:
    """The new numbers of its first line and its last."""
    first = comment.line + _growth(edit for edit in edits if edit.old_end < comment.line)
    last = comment.end + _growth(edit for edit in edits if edit.old_end < comment.end)
    if not touching:
        return first, last
    top, bottom = touching[0], touching[-1]
    if top.old_start < comment.line:
        is_within = top.old_start < comment.line - 1
        alike = _most_alike(comment.quoted[:1], lines, top) if is_within else None
        first = alike or top.new_start + 1
    if bottom.old_end >= comment.end:
        is_within = bottom.old_end > comment.end
        alike = _most_alike(comment.quoted[-1:], lines, bottom) if is_within else None
        last = alike or bottom.new_end
    return first, last


def _growth(edits: Iterable[Edit]) -> int:
    return sum((e.new_end - e.new_start) - (e.old_end - e.old_start) for e in edits)


def _most_alike(quoted: Sequence[str], lines: list[str], edit: Edit) -> int | None:
    """The number of the edit's new line that a quoted line has become, if one is like it."""
    text = "".join(quoted).strip()[:_MOST_COMPARED]
    likeness = {
        at + 1: SequenceMatcher(None, lines[at].strip()[:_MOST_COMPARED], text).ratio()
        for at in range(edit.new_start, edit.new_end)[:_MOST_COMPARED]
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= _ALIKE else None


def _moved(
    comment: Comment, lines: list[str], edits: Sequence[Edit], touching: Sequence[Edit]
) -> Spot | None:
    """Its lines among the added ones. If others replaced them, a neighbour must have come along."""
    added = (at for edit in edits for at in range(edit.new_start, edit.new_end))
    if not (found := _by_text(comment, lines, added)):
        return None
    is_replaced = any(edit.new_end > edit.new_start for edit in touching)
    return None if is_replaced and _strangers(comment, lines, found) == 2 else found


def _by_text(comment: Comment, lines: list[str], starts: Iterable[int]) -> Spot | None:
    """Of the places that have its lines, the one with its neighbours, and else the nearest."""
    quoted = list(comment.quoted)
    spots = [
        Spot(at + 1, at + len(quoted), has_changed=False)
        for at in starts
        if quoted and lines[at : at + len(quoted)] == quoted
    ]

    def unlikeness(spot: Spot) -> tuple[int, int]:
        return _strangers(comment, lines, spot), abs(spot.line - comment.line)

    return min(spots, key=unlikeness, default=None)


def _strangers(comment: Comment, lines: list[str], spot: Spot) -> int:
    """How many of the two lines around a spot are not those that were around the comment."""
    pairs = zip(_around(lines, spot.line, spot.end), comment.around, strict=True)
    return sum(now != then for now, then in pairs)


def _around(lines: list[str], line: int, end: int) -> tuple[str, str]:
    return "".join(lines[max(0, line - 2) : max(0, line - 1)]), "".join(lines[end : end + 1])


def _sums_of(comment: Comment) -> list[bytes]:
    packed = base64.b64decode(comment.fingerprint or "")
    return [packed[at : at + _SUM_BYTES] for at in range(0, len(packed), _SUM_BYTES)]


def _sums(lines: list[str]) -> list[bytes]:
    encoded = (line.encode(errors="backslashreplace") for line in lines)
    return [zlib.crc32(line).to_bytes(_SUM_BYTES, "big") for line in encoded]
