"""Every state that a turn's files went through, in order, and who took them there."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.deltas.writers import writing_calls
from turnback.engine.files.steps import trees_seen
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.snapshots.timeline import call_windows, calls_behind
from turnback.storage.snapshots.turn_log import Observation, objects_of
from turnback.storage.transcripts.entries import ToolCall

Place = Literal["start", "step", "between", "end"]


class Point(NamedTuple):
    """A moment of a turn: its start, its end, or right after something changed."""

    turn: int
    at: Place  # "step" follows the agent's change, and "between" one of unknown author
    tree: Tree | None  # None if it is only partly known
    step: int = 0  # the last one that had changed anything
    calls: tuple[tuple[int, ToolCall], ...] = ()  # the steps behind it: several, if they overlapped

    @property
    def name(self) -> str:
        if self.at in ("start", "end"):
            return f"the {self.at} of turn {self.turn}"
        if self.at == "step" and self.calls:
            return f"step {' or '.join(str(k) for k, _ in self.calls)} of turn {self.turn}"
        if self.step:
            return f"a change after step {self.step} of turn {self.turn}"
        return f"a change early in turn {self.turn}"


def trail_of(files: BranchFiles, turn: NumberedTurn) -> list[Point]:
    """It begins with the turn's start and closes with its end, recorded or not."""
    observations, number = files.reader.observations(turn), turn.number
    if not observations or not all(map(files.store.has, objects_of(observations))):
        return [Point(number, "end", None)]
    calls = writing_calls(turn.original, open_subagents=True)
    steps = {call.id: (k, call) for k, call in enumerate(calls, 1)}
    seen = _checkable(trees_seen(files, observations))
    points = [Point(number, "start", seen[0])]
    for ids, tree in _by_author(observations, seen, {call.id: call.ended for call in calls}):
        behind = tuple(steps[name] for name in ids if name in steps)
        if behind and behind == points[-1].calls:  # such as a formatter's work on what it wrote
            points.pop()
        step = max([points[-1].step, *(k for k, _ in behind)])
        points.append(Point(number, "step" if ids else "between", tree, step, behind))
    ended = observations[-1].moment == "end"
    return [*points, Point(number, "end", seen[-1] if ended else None, points[-1].step)]


def changes_between(before: Tree, after: Tree) -> list[Change]:
    """Less those that a checkout would not show, such as a cache folder that appears."""
    return [c for c in before.diff(after) if content_of(c.before) != content_of(c.after)]


def could_not_be_read(state: State | None) -> bool:
    return unknown_reason(state) in (LeftOut.BUSY, LeftOut.UNREADABLE)


def content_of(state: State | None) -> State | None:
    """What snapshots leave out on purpose counts as absent. All failures to read look alike."""
    if could_not_be_read(state):
        return unknown(LeftOut.UNREADABLE)
    return None if unknown_reason(state) else state


def _by_author(
    observations: Sequence[Observation], seen: Sequence[Tree], ended: dict[str, float]
) -> Iterator[tuple[tuple[str, ...], Tree]]:
    """Each change's calls, and the files after it.

    One observation can find the work of several, such as a command's and what a person saved while
    it waited for permission. Each then gets a moment of its own, the person's first.
    """
    windows = call_windows(observations)
    for index in range(1, len(seen)):
        found = defaultdict[tuple[str, ...], dict[str, State | None]](dict)
        for path, _, after, _ in changes_between(seen[index - 1], seen[index]):
            ids = calls_behind(observations, windows, index, path, lambda c: ended.get(c, 0.0))
            found[tuple(ids)][path] = after
        tree, authors = (
            seen[index - 1],
            sorted(found, key=lambda ids: [windows.get(c) or () for c in ids]),
        )
        for author in authors:
            tree = seen[index] if author == authors[-1] else tree.holding(found[author])
            yield author, tree


def _checkable(seen: list[Tree]) -> list[Tree]:
    """Edit tools' files are recorded even where snapshots leave them out.

    Those would seem to come with the edit and to go at the next snapshot, so they are dropped.
    """
    snapshots = [tree for tree in seen if not tree.overlay]
    edited = {path for tree in seen for path in tree.overlay}
    left_out = {
        path
        for path in edited
        if os.path.isabs(path)
        or any(unknown_reason(tree.get(path)) == LeftOut.IGNORED for tree in snapshots)
    }
    return [
        replace(tree, overlay={p: state for p, state in tree.overlay.items() if p not in left_out})
        for tree in seen
    ]
