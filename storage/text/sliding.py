"""Choosing where a run of changed lines is shown, if equal lines at its ends let it slide.

A run can move down a line when its first line equals the line below it, and the diff stays true.
Both of these add the same function:

       def a():            def a():
    +      pass                pass
    +  def b():         +  def b():
           pass         +      pass

Each position cuts the text twice, above the run and below it. The position whose cuts are least
indented and lie next to blank lines wins, which here is the second. The weights are git's.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

_FARTHEST = 100  # lines above a run's lowest position that are tried
_MOST_BLANKS = 20
_BLANK = -1  # in place of an indent, for a line of only white space or for no line
_INDENT_WEIGHT = 60


class Run(NamedTuple):
    """The changed lines [start, end) of one text."""

    start: int
    end: int


def slide_runs(
    lines: Sequence[bytes], runs: Iterable[Run], other_places: Container[int]
) -> dict[int, Run]:
    """Slide each run of changed lines to where it reads best, and return the runs by place.

    A run joins the runs that it can reach. If it can, it goes to one of `other_places`, where the
    other text has a run, so that the removal and the addition show as one edit.
    """
    return _Slider(lines, runs, other_places).settle_all()


def by_place(runs: Iterable[Run]) -> dict[int, Run]:
    """Key the runs by their place, which is the number of unchanged lines above a run.

    Both texts have the same unchanged lines, so runs with one place lie opposite each other.
    """
    placed, changed = {}, 0
    for run in runs:
        placed[run.start - changed] = run
        changed += run.end - run.start
    return placed


class _Slider:
    """Settles the runs of one text, from top to bottom."""

    def __init__(
        self, lines: Sequence[bytes], runs: Iterable[Run], other_places: Container[int]
    ) -> None:
        self.lines = lines
        self.other_places = other_places
        self.waiting = list(runs)[::-1]  # the next run is the last
        self.settled: list[Run] = []
        self.changed_above = 0  # the lines in the settled runs

    def settle_all(self) -> dict[int, Run]:
        """Slide each waiting run to its best position, and return all the runs by place."""
        while self.waiting:
            start, end = self.waiting.pop()
            size = 0
            while size != end - start:  # a run that has grown may slide further
                size = end - start
                start, highest_end = self._slide_up(start, end)
                start, end, opposite_end = self._slide_down(start, highest_end)
            if end != highest_end:
                ends = range(max(highest_end, end - size - 1, end - _FARTHEST), end + 1)
                end = opposite_end or _best_end(self.lines, ends, size)
            self.settled.append(Run(end - size, end))
            self.changed_above += size
        return by_place(self.settled)

    def _slide_up(self, start: int, end: int) -> tuple[int, int]:
        """Move a run as far up as equal lines allow, joining the settled runs that it touches."""
        lines, settled = self.lines, self.settled
        while start and lines[start - 1] == lines[end - 1]:
            start, end = start - 1, end - 1
            if settled and settled[-1].end == start:
                joined = settled.pop()
                self.changed_above -= joined.end - joined.start
                start = joined.start
        return start, end

    def _slide_down(self, start: int, end: int) -> tuple[int, int, int]:
        """Move a run as far down as equal lines allow, joining the waiting runs that it touches.

        Returns its start and end, and the last end at which it lay opposite a run of the other
        text, or 0 if it never did.
        """
        lines, waiting, opposite_end = self.lines, self.waiting, 0
        while True:
            if start - self.changed_above in self.other_places:
                opposite_end = end
            if end >= len(lines) or lines[start] != lines[end]:
                return start, end, opposite_end
            start, end = start + 1, end + 1
            if waiting and waiting[-1].start == end:
                end = waiting.pop().end


def _best_end(lines: Sequence[bytes], ends: range, size: int) -> int:
    """Choose the end at which a run of `size` lines cuts the text best. The lowest wins a tie."""
    best_end = best_indent = best_penalty = 0
    for end in ends:
        top_indent, top_penalty = _score_cut(lines, end - size)
        bottom_indent, bottom_penalty = _score_cut(lines, end)
        indent, penalty = top_indent + bottom_indent, top_penalty + bottom_penalty
        deeper = (indent > best_indent) - (indent < best_indent)  # 1, 0 or -1
        if not best_end or _INDENT_WEIGHT * deeper + penalty <= best_penalty:
            best_end, best_indent, best_penalty = end, indent, penalty
    return best_end


def _score_cut(lines: Sequence[bytes], at: int) -> tuple[int, int]:
    """Score a hunk's edge above line `at`: the indent of the text there, and a penalty.

    Lower is better for both. Blank lines make a good edge, above all when they come before it.
    """
    own_indent = _indent(lines[at]) if at < len(lines) else _BLANK
    blanks_above, indent_above = _next_indent(lines, range(at - 1, -1, -1))
    blanks_below, indent_below = _next_indent(lines, range(at + 1, len(lines)))
    if own_indent == _BLANK:
        indent, blanks_below = indent_below, blanks_below + 1
    else:
        indent, blanks_below = own_indent, 0
    blanks = blanks_above + blanks_below
    penalty = 6 * blanks_below - 30 * blanks
    if at == 0:
        penalty += 1
    if at >= len(lines):
        penalty += 21
    return indent, penalty + _step_penalty(indent_above, indent, indent_below, blanks)


def _step_penalty(above: int, indent: int, below: int, blanks: int) -> int:
    """Git's penalty for a hunk's edge at which the indent steps from `above` to `indent`."""
    if _BLANK in (indent, above) or indent == above:
        return 0
    if indent > above:
        return 10 if blanks else -4
    if blanks:
        return 17
    return 24 if below > indent else 23


def _next_indent(lines: Sequence[bytes], indexes: range) -> tuple[int, int]:
    """Count the blank lines that `indexes` begin with, and measure the next line's indent."""
    for blanks, at in enumerate(indexes[:_MOST_BLANKS]):
        if (indent := _indent(lines[at])) != _BLANK:
            return blanks, indent
    return (len(indexes), _BLANK) if len(indexes) < _MOST_BLANKS else (_MOST_BLANKS, 0)


def _indent(line: bytes) -> int:
    """Measure a line's indent in columns, up to git's limit of 200. A blank line gives `_BLANK`."""
    text = line.lstrip()
    return min(200, len(line[: -len(text)].expandtabs())) if text else _BLANK
