"""A session as the commands' JSON gives it."""

import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from turnback.storage.transcripts.model import Branch

_SIXTY = [f"{number:02}" for number in range(60)]
_MINUTES = [f"{hour}:{minute}" for hour in _SIXTY[:24] for minute in _SIXTY]
_MILLISECONDS = [str(number)[1:] for number in range(1000, 2000)]


class Row(Struct, gc=False):
    """The JSON fields of a session. It is a struct, since `list` may encode thousands."""

    id: str
    title: str
    cwd: str
    parent: str | None
    shared_turns: int
    turns: int
    status: str
    updated: str
    session: str
    tag: str | None
    worktree: bool
    archived: bool
    waiting_for: str | None


def rows(branches: Iterable[Branch]) -> list[Row]:
    """Describe sessions for the JSON of `list` and `tree`."""
    return [
        Row(
            branch.id,
            branch.own_title,
            branch.cwd,
            branch.parent,
            branch.shared_turns,
            branch.turns,
            branch.shown_status,
            timestamp(branch.updated),
            branch.session,
            branch.tag or None,
            branch.worktree,
            branch.archived,
            branch.waiting_for or None,
        )
        for branch in branches
    ]


def row(branch: Branch) -> dict[str, Any]:
    """Describe one session for JSON, as a dict to which a command can add its own fields."""
    return asdict(rows([branch])[0])


def timestamp(seconds: float) -> str:
    """Write a time in UTC for JSON, as 2025-12-31T23:59:59.999Z.

    It is put together from ready-made parts, which is quicker, since `list` may need 10,000.
    """
    moment = int(seconds * 1000 + 0.5)
    minute, second = _MINUTES[moment // 60_000 % 1440], _SIXTY[moment // 1000 % 60]
    return f"{_date(moment // 86_400_000)}T{minute}:{second}.{_MILLISECONDS[moment % 1000]}Z"


@cache
def _date(days: int) -> str:
    """Write the day that is so many days after 1970-01-01, as 2025-12-31."""
    return time.strftime("%Y-%m-%d", time.gmtime(days * 86_400))
