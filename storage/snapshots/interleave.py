"""A merge that, unlike git's, lets two changes lie side by side.

Where both are on the same lines, only the edits of those lines give way, and no added line does.
"""

import io
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from turnback.storage.diffs import diff_texts

_ALIKE = 0.5  # the share of its words that a line keeps when it is edited rather than replaced
_MOST_PAIRS = 250_000  # past this, no line counts as an edit of another, so more are kept
_WORD = re.compile(r"\w+|\S")


class Interleaved(NamedTuple):
    merged: bytes
    overlaps: bool  # whether both changed the same lines
    lost: list[bytes]  # the lines of `current` that gave way there


class _Change(NamedTuple):
    start: int  # of the lines it replaces
    end: int
    lines: list[bytes]


def interleave(current: bytes, source: bytes, target: bytes) -> Interleaved:
    """`source` with both the change to `current` and the change to `target` made to it."""
    old = io.BytesIO(source).readlines()
    theirs = _changes(old, target)
    same = {(start, end, *lines) for start, end, lines in theirs}
    # For each line that `target` changes, what it puts in the place of those lines.
    taken = {at: lines for c in theirs for lines in [set(c.lines)] for at in range(c.start, c.end)}
    staying, lost, overlaps = [], [], False
    for change in _changes(old, current):
        if (change.start, change.end, *change.lines) in same:
            continue
        meets = any(at in taken for at in range(change.start, change.end))
        overlaps |= meets
        for part in _parts(change, old, taken) if meets else [change]:
            if part.start < part.end and part.start in taken:
                lost += [line for line in part.lines if line not in taken[part.start]]
            else:
                staying.append(part)
    merged: list[bytes] = []
    at = 0
    for start, end, lines in sorted(staying + theirs, key=lambda change: change[:2]):
        merged += old[at:start] + lines
        at = max(at, end)
    merged += old[at:]
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in merged[:-1]]
    return Interleaved(b"".join(ended + merged[-1:]), overlaps, lost)


def _changes(old: list[bytes], data: bytes) -> list[_Change]:
    new = io.BytesIO(data).readlines()
    numbers: dict[bytes, int] = {}  # so that every byte of a line counts, whatever its encoding
    texts = [
        "".join(f"{numbers.setdefault(line, len(numbers))}\n" for line in lines)
        for lines in (old, new)
    ]
    edits = diff_texts(*texts).edits
    return [_Change(e.old_start, e.old_end, new[e.new_start : e.new_end]) for e in edits]


def _parts(change: _Change, old: list[bytes], taken: dict[int, set[bytes]]) -> Iterator[_Change]:
    """A diff joins an edited line and those added beside it into one change. This parts them."""
    pairs = [(change.start - 1, -1), *_edited(change, old, taken), (change.end, len(change.lines))]
    for (was_before, now_before), (was, now) in pairwise(pairs):
        gone, new = range(was_before + 1, was), change.lines[now_before + 1 : now]
        if len(new) == len(gone):
            yield from (_Change(at, at + 1, [line]) for at, line in zip(gone, new, strict=True))
        elif len(new) < len(gone) and all(at in taken for at in gone):
            yield _Change(gone.start, gone.stop, new)
        else:  # which of them replace the old lines is unknown, so all count as added
            yield _Change(gone.start, gone.start, new)
            yield from (_Change(at, at + 1, []) for at in gone)
        if was < change.end:
            yield _Change(was, was + 1, [change.lines[now]])


def _edited(
    change: _Change, old: list[bytes], taken: dict[int, set[bytes]]
) -> list[tuple[int, int]]:
    """Which old line became which of the change's lines, in order. The most alike pair first."""
    if (change.end - change.start) * len(change.lines) > _MOST_PAIRS:
        return []
    new_words, likely = [_words(line) for line in change.lines], []
    for was in range(change.start, change.end):
        old_words = _words(old[was])
        for now, words in enumerate(new_words):
            alike = 2 * len(words & old_words) / (len(words) + len(old_words) or 1)
            if words and change.lines[now] in taken.get(was, ()):
                alike = 1  # both sides wrote it
            if alike >= _ALIKE:
                likely.append((-alike, abs(was - change.start - now), was, now))
    pairs = [(-1, -1), (change.end, len(change.lines))]
    for _, _, was, now in sorted(likely):
        place = bisect(pairs, (was, now))
        before, after = pairs[place - 1 : place + 1]
        if before[0] < was < after[0] and before[1] < now < after[1]:
            pairs.insert(place, (was, now))
    return pairs[1:-1]


def _words(line: bytes) -> set[str]:
    return set(_WORD.findall(line[:1000].decode(errors="surrogateescape")))
