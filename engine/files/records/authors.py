"""Whose a change is, if it was made while a command ran.

No portable way tells a formatter's work from a person's save. So a command is sure to be the author
only if it was quick, or says what it is aimed at.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from turnback.storage.shell_text import paths_named
from turnback.storage.snapshots.state import Change, parents_of, same
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.transcripts.entries import ToolCall

Author = Literal["agent", "unsure", "git", "unknown"]
QUICK = 1.0  # seconds
_HOOKS_TIME = 1.0  # allowed for, where a log does not say how long a call took


class Window(NamedTuple):
    """The looks before and after one call."""

    opened: Observation
    closed: Observation

    @property
    def seconds(self) -> float:
        if self.closed.took is not None:
            return self.closed.took
        return self.closed.time - self.opened.time - _HOOKS_TIME


class Share(NamedTuple):
    """One author's part of what changed between two looks."""

    author: Author
    changes: list[Change]
    named: Collection[str] = ()  # the paths among them that a command is known to be aimed at


def by_author(
    changes: Sequence[Change],
    windows: Sequence[Window],
    command_of: Callable[[str], str],
    contested: Collection[str],
) -> list[Share]:
    """Parts changes by author, in the order that they were made.

    `windows` are of the calls that ran meanwhile. Others were seen to write the `contested` paths.
    """
    if not windows:
        return [Share("unknown", list(changes))]
    if any(window.closed.files for window in windows):
        return [Share("agent", list(changes))]
    doubtful = _open_to_doubt(changes, windows, contested)
    named = _named_by(windows, changes, command_of) if doubtful else set()
    # Nobody saw a stopped command end, so a person may have written even the file that it names.
    if not any(window.closed.is_late for window in windows):
        doubtful -= named
    parts = _with_gits_apart(changes, windows, doubtful)
    return [Share(author, parts[order, author], named) for order, author in sorted(parts)]


def _open_to_doubt(
    changes: Sequence[Change], windows: Sequence[Window], contested: Collection[str]
) -> set[str]:
    """The paths that someone else had the time to write, or was seen writing."""
    is_quick = all(window.seconds < QUICK and not window.closed.is_late for window in windows)
    thrown = {path for window in windows for path in window.closed.thrown}
    return {c.path for c in changes if c.path in contested or not is_quick} - thrown


def _named_by(
    windows: Sequence[Window], changes: Sequence[Change], command_of: Callable[[str], str]
) -> set[str]:
    commands = "\n".join(command_of(window.closed.call) for window in windows)
    return _aimed_at(changes, paths_named(commands, windows[0].closed.workspace))


def _with_gits_apart(
    changes: Sequence[Change], windows: Sequence[Window], doubtful: Collection[str]
) -> dict[tuple[int, Author], list[Change]]:
    """Cuts each change into the calls' own parts and git's, keyed by their order and author."""
    brought: dict[str, list[Change]] = {}
    for change in (change for window in windows for change in window.closed.brought):
        brought.setdefault(change.path, []).append(change)
    above = {parent for path in brought for parent in parents_of(path)}

    parts: dict[tuple[int, Author], list[Change]] = {}
    for change in changes:
        own: Author = "unsure" if change.path in doubtful else "agent"
        gits = [change] if change.path in above and not change.is_of_a_file else []
        for order, part in enumerate(_around(change, brought.get(change.path, gits))):
            if not same(part.before, part.after):
                parts.setdefault((order, "git" if order % 2 else own), []).append(part)
    return parts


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
