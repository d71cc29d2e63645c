"""What a find matches in a turn. It goes by the text, so counting needs no layout."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall
from turnback.tui.drawing.turns import (
    EntryPath,
    Line,
    SubagentEntries,
    given_to,
    label_of,
    patch_of,
)

Patterns = Sequence[re.Pattern[str]]
_AROUND = 60  # characters on each side of a match, by which a search hit is recognised


class Match(NamedTuple):
    place: EntryPath
    path: tuple[Entry, ...]  # the entry at that place, after the calls that it lies within
    text: str  # all of that entry's
    start: int
    row: int = 0  # in its sheet; if it is folded away, the row of the fold

    @property
    def is_prose(self) -> bool:
        entry = self.path[0]
        return isinstance(entry, Said) and entry.who != "thinking"

    def likeness(self, snippet: str) -> int:
        """How many pairs of neighbouring words its surroundings share with a search hit's."""
        near = self.text[max(0, self.start - _AROUND) : self.start + _AROUND]
        line = self.text[self.start : self.start + _AROUND].partition("\n")[0]
        return sum(len(_word_pairs(snippet) & _word_pairs(text)) for text in (near, line))


def matches_in(
    entries: Sequence[Entry],
    patterns: Patterns,
    subagent: SubagentEntries,
    within: Match | None = None,
) -> Iterator[Match]:
    """In reading order, as they would show with everything unfolded."""
    above, path = (within.place, within.path) if within else ((), ())
    for index, entry in enumerate(entries if patterns else ()):
        stop_if_abandoned()
        inner = subagent(entry) if isinstance(entry, ToolCall) else []
        here = Match((*above, index), (*path, entry), _text_of(entry, bool(inner)), 0)
        yield from (here._replace(start=start) for start in _starts(here.text, patterns))
        yield from matches_in(inner, patterns, subagent, here)


def with_rows(matches: list[Match], lines: list[Line], patterns: Patterns) -> list[Match]:
    """An entry's Nth match is on the row of the Nth that its lines show, or else of the last."""
    rows: dict[EntryPath, list[int]] = {}
    for row, line in enumerate(lines if matches else ()):
        rows.setdefault(line.place, []).append(row)
    placed: list[Match] = []
    for place, group in groupby(matches, lambda match: match.place):
        own = rows.get(place, [])
        texts = [lines[row].text.plain.lstrip("│┃ ") for row in own]
        ends = list(accumulate(len(text) + 1 for text in texts))
        found = [own[bisect_right(ends, at)] for at in _starts("\n".join(texts), patterns)]
        fold = own or rows.get(place[:1]) or [placed[-1].row if placed else 0]
        found = found or fold[:1]
        placed += [m._replace(row=found[min(n, len(found) - 1)]) for n, m in enumerate(group)]
    return placed


def _text_of(entry: Entry, has_steps: bool) -> str:
    if isinstance(entry, Said):
        return entry.text
    if isinstance(entry, Marker):
        return f"{entry.title}\n{entry.detail}"
    body = [] if has_steps else patch_of(entry) or [given_to(entry), entry.result]
    return "\n".join([f"{entry.name} {label_of(entry)}", *body])


def _starts(text: str, patterns: Patterns) -> Iterator[int]:
    """The words of a search that stand side by side are one match."""
    spans = sorted((*m.span(), n) for n, p in enumerate(patterns) for m in p.finditer(text))
    reached, last = -2, -1
    for start, end, pattern in spans:
        if start > reached + 1 or pattern == last:
            yield start
        reached, last = max(reached, end), pattern


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text)))
