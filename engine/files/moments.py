"""The points of a branch whose files can be asked for, and the one way to get them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.replay_turns import replay_turns
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.records.record import known
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import History
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice
from turnback.storage.progress import Progress, unwatched
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.strings import some
from turnback.storage.text.merge import merge
from turnback.storage.worktrees.contents import changed_neighbours, whole_snapshot


@dataclass(frozen=True)
class After:
    """The workspace as a turn left it, a person's edits included. Turn 0 is the start."""

    turn: int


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


Moment = After | ForkPoint | Result | Now


def resolve(files: BranchFiles, moment: Moment, progress: Progress = unwatched) -> Tree:
    """A moment's files. The tree's notices say what is not known of them."""
    match moment:
        case After(number):
            return _after(files, number)
        case ForkPoint():
            return _with_only(files, moment, _shared(files, moment))
        case Result(since):
            return _result(files, since, progress)
        case Now():
            return Tree(files.trees, snapshot_now(files.catalog, files.workspace, progress))


def listing_of(files: BranchFiles, tree: Tree, progress: Progress = unwatched) -> dict[str, State]:
    """What a checkout writes. Paths that the tree does not know are taken as they are now."""
    return (tree if tree.snapshot else tree.over(resolve(files, Now(), progress))).listing()


def as_worked_on(files: BranchFiles, result: Tree, shared_turns: int) -> Tree:
    """A branch's result, with what others had changed in its directory by its last turn.

    Its turns may count on that, so a check needs it. Its relatives' turns stay out.
    """
    own = files.history.turns[shared_turns:]
    if not own or not files.ran_here(own[-1]) or _ran_last_in_worktree(files):
        return result
    last = files.record(own[-1])
    seen, time = (last.end, last.turn.ended) if last.end else (last.start, last.turn.started)
    if not seen.snapshot:
        return result
    tree = _rewritten(files, seen, time, shared_turns, len(files.history.turns))
    theirs = [c.path for c in result.diff(tree) if c.is_recorded and c.is_of_a_file]
    return tree.telling(Kind.CHANGED_MEANWHILE.about(*theirs)) if theirs else result


def with_left_out(tree: Tree, changes: Iterable[Change]) -> Tree:
    """Adds what a snapshot left out and an edit tool found there. The first change tells."""
    found = {change.path: change.before for change in reversed(list(changes))}
    return tree.with_paths(known({p: s for p, s in found.items() if unknown_reason(tree.get(p))}))


def _after(files: BranchFiles, number: int) -> Tree:
    if number:
        tree = files.record(files.history.turn(number)).end
    else:
        tree = files.record(files.history.turns[0]).start if files.history.turns else None
    return tree if tree and tree.snapshot else _from_nearest_records(files, number)


def _from_nearest_records(files: BranchFiles, number: int) -> Tree:
    """With no snapshot, each file is as the nearest turn has it, and the rest are not known."""
    earlier = files.history.turns[:number]
    keys, since = {turn.key for turn in earlier}, earlier[-1].started if earlier else 0
    later = [files.record(t) for t in files.turns if t.key not in keys and t.started >= since]
    hidden = unknown(LeftOut.UNREPLAYABLE)  # by an edit that left no record
    left: dict[str, State | None] = {}
    for record in map(files.record, earlier):
        left |= record.start.overlay if record.turn is earlier[-1] else {}
        left |= {path: change.after for path, change in record.changes.items()}
        left |= dict.fromkeys(record.inexact, hidden)
    found: dict[str, State | None] = {}
    notices = []
    for record in reversed(later):
        found |= dict.fromkeys(record.inexact, hidden)
        found |= {path: change.before for path, change in record.changes.items()}
        notices += [n.under(f"Later, in “{record.turn.prompt[:40]}”") for n in record.uncovered]
    found |= later[0].start.overlay if later else {}
    last = files.record(earlier[-1]).changes if earlier else {}
    states = known(left) | known(found) | known({path: left[path] for path in last})
    when = f"the end of turn {number}" if number else "the start"
    kind = Kind.PIECED_TOGETHER if states else Kind.NO_SNAPSHOT
    return Tree(files.trees, None, states).telling(kind.about(*sorted(states), when=when), *notices)


def _result(files: BranchFiles, since: ForkPoint, progress: Progress) -> Tree:
    notices = []
    if _ran_last_in_worktree(files):
        try:
            take = partial(snapshot_now, files.catalog, files.workspace, progress)
            tree = Tree(files.trees, whole_snapshot(files.workspace, take))
            changed = changed_neighbours(files.workspace.root)
            return tree.telling(Kind.NEIGHBOUR_CHANGED.about(*changed)) if changed else tree
        except Refusal as refusal:
            if os.path.isdir(files.workspace.root):
                raise
            notices.append(Kind.WORKTREE_GONE.about(why=refusal))
    tree = _with_only(files, since, len(files.history.turns))
    for record in map(files.record, files.history.turns[_shared(files, since) :]):
        notices += [notice.under(f"Turn {record.turn.number}") for notice in record.uncovered]
        if record.coverage == "none":
            tree = tree.with_paths(dict.fromkeys(record.inexact, unknown(LeftOut.UNREPLAYABLE)))
    return tree.telling(*notices, *undone_but_wanted(files))


def undone_but_wanted(files: BranchFiles) -> list[Notice]:
    """Says which turns count in the branch's result although they are undone."""
    ledger, keys = files.ledger, set[str]()
    for path in files.by_path.paths():
        by_adopt = {
            e.key: e.mark and e.operation and not e.operation.traits.marks_are_verdicts
            for e in ledger.of(path).entries
        }
        wanted = ledger.wanted(path) if by_adopt else {}
        keys |= {k for k in by_adopt if not by_adopt[k] and ledger.of(path).rests[k] != wanted[k]}
    numbers = [str(turn.number) for turn in files.history.turns if turn.key in keys]
    turns = f"Turns {some(numbers, 8)} are" if numbers[1:] else f"Turn {''.join(numbers)} is"
    return [Kind.UNDONE_AT_END.about(turns=turns)] if numbers else []


def _ran_last_in_worktree(files: BranchFiles) -> bool:
    """Until one of the branches that share a worktree has run, it belongs to the oldest."""

    def claim(history: History) -> float:
        return history.own[-1].started if history.own else -history.branch.started

    is_latest = all(claim(files.history) >= claim(relative) for relative in files.relatives)
    return is_latest and files.catalog.worktree(files.branch) is not None


def _with_only(files: BranchFiles, point: ForkPoint, turns: int) -> Tree:
    """The workspace where the branches part, changed to hold just this one's first `turns`."""
    tree, time = _parting(files, point)
    # A gap in the fork point is the same on every side, and a result names its own.
    tree = Tree(tree.trees, tree.snapshot, tree.overlay, commit=tree.commit)
    shared, worktree = _shared(files, point), files.catalog.worktree(files.branch)
    if worktree and tree.snapshot == worktree.base and turns == shared:
        return tree  # whatever became of the shared turns there is the fork's own doing
    return _rewritten(files, tree, time, shared, turns)


def _rewritten(files: BranchFiles, tree: Tree, time: float, shared: int, turns: int) -> Tree:
    """The workspace of that time, with no turns of the family in it but this branch's first."""
    own = (files.record(turn).changes.values() for turn in files.history.turns[shared:])
    tree, ledger = with_left_out(tree, chain.from_iterable(own)), files.ledger
    states, passages = {}, []
    for path in files.by_path.paths():
        then = ledger.until(time, path, state := tree.get(path))
        since = [event for event in ledger.of(path).story if event.key and event.time >= time]
        story = [*then.story, *since]
        if rewrite := replay_turns(ledger.scratch, story, then.rests, ledger.wanted(path, turns)):
            states[path] = merge(files.store, state, *rewrite.change[1:]).state
            passages += [path] * rewrite.wrote_over
    tree = tree.with_paths(states)
    return tree.telling(Kind.WROTE_OVER.about(*sorted(passages))) if passages else tree


def _parting(files: BranchFiles, point: ForkPoint) -> tuple[Tree, float]:
    """The workspace as the first of the branches went its own way, and when that was."""
    shared, ran_here = _shared(files, point), files.ran_here
    last_shared = files.history.turn(shared) if shared else None
    worktree = files.catalog.worktree(files.branch)
    if worktree and not (last_shared and ran_here(last_shared)):
        began = min((turn.started for turn in files.turns if ran_here(turn)), default=float("inf"))
        return Tree(files.trees, worktree.base), began
    firsts = [h.turns[shared] for h in (files.history, *point.beside) if h.turns[shared:]]
    first = min(filter(ran_here, firsts), key=lambda turn: turn.started, default=None)
    if first and (tree := files.record(first).start).snapshot:
        return tree, first.started
    return _after(files, shared), last_shared.started + 1e-6 if last_shared else 0


def _shared(files: BranchFiles, point: ForkPoint) -> int:
    return files.branch.shared_turns if point.shared_turns is None else point.shared_turns
