"""Settling a clash by lines: only edits of the change's own lines give way, and no added line.

before    x = 2                  the agent's line
after     x = 1                  what undo wants there
current   x = 2  # why, y = 5    a person commented that line, and added one
merged    x = 1, y = 5           the comment is lost, and named
"""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from turnback.storage.text.lines import Replacement

_ALIKE = 0.5  # the share of its words that a line keeps when it is edited rather than replaced
_MOST_PAIRS = 250_000  # past this, no line counts as an edit of another, so more are kept
_WORD = re.compile(r"\w+|\S")


def giving_way(
    old: list[bytes], edits: list[Replacement], winning: list[Replacement]
) -> tuple[list[Replacement], list[bytes]]:
    """What stays of `edits` beside the `winning` ones, and the lines that are lost."""
    # For each line that the winners change, what they put in the place of those lines.
    taken = {at: lines for c in winning for lines in [set(c.lines)] for at in range(c.start, c.end)}
    staying, lost = [], []
    for edit in edits:
        meets = any(at in taken for at in range(edit.start, edit.end))
        for part in _parts(edit, old, taken) if meets else [edit]:
            if part.start < part.end and part.start in taken:
                lost += [line for line in part.lines if line not in taken[part.start]]
            else:
                staying.append(part)
    return staying, lost


def _parts(
    change: Replacement, old: list[bytes], taken: dict[int, set[bytes]]
) -> Iterator[Replacement]:
    """A diff joins an edited line and those added beside it into one change. This parts them."""
    pairs = [(change.start - 1, -1), *_edited(change, old, taken), (change.end, len(change.lines))]
    for (was_before, now_before), (was, now) in pairwise(pairs):
        gone, new = range(was_before + 1, was), change.lines[now_before + 1 : now]
        if len(new) == len(gone):
            yield from (
                Replacement(at, at + 1, (line,)) for at, line in zip(gone, new, strict=True)
            )
        elif len(new) < len(gone) and all(at in taken for at in gone):
            yield Replacement(gone.start, gone.stop, new)
        else:  # which of them replace the old lines is unknown, so all count as added
            yield Replacement(gone.start, gone.start, new)
            yield from (Replacement(at, at + 1, ()) for at in gone)
        if was < change.end:
            yield Replacement(was, was + 1, (change.lines[now],))


def _edited(
    change: Replacement, old: list[bytes], taken: dict[int, set[bytes]]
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
