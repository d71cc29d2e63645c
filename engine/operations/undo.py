"""Plans that take a branch's turns, or parts of them, out of its workspace."""

import os
from collections.abc import Container, Sequence
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.operations.doubts import commits_staying
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.operations.moves_of_turns import moves_named
from turnback.engine.operations.removed_project import require_hope_of_undo, was_removed_by_agent
from turnback.engine.operations.taking_out import hunks_by_turn, is_applied
from turnback.engine.operations.undo_planner import plan_turns
from turnback.engine.operations.whole_moves import with_whole_moves
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn
from turnback.engine.sessions.require_directory import require_directory, require_record
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice, by_urgency, texts
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import one_line, some
from turnback.storage.text.picked_lines import Line, without_lines
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.kinds import OperationKind
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan


async def plan_undo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Plan to take out the branch's latest turn that is still in, or hunks of any of its turns.

    Turns with nothing to undo are passed over, and the plan says why. If all are, it refuses,
    unless one has changes that cannot be undone: its empty plan is returned, to name them.
    """
    files = await _open_for_undo(catalog, branch)
    if choice.hunks:
        return await _plan_hunks(files, files.history.turns, choice, "undo")
    passed: list[NumberedTurn] = []  # passed over, since the last turn that was undone
    first_stuck = None  # the plan for the newest turn that is in, but that changes nothing
    for turn in await reading(_undoable, files):
        if await reading(_is_next, files, turn, choice):
            plan = await plan_turns(files, [turn], choice, "undo", f"undo turn {turn.number}")
            if _has_work(plan, choice):
                reasons = await reading(_why_passed, files, passed)
                return replace(plan, notices=by_urgency((*reasons, *plan.notices)))
            first_stuck = first_stuck or plan
        passed = [] if files.journal.has_marks_on(turn.key) else [turn, *passed]
    if first_stuck and first_stuck.uncovered:
        return first_stuck
    raise Refusal(await reading(_why_nothing, files, passed))


def _has_work(plan: Plan, choice: Choice) -> bool:
    """Whether a turn's undo has anything to write or decide. If not, undo goes further back.

    Changes by others that the preview merely offers do not count, nor do git rows that nobody was
    asked about.
    """
    concerns_git = bool(plan.git_rows) and choice.git is not None
    offers_own_change = any(offer.why != "unattributed" for offer in plan.offers)
    return bool(plan.steps) or concerns_git or offers_own_change


async def plan_rewind(
    catalog: Catalog,
    branch: Branch,
    before: int,
    choice: Choice = NO_CHOICE,
    *,
    until: int | None = None,
    step: int | None = None,
) -> Plan:
    """Plan to take out the turns from `before` to `until`, or to the last.

    With `step`, the first turn's steps before that one stay.
    """
    files = await _open_for_undo(catalog, branch)
    history = files.history
    first = history.turn(before)
    turns = [first, *history.turns[before:until]]
    if choice.hunks:
        return await _plan_hunks(files, turns, choice, "rewind")
    title = _undo_title(turns, step) if until else _rewind_title(before, step)
    parts = {first.key: await reading(_changes_of_steps, files, first, step, None)} if step else {}
    plan = await plan_turns(files, turns, choice, "rewind", title, parts)
    leaves_later_turns = until is not None and until < len(history.turns)
    return replace(plan, picked=plan.picked or leaves_later_turns or bool(step and step > 1))


def _rewind_title(before: int, step: int | None) -> str:
    """The title of a plan that takes out everything from a turn on, or from one of its steps."""
    if step:
        return f"rewind to before step {step} of turn {before}"
    return f"rewind to before turn {before}"


def _undo_title(turns: Sequence[NumberedTurn], step: int | None) -> str:
    """The title of a plan that takes out a span of turns, perhaps from a step of the first on."""
    if step:
        return f"undo step {step} and the rest of {_numbered(turns)}"
    return f"undo {_numbered(turns)}"


async def plan_without_step(
    catalog: Catalog, branch: Branch, number: int, step: int, choice: Choice = NO_CHOICE
) -> Plan:
    """Plan to take out one step of a turn, and keep the steps before and after it.

    Whatever changed the step's own lines later, even the next step, is met as a conflict.
    """
    files = await _open_for_undo(catalog, branch)
    turn = files.history.turn(number)
    made = await reading(_changes_of_steps, files, turn, step, step)
    title = f"undo step {step} of turn {number}"
    plan = await plan_turns(files, [turn], choice, "rewind", title, {turn.key: made})
    # Snapshots say which paths a gap is about. Without them, any gap may be this step's.
    record, paths = files.record(turn), {change.path for change in made}
    gaps = record.notices if record.coverage == "workspace" else ()
    others = [notice for notice in gaps if notice.paths and paths.isdisjoint(notice.paths)]
    return replace(plan, picked=True, notices=tuple(n for n in plan.notices if n not in others))


async def plan_without_lines(
    catalog: Catalog,
    branch: Branch,
    number: int,
    change: Change,
    lines: Container[Line],
    choice: Choice,
) -> Plan:
    """Plan to take out only the picked `lines` of a turn's `change` to one file."""
    files = await _open_for_undo(catalog, branch)
    turn = files.history.turn(number)
    left = await reading(without_lines, files.store, change, lines)
    parts = {turn.key: [change._replace(before=left)]}
    plan = await plan_turns(files, [turn], choice, "rewind", f"undo lines of turn {number}", parts)
    return replace(plan, picked=True)


async def _open_for_undo(catalog: Catalog, branch: Branch) -> BranchFiles:
    """Open a branch's files for an undo, or refuse if it has no record or its directory is gone.

    A directory that the agent itself removed is no obstacle, since the undo brings it back.
    """
    require_record(branch)
    can_write = os.path.isabs(branch.cwd) and (
        os.path.isdir(branch.cwd) or await was_removed_by_agent(catalog, branch)
    )
    if not can_write:
        await require_hope_of_undo(catalog, branch)
        require_directory(branch)
    return await open_files(catalog, branch)


def _undoable(files: BranchFiles) -> list[NumberedTurn]:
    """The turns that a plain undo may reach, newest first.

    They are the branch's own. If it goes on in the project from a fork that was adopted from a
    worktree, that fork's turns follow.
    """
    history, fork = files.history, files.catalog.forks.get(files.branch.id)
    shared = history.turns[: history.branch.shared_turns][::-1]
    goes_on = fork and fork.back and fork.back.title
    adopted = takewhile(lambda turn: not files.ran_here(turn), shared if goes_on else ())
    return [*reversed(history.own), *adopted]


def _changes_of_steps(
    files: BranchFiles, turn: NumberedTurn, first: int, last: int | None
) -> list[Change]:
    """The changes that a turn's steps made, from step `first` to `last`, or to the turn's end."""
    record = files.record(turn)
    return record.by_steps([record.step(first), *record.steps[first:last]])


def _numbered(turns: Sequence[NumberedTurn]) -> str:
    """A run of turns as titles and notices name it: "turn 3", or "turns 3 to 5"."""
    first, last = turns[0].number, turns[-1].number
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def _is_next(files: BranchFiles, turn: NumberedTurn, choice: Choice) -> bool:
    """Whether undo, going backwards, should stop at this turn, since it has something to take out.

    Refuses if the turn changed files and left no record, so that undo never skips it silently.
    """
    record = files.record(turn)
    if record.coverage == "none" and record.uncovered:
        if files.journal.has_marks_on(turn.key):
            return False  # undone while its records were still there
        raise Refusal(f"Turn {turn.number} cannot be undone. {' '.join(texts(record.uncovered))}")
    if is_applied(files, turn) or any(change.path in choice.also for change in record.others()):
        return True
    return choice.git is not None and bool(_git_rows_left(files, turn))


def _git_rows_left(files: BranchFiles, turn: NumberedTurn) -> list[str]:
    """The rows for what a turn did to git that can still be taken back.

    There are none if the person has already undone the turn and chosen to leave git.
    """
    if files.journal.marked(turn.key, "passed"):
        return []
    git = GitRows(files.workspace, NO_CHOICE)
    git.take_back(files.record(turn))
    return git.rows


def _why_passed(files: BranchFiles, turns: list[NumberedTurn]) -> list[Notice]:
    """Notices that say why undo skips these turns, though the person never undid them.

    A turn's changes cannot be undone, or are no longer in the files, or it changed no file.
    """
    git = GitRows(files.workspace, NO_CHOICE)
    notices, idle = [], []
    for turn in turns:
        record = files.record(turn)
        if record.uncovered and is_applied(files, turn):
            why = " ".join(texts(record.uncovered))
            notices.append(Kind.TURN_STAYS.about(turn=turn.number, why=why))
        elif record.changes:
            notices.append(Kind.TURN_IS_GONE.about(turn=turn.number))
        else:
            idle.append(turn)
            notices += _left_by_idle_turn(files, turn, git)
    if idle:
        notices.insert(0, Kind.IDLE_TURNS.about(turns=_numbered(idle).capitalize()))
    return notices


def _left_by_idle_turn(files: BranchFiles, turn: NumberedTurn, git: GitRows) -> list[Notice]:
    """Notices for what stays of a turn that undo passes over, since it changed no file of its own.

    That is what it did to git, and ignored files that changed during its slow commands.
    """
    record = files.record(turn)
    notices = commits_staying(record, git)
    if rows := _git_rows_left(files, turn):
        notices.append(Kind.GIT_PASSED.about(turn=turn.number, rows="; ".join(rows)))
    if theirs := sorted({c.path for c in record.others("unsure") if c.is_of_a_file}):
        notices.append(Kind.MAY_BE_A_PROGRAMS.about(*theirs).under(f"Turn {turn.number}"))
    return notices


def _why_nothing(files: BranchFiles, skipped: list[NumberedTurn]) -> str:
    """The refusal for an undo that finds nothing to take out, with the most helpful reason.

    `skipped` are the turns that undo went past without ever having undone them.
    """
    turns = _undoable(files)
    for turn in turns:
        if kept := files.journal.marked(turn.key, "kept"):
            return (
                f"Nothing more to undo. You kept {some(sorted(kept))} when turn {turn.number} was "
                "undone; a rewind to before that turn asks again."
            )
    for turn in turns:
        if rows := _git_rows_left(files, turn):
            return (
                f"Only changes to git are left to undo. With --git, undo would {'; '.join(rows)}."
            )
    reasons = (Kind.TURN_IS_GONE, Kind.MAY_BE_A_PROGRAMS)
    if gone := [n.text for n in _why_passed(files, skipped) if n.kind in reasons]:
        return f"Nothing to undo. {gone[-1]}"
    if shared := len(files.history.turns) - len(turns):
        return (
            f"Nothing to undo in this fork: turn {shared} is shared with the session that it came "
            "from. Rewind can go further back."
        )
    title = one_line(files.branch.title, 40)
    return f"Nothing to undo: no turn of “{title}” has changes that are still applied."


async def _plan_hunks(
    files: BranchFiles, turns: Sequence[NumberedTurn], choice: Choice, kind: OperationKind
) -> Plan:
    """Plan to take only the chosen hunks out of these turns. A move goes back whole."""
    parts = await reading(hunks_by_turn, files, turns, choice.hunks)
    turns = [turn for turn in turns if parts is None or turn.key in parts]
    title = f"undo part of {_numbered(turns)}" if turns else "undo hunks"
    moves = await reading(lambda: list(moves_named(files, turns, choice.hunks)) if parts else [])
    make = partial(plan_turns, files, turns, kind=kind, title=title, parts=parts)
    return await with_whole_moves(files.workspace, make, moves, choice)
