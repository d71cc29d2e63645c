"""The points of a branch whose files can be asked for, and the one way to get them.

`After` and `Now` were seen, so a snapshot gives them. `ForkPoint` and `Result` may never have been
on disk, since forks that share a directory lie on top of each other in its files. So they start
from the workspace as it was when the branches parted. The ledger says which turns each file held
then and which belong in it, and `replay_turns` makes the change between the two.

    the parent's turn 1    abc  → Abc
    fork X's turn 2        Abc  → ABc
    fork Y's turn 2        ABc  → ABC     in the same directory, on top of X's

    for Y    After(2) is ABC,    ForkPoint is Abc,    Result is AbC
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.file_ledger import RestMoved
from turnback.engine.files.ledger.replay_turns import Rewrite, replay_turns
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.pieced_together import pieced_together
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

    shared_turns: int | None = None  # how many turns lie before it
    beside: tuple[History, ...] = ()


@dataclass(frozen=True)
class Result:
    """What a branch has made of the files: its fork point plus its own turns.

    For the branch that ran last in a worktree, it is that worktree as it is now.
    """

    since: ForkPoint = ForkPoint()


@dataclass(frozen=True)
class Now:
    """The workspace on disk."""


Moment = After | ForkPoint | Result | Now
_INSTANT = 1e-6  # seconds, to date one thing just after another


class _TreeAt(NamedTuple):
    """The workspace as it was at some time, by which the ledger tells the turns that it held."""

    tree: Tree
    time: float


def resolve(files: BranchFiles, moment: Moment, progress: Progress = unwatched) -> Tree:
    """Works out a branch's files at a moment. The tree's notices say what is not known of them."""
    match moment:
        case After(number):
            return _after(files, number)
        case ForkPoint():
            return _with_first_turns(files, moment, _shared_turns(files, moment))
        case Result(since):
            return _result(files, since, progress)
        case Now():
            return Tree(files.trees, snapshot_now(files.catalog, files.workspace, progress))


def listing_of(files: BranchFiles, tree: Tree, progress: Progress = unwatched) -> dict[str, State]:
    """Every path that a checkout of a tree writes, with its state.

    If the tree has no snapshot, the paths that it does not know are taken as they are on disk now.
    """
    if tree.snapshot:
        return tree.listing()
    return tree.over(resolve(files, Now(), progress)).listing()


def as_worked_on(files: BranchFiles, result: Tree, shared_turns: int) -> Tree:
    """Adds to a branch's result what others had changed in its directory by its last turn.

    Its turns may count on those changes, so a check needs them, and a notice names them. Its
    relatives' turns stay out. `shared_turns` lie before the fork.
    """
    own = files.history.turns[shared_turns:]
    if not own or not files.ran_here(own[-1]) or _ran_last_in_worktree(files):
        return result
    last = files.record(own[-1])
    last_seen = (
        _TreeAt(last.end, last.turn.ended) if last.end else _TreeAt(last.start, last.turn.started)
    )
    if not last_seen.tree.snapshot:
        return result
    tree = _rewritten(files, last_seen, shared_turns, len(files.history.turns))
    by_others = [c.path for c in result.diff(tree) if c.is_recorded and c.is_of_a_file]
    return tree.with_notices(Kind.CHANGED_MEANWHILE.about(*by_others)) if by_others else result


def with_left_out(tree: Tree, changes: Iterable[Change]) -> Tree:
    """Fills in the files that a tree does not know, as the first of some changes found each.

    A snapshot leaves out ignored files, for one. A diff or an adopt still needs the earlier state
    of those that the turns changed. `changes` are oldest first.
    """
    found = {change.path: change.before for change in reversed(list(changes))}
    missing = {path: state for path, state in found.items() if unknown_reason(tree.get(path))}
    return tree.with_paths(known(missing))


def _after(files: BranchFiles, number: int) -> Tree:
    """The workspace as a turn left it, or for 0 as the branch's first turn found it.

    That is the turn's own snapshot if it has one, and else is pieced together from other records.
    """
    if number:
        tree = files.record(files.history.turn(number)).end
    else:
        tree = files.record(files.history.turns[0]).start if files.history.turns else None
    return tree if tree and tree.snapshot else pieced_together(files, number)


def _result(files: BranchFiles, since: ForkPoint, progress: Progress) -> Tree:
    """Works out a branch's result: the files that compare shows and adopt brings.

    For the branch that ran last in a worktree, that is the worktree as it is. For any other, or if
    the worktree is lost, it is the fork point plus the branch's own turns.
    """
    notices = []
    if _ran_last_in_worktree(files):
        try:
            return _worktree_as_it_is(files, progress)
        except Refusal as refusal:
            if os.path.isdir(files.workspace.root):
                raise
            notices.append(Kind.WORKTREE_GONE.about(why=refusal))
    tree = _with_first_turns(files, since, len(files.history.turns))
    for record in map(files.record, files.history.turns[_shared_turns(files, since) :]):
        notices += [notice.under(f"Turn {record.turn.number}") for notice in record.uncovered]
        if record.coverage == "none":
            tree = tree.with_paths(dict.fromkeys(record.inexact, unknown(LeftOut.UNREPLAYABLE)))
    return tree.with_notices(*notices, *undone_but_wanted(files))


def _worktree_as_it_is(files: BranchFiles, progress: Progress) -> Tree:
    """The files of a fork's worktree now, or as they were saved when it was removed.

    Work in its copies of neighbouring folders is no part of them, so a notice names those.
    """
    take_snapshot = partial(snapshot_now, files.catalog, files.workspace, progress)
    tree = Tree(files.trees, whole_snapshot(files.workspace, take_snapshot))
    changed = changed_neighbours(files.workspace.root)
    return tree.with_notices(Kind.NEIGHBOUR_CHANGED.about(*changed)) if changed else tree


def undone_but_wanted(files: BranchFiles) -> list[Notice]:
    """Says which turns count in a branch's result although they are undone.

    An undo rejects a turn only once the branch goes on without it, which may surprise the person.
    """
    keys = {key for path in files.by_path.paths() for key in _turns_out_but_wanted(files, path)}
    numbers = [str(turn.number) for turn in files.history.turns if turn.key in keys]
    if not numbers:
        return []
    turns = f"Turns {some(numbers, 8)} are" if len(numbers) > 1 else f"Turn {numbers[0]} is"
    return [Kind.UNDONE_AT_END.about(turns=turns)]


def _turns_out_but_wanted(files: BranchFiles, path: str) -> list[str]:
    """The keys of the turns whose change to a file is not on disk as the branch's result has it.

    Only turns that were undone or put back count. One that an adopt moved last is no surprise to
    the person, and is left out.
    """
    file = files.ledger.of(path)
    last_moves = {move.key: move for move in file.moves}
    keys = [key for key, move in last_moves.items() if not _is_by_adopt(move)]
    wanted = files.ledger.wanted(path) if keys else {}
    return [key for key in keys if file.rests[key] != wanted[key]]


def _is_by_adopt(move: RestMoved) -> bool:
    """Whether a turn's change came or went as a part of an adopt, and not by a person's verdict."""
    return bool(move.mark and move.operation and move.operation.traits.brings_forks_work)


def _ran_last_in_worktree(files: BranchFiles) -> bool:
    """Whether a branch works in a worktree and ran there last, so that it owns the files.

    Until one of the branches that share a worktree has run, it belongs to the oldest.
    """

    def claim(history: History) -> float:
        """Ranks a branch's claim to a shared worktree: a later turn wins, else an older branch.

        A branch that has run ranks by its last turn's start. One that has not ranks below all
        those, by its negated start.
        """
        return history.own[-1].started if history.own else -history.branch.started

    is_latest = all(claim(files.history) >= claim(relative) for relative in files.relatives)
    return is_latest and files.catalog.worktree(files.branch) is not None


def _with_first_turns(files: BranchFiles, point: ForkPoint, turn_count: int) -> Tree:
    """The workspace at a fork point, changed to hold only the branch's first `turn_count` turns.

    With the turns before the fork, that is what the branch started from. With all, it is its
    result.
    """
    parting = _tree_at_parting(files, point)
    # A gap in the fork point is the same on every side, and a result names its own.
    tree = replace(parting.tree, notices=())
    shared, worktree = _shared_turns(files, point), files.catalog.worktree(files.branch)
    if worktree and tree.snapshot == worktree.base and turn_count == shared:
        return tree  # whatever became of the shared turns there is the fork's own doing
    return _rewritten(files, _TreeAt(tree, parting.time), shared, turn_count)


def _rewritten(files: BranchFiles, past: _TreeAt, shared: int, turn_count: int) -> Tree:
    """Changes a past state of the workspace to hold a branch's first turns and no relative's.

    The first `turn_count` turns are put in and the family's others taken out, while everyone else's
    changes stay. The first `shared` turns lie before the fork. A notice names the files in which a
    wanted turn had written over the lines of one that is not.
    """
    own = [files.record(turn) for turn in files.history.turns[shared:]]
    tree = with_left_out(past.tree, (change for one in own for change in one.changes.values()))
    states, written_over = {}, []
    for path in files.by_path.paths():
        state = tree.get(path)
        if rewrite := _rewrite_of(files, path, state, past.time, turn_count):
            _, held, wanted = rewrite.change
            states[path] = merge(files.store, state, held, wanted).state
            if rewrite.wrote_over:
                written_over.append(path)
    tree = tree.with_paths(states)
    return tree.with_notices(Kind.WROTE_OVER.about(*sorted(written_over))) if written_over else tree


def _rewrite_of(
    files: BranchFiles, path: str, state: State | None, time: float, turn_count: int
) -> Rewrite | None:
    """The change that makes a file, in `state` at a past `time`, hold just a branch's first turns.

    It may bring turns that ran after that time, but no one else's edits from then on. None if the
    file already held the first `turn_count` turns and none of the family's others.
    """
    ledger = files.ledger
    then = ledger.until(time, path, state)
    later_turns = [event for event in ledger.of(path).story if event.key and event.time >= time]
    story = [*then.story, *later_turns]
    return replay_turns(ledger.scratch, story, then.rests, ledger.wanted(path, turn_count))


def _tree_at_parting(files: BranchFiles, point: ForkPoint) -> _TreeAt:
    """The workspace as the first of the branches at a fork point went its own way, and when.

    For a fork that got a worktree there, it is what the worktree was made from. Otherwise it is the
    snapshot before the first turn that they do not share, or else the files after the last shared.

    The time is for the ledger: turns that began before it can be in the tree, and the others are
    yet to come. So just after the last shared turn's start is late enough to count that turn in.
    """
    shared = _shared_turns(files, point)
    last_shared = files.history.turn(shared) if shared else None
    worktree = files.catalog.worktree(files.branch)
    if worktree and not (last_shared and files.ran_here(last_shared)):
        starts = (turn.started for turn in files.turns if files.ran_here(turn))
        after_all_turns = float("inf")  # none has run here, so all came with the worktree
        return _TreeAt(Tree(files.trees, worktree.base), min(starts, default=after_all_turns))
    if before_first := _before_first_own_turn(files, point):
        return before_first
    just_after_shared = last_shared.started + _INSTANT if last_shared else 0
    return _TreeAt(_after(files, shared), just_after_shared)


def _before_first_own_turn(files: BranchFiles, point: ForkPoint) -> _TreeAt | None:
    """The snapshot before the first turn that any branch ran in this workspace after a fork point.

    None if none of those that part there has run here, or if that turn has no snapshot.
    """
    shared, histories = _shared_turns(files, point), (files.history, *point.beside)
    firsts = [history.turns[shared] for history in histories if len(history.turns) > shared]
    first = min(filter(files.ran_here, firsts), key=lambda turn: turn.started, default=None)
    if first is None:
        return None
    tree = files.record(first).start
    return _TreeAt(tree, first.started) if tree.snapshot else None


def _shared_turns(files: BranchFiles, point: ForkPoint) -> int:
    """How many of a branch's turns lie before a fork point: by default, those it inherited."""
    return files.branch.shared_turns if point.shared_turns is None else point.shared_turns
