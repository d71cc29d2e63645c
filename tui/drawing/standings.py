"""The rows of a ranking as plain text, for the app and the commands."""

from collections.abc import Sequence
from typing import NamedTuple

from turnback.engine.files.compare import Difference, Figures
from turnback.engine.trials.ranking import FORK_POINT, Ranking, Standing
from turnback.storage.strings import count, dollars
from turnback.tui import wording
from turnback.tui.drawing.verdicts import verdict


class Cells(NamedTuple):
    """The texts in the columns of a ranking's row, apart from its title."""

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
    """Word an attempt's columns in a ranking. If its files are not read, it has only a status."""
    side = standing.side
    if side is None:
        return Cells(_status_of(standing))
    figures = side.figures
    return Cells(
        status=_status_of(standing),
        check=verdict(standing.check),
        files=f"{len(side.entries):,}",
        lines=f"+{figures.added} -{figures.removed}" if side.changes else "none",
        turns=f"{figures.turns:,}",
        calls=f"{figures.tool_calls:,}",
        time=duration(figures.seconds) if figures.seconds else "",
        tokens=_rounded_tokens(figures),
        cost=dollars(figures.cost_usd) if figures.cost_usd else "",
    )


def _status_of(standing: Standing) -> str:
    """The word in a ranking's status column, such as "done", "running" or "discarded"."""
    if standing.branch.discarded:
        return "discarded"
    if not standing.has_run:
        return "not run"
    return wording.STATUS[standing.branch.status][1] or "done"


def _rounded_tokens(figures: Figures) -> str:
    """Round an attempt's tokens, in and out together, as "12.3k". Empty if none or unknown."""
    if figures.tokens_in is None:
        return ""
    tokens = figures.tokens_in + (figures.tokens_out or 0)
    if not tokens:
        return ""
    return f"{tokens / 1000:.1f}k" if tokens < 10**6 else f"{tokens / 1e6:.1f}M"


def figures_in_full(figures: Figures) -> str:
    """Write an attempt's turns, calls, time, tokens and cost, which its columns only round."""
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
    """Word a file that two compared sessions changed: which of them did, its path, and a remark."""
    where = "both" if file.changed_in == "both" else f"only {file.changed_in.upper()}"
    name = file.path
    if file.moved_from:
        moved_to = (path for path in (file.path_a, file.path_b) if path != file.moved_from)
        name = f"{file.moved_from} → {' or '.join(dict.fromkeys(moved_to))}"
    remark = "" if file.differs else "  the other side has it too"
    return f"{where:8}", name, remark if file.known else "  not recorded"


def duration(seconds: float) -> str:
    """Write a length of time as "2m05s" or "7s", and never as less than a second."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{max(1, rest)}s"


def aligned(rows: Sequence[Cells]) -> list[Cells]:
    """Pad rows into a table, with `HEADINGS` as its first row. An empty column takes no room."""
    columns = [_padded(heading, cells) for heading, *cells in zip(HEADINGS, *rows, strict=True)]
    return [Cells(*row) for row in zip(*columns, strict=True)]


def _padded(heading: str, cells: Sequence[str]) -> list[str]:
    """Pad a column's heading and cells to one width, with words to the left and figures right."""
    column = [heading, *cells]
    if not any(cells):
        return [""] * len(column)
    width = max(map(len, column))
    if heading in (HEADINGS.status, HEADINGS.check):
        return [f" {text.ljust(width)}" for text in column]
    return [f"  {text.rjust(width)}" for text in column]


def ranking_lines(ranking: Ranking) -> list[str]:
    """Write a ranking as the plain table that `try` and `compare` print, with ids and titles."""
    standings, start = ranking.standings, ranking.fork_point
    ids = ["", *(standing.branch.id[:8] for standing in standings)]  # none beside the headings
    titles = ["", *map(_title_of, standings)]
    rows = [cells_of(standing) for standing in standings]
    if start and start.check:
        ids.append("")
        titles.append(FORK_POINT)
        rows.append(Cells(check=verdict(start.check)))
    return [
        f"{short_id:8} {''.join(cells)}  {title}".rstrip()
        for short_id, cells, title in zip(ids, aligned(rows), titles, strict=True)
    ]


def _title_of(standing: Standing) -> str:
    """An attempt's title, and the id of a better one if that made the very same changes."""
    same = f"  (same as {standing.same_as.id[:8]})" if standing.same_as else ""
    return standing.branch.title + same
