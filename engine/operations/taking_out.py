"""Adding to a plan what takes turns out: a merge for each, newest first.

A turn may be partly out already, so undo goes from what the ledger says is still in (`have`) to
what should be (`want`). Each is the file as the turn left it, less some of the turn's change:

    the turn    a b c  →  A b C    step 1 wrote A, and step 2 wrote C
    have        a b C              A was undone earlier
    want        a b c              step 2 is to go, so the planner is given a b C → a b c
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.file_ledger import Rests
from turnback.engine.files.ledger.replay_turns import Portion, Rewrite, replay_turns
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.operations.moves_of_turns import moves_in, parts_of_move
from turnback.engine.operations.pick_hunks import parts_named, picked
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import Change, State, parents_of
from turnback.storage.text.hunks import ids_of, without_hunks
from turnback.storage.text.merge import merge
from turnback.storage.workspace.journal import Mark
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner


class Going(NamedTuple):
    """What goes of one turn's change to one path, and the changes to the file that do it."""

    portion: Portion
    changes: Sequence[Change]

    @property
    def path(self) -> str:
        """The file from which this takes a turn's change out."""
        return self.portion.change.path


def is_applied(files: BranchFiles, turn: NumberedTurn, *, kept_too: bool = False) -> bool:
    """Whether undo still has something to do for a turn, if only to say what it cannot restore.

    With `kept_too`, a change counts even if the person kept it in an earlier conflict.
    """
    if not (record := files.record(turn)).changes:
        return bool(record.uncovered) and not files.journal.marked(turn.key, "passed")
    return any(_still_in(files, turn, record.changes, kept_too=kept_too))


def going_of(
    files: BranchFiles,
    turn: NumberedTurn,
    changes: Sequence[Change],
    earlier: Mapping[str, Rests],
    *,
    kept_too: bool,
) -> Iterator[Going]:
    """Yield, for each path, what takes some of a turn's own changes out, if they are still in.

    `changes` come oldest first, and may be only those of one step. The ledger says how much is
    still in, except for the paths in `earlier`. The plan first takes those back to an earlier time,
    as by undoing a pull, and `earlier` says how much of each turn they held then. With `kept_too`,
    a change goes even if the person kept it in an earlier conflict.
    """
    record, by_path = files.record(turn), defaultdict[str, list[Change]](list)
    for change in changes:
        if change.path in record.changes:
            by_path[change.path].append(change)
    held = dict(_still_in(files, turn, by_path, kept_too=kept_too))
    held |= {path: earlier[path][turn.key] for path in by_path if turn.key in earlier.get(path, ())}
    for path, have in held.items():
        if going := _going_of_path(files, turn, by_path[path], have):
            yield going


def _going_of_path(
    files: BranchFiles, turn: NumberedTurn, changes: Sequence[Change], have: State | None
) -> Going | None:
    """What takes these changes of a turn out of their one file, or None if they are out already.

    `have` is the file as the turn left it, less what was undone before.
    """
    whole = files.record(turn).changes[changes[0].path]
    backwards = [change.inverted() for change in reversed(changes)]
    turn_without_changes, is_written_over = whole.after, False
    for change in backwards:
        merged = merge(files.store, turn_without_changes, change.before, change.after)
        turn_without_changes = merged.state
        is_written_over |= merged.overlaps
    if turn_without_changes == whole.before:
        want = turn_without_changes
    else:
        want = merge(files.store, have, whole.after, turn_without_changes).state
    portion = Portion(turn.key, whole, have, want)
    if is_written_over:  # by a later step, or a person in mid-turn: the plan must meet that
        return Going(portion, backwards)
    return Going(portion, [_among_todays_turns(files, turn, portion)]) if have != want else None


def hunks_by_turn(
    files: BranchFiles, turns: Sequence[NumberedTurn], ids: Collection[str]
) -> dict[str, list[Change]] | None:
    """The changes that made these hunks, by the key of the newest turn whose diff has each.

    None if some hunk is in no single turn's diff, as when it is the work of several turns.
    """
    missing, found = set(ids), {}
    for turn in reversed(turns):
        if not missing:
            break
        parts, missing = _find_hunks(files, turn, missing)
        if parts:
            found[turn.key] = list(dict.fromkeys(parts))
    return None if missing else found


def _find_hunks(
    files: BranchFiles, turn: NumberedTurn, ids: set[str]
) -> tuple[list[Change], set[str]]:
    """The parts of a turn's changes that made these hunks, and the ids that the turn lacks.

    The hunks of a file that the turn moved are found too.
    """
    changes, missing = files.record(turn).changes, set(ids)
    parts = []
    for path, change in changes.items():
        if here := ids_of(files.store, change) & missing:
            missing -= here
            parts.append(change._replace(before=without_hunks(files.store, change, here)))
            # A folder has no hunk. The plan spares one that is not empty.
            parts += [changes[parent] for parent in parents_of(path) if parent in changes]
    for moved in moves_in(files, turn) if missing else ():
        if here := {hunk.id for hunk in moved.diff(files.store).hunks} & missing:
            missing -= here
            parts += parts_of_move(files.store, changes, moved, here)
    return parts, missing


def take_out(
    planner: Planner, files: BranchFiles, going: Sequence[Going], hunks: Collection[str] = ()
) -> None:
    """Give a planner the changes and marks that take turns out. `going` comes newest first.

    With `hunks`, only those hunks of the combined change go. Hunks that the person skips stay.
    """
    by_path = defaultdict[str, list[Going]](list)
    for one in going:
        by_path[one.path].append(one)
    whole = {path: _combined(files, of_path) for path, of_path in by_path.items()}
    planner.pickable |= {path: rewrite.change for path, rewrite in whole.items()}
    only = _undoing_hunks(files, hunks, whole.values(), going)
    for path, rewrite in picked(files.store, whole, only, planner.choice.skip_hunks).items():
        planner.marks += [portion.mark for portion in rewrite.portions]
        if rewrite is whole[path]:  # turn by turn, so that the edits between them are met
            for change in _changes_in(by_path[path]):
                planner.add(change)
        else:
            planner.add(rewrite.change)


def _undoing_hunks(
    files: BranchFiles, ids: Collection[str], combined: Iterable[Rewrite], going: Sequence[Going]
) -> list[Change]:
    """The changes that take out just the hunks with these ids, to narrow an undo by.

    The person may have picked an id from the diff of all the turns together, `combined`, or from
    one turn's, so both are searched.
    """
    shown = [rewrite.change.inverted() for rewrite in combined]
    shown += [one.portion.change for one in going]
    return [part.inverted() for part in parts_named(files.store, ids, shown)]


def _changes_in(going: Sequence[Going]) -> list[Change]:
    """All the changes that take these turns out of a file, in the order to make them."""
    return [change for one in going for change in one.changes]


def going_with_git(files: BranchFiles, turn: NumberedTurn) -> list[Going]:
    """What takes back the files that git changed during a turn, as by a pull or a checkout.

    It is for when git's rows are undone too. Each file goes back whole, with the agent's own edits.
    """
    record = files.record(turn)
    changes = _changes_where_git_wrote(record)
    net = record.net(changes)
    # An undo without git has taken the agent's own change out of these already.
    for path in net.keys() & record.changes.keys() & files.journal.marked(turn.key):
        own = record.changes[path]
        left = merge(files.store, net[path].after, own.after, own.before).state
        net[path] = net[path]._replace(after=left)
    found = {change.path: change.before for change in reversed(changes)}
    wholes = (net.get(path, Change(path, state, state)) for path, state in found.items())
    return [Going(Portion(turn.key, c, c.after, c.before), [c.inverted()]) for c in wholes]


def _changes_where_git_wrote(record: TurnRecord) -> list[Change]:
    """git's and the agent's changes, oldest first, to the paths that git changed during a turn.

    Together they say how to take those files back whole, when what the turn did to git is undone
    too.
    """
    paths = {change.path for change in record.others("git")}
    runs = (run for run in record.authored if run.is_own or run.author == "git")
    return [run.change for run in runs if run.change.path in paths]


def offer_unattributed(
    planner: Planner,
    files: BranchFiles,
    turn: NumberedTurn,
    *,
    gits_too: bool = True,
    but: Collection[str] = (),
) -> None:
    """List in a plan's preview, unticked, what others changed during a turn that it takes out.

    The paths in `but` are left out, and so are git's changes unless `gits_too`. A change that the
    person has ticked is taken out, and marked so in the journal.
    """
    out = {*planner.journal.marked(turn.key, "unattributed"), *but}
    authors: tuple[Author, ...] = () if gits_too else ("unsure", "unknown")
    for change in reversed(files.record(turn).others(*authors)):
        if change.path not in out and planner.offer(change.inverted()):
            planner.marks.append(Mark(turn.key, change.path, undone=True, subject="unattributed"))


def telling_if_nothing_left(plan: Plan, choice: Choice) -> Plan:
    """Add a notice that nothing is left to undo, if a plan is empty for no other reason."""
    if plan.is_empty and not (plan.uncovered or choice.skip or plan.git_rows):
        return plan.with_notices(Kind.NOTHING_LEFT.about())
    return plan


def _still_in(
    files: BranchFiles, turn: NumberedTurn, paths: Iterable[str], *, kept_too: bool
) -> Iterator[tuple[str, State | None]]:
    """Yield each of these paths that still holds some of a turn's change, with how much it holds.

    That is the file as the turn left it, less what is out. Paths that the person kept in a conflict
    count only with `kept_too`.
    """
    kept = set() if kept_too else files.journal.marked(turn.key, "kept")
    for path in paths:
        if path not in kept:
            have = files.ledger.rest(turn, path)
            if have != files.record(turn).changes[path].before:
                yield path, have


def _among_todays_turns(files: BranchFiles, turn: NumberedTurn, portion: Portion) -> Change:
    """The change that takes part or all of a turn out of a file, allowing for adopts since.

    Usually it goes from `portion.have` to `portion.want`, which both build on the file that the
    turn found. But an adopt may since have taken earlier turns out of the file, or put them in.
    Both sides then get that same change first, so that the undo does not clash with it.
    """
    path, found = portion.change.path, portion.change.before
    found_today = found
    if files.journal.has_adopted_since(turn.started, path):
        ledger = files.ledger.of(path)
        story = list(takewhile(lambda event: event.key != turn.key, ledger.story))
        by_adopts = replay_turns(ledger.scratch, story, ledger.rests_at(turn.started), ledger.rests)
        if by_adopts:
            found_today = merge(
                files.store, found, by_adopts.change.before, by_adopts.change.after
            ).state
    have = merge(files.store, found_today, found, portion.have).state
    want = merge(files.store, found_today, found, portion.want).state
    return Change(path, have, want)


def _combined(files: BranchFiles, going: list[Going]) -> Rewrite:
    """Join all that an undo takes out of one file into a single change, to pick hunks from.

    `going` has an entry for each turn, newest first. What others did to the file between those
    turns stays in both sides.
    """
    changes, scratch = _changes_in(going), files.ledger.scratch
    state = changes[0].before
    for change in changes:
        state = merge(scratch, state, change.before, change.after, "current").state
    return Rewrite(changes[0]._replace(after=scratch.save(state)), [one.portion for one in going])
