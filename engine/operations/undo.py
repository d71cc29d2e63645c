"""Plans that take a branch's turns, or parts of them, out of its workspace."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.operations.doubts import (
    commits_made,
    git_findings,
    overlap_doubts,
    present_doubts,
)
from turnback.engine.operations.taking_out import (
    Going,
    going_of,
    hunks_by_turn,
    is_applied,
    offer_unattributed,
    take_out,
)
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice, texts
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.journal import OperationKind
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner


async def plan_undo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Take out the branch's latest turn that is still in, or hunks of any of its turns."""
    files = await _open(catalog, branch)
    if choice.hunks:
        return await _plan_hunks(files, files.history.turns, choice, "undo")
    later: list[NumberedTurn] = []  # passed over, since the last that was undone
    first_stuck = None
    for turn in reversed(files.history.own):
        if await reading(_is_next, files, turn):
            plan = await _plan(files, [turn], choice, "undo", f"undo turn {turn.number}")
            if plan.steps or any(offer.why != "unattributed" for offer in plan.offers):
                return replace(
                    plan, notices=(*await reading(_why_past, files, later), *plan.notices)
                )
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
        title = f"take out {f'step {step} and the rest of ' if step else ''}{_numbered(turns)}"
    parts = {first.key: await reading(_of_steps, files, first, step, None)} if step else {}
    plan = await _plan(files, turns, choice, "rewind", title, parts)
    leaves_later_turns = until is not None and until < len(history.turns)
    return replace(plan, picked=plan.picked or leaves_later_turns or bool(step and step > 1))


async def plan_without_step(
    catalog: Catalog, branch: Branch, number: int, step: int, choice: Choice = NO_CHOICE
) -> Plan:
    """Whatever changed the step's own lines later, be it the next step, is met as a conflict."""
    files = await _open(catalog, branch)
    turn = files.history.turn(number)
    made = await reading(_of_steps, files, turn, step, step)
    title = f"take out step {step} of turn {number}"
    plan = await _plan(files, [turn], choice, "rewind", title, {turn.key: made})
    # Snapshots say which paths a gap is about. Without them, any gap may be this step's.
    record, paths = files.record(turn), {change.path for change in made}
    gaps = record.notices if record.coverage == "workspace" else ()
    others = [notice for notice in gaps if notice.paths and paths.isdisjoint(notice.paths)]
    return replace(plan, picked=True, notices=tuple(n for n in plan.notices if n not in others))


async def _open(catalog: Catalog, branch: Branch) -> BranchFiles:
    require_directory(branch)
    return await open_files(catalog, branch)


def _of_steps(files: BranchFiles, turn: NumberedTurn, first: int, last: int | None) -> list[Change]:
    record = files.record(turn)
    return record.by_steps([record.step(first), *record.steps[first:last]])


def _numbered(turns: Sequence[NumberedTurn]) -> str:
    first, last = turns[0].number, turns[-1].number
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def _is_next(files: BranchFiles, turn: NumberedTurn) -> bool:
    record = files.record(turn)
    if record.coverage == "none" and record.uncovered:
        if files.journal.has_marks_on(turn.key):
            return False  # undone while its records were still there
        raise Refusal(f"Turn {turn.number} cannot be undone. {' '.join(texts(record.uncovered))}")
    return is_applied(files, turn)


def _why_past(files: BranchFiles, turns: list[NumberedTurn]) -> list[Notice]:
    """Why undo passes over turns that it never undid."""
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
            notices += commits_made(record)
    return (
        [Kind.IDLE_TURNS.about(turns=_numbered(idle).capitalize()), *notices] if idle else notices
    )


def _why_nothing(files: BranchFiles, passed: list[NumberedTurn]) -> str:
    branch = files.branch
    for turn in reversed(files.history.own):
        if kept := files.journal.marked(turn.key, "kept"):
            return (
                f"Nothing more to undo. You kept {some(sorted(kept))} when turn {turn.number} was "
                "undone; a rewind to before that turn asks again."
            )
    if gone := [n.text for n in _why_past(files, passed) if n.kind is Kind.TURN_IS_GONE]:
        return f"Nothing to undo. {gone[-1]}"
    if (fork := files.catalog.forks.get(branch.id)) and fork.back and fork.back.title:
        return (
            f"Nothing to undo: the changes up to turn {branch.shared_turns} came with an adopt. "
            "Redo un-adopts them, and rewind takes out single turns."
        )
    if branch.shared_turns:
        return (
            f"Nothing to undo: this is the fork point, and turn {branch.shared_turns} is shared "
            "with the parent. Rewind can go further back."
        )
    return "Nothing to undo: no turn of this branch has changes that are still applied."


async def _plan_hunks(
    files: BranchFiles, turns: Sequence[NumberedTurn], choice: Choice, kind: OperationKind
) -> Plan:
    parts = await reading(hunks_by_turn, files, turns, choice.hunks)
    turns = [turn for turn in turns if parts is None or turn.key in parts]
    title = f"take out part of {_numbered(turns)}" if turns else "take out hunks"
    return await _plan(files, turns, choice, kind, title, parts)


async def _plan(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    choice: Choice,
    kind: OperationKind,
    title: str,
    parts: Mapping[str, Sequence[Change]] | None = None,
) -> Plan:
    """`parts` are by key, for turns of which not all goes."""
    catalog, planner = files.catalog, Planner(files.workspace, choice, files.journal)
    kept_too = kind == "rewind" or bool(choice.hunks)

    def build() -> list[NumberedTurn]:
        applied, going = [], list[Going]()
        for turn in reversed(turns):
            record = files.record(turn)
            changes = (parts or {}).get(turn.key, record.by("agent"))
            going += going_of(files, turn, changes, kept_too=kept_too)
            if is_applied(files, turn, kept_too=kept_too):
                applied.append(turn)
                # What is picked is taken out whole, whatever else of its turn cannot be.
                told = [n for n in record.notices if not choice.hunks or n not in record.uncovered]
                planner.notices += [
                    n.under(f"Turn {turn.number}") if turns[1:] else n for n in told
                ]
                planner.notices += git_findings(record)
            elif not record.changes:
                planner.notices += commits_made(record)
        take_out(planner, files, going, () if parts else choice.hunks)
        for turn in reversed(turns):
            offer_unattributed(planner, files, turn)
        planner.notices += present_doubts(catalog, files.workspace)
        return [turn for turn in applied if files.ran_here(turn)]

    ran_here = await reading(build)
    planner.notices += await overlap_doubts(files, ran_here)
    plan = await reading(planner.finish, kind, title, [files.branch.id])
    if others := [o.step.path for o in plan.offers if o.why == "unattributed" and not o.ticked]:
        plan = plan.telling(Kind.UNKNOWN_AUTHOR.about(*others))
    if plan.is_empty and not (plan.uncovered or choice.skip):
        plan = plan.telling(Kind.NOTHING_LEFT.about())
    return plan
