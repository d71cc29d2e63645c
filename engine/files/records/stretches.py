"""Cutting a turn's snapshots into stretches, and telling whose each is.

Each observation is compared with those before it. A change that shows between the open and the
close of a call goes to that call, and `authors.py` says how sure that is. Any other change has an
unknown author. One observation can find the work of several, such as a command's and what a person
saved while it waited for permission. Each then gets a stretch of its own, the person's first.

    observation          first shows      stretch
    start
    open   Edit a
    close  Edit a        a changed        agent, by the Edit
    open   `make`        b changed        unknown, since no call was running
    close  `make`, 5 s   c changed        unsure: `make` was slow, and does not name c
    end
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from turnback.engine.files.records.authors import Author, Share, by_author
from turnback.engine.files.records.observed import (
    call_positions,
    call_windows,
    changes_seen,
    trees_seen,
)
from turnback.engine.files.tree import Tree
from turnback.storage.files import is_within
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    is_folder,
    parents_of,
    unknown,
    unknown_reason,
)
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation

_CallIds = tuple[str, ...]


class Stretch(NamedTuple):
    """What one author changed between two looks at the files."""

    author: Author
    calls: _CallIds  # the calls that may have made the changes: several, if they overlapped
    changes: tuple[Change, ...]  # a side that snapshots leave out is unknown
    after: Tree | None  # all the files after the changes, if that is known
    since: float  # when the files were last seen without the changes
    time: float  # when they were first seen with them
    by_edit_tool: bool = False
    is_own: bool = True  # whether a plain undo takes the changes out
    git: tuple[str, str] = ("", "")  # the stored names of git's state before and after

    @property
    def changed_git(self) -> bool:
        """Whether the repository changed along with the files, as it does in a pull or a stash."""
        before, after = self.git
        return before != after


def stretches_of(
    observations: Sequence[Observation],
    trees: Trees,
    end_time_of: Callable[[str], float],
    is_worktree: Callable[[str], bool],
    command_of: Callable[[str], str],
) -> list[Stretch]:
    """Cuts what changed during a turn into stretches, oldest first.

    A stretch is what one author changed between two looks at the files. The callbacks tell what the
    observations do not. `end_time_of` gives the time at which Claude was done with a call, its own
    hooks included, and `command_of` gives a call's shell command. `is_worktree` says whether a
    folder is a git worktree.
    """
    cutter = _Cutter(observations, trees, end_time_of, is_worktree, command_of)
    return cutter.stretches()


class _Cutter:
    """Works out the stretches of one turn. An `index` is a position among its observations."""

    def __init__(
        self,
        observations: Sequence[Observation],
        trees: Trees,
        end_time_of: Callable[[str], float],
        is_worktree: Callable[[str], bool],
        command_of: Callable[[str], str],
    ) -> None:
        """Finds what changed at each of a turn's observations, ready to be split by author."""
        self._observations, self._trees = observations, trees
        self._end_time_of, self._command_of = end_time_of, command_of
        self._is_worktree = is_worktree
        self._positions = call_positions(observations)
        self._windows = call_windows(observations)
        self._trees_seen = trees_seen(observations, trees)
        self._changes = changes_seen(observations, trees)
        self._running = {index: self._calls_running_at(index) for index in self._changes}
        self._contested = self._paths_changed_outside_calls()

    def stretches(self) -> list[Stretch]:
        """Lists what each author changed between each two looks at the files, oldest first.

        Each of these stretches carries the files after it. For the last that one observation shows,
        those are the files as observed, and for the others they are worked out.
        """
        stretches: list[Stretch] = []
        for index in self._changes:
            stretches += self._stretches_at(index)
            stretches[-1] = stretches[-1]._replace(after=self._trees_seen[index])
        return stretches

    def _calls_running_at(self, index: int) -> list[Observation]:
        """The closing observation of each call that was running just before observation `index`.

        Those are the calls that may have made the changes which that observation is the first to
        show.
        """
        return [
            self._observations[closed]
            for opened, closed in self._positions.values()
            if opened < index <= closed
        ]

    def _paths_changed_outside_calls(self) -> set[str]:
        """The paths that changed at some point of the turn with no call to account for it.

        Someone else is at work on these, so even a quick command is not sure to be their author.
        """
        return {
            change.path
            for index, changes in self._changes.items()
            for change in changes
            if not self._calls_behind(index, change.path)
        }

    def _stretches_at(self, index: int) -> Iterator[Stretch]:
        """Yields the changes that one observation was the first to show, as stretches by author.

        An author gets up to two: one of the changes that a plain undo takes out, and one of the
        others. Each carries all the files as they would be after that author, less the ignored
        ones.
        """
        now, previous = self._observations[index], self._previous_look(index)
        files_after = self._trees_seen[index - 1]
        for calls, share in self._shares_at(index):
            not_ignored = {
                change.path: change.after
                for change in share.changes
                if not _is_ignored(change.path, (previous, now), self._trees)
            }
            files_after = files_after.with_paths(not_ignored)
            by_is_own: dict[bool, list[Change]] = {True: [], False: []}
            for change in share.changes:
                by_is_own[_is_own(change, share, is_ignored=change.path not in not_ignored)].append(
                    change
                )
            for is_own, changes in by_is_own.items():
                if changes:
                    yield Stretch(
                        share.author,
                        calls,
                        tuple(changes),
                        after=files_after,
                        since=previous.time,
                        time=now.time,
                        by_edit_tool=bool(now.files),
                        is_own=is_own,
                        git=(previous.git, now.git) if now.tree else ("", ""),
                    )

    def _previous_look(self, index: int) -> Observation:
        """The last observation before `index` that saw the same files, or else the one at `index`.

        A snapshot sees all files, but the look around an edit tool sees only that tool's file. A
        change that shows at `index` was made after the observation that this returns.
        """
        now = self._observations[index]
        paths = set(now.files or ())
        for earlier in reversed(self._observations[:index]):
            if earlier.tree or not paths.isdisjoint(earlier.files or ()):
                return earlier
        return now

    def _shares_at(self, index: int) -> Iterator[tuple[_CallIds, Share]]:
        """Splits one observation's changes by the calls that may have made them, then by author.

        Changes that no call made come first, and the others in the order that their calls opened.
        """
        by_calls = defaultdict[_CallIds, list[Change]](list)
        for change in _without_new_worktrees(self._changes[index], self._is_worktree):
            by_calls[self._calls_behind(index, change.path)].append(change)
        for calls in sorted(by_calls, key=lambda ids: [self._positions.get(c, ()) for c in ids]):
            windows = [self._windows[call] for call in calls if call in self._windows]
            for share in by_author(by_calls[calls], windows, self._command_of, self._contested):
                yield calls, share

    def _calls_behind(self, index: int, path: str) -> _CallIds:
        """The calls that may have made the change to a path that shows at observation `index`.

        An edit tool says which file it writes, so it is preferred to a command that ran beside it.
        An empty result means that someone other than the agent made the change.
        """
        closes = [close for close in self._running[index] if _may_have_changed(close, path)]
        edits = [close for close in closes if close.files]
        calls = tuple(close.call for close in edits or closes)
        return calls or self._edit_still_in_hooks(index, path)

    def _edit_still_in_hooks(self, index: int, path: str) -> _CallIds:
        """The id of a file's last edit, if Claude was not yet done with it when the file changed.

        A user's hook, such as a formatter, can rewrite the file after turnback saw the edit close.
        That counts as a part of the edit. The result is empty if there is no such edit.
        """
        changed_at = (self._observations[index].changed_at or {}).get(path)
        if changed_at is None:
            return ()
        for seen in reversed(self._observations[:index]):
            if seen.moment == "close" and path in (seen.files or ()):
                return (seen.call,) if changed_at <= self._end_time_of(seen.call) else ()
        return ()


def _may_have_changed(close: Observation, path: str) -> bool:
    """Whether the tool call that this observation closes can be the one that changed a path.

    A command can change any path, and an edit tool only its own file. Neither changed a path that
    was last written while the call was not really running.
    """
    return path not in close.not_by_call and (bool(close.tree) or path in (close.files or ()))


def _is_own(change: Change, share: Share, *, is_ignored: bool) -> bool:
    """Whether a plain undo takes out a change. `share` has its author, and what commands name.

    It takes out the agent's changes, and the "unsure" ones, which were made while a command ran. Of
    those it spares an ignored file that the command neither named nor deleted: what a program keeps
    beside the code, such as its database, is no work to undo.
    """
    if share.author != "unsure":
        return share.author == "agent"
    return not is_ignored or change.after is None or change.path in share.named


def _is_ignored(path: str, observations: Sequence[Observation], trees: Trees) -> bool:
    """Whether git ignored a path at any of these observations.

    Only an observation with a second, `private` tree is asked. That tree holds the ignored files,
    so without one no change to such a file can have been seen.
    """
    states = (trees.lookup(seen.tree, path) for seen in observations if seen.private)
    return LeftOut.IGNORED in map(unknown_reason, states)


def _without_new_worktrees(
    changes: Sequence[Change], is_worktree: Callable[[str], bool]
) -> Iterator[Change]:
    """Replaces the files and folders that came with a new git worktree by one unrecorded change.

    To undo their creation would leave git with an empty worktree. Later work in it still counts.
    """
    new_folders = [c.path for c in changes if c.before is None and is_folder(c.after)]
    worktrees = list(filter(is_worktree, new_folders))
    for folder in worktrees:
        yield Change(folder, None, unknown(LeftOut.WORKTREE))
    for change in changes:
        if change.before or not _came_with(change.path, worktrees):
            yield change


def _came_with(path: str, worktrees: Sequence[str]) -> bool:
    """Whether a new path is one of some new git worktrees, lies in one, or is a folder above."""
    return any(is_within(path, folder) or path in parents_of(folder) for folder in worktrees)
