"""A merge that, unlike git's, lets two changes lie side by side."""

import io
from typing import NamedTuple

from turnback.storage.diffs import diff_texts


class _Change(NamedTuple):
    start: int  # of the lines it replaces
    end: int
    lines: list[bytes]


def interleave(current: bytes, source: bytes, target: bytes) -> tuple[bytes, bool]:
    """Both changes to `source`, and whether one of `current` gave way on the same lines."""
    old = io.BytesIO(source).readlines()
    mine, theirs = _changes(old, current), _changes(old, target)
    taken = {line for change in theirs for line in range(change.start, change.end)}
    same = {(start, end, *lines) for start, end, lines in theirs}
    mine = [change for change in mine if (change.start, change.end, *change.lines) not in same]
    staying = [change for change in mine if taken.isdisjoint(range(change.start, change.end))]
    merged: list[bytes] = []
    at = 0
    for start, end, lines in sorted(staying + theirs, key=lambda change: change[:2]):
        merged += old[at:start] + lines
        at = max(at, end)
    merged += old[at:]
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in merged[:-1]]
    return b"".join(ended + merged[-1:]), len(staying) < len(mine)


def _changes(old: list[bytes], data: bytes) -> list[_Change]:
    new = io.BytesIO(data).readlines()
    numbers: dict[bytes, int] = {}  # so that every byte of a line counts, whatever its encoding
    texts = [
        "".join(f"{numbers.setdefault(line, len(numbers))}\n" for line in lines)
        for lines in (old, new)
    ]
    edits = diff_texts(*texts).edits
    return [_Change(e.old_start, e.old_end, new[e.new_start : e.new_end]) for e in edits]
