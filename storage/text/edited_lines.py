"""Settling a clash by lines: edits of the change's own lines give way, and added lines stay.

A diff shows an edited line and the lines added beside it as one edit. To tell them apart, each old
line is matched with the new line that has most of its words. New lines with no match were added.

    before    x = 2                  the agent's line
    after     x = 1                  what undo wants there
    current   x = 2  # why, y = 5    a person commented that line, and added one
    merged    x = 1, y = 5           the comment is lost, and named
"""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from turnback.storage.text.lines import Replacement

_ALIKE = 0.5  # the share of its words that a line keeps when it is edited rather than replaced
_MOST_PAIRS = 250_000  # past this, no line counts as an edit of another, so more are kept
_WORD = re.compile(r"\w+|\S")

# By the index of each old line that a winning edit replaces, all the new lines of that edit.
_Taken = dict[int, frozenset[bytes]]


class _Match(NamedTuple):
    """An old line and its edited version."""

    old: int  # an index in the old text
    new: int  # an index in the edit's lines


def giving_way(
    old: list[bytes], edits: list[Replacement], winning: list[Replacement]
) -> tuple[list[Replacement], list[bytes]]:
    """Drop the parts of `edits` that rewrite a line which a winning edit rewrites too.

    Returns the parts that stay, and the dropped lines, so that the person can be told of them.
    """
    taken: _Taken = {}
    for winner in winning:
        taken |= dict.fromkeys(range(winner.start, winner.end), frozenset(winner.lines))
    staying, lost = [], []
    for edit in edits:
        if taken.keys().isdisjoint(range(edit.start, edit.end)):
            staying.append(edit)
            continue
        for part in _split_edit(edit, old, taken):
            if part.is_insertion or part.start not in taken:
                staying.append(part)
            else:
                lost += [line for line in part.lines if line not in taken[part.start]]
    return staying, lost


def _split_edit(edit: Replacement, old: list[bytes], taken: _Taken) -> Iterator[Replacement]:
    """Split an edit into its edited lines and what lies between, so that each gives way alone."""
    top, bottom = _Match(edit.start - 1, -1), _Match(edit.end, len(edit.lines))
    for above, match in pairwise([top, *_edited_lines(edit, old, taken), bottom]):
        removed, added = range(above.old + 1, match.old), edit.lines[above.new + 1 : match.new]
        yield from _split_unmatched(removed, added, taken)
        if match != bottom:
            yield Replacement(match.old, match.old + 1, (edit.lines[match.new],))


def _split_unmatched(
    removed: range, added: tuple[bytes, ...], taken: _Taken
) -> Iterator[Replacement]:
    """Guess which added lines replace which removed ones, where no two of them are alike.

    Equal numbers pair up by position, and fewer lines in place of taken ones are one rewrite.
    Otherwise all the added lines count as an insertion, which a merge never drops.
    """
    if len(added) == len(removed):
        for at, line in zip(removed, added, strict=True):
            yield Replacement(at, at + 1, (line,))
    elif len(added) < len(removed) and all(at in taken for at in removed):
        yield Replacement(removed.start, removed.stop, added)
    else:
        yield Replacement(removed.start, removed.start, added)
        yield from (Replacement(at, at + 1, ()) for at in removed)


def _edited_lines(edit: Replacement, old: list[bytes], taken: _Taken) -> list[_Match]:
    """Match old lines with their edited versions in an edit, from top to bottom.

    The likeliest matches are taken first, and one that would cross or reuse a match is left out.
    """
    if (edit.end - edit.start) * len(edit.lines) > _MOST_PAIRS:
        return []
    matches = [_Match(-1, -1), _Match(edit.end, len(edit.lines))]  # two bounds, dropped at the end
    for old_at, new_at in _likely_matches(edit, old, taken):
        place = bisect(matches, (old_at, new_at))
        above, below = matches[place - 1], matches[place]
        if above.old < old_at < below.old and above.new < new_at < below.new:
            matches.insert(place, _Match(old_at, new_at))
    return matches[1:-1]


def _likely_matches(edit: Replacement, old: list[bytes], taken: _Taken) -> list[tuple[int, int]]:
    """List the old and new index of each two lines of an edit that share half of their words.

    The most alike come first, and of those the ones that moved least.
    """
    words_by_line = [_words(line) for line in edit.lines]
    ranked = []
    for old_at in range(edit.start, edit.end):
        old_words = _words(old[old_at])
        for new_at, words in enumerate(words_by_line):
            alike = 2 * len(words & old_words) / (len(words) + len(old_words) or 1)
            if words and edit.lines[new_at] in taken.get(old_at, ()):
                alike = 1  # both sides wrote this line there
            if alike >= _ALIKE:
                distance = abs(old_at - edit.start - new_at)
                ranked.append((-alike, distance, old_at, new_at))
    return [(old_at, new_at) for _, _, old_at, new_at in sorted(ranked)]


def _words(line: bytes) -> set[str]:
    """The words and punctuation marks near a line's start, by which two lines are compared."""
    return set(_WORD.findall(line[:1000].decode(errors="surrogateescape")))
