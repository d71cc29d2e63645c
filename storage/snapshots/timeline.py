"""Whose change was it? The agent's is what happened between the open and close of its calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from turnback.storage.files import is_within
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    State,
    is_folder,
    parents_of,
    unknown_reason,
)
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation


class Authored(NamedTuple):
    change: Change
    by_agent: bool


class Timeline(NamedTuple):
    changes: list[Authored]  # oldest first
    unrecorded: list[Change]  # the agent's changes to what snapshots leave out
    closed: set[str]  # the calls that were seen from open to close
    new_worktrees: list[str]  # git worktrees that the agent checked out


def build_timeline(
    observations: Sequence[Observation],
    trees: Trees,
    ended: Callable[[str], float],
    is_worktree: Callable[[str], bool],
) -> Timeline:
    """`ended` gives the time at which Claude was done with a call, its own hooks included."""
    windows = call_windows(observations)
    runs: list[Authored] = []
    last_run: dict[str, int] = {}
    unrecorded = []
    new_worktrees = []
    found = _less_unsettled(list(_changes(observations, trees)), observations, trees)
    for index, change, is_checkout in _with_checkouts(found, is_worktree):
        by_agent = bool(calls_behind(observations, windows, index, change.path, ended))
        if is_checkout:  # taking it out would leave git with an empty worktree
            if by_agent and is_folder(change.after) and is_worktree(change.path):
                new_worktrees.append(change.path)
            continue
        if not change.is_recorded:
            if by_agent:
                unrecorded.append(change)
            continue
        at = last_run.get(change.path)
        if (
            at is not None
            and runs[at].by_agent == by_agent
            and runs[at].change.after == change.before
        ):
            runs[at] = Authored(runs[at].change._replace(after=change.after), by_agent)
        else:
            last_run[change.path] = len(runs)
            runs.append(Authored(change, by_agent))
    changes = [run for run in runs if run.change.before != run.change.after]
    return Timeline(changes, unrecorded, set(windows), new_worktrees)


def _less_unsettled(
    changes: list[tuple[int, Change]], observations: Sequence[Observation], trees: Trees
) -> Iterator[tuple[int, Change]]:
    """What was busy or unreadable at one moment may have changed unseen, so all of its changes
    count as unrecorded, even those between two moments at which it could be read."""
    states = [(c.path, state) for _, c in changes for state in (c.before, c.after)]
    edited = {path for seen in observations for path in seen.files or () if path[:1] != "/"}
    snapshots = {seen.tree for seen in observations if seen.tree}
    states += [(path, trees.lookup(tree, path)) for path in edited for tree in snapshots]
    reasons = (LeftOut.BUSY, LeftOut.UNREADABLE)
    gaps = {path: state for path, state in states if unknown_reason(state) in reasons}
    for index, change in changes:
        within = (*parents_of(change.path), change.path) if gaps else ()
        gap = next((gaps[path] for path in within if path in gaps), None)
        yield index, change._replace(before=gap) if gap else change


def _with_checkouts(
    changes: Iterator[tuple[int, Change]], is_worktree: Callable[[str], bool]
) -> Iterator[tuple[int, Change, bool]]:
    """Mark all that came with a new worktree. What later calls do in there is ordinary work."""
    for index, group in groupby(changes, key=itemgetter(0)):
        together = [change for _, change in group]
        new = (c.path for c in together if c.before is None and is_folder(c.after))
        worktrees = [folder for folder in new if is_worktree(folder)]
        above = {parent for folder in worktrees for parent in parents_of(folder)}
        for change in together:
            came_along = change.path in above or any(is_within(change.path, w) for w in worktrees)
            yield index, change, came_along and change.before is None


def call_windows(observations: Sequence[Observation]) -> dict[str, tuple[int, int]]:
    """Each call's last open and first close. It opens again once permission is given, and hooks
    that are registered twice fire twice."""
    opened: dict[str, int] = {}
    windows: dict[str, tuple[int, int]] = {}
    for index, seen in enumerate(observations):
        if seen.moment == "open":
            opened[seen.call] = index
        elif seen.moment == "close" and seen.call in opened:
            windows.setdefault(seen.call, (opened[seen.call], index))
    return windows


def calls_behind(
    observations: Sequence[Observation],
    windows: Mapping[str, tuple[int, int]],
    index: int,
    path: str,
    ended: Callable[[str], float],
) -> list[str]:
    """The calls that may have made a change first seen at `index`. Empty if it is not theirs."""
    running = [
        call
        for call, (opened, closed) in windows.items()
        if opened < index <= closed and _covers(observations[closed], path)
    ]
    # An edit tool says which file it writes, so it is likelier than a command that ran beside it.
    edits = [call for call in running if observations[windows[call][1]].files]
    return edits or running or _edit_with_hook(observations, index, path, ended)


def _covers(close: Observation, path: str) -> bool:
    return path not in close.not_by_call and (bool(close.tree) or path in (close.files or ()))


def _edit_with_hook(
    observations: Sequence[Observation], index: int, path: str, ended: Callable[[str], float]
) -> list[str]:
    """A file's last edit, if it was not over when the file last changed, as by a formatter."""
    changed_at = (observations[index].changed_at or {}).get(path)
    if changed_at is None:
        return []
    edits = [s for s in observations[:index] if s.moment == "close" and path in (s.files or ())]
    return [edit.call for edit in edits[-1:] if changed_at <= ended(edit.call)]


def _changes(observations: Sequence[Observation], trees: Trees) -> Iterator[tuple[int, Change]]:
    """Each difference from one observation to the next, with the index of the later one."""
    tree = ""
    since_tree: dict[str, State | None] = {}  # single files seen after the last whole snapshot
    for index, seen in enumerate(observations):
        for path, state in (seen.files or {}).items():
            known = path in since_tree or (tree and not path.startswith("/"))
            before = since_tree[path] if path in since_tree else trees.lookup(tree, path)
            if known and before != state and not unknown_reason(before):
                yield index, Change(path, before, state)
            since_tree[path] = state
        if not seen.tree:
            continue
        for change in trees.diff(tree, seen.tree) if tree else ():
            if change.path not in since_tree:
                yield index, change
        for path, before in since_tree.items():
            after = before if path.startswith("/") else trees.lookup(seen.tree, path)
            if after != before and not unknown_reason(after):
                yield index, Change(path, before, after)
        tree, since_tree = seen.tree, {}
