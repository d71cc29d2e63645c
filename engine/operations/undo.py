"""Plans that take a branch's turns out of its workspace."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.steps import without_steps
from turnback.engine.operations.picking import ids_in
from turnback.engine.operations.safety import (
    commits_made,
    git_findings,
    overlap_doubts,
    present_doubts,
)
from turnback.engine.operations.taking_out import is_applied, standing, take_out
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_directory
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, texts
from turnback.storage.snapshots.state import Change
from turnback.storage.text import some
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.journal import OperationKind
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner
from turnback.storage.workspace.undone import Mark


async def plan_undo(catalog: Catalog, branch: Branch, choice: Choice = NO_CHOICE) -> Plan:
    """Take out the branch's latest turn that is still applied, or hunks of any of its turns."""
    files = await _open(catalog, branch)
    if choice.hunks:
        turns = await reading(_holding_hunks, files, files.history.turns, choice)
        return await _plan(files, turns, choice, "undo", _part_of(turns))
    turn, idle = await reading(_latest_applied, files)
    plan = await _plan(files, [turn], choice, "undo", f"undo turn {turn.number}")
    if not idle:
        return plan
    which = f"Turn {idle[0]}" if len(idle) == 1 else f"Turns {min(idle)} to {max(idle)}"
    skipped = [files.history.turn(number) for number in idle]
    commits = await reading(lambda: [n for t in skipped for n in commits_made(files.reader, t)])
    return replace(plan, notices=(Kind.IDLE_TURNS.about(turns=which), *commits, *plan.notices))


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
    turns = [history.turn(before), *history.turns[before:until]]
    title = f"rewind to before {f'step {step} of ' if step else ''}turn {before}"
    if choice.hunks:
        turns = await reading(_holding_hunks, files, turns, choice)
        title = _part_of(turns)
    elif until:
        title = f"take out {f'step {step} and the rest of ' if step else ''}{_numbered(turns)}"
    plan = await _plan(files, turns, choice, "rewind", title, (before, step) if step else None)
    leaves_later_turns = until is not None and until < len(history.turns)
    return replace(plan, picked=plan.picked or leaves_later_turns or bool(step and step > 1))


async def _open(catalog: Catalog, branch: Branch) -> BranchFiles:
    require_directory(branch)
    return await open_files(catalog, branch)


def _numbered(turns: Sequence[NumberedTurn]) -> str:
    first, last = turns[0].number, turns[-1].number
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def _part_of(turns: Sequence[NumberedTurn]) -> str:
    return f"take out part of {_numbered(turns)}" if turns else "take out hunks"


def _holding_hunks(
    files: BranchFiles, turns: Sequence[NumberedTurn], choice: Choice
) -> list[NumberedTurn]:
    """For each hunk, the newest turn that made it. All, if one is the work of several turns."""
    missing, found = set(choice.hunks), list[NumberedTurn]()
    for only_applied in (True, False):  # a turn that still has the hunk comes before one that had
        for turn in reversed(turns):
            if not missing:
                break
            changes = list(files.changes(turn).values())
            here = ids_in(files.store, changes) & missing
            if here and only_applied:
                applied = (Change(m.change.path, m.want, m.have) for m in standing(files, turn))
                here &= ids_in(files.store, applied)
            if here:
                missing -= here
                found.append(turn)
    return [turn for turn in turns if missing or turn in found]


def _latest_applied(files: BranchFiles) -> tuple[NumberedTurn, list[int]]:
    """The turn to undo, and the numbers of those right after it that changed nothing."""
    history, undone = files.history, files.reader.journal.undone
    idle: list[int] = []
    for turn in reversed(history.own):
        delta = files.delta(turn)
        if delta.changed_nothing:
            idle.append(turn.number)
            continue
        after, idle = idle, []
        if delta.coverage == "none" and undone.has_dealt_with(turn.key):
            continue  # undone while its records were still there
        if not is_applied(files, turn):
            continue
        if delta.coverage == "none":
            why = " ".join(texts(delta.uncovered))
            raise Refusal(f"Turn {turn.number} cannot be undone. {why}")
        return turn, after
    for turn in reversed(history.own):
        if kept := undone.paths(turn.key, "kept"):
            raise Refusal(
                f"Nothing more to undo. You kept {some(sorted(kept))} when turn {turn.number} was "
                "undone; a rewind to before that turn asks again."
            )
    if (fork := files.catalog.forks.get(history.branch.id)) and fork.back and fork.back.title:
        raise Refusal(
            f"Nothing to undo: the changes up to turn {history.branch.shared_turns} came with an "
            "adopt. Redo un-adopts them, and rewind takes out single turns."
        )
    if history.branch.shared_turns:
        raise Refusal(
            f"Nothing to undo: this is the fork point, and turn {history.branch.shared_turns} is "
            "shared with the parent. Rewind can go further back."
        )
    raise Refusal("Nothing to undo: no turn of this branch has changes that are still applied.")


async def _plan(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    choice: Choice,
    kind: OperationKind,
    title: str,
    from_step: tuple[int, int] | None = None,
) -> Plan:
    catalog, workspace, reader = files.catalog, files.workspace, files.reader
    planner = Planner(workspace, choice, reader.journal)
    kept_too = kind == "rewind" or bool(choice.hunks)

    def build() -> list[NumberedTurn]:
        applied, moves = [], []
        for turn in reversed(turns):
            delta, down_to = files.delta(turn), None
            if from_step and turn.number == from_step[0]:
                down_to = without_steps(files, turn, from_step[1])
            moves += standing(files, turn, kept_too=kept_too, down_to=down_to)
            if delta.changed_nothing:
                planner.notices += commits_made(reader, turn)
            elif is_applied(files, turn, kept_too=kept_too):
                applied.append(turn)
                # What is picked is taken out whole, whatever else of its turn cannot be.
                told = [n for n in delta.notices if not choice.hunks or n not in delta.uncovered]
                planner.notices += [
                    n.under(f"Turn {turn.number}") if turns[1:] else n for n in told
                ]
                planner.notices += git_findings(reader, turn)
                if not delta.by_agent and delta.coverage != "none" and not choice.hunks:
                    planner.marks.append(Mark(turn.key, "", True, "passed"))
        take_out(planner, files, turns[::-1], moves)
        planner.notices += present_doubts(catalog, workspace)
        return [turn for turn in applied if reader.ran_here(turn)]

    ran_here = await reading(build)
    planner.notices += await overlap_doubts(catalog, workspace, files.history, ran_here)
    plan = await reading(planner.finish, kind, title, [files.branch.id])
    if others := [o.step.path for o in plan.offers if o.why == "unattributed" and not o.ticked]:
        return plan.telling(Kind.UNKNOWN_AUTHOR.about(*others))
    return plan
