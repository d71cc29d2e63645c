"""The points of a branch whose files can be asked for, and the one way to get them."""

import os
from dataclasses import dataclass
from functools import partial

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.holding import held_by_branch, held_by_workspace, undone_but_held
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.piecing import pieced_together
from turnback.engine.files.shifts import shifts_between
from turnback.engine.files.steps import require_step, steps_of, without_steps
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.capture.walk import Progress
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import LeftOut, State, unknown
from turnback.storage.worktrees.contents import whole_snapshot


@dataclass(frozen=True)
class After:
    """The workspace as a turn left it, a person's edits included. Turn 0 is the start."""

    turn: int


@dataclass(frozen=True)
class BeforeStep:
    turn: int
    step: int


@dataclass(frozen=True)
class ForkPoint:
    """What a branch started from, without anything that only its relatives had put there.

    By default that is where it left its parent. Beside other branches, it is where they all part.
    """

    shared_turns: int | None = None
    beside: tuple[History, ...] = ()


@dataclass(frozen=True)
class Result:
    """A worktree as it is, for the branch that ran there last. Else fork point plus own turns."""

    since: ForkPoint = ForkPoint()


@dataclass(frozen=True)
class Now:
    """The workspace on disk."""


Moment = After | BeforeStep | ForkPoint | Result | Now


def resolve(files: BranchFiles, moment: Moment, progress: Progress | None = None) -> Tree:
    """A moment's files. The tree's notices say what is not known of them."""
    match moment:
        case After(number):
            return _after(files, number)
        case BeforeStep(number, step):
            return _before_step(files, files.history.turn(number), step)
        case ForkPoint():
            return _shifted(files, moment, _shared(files, moment))
        case Result(since):
            return _result(files, since, progress)
        case Now():
            return Tree(files.trees, snapshot_now(files.catalog, files.workspace, progress))


def listing_of(
    files: BranchFiles, tree: Tree, progress: Progress | None = None
) -> dict[str, State]:
    """What a checkout writes. Paths that the tree does not know are taken as they are now."""
    return (tree if tree.snapshot else tree.over(resolve(files, Now(), progress))).listing()


def _after(files: BranchFiles, number: int) -> Tree:
    history = files.history
    if number:
        recorded = _recorded(files, history.turn(number), at_end=True)
    else:
        recorded = _recorded(files, history.turns[0], at_end=False) if history.turns else None
    return recorded or pieced_together(files, number)


def _recorded(files: BranchFiles, turn: NumberedTurn, *, at_end: bool) -> Tree | None:
    seen = files.reader.observations(turn)
    edge = seen[-1 if at_end else 0] if seen else None
    if edge and edge.moment == ("end" if at_end else "start") and files.store.has(edge.tree):
        return Tree(files.trees, edge.tree, commit=edge.head.commit if edge.head else "")
    return None


def _before_step(files: BranchFiles, turn: NumberedTurn, number: int) -> Tree:
    steps = steps_of(files, turn)
    require_step(steps, turn, number)
    if recorded := steps[number - 1].before:
        return recorded
    pieced = _after(files, turn.number).holding(without_steps(files, turn, number))
    return pieced.telling(Kind.STEP_NOT_RECORDED.about(step=number, turn=turn.number))


def _result(files: BranchFiles, since: ForkPoint, progress: Progress | None) -> Tree:
    notices = []
    if _ran_last_in_worktree(files):
        try:
            take = partial(snapshot_now, files.catalog, files.workspace, progress)
            return Tree(files.trees, whole_snapshot(files.workspace, take))
        except Refusal as refusal:
            if os.path.isdir(files.workspace.root):
                raise
            notices.append(Kind.WORKTREE_GONE.about(why=refusal))
    tree = _shifted(files, since, len(files.history.turns))
    for turn in files.history.turns[_shared(files, since) :]:
        delta = files.delta(turn)
        notices += [notice.under(f"Turn {turn.number}") for notice in delta.uncovered]
        if delta.coverage == "none":
            edited = (files.reader.place(file.path, turn.original) for file in turn.as_filed.files)
            tree = tree.holding(dict.fromkeys(edited, unknown(LeftOut.UNREPLAYABLE)))
    return tree.telling(*notices, *undone_but_held(files))


def _ran_last_in_worktree(files: BranchFiles) -> bool:
    """Until one of the branches that share a worktree has run, it belongs to the oldest."""

    def claim(history: History) -> float:
        return history.own[-1].started if history.own else -history.branch.started

    is_latest = all(claim(files.history) >= claim(relative) for relative in files.relatives)
    return is_latest and files.catalog.worktree(files.branch) is not None


def _shifted(files: BranchFiles, point: ForkPoint, turns: int) -> Tree:
    """The workspace where the branches part, shifted to hold just this one's first `turns`."""
    tree, time = _parting(files, point)
    have, want = held_by_workspace(files, time), held_by_branch(files, turns)
    shifts = shifts_between(files, have, want, time)
    # A gap in the fork point is the same on every side, and a result names its own.
    tree = Tree(tree.trees, tree.snapshot, tree.overlay, commit=tree.commit)
    tree = tree.merged(shift.change for shift in shifts.values())
    passages = [path for path, shift in shifts.items() if shift.wrote_over]
    return tree.telling(Kind.WROTE_OVER.about(*passages)) if passages else tree


def _parting(files: BranchFiles, point: ForkPoint) -> tuple[Tree, float]:
    """The workspace as the first of the branches went its own way, and when that was."""
    shared, ran_here = _shared(files, point), files.reader.ran_here
    last_shared = files.history.turn(shared) if shared else None
    worktree = files.catalog.worktree(files.branch)
    if worktree and not (last_shared and ran_here(last_shared)):
        began = min((turn.started for turn in files.turns if ran_here(turn)), default=float("inf"))
        return Tree(files.trees, worktree.base), began
    firsts = [h.turns[shared] for h in (files.history, *point.beside) if h.turns[shared:]]
    first = min(filter(ran_here, firsts), key=lambda turn: turn.started, default=None)
    if first and (tree := _recorded(files, first, at_end=False)):
        return tree, first.started
    return _after(files, shared), last_shared.started + 1e-6 if last_shared else 0


def _shared(files: BranchFiles, point: ForkPoint) -> int:
    return files.branch.shared_turns if point.shared_turns is None else point.shared_turns
