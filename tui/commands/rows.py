"""A branch as the commands' JSON gives it."""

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
    return asdict(rows([branch])[0])


def timestamp(seconds: float) -> str:
    """As 2025-12-31T23:59:59.999Z. Put together from parts, since a list may need 10,000."""
    moment = int(seconds * 1000 + 0.5)
    minute, second = _MINUTES[moment // 60_000 % 1440], _SIXTY[moment // 1000 % 60]
    return f"{_date(moment // 86_400_000)}T{minute}:{second}.{_MILLISECONDS[moment % 1000]}Z"


@cache
def _date(days: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(days * 86_400))
