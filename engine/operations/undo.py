"""Plans that take a branch's turns, or parts of them, out of its workspace."""

import os
from collections.abc import Container, Sequence
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.operations.doubts import (
    commits_staying,
)
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.operations.moves_of_turns import moves_named
from turnback.engine.operations.removed_project import require_hope_of_undo, was_removed_by_agent
from turnback.engine.operations.taking_out import (
    hunks_by_turn,
    is_applied,
)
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
    """Take out the branch's latest turn that is still in, or hunks of any of its turns."""
    files = await _open(catalog, branch)
    if choice.hunks:
        return await _plan_hunks(files, files.history.turns, choice, "undo")
    later: list[NumberedTurn] = []  # passed over, since the last that was undone
    first_stuck = None
    for turn in await reading(_undoable, files):
        if await reading(_is_next, files, turn, choice):
            plan = await plan_turns(files, [turn], choice, "undo", f"undo turn {turn.number}")
            asks_about_git = plan.git_rows and choice.git is not None
            if (
                plan.steps
                or asks_about_git
                or any(offer.why != "unattributed" for offer in plan.offers)
            ):
                passed = await reading(_why_past, files, later)
                return replace(plan, notices=by_urgency((*passed, *plan.notices)))
            first_stuck = first_stuck or plan
        later = [] if files.journal.has_marks_on(turn.key) else [turn, *later]
    if first_stuck and first_stuck.uncovered:
        return first_stuck
    raise Refusal(await reading(_why_nothing, files, later))


async def plan_rewind(
    catalog: Catalog,
    branch: Branch,
    before: int,
    choice: Choice = NO_CHOICE,
    *,
    until: int | None = None,
    step: int | None = None,
) -> Plan:
    """Take out the turns from `before` to `until`, or to the last. The steps before `step` stay."""
    files = await _open(catalog, branch)
    history = files.history
    turns = [first := history.turn(before), *history.turns[before:until]]
    if choice.hunks:
        return await _plan_hunks(files, turns, choice, "rewind")
    title = f"rewind to before {f'step {step} of ' if step else ''}turn {before}"
    if until:
        title = f"undo {f'step {step} and the rest of ' if step else ''}{_numbered(turns)}"
    parts = {first.key: await reading(_of_steps, files, first, step, None)} if step else {}
    plan = await plan_turns(files, turns, choice, "rewind", title, parts)
    leaves_later_turns = until is not None and until < len(history.turns)
    return replace(plan, picked=plan.picked or leaves_later_turns or bool(step and step > 1))


async def plan_without_step(
    catalog: Catalog, branch: Branch, number: int, step: int, choice: Choice = NO_CHOICE
) -> Plan:
    """Whatever changed the step's own lines later, be it the next step, is met as a conflict."""
    files = await _open(catalog, branch)
    turn = files.history.turn(number)
    made = await reading(_of_steps, files, turn, step, step)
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
    """`lines` are of the turn's `change` to one file."""
    files = await _open(catalog, branch)
    turn, left = (
        files.history.turn(number),
        await reading(without_lines, files.store, change, lines),
    )
    parts = {turn.key: [change._replace(before=left)]}
    plan = await plan_turns(files, [turn], choice, "rewind", f"undo lines of turn {number}", parts)
    return replace(plan, picked=True)


async def _open(catalog: Catalog, branch: Branch) -> BranchFiles:
    require_record(branch)
    if not os.path.isabs(branch.cwd) or not (
        os.path.isdir(branch.cwd) or await was_removed_by_agent(catalog, branch)
    ):
        await require_hope_of_undo(catalog, branch)
        require_directory(branch)
    return await open_files(catalog, branch)


def _undoable(files: BranchFiles) -> list[NumberedTurn]:
    """Newest first: its own turns, then those of the adopted fork that it goes on from."""
    history, fork = files.history, files.catalog.forks.get(files.branch.id)
    shared = history.turns[: history.branch.shared_turns][::-1]
    goes_on = fork and fork.back and fork.back.title
    adopted = takewhile(lambda turn: not files.ran_here(turn), shared if goes_on else ())
    return [*reversed(history.own), *adopted]


def _of_steps(files: BranchFiles, turn: NumberedTurn, first: int, last: int | None) -> list[Change]:
    record = files.record(turn)
    return record.by_steps([record.step(first), *record.steps[first:last]])


def _numbered(turns: Sequence[NumberedTurn]) -> str:
    first, last = turns[0].number, turns[-1].number
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def _is_next(files: BranchFiles, turn: NumberedTurn, choice: Choice) -> bool:
    record = files.record(turn)
    if record.coverage == "none" and record.uncovered:
        if files.journal.has_marks_on(turn.key):
            return False  # undone while its records were still there
        raise Refusal(f"Turn {turn.number} cannot be undone. {' '.join(texts(record.uncovered))}")
    if is_applied(files, turn) or any(change.path in choice.also for change in record.others()):
        return True
    return choice.git is not None and bool(_rows_left(files, turn))


def _rows_left(files: BranchFiles, turn: NumberedTurn) -> list[str]:
    """What the turn did to git that can be taken back, unless the person has said no to that."""
    if files.journal.marked(turn.key, "passed"):
        return []
    (git := GitRows(files.workspace, NO_CHOICE)).take_back(files.record(turn))
    return git.rows


def _why_past(files: BranchFiles, turns: list[NumberedTurn]) -> list[Notice]:
    """Why undo passes over turns that it never undid."""
    notices, idle, git = [], [], GitRows(files.workspace, NO_CHOICE)
    for turn in turns:
        record = files.record(turn)
        if record.uncovered and is_applied(files, turn):
            why = " ".join(texts(record.uncovered))
            notices.append(Kind.TURN_STAYS.about(turn=turn.number, why=why))
        elif record.changes:
            notices.append(Kind.TURN_IS_GONE.about(turn=turn.number))
        else:
            idle.append(turn)
            notices += commits_staying(record, git)
            if rows := _rows_left(files, turn):
                notices.append(Kind.GIT_PASSED.about(turn=turn.number, rows="; ".join(rows)))
            if theirs := sorted({c.path for c in record.others("unsure") if c.is_of_a_file}):
                notices.append(Kind.MAY_BE_A_PROGRAMS.about(*theirs).under(f"Turn {turn.number}"))
    return (
        [Kind.IDLE_TURNS.about(turns=_numbered(idle).capitalize()), *notices] if idle else notices
    )


def _why_nothing(files: BranchFiles, passed: list[NumberedTurn]) -> str:
    turns = _undoable(files)
    for turn in turns:
        if kept := files.journal.marked(turn.key, "kept"):
            return (
                f"Nothing more to undo. You kept {some(sorted(kept))} when turn {turn.number} was "
                "undone; a rewind to before that turn asks again."
            )
    for turn in turns:
        if rows := _rows_left(files, turn):
            return f"Only git's part is there to undo. With --git, undo would {'; '.join(rows)}."
    reasons = (Kind.TURN_IS_GONE, Kind.MAY_BE_A_PROGRAMS)
    if gone := [n.text for n in _why_past(files, passed) if n.kind in reasons]:
        return f"Nothing to undo. {gone[-1]}"
    if shared := len(files.history.turns) - len(turns):
        return (
            f"Nothing to undo: this is the fork point, and turn {shared} is shared "
            "with the parent. Rewind can go further back."
        )
    title = one_line(files.branch.title, 40)
    return f"Nothing to undo: no turn of “{title}” has changes that are still applied."


async def _plan_hunks(
    files: BranchFiles, turns: Sequence[NumberedTurn], choice: Choice, kind: OperationKind
) -> Plan:
    parts = await reading(hunks_by_turn, files, turns, choice.hunks)
    turns = [turn for turn in turns if parts is None or turn.key in parts]
    title = f"undo part of {_numbered(turns)}" if turns else "undo hunks"
    moves = await reading(lambda: list(moves_named(files, turns, choice.hunks)) if parts else [])
    make = partial(plan_turns, files, turns, kind=kind, title=title, parts=parts)
    return await with_whole_moves(files.workspace, make, moves, choice)
