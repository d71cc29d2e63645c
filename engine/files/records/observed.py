"""What a turn's observations show: when each call ran, what the files were, and what changed.

An observation is one look at the files. Hooks take one as a turn starts and ends, and as each call
opens and closes. It is a snapshot of the whole workspace, except around an edit tool, where only
that tool's file is looked at.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from turnback.engine.files.records.authors import Window
from turnback.engine.files.tree import Tree
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    State,
    parents_of,
    unknown,
    unknown_reason,
)
from turnback.storage.snapshots.stored_databases import stored_in_parts
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation


class CallPositions(NamedTuple):
    """The indexes of the observations that open and close one call."""

    opened: int
    closed: int


def call_positions(observations: Sequence[Observation]) -> dict[str, CallPositions]:
    """Finds where among a turn's observations each tool call opened and closed, by the call's id.

    The last open counts, since a call opens again once permission is given. The first close counts,
    since hooks that are registered twice fire twice. A call that never closed is left out.
    """
    opened: dict[str, int] = {}
    positions: dict[str, CallPositions] = {}
    for index, seen in enumerate(observations):
        if seen.moment == "open":
            opened[seen.call] = index
        elif seen.moment == "close" and seen.call in opened:
            positions.setdefault(seen.call, CallPositions(opened[seen.call], index))
    return positions


def call_windows(observations: Sequence[Observation]) -> dict[str, Window]:
    """The looks before and after each call that has both, by id, in the order that they closed."""
    return {
        call: Window(observations[opened], observations[closed])
        for call, (opened, closed) in call_positions(observations).items()
    }


def tree_of(observation: Observation, trees: Trees) -> Tree:
    """The files in an observation's snapshot, without ignored ones, and git's HEAD at the time."""
    commit = observation.head.commit if observation.head else ""
    return Tree(trees, observation.tree or None, commit=commit)


def trees_seen(observations: Sequence[Observation], trees: Trees) -> list[Tree]:
    """Works out the whole workspace at each of a turn's observations.

    Around an edit tool only its file is looked at, so that file is laid over the tree before. A
    file that snapshots leave out is not: it would seem to come with the edit, and to go at the next
    snapshot. The result has one tree for each observation, in order.
    """
    first = tree_of(observations[0], trees)
    snapshots = {seen.tree for seen in observations if seen.tree}

    def belongs_in_snapshots(path: str) -> bool:
        """Whether a path lies in the workspace, and none of the turn's snapshots ignores it."""
        reasons = (unknown_reason(trees.lookup(snapshot, path)) for snapshot in snapshots)
        return not _is_outside(path) and LeftOut.IGNORED not in reasons

    trees_so_far = [first]
    for seen in observations[1:]:
        if seen.tree:
            trees_so_far.append(Tree(trees, seen.tree, commit=first.commit))
        else:
            files = seen.files or {}
            held = {path: files[path] for path in files if belongs_in_snapshots(path)}
            trees_so_far.append(trees_so_far[-1].with_paths(held))
    return trees_so_far


def changes_seen(observations: Sequence[Observation], trees: Trees) -> dict[int, list[Change]]:
    """Lists what changed during a turn, by the index of the observation that first showed it.

    A path that was busy or unreadable at one moment may have changed unseen. So all of its changes
    get an unknown `before`, even those between two moments at which it could be read, and undo
    leaves the path alone.
    """
    last_seen = _LastSeen(trees)
    found: dict[int, list[Change]] = {}
    for index, seen in enumerate(observations):
        if changes := last_seen.advance_to(seen):
            found[index] = changes
    every_change = [change for changes in found.values() for change in changes]
    if unsettled := _unsettled_paths(every_change, observations, trees):
        for changes in found.values():
            changes[:] = [_unknown_if_unsettled(change, unsettled) for change in changes]
    return found


class _LastSeen:
    """The workspace as it was last seen, while a turn's observations are gone through in order."""

    def __init__(self, trees: Trees) -> None:
        """Starts before a turn's first observation, when nothing of the workspace is known."""
        self._trees = trees
        self._snapshot = ""
        self._single_files: dict[str, State | None] = {}  # seen after that snapshot

    def advance_to(self, seen: Observation) -> list[Change]:
        """Takes in a turn's next observation, and returns what changed since the earlier ones."""
        changes = []
        for path, state in (seen.files or {}).items():
            if change := self._change_of_file(path, state, is_close=seen.moment == "close"):
                changes.append(change)
            self._single_files[path] = state
        if seen.tree:
            changes += self._changes_up_to(seen.whole)
            self._snapshot, self._single_files = seen.whole, {}
        return changes

    def _change_of_file(self, path: str, state: State | None, *, is_close: bool) -> Change | None:
        """Compares an edit tool's file with how it was last seen. None if no change is known.

        If the earlier bytes were not recorded, a difference proves nothing. The exception is an
        edit to a file that the config forbids storing, which undo has to name as not covered.
        """
        if path in self._single_files:
            before = self._single_files[path]
        elif self._snapshot and not _is_outside(path):
            before = self._trees.lookup(self._snapshot, path)
        else:
            return None
        is_forbidden_edit = is_close and unknown_reason(state) == LeftOut.NEVER
        if before != state and (is_forbidden_edit or not unknown_reason(before)):
            return Change(path, before, state)
        return None

    def _changes_up_to(self, snapshot: str) -> Iterator[Change]:
        """Compares a new snapshot with the workspace as it was last seen.

        A file that an edit tool showed after the last snapshot is compared with that later state,
        so that the tool's edit is not found a second time.
        """
        if self._snapshot:
            for change in self._trees.diff(self._snapshot, snapshot):
                if change.path not in self._single_files:
                    yield change
        for path, before in self._single_files.items():
            if _is_outside(path):
                continue
            after = self._trees.lookup(snapshot, path)
            if after != before and not unknown_reason(after):
                yield Change(path, before, after)


def _unsettled_paths(
    changes: Sequence[Change], observations: Sequence[Observation], trees: Trees
) -> dict[str, LeftOut]:
    """Finds the changed paths that were busy or unreadable at some moment of a turn, and why.

    They may have changed unseen, so undo must leave them alone. A database whose files were stored
    one by one counts as busy, since they may not fit together.
    """
    states = [(change.path, state) for change in changes for state in (change.before, change.after)]
    states += _edited_files_in_snapshots(observations, trees)
    unsettled: dict[str, LeftOut] = {}
    for path, state in states:
        reason = unknown_reason(state)
        if reason is LeftOut.BUSY or reason is LeftOut.UNREADABLE:
            unsettled[path] = reason
    return unsettled | dict.fromkeys(stored_in_parts(trees.store, changes), LeftOut.BUSY)


def _edited_files_in_snapshots(
    observations: Sequence[Observation], trees: Trees
) -> Iterator[tuple[str, State | None]]:
    """Yields the path of each edit tool's file with its state, once for each snapshot of a turn.

    A snapshot may have found the file busy or unreadable, although the tool's own look read it.
    """
    edited = {path for seen in observations for path in seen.files or () if not _is_outside(path)}
    snapshots = {seen.whole for seen in observations if seen.tree}
    for path in edited:
        for snapshot in snapshots:
            yield path, trees.lookup(snapshot, path)


def _unknown_if_unsettled(change: Change, unsettled: Mapping[str, LeftOut]) -> Change:
    """Makes a change's `before` unknown if its path, or a folder above, was busy or unreadable.

    `unsettled` has the reason for each such path. Undo cannot trust what was stored of one. If
    `after` is the same unknown state, `before` gets another signature, so that the two sides differ
    and undo still names the path.
    """
    for path in (*parents_of(change.path), change.path):
        if path in unsettled:
            before = unknown(unsettled[path])
            if before == change.after:
                before = unknown(unsettled[path], signature=1)
            return change._replace(before=before)
    return change


def _is_outside(path: str) -> bool:
    """Whether an observed path lies outside the workspace. Only those are recorded as absolute."""
    return path.startswith("/")
