"""Claude's own rewind, made reversible: all it may touch is saved first and checked after."""

import asyncio
import os

from msgspec.structs import replace

from turnback.engine.agent.loading import load_sdk
from turnback.engine.files.branch_files import BranchFiles, files_of
from turnback.engine.operations.doubts import present_doubts
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.claude.backups import backup_state, recorded_checkpoint
from turnback.storage.claude.idle import close_idle_session
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, by_urgency
from turnback.storage.snapshots.state import ANY_MODE, State
from turnback.storage.text.merge import keeping_mode
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import let_another_write
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Mark, Write
from turnback.storage.workspace.plan import Offer, Plan


async def plan_native(catalog: Catalog, branch: Branch, before: int) -> Plan:
    """What Claude's rewind should do. Its steps include the paths it may touch and should not."""
    require_directory(branch)
    history = await load_history(catalog, branch)
    turn = history.turn(before)
    if (
        branch.abandoned
        or branch.archived
        or turn.file != branch.file
        or not turn.as_filed.checkpoints
    ):
        raise Refusal(
            f"Claude's own rewind cannot reach turn {before}: it needs a checkpoint in this very "
            "session, on its live path. turnback's rewind may still work."
        )
    try:
        return await reading(_plan, await files_of(catalog, history), before)
    except UnknownCheckpoint as error:
        raise Refusal(
            f"A checkpoint is in a form that turnback does not know ({error}), so the files that "
            "Claude's rewind would overwrite cannot be saved first."
        ) from error


async def carry_out_native(catalog: Catalog, branch: Branch, before: int, plan: Plan) -> Plan:
    """Returns the plan as it really went."""
    prompt = (await load_history(catalog, branch)).turn(before).as_filed.uuid
    await writing(close_idle_session, catalog.folders, branch.session)
    await load_sdk()
    from turnback.engine.agent.sessions import rewind_files

    def rewind() -> None:
        asyncio.run(rewind_files(branch.session, branch.cwd, prompt))

    workspace = Workspace(catalog.folders.data, plan.root)
    operation = await writing(let_another_write, workspace, plan, rewind)
    found = {step.path: step.after for step in operation.steps}
    wrong = [
        s.path for s in plan.steps if _content(found.get(s.path, s.before)) != _content(s.after)
    ]
    missed = [Kind.CLAUDE_MISSED.about(*wrong)] if wrong else []
    return replace(plan, steps=operation.steps).telling(*missed)


def _content(state: State | None) -> str | None:
    return state and state.blob


def _plan(files: BranchFiles, before: int) -> Plan:
    history, branch, workspace = files.history, files.branch, files.workspace
    later = history.turns[before - 1 :]
    targets: dict[str, State | None] = {}
    notices = [Kind.CLAUDE_OVERWRITES.about()]
    for turn in (*later, *history.turns[: before - 1]):
        if turn.file != branch.file:
            continue
        roots = [files.catalog.folders.claude]
        checkpoint = recorded_checkpoint(
            roots, [branch.session], turn.file, turn.as_filed, branch.cwd
        )
        for recorded in checkpoint.paths:
            path, backup = workspace.locate(recorded), checkpoint.backup(recorded)
            if path not in targets and backup:
                known = backup.usable and turn.number >= before
                targets[path] = (
                    backup_state(workspace.store, backup) if known else workspace.observe(path)
                )
                if not backup.usable and turn.number >= before:
                    kind = Kind.MASKED if backup.withheld else Kind.BACKUP_DELETED
                    notices.append(kind.about(path))
    steps = []
    for path, target in sorted(targets.items()):
        now = workspace.observe(path)
        after = keeping_mode(target, now)
        steps.append(
            Write(
                path, now, after._replace(mode=0o644) if after and after.mode == ANY_MODE else after
            )
        )
    marks = []
    for turn in later:
        record = files.record(turn)
        paths = set(record.changes)
        marks += [Mark(turn.key, path, True) for path in sorted(paths & set(targets))]
        beyond = sorted(paths - set(targets))
        missed = [*record.uncovered, *([Kind.BEYOND_CLAUDE.about(*beyond)] if beyond else ())]
        notices += [notice.under(f"Turn {turn.number}") for notice in missed]
    notices += [Kind.OUTSIDE_WORKSPACE.about(s.path) for s in steps if os.path.isabs(s.path)]
    return Plan(
        root=workspace.root,
        kind="rewind",
        title=f"Claude's own rewind to before turn {before}",
        branches=(branch.id,),
        steps=tuple(steps),
        offers=tuple(Offer(step, "planned", True) for step in steps if step.before != step.after),
        marks=tuple(marks),
        undecided=(),
        notices=by_urgency((*notices, *present_doubts(files.catalog, workspace))),
        follows=files.journal.length,
    )
