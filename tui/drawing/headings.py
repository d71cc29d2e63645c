"""What stands above a branch and its turns: a title with facts, a rule, a time."""

import time
from collections.abc import Sequence
from os.path import basename
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from turnback.storage.strings import one_line
from turnback.tui.themes import Palette

if TYPE_CHECKING:
    from turnback.engine.sessions.facts import Facts

_SHORTEST_TITLE = 20  # columns that a title keeps before a fact gives way


def short_facts(facts: "Facts") -> list[str]:
    """List the facts beside a session's title: its model, git branch, tokens, cost and PR.

    Of several models, branches or pull requests, only the latest is shown.
    """
    parts = []
    if facts.models:
        parts.append(_model_family(facts.models[-1]))
    if facts.git_branches and facts.git_branches[-1] != "HEAD":  # which means no branch
        parts.append(facts.git_branches[-1])
    parts.append(_rounded_tokens((facts.tokens_in or 0) + (facts.tokens_out or 0)))
    if facts.cost is not None:
        parts.append(f"${facts.cost:,.2f}")
    if facts.pull_requests:
        parts.append(f"PR {basename(facts.pull_requests[-1])}")
    return [one_line(part, 24) for part in parts if part]


def _model_family(model: str) -> str:
    """Shorten a model's name to its first word, as "claude-3-5-sonnet-latest" to "sonnet"."""
    name = model.removeprefix("claude-")
    return next((word for word in name.split("-") if word.isalpha()), name)


def _rounded_tokens(tokens: int) -> str:
    """Round a count of tokens for a heading, as "12k tokens". Empty if there are none."""
    for size, unit in ((10**9, "B"), (10**6, "M"), (1000, "k"), (1, "")):
        if tokens >= size:
            return f"{tokens / size:.0f}{unit} tokens"
    return ""


def fitted_title(title: str, facts: Sequence[str], width: int) -> str:
    """Fit a title and its facts into a width: cut the title first, then drop the last facts."""
    name, kept = Text(one_line(title)), [f" · {fact}" for fact in facts]
    while kept and cell_len("".join(kept)) + min(name.cell_len, _SHORTEST_TITLE) > width:
        kept.pop()
    name.truncate(max(1, width - cell_len("".join(kept))), overflow="ellipsis")
    return name.plain + "".join(kept)


def rule(
    number: int, started: float, width: int, palette: Palette, *, status: str, current: bool
) -> Text:
    """Draw the line above a turn in a transcript, with its number and its status or start time."""
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(started)) if started else ""
    label = " · ".join(filter(None, (str(number), status or when)))
    bar, ink = ("━", palette.primary) if current else ("─", palette.faint)
    words = (f" {label} ", palette.primary if current else palette.muted)
    return Text.assemble(" ", (bar * 2, ink), words, (bar * (width - len(label) - 6), ink))


def turn_time(started: float, before: float) -> str:
    """Write when a turn started, by how that differs from the time `before`, of the row above.

    It is "Mar  3" on another day, "14:05" in another minute, and "+20s" within the same minute.
    """
    if not started:
        return ""
    this, other = time.localtime(started), time.localtime(before)
    if not is_same_day(this, other):
        return day_of(this)
    if (this.tm_hour, this.tm_min) == (other.tm_hour, other.tm_min) and started > before:
        return f"+{started - before:.0f}s"
    return time.strftime("%H:%M", this)


def is_same_day(one: time.struct_time, other: time.struct_time) -> bool:
    return (one.tm_year, one.tm_yday) == (other.tm_year, other.tm_yday)


def day_of(moment: time.struct_time) -> str:
    """Write a day in six columns, as "Mar  3"."""
    return f"{time.strftime('%b', moment)}{moment.tm_mday:>3}"
