"""Cutting a turn's snapshots into stretches, and telling whose each is.

The agent's is what happened between the open and the close of its calls. One observation can find
the work of several, such as a command's and what a person saved while it waited for permission.
Each then gets a stretch of its own, the person's first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from turnback.engine.files.records.authors import Author, Share, Window, by_author
from turnback.engine.files.tree import Tree
from turnback.storage.files import is_within
from turnback.storage.snapshots.state import (
    Change,
    LeftOut,
    State,
    is_folder,
    parents_of,
    unknown,
    unknown_reason,
)
from turnback.storage.snapshots.stored_databases import stored_in_parts
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation


class Stretch(NamedTuple):
    """What one author changed between two looks at the files."""

    author: Author
    calls: tuple[str, ...]  # the ids of those that may have done it: several, if they overlapped
    changes: tuple[Change, ...]  # a side that snapshots leave out is unknown
    after: Tree | None  # all the files then, if that is known
    since: float  # when they were last seen without it
    time: float  # and first seen with it
    by_edit_tool: bool = False
    is_own: bool = True  # whether a plain undo takes it out
    git: tuple[str, str] = ("", "")  # the repository's state before and after


def stretches_of(
    observations: Sequence[Observation],
    trees: Trees,
    ended: Callable[[str], float],
    is_worktree: Callable[[str], bool],
    command_of: Callable[[str], str],
) -> list[Stretch]:
    """`ended` gives the time at which Claude was done with a call, its own hooks included."""
    windows, seen = _call_windows(observations), _trees_seen(observations, trees)
    found = list(_less_unsettled(list(_changes(observations, trees)), observations, trees))
    spans = call_spans(observations)
    contested = {
        c.path for at, c in found if not _calls_behind(observations, windows, at, c.path, ended)
    }
    stretches = []
    for index, group in groupby(found, key=itemgetter(0)):
        now, tree = observations[index], seen[index - 1]
        by_calls = defaultdict[tuple[str, ...], list[Change]](list)
        for change in _less_checkouts([change for _, change in group], is_worktree):
            calls = _calls_behind(observations, windows, index, change.path, ended)
            by_calls[tuple(calls)].append(change)
        paths, past = set(now.files or ()), observations[index - 1 :: -1]
        since = next((one for one in past if one.tree or paths & {*(one.files or ())}), now)
        git = (since.git, now.git) if now.tree else ("", "")

        for ids in sorted(by_calls, key=lambda calls: [windows.get(c) or () for c in calls]):
            ran = [spans[call] for call in ids if call in spans]
            for share in by_author(by_calls[ids], ran, command_of, contested):
                author, changes = share.author, share.changes
                public = {c.path: c.after for c in changes if not _is_private(c, since, now, trees)}
                tree = tree.with_paths(public)
                about = (tree, since.time, now.time, bool(now.files))
                for is_own in (True, False):
                    part = (c for c in changes if _is_own(c, share, c.path in public) == is_own)
                    if its := tuple(part):
                        stretches.append(Stretch(author, ids, its, *about, is_own, git))
        if by_calls:
            stretches[-1] = stretches[-1]._replace(after=seen[index])
    return stretches


def _is_own(change: Change, share: Share, is_public: bool) -> bool:
    """What a program keeps beside the code, such as its database, is no work to undo."""
    if share.author != "unsure":
        return share.author == "agent"
    return is_public or change.after is None or change.path in share.named


def _is_private(change: Change, since: Observation, now: Observation, trees: Trees) -> bool:
    states = (trees.lookup(seen.tree, change.path) for seen in (since, now) if seen.private)
    return LeftOut.IGNORED in map(unknown_reason, states)


def call_spans(observations: Sequence[Observation]) -> dict[str, Window]:
    """The open and the close of each call that was seen whole, in the order that they closed."""
    windows = _call_windows(observations).items()
    return {
        call: Window(observations[opened], observations[closed])
        for call, (opened, closed) in windows
    }


def tree_of(observation: Observation, trees: Trees) -> Tree:
    commit = observation.head.commit if observation.head else ""
    return Tree(trees, observation.tree or None, commit=commit)


def _trees_seen(observations: Sequence[Observation], trees: Trees) -> list[Tree]:
    """The workspace at each observation. Around an edit tool only its own file is looked at.

    That is so even where snapshots leave it out. It would then seem to come with the edit and to
    go at the next snapshot, so it is left out here too.
    """
    first, snapshots = tree_of(observations[0], trees), {o.tree for o in observations if o.tree}
    seen = [first]
    for one in observations[1:]:
        held = {
            path: state
            for path, state in (one.files or {}).items()
            if path[:1] != "/"
            and all(
                unknown_reason(trees.lookup(tree, path)) != LeftOut.IGNORED for tree in snapshots
            )
        }
        seen.append(
            Tree(trees, one.tree, commit=first.commit) if one.tree else seen[-1].with_paths(held)
        )
    return seen


def _less_checkouts(changes: list[Change], is_worktree: Callable[[str], bool]) -> Iterator[Change]:
    """Taking out a new git worktree would leave git with an empty one. Later work in it counts."""
    new = (change.path for change in changes if change.before is None and is_folder(change.after))
    worktrees = list(filter(is_worktree, new))
    above = {parent for folder in worktrees for parent in parents_of(folder)}
    yield from (Change(folder, None, unknown(LeftOut.WORKTREE)) for folder in worktrees)
    for change in changes:
        came_along = change.path in above or any(is_within(change.path, w) for w in worktrees)
        if change.before or not came_along:
            yield change


def _less_unsettled(
    changes: list[tuple[int, Change]], observations: Sequence[Observation], trees: Trees
) -> Iterator[tuple[int, Change]]:
    """What was busy or unreadable at one moment may have changed unseen, so all of its changes
    count as unrecorded, even those between two moments at which it could be read."""
    states = [(c.path, state) for _, c in changes for state in (c.before, c.after)]
    edited = {path for seen in observations for path in seen.files or () if path[:1] != "/"}
    snapshots = {seen.whole for seen in observations if seen.tree}
    states += [(path, trees.lookup(tree, path)) for path in edited for tree in snapshots]
    reasons = (LeftOut.BUSY, LeftOut.UNREADABLE)
    gaps = {path: state for path, state in states if unknown_reason(state) in reasons}
    in_parts = stored_in_parts(trees.store, (change for _, change in changes))
    gaps |= dict.fromkeys(in_parts, unknown(LeftOut.BUSY))
    for index, change in changes:
        within = (*parents_of(change.path), change.path) if gaps else ()
        gap = next((gaps[path] for path in within if path in gaps), None)
        yield index, change._replace(before=gap) if gap else change


def _call_windows(observations: Sequence[Observation]) -> dict[str, tuple[int, int]]:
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


def _calls_behind(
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
            is_forbidden = unknown_reason(state) == LeftOut.NEVER and seen.moment == "close"
            if known and before != state and (is_forbidden or not unknown_reason(before)):
                yield index, Change(path, before, state)
            since_tree[path] = state
        if not seen.tree:
            continue
        for change in trees.diff(tree, seen.whole) if tree else ():
            if change.path not in since_tree:
                yield index, change
        for path, before in since_tree.items():
            after = before if path.startswith("/") else trees.lookup(seen.whole, path)
            if after != before and not unknown_reason(after):
                yield index, Change(path, before, after)
        tree, since_tree = seen.whole, {}
