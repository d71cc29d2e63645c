"""Whose a change is, if it was made while a command ran.

No portable way tells a formatter's work from a person's save. So a command is sure to be the author
only if it was quick, or says what it is aimed at.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from turnback.storage.shell_text import paths_named
from turnback.storage.snapshots.state import Change, parents_of, same
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.transcripts.entries import ToolCall

Author = Literal["agent", "unsure", "git", "unknown"]
QUICK = 1.0  # seconds
_HOOKS_TIME = 1.0  # allowed for, where a log does not say how long a call took


def seconds_of(opened: Observation, closed: Observation) -> float:
    return closed.time - opened.time - _HOOKS_TIME if closed.took is None else closed.took


def by_author(
    changes: Sequence[Change],
    windows: Sequence[tuple[Observation, Observation]],
    command_of: Callable[[str], str],
    contested: Collection[str],
) -> list[tuple[Author, list[Change]]]:
    """In order. `windows` are of the calls that ran, and others wrote the `contested` paths too."""
    if not windows or any(closed.files for _, closed in windows):
        return [("agent" if windows else "unknown", list(changes))]
    brought: dict[str, list[Change]] = {}
    for change in (change for _, closed in windows for change in closed.brought):
        brought.setdefault(change.path, []).append(change)
    above = {parent for path in brought for parent in parents_of(path)}
    thrown = {path for _, closed in windows for path in closed.thrown}
    is_quick = all(seconds_of(*window) < QUICK for window in windows)
    doubtful = {c.path for c in changes if c.path in contested or not is_quick} - thrown
    if doubtful:
        commands = "\n".join(command_of(closed.call) for _, closed in windows)
        doubtful -= _aimed_at(changes, paths_named(commands, windows[0][1].workspace))

    parts: dict[tuple[int, Author], list[Change]] = {}
    for change in changes:
        own: Author = "unsure" if change.path in doubtful else "agent"
        gits = [change] if change.path in above and not change.is_of_a_file else []
        for order, part in enumerate(_around(change, brought.get(change.path, gits))):
            if not same(part.before, part.after):
                parts.setdefault((order, "git" if order % 2 else own), []).append(part)
    return [(author, parts[order, author]) for order, author in sorted(parts)]


def author_of_told(change: Change, call: ToolCall, root: str) -> Author:
    """Of a change that only the transcript tells. Its times include any wait for permission."""
    is_quick = call.ended - call.started < QUICK
    named = paths_named(call.arguments.command, root)
    return "agent" if is_quick or _aimed_at([change], named) else "unsure"


def _around(change: Change, gits: Sequence[Change]) -> Iterator[Change]:
    """The call's own part and git's by turns. Its own is whatever lies between git's."""
    state = change.before
    for brought in gits:
        yield from (
            Change(change.path, state, brought.before),
            change._replace(before=brought.before, after=brought.after),
        )
        state = brought.after
    yield change._replace(before=state)


def _aimed_at(changes: Sequence[Change], named: set[str]) -> set[str]:
    """A folder stands for its files only if it came or went too: `pytest tests` writes none."""
    patterns = [word for word in named if {"*", "?"} & {*word}]
    aimed = {
        change.path
        for change in changes
        if change.path in named or any(_matches(change.path, pattern) for pattern in patterns)
    }
    whole = aimed & {c.path for c in changes if not (c.before and c.after)}
    return aimed | {c.path for c in changes if not whole.isdisjoint(parents_of(c.path))}


def _matches(path: str, pattern: str) -> bool:
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
