"""Adding to a plan what takes turns out: a merge for each, newest first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.file_ledger import Rests
from turnback.engine.files.ledger.replay_turns import Portion, Rewrite, replay_turns
from turnback.engine.files.records.authors import Author
from turnback.engine.operations.moves_of_turns import moves_in, parts_of_move
from turnback.engine.operations.pick_hunks import parts_named, picked
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.state import Change, State, parents_of
from turnback.storage.text.hunks import ids_of, without_hunks
from turnback.storage.text.merge import merge
from turnback.storage.workspace.journal import Mark
from turnback.storage.workspace.planner import Planner


class Going(NamedTuple):
    """What goes of one turn's change to one path, and the changes to the file that do it."""

    portion: Portion
    changes: Sequence[Change]


def is_applied(files: BranchFiles, turn: NumberedTurn, *, kept_too: bool = False) -> bool:
    """Whether undo still has something to do for a turn, if only to say what it cannot restore."""
    if not (record := files.record(turn)).changes:
        return bool(record.uncovered) and not files.journal.marked(turn.key, "passed")
    return any(_still_in(files, turn, record.changes, kept_too))


def going_of(
    files: BranchFiles,
    turn: NumberedTurn,
    changes: Sequence[Change],
    earlier: Mapping[str, Rests],
    *,
    kept_too: bool,
) -> Iterator[Going]:
    """For some of the turn's own changes, oldest first, such as those of one step.

    `earlier` has the rests of those paths that the plan first takes back to an earlier time.
    """
    record, by_path = files.record(turn), defaultdict[str, list[Change]](list)
    for change in (change for change in changes if change.path in record.changes):
        by_path[change.path].append(change)
    held = dict(_still_in(files, turn, by_path, kept_too))
    held |= {path: earlier[path][turn.key] for path in by_path if turn.key in earlier.get(path, ())}
    for path, have in held.items():
        whole, backwards = record.changes[path], [c.inverted() for c in reversed(by_path[path])]
        target, is_written_over = whole.after, False
        for change in backwards:
            merged = merge(files.store, target, change.before, change.after)
            target, is_written_over = merged.state, is_written_over or merged.overlaps
        want = (
            target
            if target == whole.before
            else merge(files.store, have, whole.after, target).state
        )
        portion = Portion(turn.key, whole, have, want)
        if is_written_over:  # by a later step, or a person in mid-turn: the plan must meet that
            yield Going(portion, backwards)
        elif have != want:
            yield Going(portion, [_among_todays_turns(files, turn, portion)])


def hunks_by_turn(
    files: BranchFiles, turns: Sequence[NumberedTurn], ids: Collection[str]
) -> dict[str, list[Change]] | None:
    """By the key of the newest turn that made each. None if one is the work of several turns."""
    missing, found = set(ids), defaultdict[str, list[Change]](list)
    for turn in reversed(turns):
        changes = files.record(turn).changes if missing else {}
        for path, change in changes.items():
            if here := ids_of(files.store, change) & missing:
                missing -= here
                found[turn.key].append(
                    change._replace(before=without_hunks(files.store, change, here))
                )
                # A folder has no hunk. The plan spares one that is not empty.
                found[turn.key] += [changes[p] for p in parents_of(path) if p in changes]
        for moved in moves_in(files, turn) if missing else ():
            if here := {hunk.id for hunk in moved.diff(files.store).hunks} & missing:
                missing -= here
                found[turn.key] += parts_of_move(files.store, changes, moved, here)
    return None if missing else {key: list(dict.fromkeys(parts)) for key, parts in found.items()}


def take_out(
    planner: Planner, files: BranchFiles, going: Sequence[Going], hunks: Collection[str] = ()
) -> None:
    """`going` comes newest first. With `hunks`, only those of what it all comes to."""
    by_path = defaultdict[str, list[Going]](list)
    for one in going:
        by_path[one.portion.change.path].append(one)
    whole = {path: _together(files, its) for path, its in by_path.items()}
    planner.pickable |= {path: rewrite.change for path, rewrite in whole.items()}
    shown = [rewrite.change.inverted() for rewrite in whole.values()]
    shown += [one.portion.change for one in going]
    only = [part.inverted() for part in parts_named(files.store, hunks, shown)]
    for path, rewrite in picked(files.store, whole, only, planner.choice.skip_hunks).items():
        planner.marks += [portion.mark for portion in rewrite.portions]
        in_turn = [change for one in by_path[path] for change in one.changes]
        for change in in_turn if rewrite is whole[path] else [rewrite.change]:
            planner.add(change)


def going_with_git(files: BranchFiles, turn: NumberedTurn) -> list[Going]:
    """For the paths that git brought something into. Each goes back whole, as git's rows do."""
    record = files.record(turn)
    paths = {change.path for change in record.others("git")}
    runs = (run for run in record.authored if run.is_own or run.author == "git")
    changes = [run.change for run in runs if run.change.path in paths]
    net = record.net(changes)
    for path in net.keys() & record.changes.keys() & files.journal.marked(turn.key):
        left = merge(files.store, net[path].after, *record.changes[path].inverted()[1:]).state
        net[path] = net[path]._replace(after=left)  # an undo without git has been there
    wholes = (
        net.get(c.path, c._replace(after=c.before))
        for c in {c.path: c for c in changes[::-1]}.values()
    )
    return [Going(Portion(turn.key, c, c.after, c.before), [c.inverted()]) for c in wholes]


def offer_unattributed(
    planner: Planner,
    files: BranchFiles,
    turn: NumberedTurn,
    *,
    gits_too: bool = True,
    but: Collection[str] = (),
) -> None:
    """Lists, unticked, what others changed during a turn, except in the paths `but`."""
    out = {*planner.journal.marked(turn.key, "unattributed"), *but}
    authors: tuple[Author, ...] = () if gits_too else ("unsure", "unknown")
    for change in reversed(files.record(turn).others(*authors)):
        if change.path not in out and planner.offer(change.inverted()):
            planner.marks.append(Mark(turn.key, change.path, True, "unattributed"))


def _still_in(
    files: BranchFiles, turn: NumberedTurn, paths: Mapping[str, object], kept_too: bool
) -> Iterator[tuple[str, State | None]]:
    kept = set() if kept_too else files.journal.marked(turn.key, "kept")
    for path in (path for path in paths if path not in kept):
        if (have := files.ledger.rest(turn, path)) != files.record(turn).changes[path].before:
            yield path, have


def _among_todays_turns(files: BranchFiles, turn: NumberedTurn, portion: Portion) -> Change:
    """Once an adopt has moved the turns under this one, what it found there is out of date."""
    (path, base, _), journal = portion.change, files.journal
    if journal.has_adopted_since(turn.started, path):
        ledger = files.ledger.of(path)
        story = list(takewhile(lambda event: event.key != turn.key, ledger.story))
        if moved := replay_turns(
            ledger.scratch, story, ledger.rests_at(turn.started), ledger.rests
        ):
            base = merge(files.store, base, *moved.change[1:]).state
    sides = (merge(files.store, base, portion.change.before, rest).state for rest in portion[2:])
    return Change(path, *sides)


def _together(files: BranchFiles, going: list[Going]) -> Rewrite:
    """What goes of one path as one change, which spares what was done between its turns."""
    path, start, _ = going[0].changes[0]
    state, scratch = start, files.ledger.scratch
    for _, before, after in (change for one in going for change in one.changes):
        state = merge(scratch, state, before, after, "current").state
    return Rewrite(Change(path, start, scratch.save(state)), [one.portion for one in going])
