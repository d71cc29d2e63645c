"""The rows of a ranking as plain text, for the app and the commands."""

from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.files.compare import Difference, Figures
from turnback.engine.trials.ranking import FORK_POINT, Ranking, Standing
from turnback.storage.strings import count, dollars
from turnback.tui import wording
from turnback.tui.drawing.verdicts import verdict


class Cells(NamedTuple):
    """A row's columns, but for its title."""

    status: str = ""
    check: str = ""
    files: str = ""
    lines: str = ""
    turns: str = ""
    calls: str = ""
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
        f"{len(side.entries):,}",
        f"+{figures.added} -{figures.removed}" if side.changes else "none",
        f"{figures.turns:,}",
        f"{figures.tool_calls:,}",
        duration(figures.seconds) if figures.seconds else "",
        "" if not tokens else f"{tokens / 1000:.1f}k" if tokens < 10**6 else f"{tokens / 1e6:.1f}M",
        dollars(cost) if (cost := figures.cost_usd) else "",
    )


def figures_in_full(figures: Figures) -> str:
    """What the columns round or leave out."""
    seconds, cost = figures.seconds, figures.cost_usd
    tokens = f"{figures.tokens_in or 0:,} tokens in, {figures.tokens_out or 0:,} out"
    facts = (
        count(figures.turns, "turn"),
        f"{count(figures.tool_calls, 'tool call')}, {figures.failures:,} failed",
        "time unknown" if seconds is None else f"{seconds:,.1f} s",
        "tokens unknown" if figures.tokens_in is None else tokens,
        "cost unknown" if cost is None else f"${cost:,.4f}",
    )
    return " · ".join(facts)


def difference_cells(file: Difference) -> tuple[str, str, str]:
    """Which side changed it, its path, and a remark."""
    where = "both" if file.changed_in == "both" else f"only {file.changed_in.upper()}"
    remark = "" if file.differs else "  the other side has it too"
    targets = dict.fromkeys(path for path in (file.path_a, file.path_b) if path != file.moved_from)
    name = f"{file.moved_from} → {' or '.join(targets)}" if file.moved_from else file.path
    return f"{where:8}", name, remark if file.known else "  not recorded"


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


def ranking_lines(ranking: Ranking) -> list[str]:
    """For a terminal or a pipe."""
    standings, start = ranking.standings, ranking.fork_point
    rows = [cells_of(standing) for standing in standings]
    names = [
        (s.branch.id[:8], s.branch.title + (f"  (same as {s.same_as.id[:8]})" if s.same_as else ""))
        for s in standings
    ]
    if start and start.check:
        rows.append(Cells(check=verdict(start.check)))
        names.append(("", FORK_POINT))
    return [
        f"{name:8} {''.join(cells)}  {title}".rstrip()
        for (name, title), cells in zip([("", ""), *names], aligned(rows), strict=True)
    ]
