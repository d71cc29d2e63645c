"""Where a search matches within a turn. It goes by the text, so counting needs no layout."""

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
    """One place in a turn at which a search matches."""

    place: EntryPath
    path: tuple[Entry, ...]  # the subagent calls that the entry lies within, and then the entry
    text: str  # the entry's whole text
    start: int  # of the match in `text`
    row: int = 0  # among the turn's lines; if the match is folded away, the row of the fold

    @property
    def is_prose(self) -> bool:
        """Whether the match is in a prompt or a reply, and not in thinking or a tool call."""
        entry = self.path[0]
        return isinstance(entry, Said) and entry.who != "thinking"

    def likeness(self, snippet: str) -> int:
        """Score how much the text around this match is like a search hit's snippet.

        The score counts shared pairs of neighbouring words. Opening a hit goes to the match with
        the highest.
        """
        near = self.text[max(0, self.start - _AROUND) : self.start + _AROUND]
        line = self.text[self.start : self.start + _AROUND].partition("\n")[0]
        return sum(len(_word_pairs(snippet) & _word_pairs(text)) for text in (near, line))


def matches_in(
    entries: Sequence[Entry],
    patterns: Patterns,
    subagent: SubagentEntries,
    within: Match | None = None,
) -> Iterator[Match]:
    """Yield the matches in a turn's entries and its subagents', in reading order, folded or not.

    `within` stands for the call whose subagent made these entries.
    """
    above, path = (within.place, within.path) if within else ((), ())
    for index, entry in enumerate(entries if patterns else ()):
        stop_if_abandoned()
        inner = subagent(entry) if isinstance(entry, ToolCall) else []
        here = Match((*above, index), (*path, entry), _text_of(entry, has_steps=bool(inner)), 0)
        yield from (here._replace(start=start) for start in _starts(here.text, patterns))
        yield from matches_in(inner, patterns, subagent, here)


def with_rows(matches: list[Match], lines: list[Line], patterns: Patterns) -> list[Match]:
    """Give each match the row on which it shows among a turn's drawn lines.

    Drawing wraps, renders and folds text, so the drawn lines are searched again, and an entry's Nth
    match gets the row of the Nth that shows. If an entry has three matches, and its lines show two,
    on rows 4 and 6, they get 4, 6 and 6. If none shows, they get the first row of their fold.
    """
    if not matches:
        return []
    rows_of: dict[EntryPath, list[int]] = {}
    for row, line in enumerate(lines):
        rows_of.setdefault(line.place, []).append(row)
    placed: list[Match] = []
    for place, in_entry in groupby(matches, lambda match: match.place):
        rows = _rows_of_matches(rows_of.get(place, []), lines, patterns)
        if not rows:
            rows = [_row_of_fold(place, rows_of, otherwise=placed[-1].row if placed else 0)]
        for nth, match in enumerate(in_entry):
            placed.append(match._replace(row=rows[min(nth, len(rows) - 1)]))
    return placed


def _rows_of_matches(rows: list[int], lines: list[Line], patterns: Patterns) -> list[int]:
    """Search the drawn lines on an entry's rows, and return the row on which each match begins."""
    texts = [lines[row].text.plain.lstrip("│┃ ") for row in rows]
    ends = list(accumulate(len(text) + 1 for text in texts))
    return [rows[bisect_right(ends, start)] for start in _starts("\n".join(texts), patterns)]


def _row_of_fold(place: EntryPath, rows_of: dict[EntryPath, list[int]], otherwise: int) -> int:
    """The row for a match that is folded away: its entry's first, or that of the outermost call."""
    outermost = place[:1]
    rows = rows_of.get(place) or rows_of.get(outermost)
    return rows[0] if rows else otherwise


def _text_of(entry: Entry, *, has_steps: bool) -> str:
    """The text that an entry shows when unfolded. A subagent's steps are entries of their own."""
    if isinstance(entry, Said):
        return entry.text
    if isinstance(entry, Marker):
        return f"{entry.title}\n{entry.detail}"
    head = f"{entry.name} {label_of(entry)}"
    if has_steps:
        return head
    body = patch_of(entry) or [given_to(entry), entry.result]
    return "\n".join([head, *body])


def _starts(text: str, patterns: Patterns) -> Iterator[int]:
    """Yield where each match begins. Different words of a search, side by side, count as one.

    A search for `red` and `car` matches "red car, red red" at 0, 9 and 13.
    """
    spans = sorted(
        (match.start(), match.end(), word)
        for word, pattern in enumerate(patterns)
        for match in pattern.finditer(text)
    )
    reached, previous_word = -2, -1
    for start, end, word in spans:
        if start > reached + 1 or word == previous_word:
            yield start
        reached, previous_word = max(reached, end), word


def _word_pairs(text: str) -> set[tuple[str, str]]:
    """The pairs of neighbouring words in a text, by which two texts are compared."""
    return set(pairwise(re.findall(r"\w+", text)))
