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

# agent:    one of the turn's calls
# unsure:   a command was running, but someone else may have written the file meanwhile
# git:      a call had git bring the change from a commit or the stash
# unknown:  no call of the turn
Author = Literal["agent", "unsure", "git", "unknown"]
QUICK = 1.0  # seconds; a call that takes less leaves a person no time to save a file
_HOOKS_TIME = 1.0  # seconds allowed for the hooks, where a log does not say how long a call took


class Window(NamedTuple):
    """The looks at the files before and after one call."""

    opened: Observation
    closed: Observation

    @property
    def seconds(self) -> float:
        """How long a call ran: as the log says, or else estimated from the two looks.

        A slow call leaves time for someone else to write, so its changes are less surely its own.
        """
        if self.closed.took is not None:
            return self.closed.took
        return self.closed.time - self.opened.time - _HOOKS_TIME

    @property
    def is_quick(self) -> bool:
        """Whether a call was seen to end so soon that nobody else is likely to have written."""
        return self.seconds < QUICK and not self.closed.is_late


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
    """Splits the changes between two looks at the files by author, in the order they were made.

    `windows` are those of the calls that ran meanwhile. With none, the author is unknown. An edit
    tool's changes are the agent's. So are a command's, if it names the path, or if it was quick and
    the path is not `contested`, which means that others were seen to write it during the turn. The
    rest are unsure, apart from what git brought.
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
    parts = _split_off_git_parts(changes, windows, doubtful)
    return [Share(author, parts[order, author], named) for order, author in sorted(parts)]


def _open_to_doubt(
    changes: Sequence[Change], windows: Sequence[Window], contested: Collection[str]
) -> set[str]:
    """The changed paths that someone other than the running commands may have written.

    That is all of them if a command was slow, and else the `contested` ones, which others were seen
    to write. A path that a command had git put back as it is committed is never in doubt.
    """
    is_quick = all(window.is_quick for window in windows)
    reset_by_git = {path for window in windows for path in window.closed.thrown}
    return {c.path for c in changes if c.path in contested or not is_quick} - reset_by_git


def _named_by(
    windows: Sequence[Window], changes: Sequence[Change], command_of: Callable[[str], str]
) -> set[str]:
    """The changed paths that the commands of these calls name, directly or by glob or folder.

    A command that names a path and returns is taken to have changed it, however long it ran.
    """
    commands = "\n".join(command_of(window.closed.call) for window in windows)
    return _aimed_at(changes, paths_named(commands, windows[0].closed.workspace))


def _split_off_git_parts(
    changes: Sequence[Change], windows: Sequence[Window], doubtful: Collection[str]
) -> dict[tuple[int, Author], list[Change]]:
    """Cuts each change into what the calls did themselves and what git brought, as in a pull.

    A part's key is its position within its change, and its author, so that the keys sort in the
    order of the parts. The calls' own parts are "unsure" for the `doubtful` paths. A folder that
    came or went with git's files is git's too.
    """
    brought = _brought_by_git(windows)
    folders_from_git = {parent for path in brought for parent in parents_of(path)}

    parts: dict[tuple[int, Author], list[Change]] = {}
    for change in changes:
        own_author: Author = "unsure" if change.path in doubtful else "agent"
        is_folder_from_git = change.path in folders_from_git and not change.is_of_a_file
        parts_by_git = brought.get(change.path, [change] if is_folder_from_git else [])
        for order, part in enumerate(_alternating_parts(change, parts_by_git)):
            author: Author = "git" if order % 2 else own_author
            if not same(part.before, part.after):
                parts.setdefault((order, author), []).append(part)
    return parts


def _brought_by_git(windows: Sequence[Window]) -> dict[str, list[Change]]:
    """The changes that git brought from commits or the stash during some calls, by path."""
    brought: dict[str, list[Change]] = {}
    for window in windows:
        for change in window.closed.brought:
            brought.setdefault(change.path, []).append(change)
    return brought


def author_by_transcript(change: Change, call: ToolCall, root: str) -> Author:
    """Judges who made a change that the transcript reports for a command, with no snapshots.

    It is the agent's if the command was quick or names the file, and otherwise unsure. The
    transcript's times include any wait for permission, so this errs towards unsure.
    """
    is_quick = call.ended - call.started < QUICK
    named = paths_named(call.arguments.command, root)
    return "agent" if is_quick or _aimed_at([change], named) else "unsure"


def _alternating_parts(change: Change, parts_by_git: Sequence[Change]) -> Iterator[Change]:
    """Cuts a call's change to a file into parts that are alternately its own and git's.

    The first and the last are its own, and any of its own may be empty. If the file went from A to
    D, and git made B → C, the parts are A → B, B → C and C → D. Undo leaves git's parts alone.
    """
    state = change.before
    for brought in parts_by_git:
        yield Change(change.path, state, brought.before)
        yield Change(change.path, brought.before, brought.after)
        state = brought.after
    yield Change(change.path, state, change.after)


def _aimed_at(changes: Sequence[Change], named: set[str]) -> set[str]:
    """The changed paths that a command was aimed at, given the paths and globs that it names.

    A folder stands for its files only if it came or went too: `rm -r old` is aimed at all of them,
    but `pytest tests` writes none.
    """
    aimed = _named_or_matched([change.path for change in changes], named)
    came_or_went = {change.path for change in changes if not (change.before and change.after)}
    folders = aimed & came_or_went
    return aimed | {c.path for c in changes if not folders.isdisjoint(parents_of(c.path))}


def _named_or_matched(paths: Sequence[str], words: set[str]) -> set[str]:
    """Those of the paths that are among a command's words, or that a glob among them matches."""
    globs = [word for word in words if "*" in word or "?" in word]
    return {path for path in paths if path in words or any(_matches(path, glob) for glob in globs)}


def _matches(path: str, pattern: str) -> bool:
    """Whether a glob matches a path as in a shell, where `*` does not cross a slash."""
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
