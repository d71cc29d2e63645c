"""The rows of the board, for the app and as plain text."""

from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.trials.board import Standing
from turnback.engine.trials.check import Checked
from turnback.tui import wording


class Cells(NamedTuple):
    """A row's columns, but for its title."""

    status: str = ""
    check: str = ""
    files: str = ""
    lines: str = ""
    time: str = ""
    tokens: str = ""
    cost: str = ""


HEADINGS = Cells(*Cells._fields)


def cells_of(standing: Standing) -> Cells:
    branch, side = standing.branch, standing.side
    status = wording.STATUS[branch.status][1] or "done"
    if branch.discarded or not standing.has_run:
        status = "discarded" if branch.discarded else "not run"
    if side is None:
        return Cells(status)
    figures = side.figures
    tokens = None if figures.tokens_in is None else figures.tokens_in + (figures.tokens_out or 0)
    return Cells(
        status,
        verdict(standing.check),
        f"{len(side.changes):,}",
        f"+{figures.added} -{figures.removed}" if side.changes else "none",
        duration(figures.seconds) if figures.seconds else "",
        "" if not tokens else f"{tokens / 1000:.1f}k" if tokens < 10**6 else f"{tokens / 1e6:.1f}M",
        f"${cost:.2f}".replace("$0.00", "<$0.01") if (cost := figures.cost_usd) else "",
    )


def verdict(check: Checked | None) -> str:
    if check is None:
        return ""
    if not check.is_verdict:
        return "? slow" if check.timed_out else "? setup"
    return "✓ pass" if check.passed else "✗ fail"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{max(1, rest)}s"


def aligned(rows: Sequence[Cells]) -> list[Cells]:
    """Padded to a table under `HEADINGS`, which come first. A column with nothing in it is gone."""
    widths = [
        max(map(len, (heading, *column))) if any(column) else 0
        for heading, *column in zip(HEADINGS, *rows, strict=True)
    ]
    pads = [str.ljust] * 2 + [str.rjust] * (len(HEADINGS) - 2)
    return [
        Cells(
            *(
                f" {pad(c, w + 1 if pad is str.rjust else w)}" if w else ""
                for c, w, pad in zip(row, widths, pads, strict=True)
            )
        )
        for row in (HEADINGS, *rows)
    ]


def board_lines(standings: Sequence[Standing], fork_point: Checked | None) -> list[str]:
    """For a terminal or a pipe."""
    rows = [cells_of(standing) for standing in standings]
    names = [
        (s.branch.id[:8], s.branch.title + (f"  (same as {s.same_as.id[:8]})" if s.same_as else ""))
        for s in standings
    ]
    if fork_point:
        rows.append(Cells(check=verdict(fork_point)))
        names.append(("", "the fork point"))
    return [
        f"{name:8} {''.join(cells)}  {title}".rstrip()
        for (name, title), cells in zip([("", ""), *names], aligned(rows), strict=True)
    ]
