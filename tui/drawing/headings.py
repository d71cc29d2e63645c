"""What stands above a branch and its turns: a title with facts, a rule, a time."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.tui.themes import Palette

if TYPE_CHECKING:
    from turnback.engine.sessions.facts import Facts

_SHORTEST_TITLE = 20  # columns that a title keeps before a fact gives way


def short_facts(facts: "Facts") -> list[str]:
    """The latest model and git branch, then the totals."""
    models = [name.removeprefix("claude-") for name in facts.models[-1:]]
    families = [next(filter(str.isalpha, name.split("-")), name) for name in models]
    tokens = (facts.tokens_in or 0) + (facts.tokens_out or 0)
    units = ((10**9, "B"), (10**6, "M"), (1000, "k"), (1, ""))
    amount = next((f"{tokens / size:.0f}{unit}" for size, unit in units if tokens >= size), "")
    parts = [
        *families,
        *(name for name in facts.git_branches[-1:] if name != "HEAD"),  # which means none
        amount and f"{amount} tokens",
        "" if facts.cost is None else f"${facts.cost:,.2f}",
        *(f"PR {address.rpartition('/')[2]}" for address in facts.pull_requests[-1:]),
    ]
    return [one_line(part, 24) for part in parts if part]


def fitted_title(title: str, facts: Sequence[str], width: int) -> str:
    """The title is cut first, and then the facts go, from the last."""
    name, kept = Text(one_line(title)), [f" · {fact}" for fact in facts]
    while kept and cell_len("".join(kept)) + min(name.cell_len, _SHORTEST_TITLE) > width:
        kept.pop()
    name.truncate(max(1, width - cell_len("".join(kept))), overflow="ellipsis")
    return name.plain + "".join(kept)


def rule(
    number: int, started: float, width: int, palette: Palette, *, status: str, current: bool
) -> Text:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(started)) if started else ""
    label = " · ".join(filter(None, (str(number), status or when)))
    bar, ink = ("━", palette.primary) if current else ("─", palette.faint)
    words = (f" {label} ", palette.primary if current else palette.muted)
    return Text.assemble(" ", (bar * 2, ink), words, (bar * (width - len(label) - 6), ink))


def turn_time(started: float, before: float) -> str:
    """The first that differs from the time `before`: the day, the minute, or the seconds."""
    if not started:
        return ""
    this, other = time.localtime(started), time.localtime(before)
    if this[:3] != other[:3]:
        return f"{time.strftime('%b', this)}{this.tm_mday:>3}"
    if this[:5] == other[:5] and started > before:
        return f"+{started - before:.0f}s"
    return time.strftime("%H:%M", this)
