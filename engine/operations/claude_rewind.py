"""Claude's own rewind, made reversible: all it may touch is saved first and checked after."""

import asyncio
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from turnback.engine.agent.loading import load_sdk
from turnback.engine.files.branch_files import BranchFiles, files_of
from turnback.engine.operations.doubts import present_doubts
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.claude.backups import Backup, backup_state, recorded_checkpoint
from turnback.storage.claude.idle import close_idle_session
from turnback.storage.errors import Refusal
from turnback.storage.notices import Kind, Notice, by_urgency
from turnback.storage.snapshots.state import ANY_MODE, State
from turnback.storage.text.merge import keeping_mode
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.apply import let_another_write
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Mark, Write
from turnback.storage.workspace.plan import Offer, Plan
from turnback.storage.workspace.planner import outside_workspace


async def plan_native(catalog: Catalog, branch: Branch, before: int) -> Plan:
    """Plan what Claude's own rewind to before a turn should do, so its files can be saved first.

    The plan also has a write that changes nothing for each file that Claude tracks and should leave
    alone, so that those are saved too. Refuses if Claude has no checkpoint of that turn in this
    session's own transcript.
    """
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
            f"Claude's own rewind cannot reach turn {before}: it needs a checkpoint made in this "
            "session, and cannot work in the archive or an abandoned fork. turnback's rewind may "
            "still work."
        )
    try:
        return await reading(_plan, await files_of(catalog, history), before)
    except UnknownCheckpoint as error:
        raise Refusal(
            f"A checkpoint is in a form that turnback does not know ({error}), so the files that "
            "Claude's rewind would overwrite cannot be saved first."
        ) from error


async def carry_out_native(catalog: Catalog, branch: Branch, before: int, plan: Plan) -> Plan:
    """Have Claude rewind the files itself, journalled like any operation, so that redo reverses it.

    Returns the plan with the writes that really happened, and a notice for the files that did not
    end up as planned.
    """
    prompt_id = (await load_history(catalog, branch)).turn(before).as_filed.uuid
    await writing(close_idle_session, catalog.folders, branch.session)
    await load_sdk()
    from turnback.engine.agent.sessions import rewind_files

    def rewind() -> None:
        """Run Claude's rewind to its end, in the thread that holds the workspace's lock."""
        asyncio.run(rewind_files(branch.session, branch.cwd, prompt_id))

    workspace = Workspace(catalog.folders.data, plan.root)
    operation = await writing(let_another_write, workspace, plan, rewind)
    found = {step.path: step.after for step in operation.steps}
    wrong = [
        s.path for s in plan.steps if _content(found.get(s.path, s.before)) != _content(s.after)
    ]
    missed = [Kind.CLAUDE_MISSED.about(*wrong)] if wrong else []
    return replace(plan, steps=operation.steps).with_notices(*missed)


def _content(state: State | None) -> str | None:
    """The id of a file's bytes, to compare by. Claude's rewind restores bytes, but no modes."""
    return state.blob if state else None


def _plan(files: BranchFiles, before: int) -> Plan:
    """Work out from Claude's checkpoints what its rewind to before a turn will write, and miss."""
    workspace = files.workspace
    targets, unusable = _targets(files, before)
    steps = [_write_to(workspace, path, targets[path]) for path in sorted(targets)]
    notices = [Kind.CLAUDE_OVERWRITES.about(), *unusable]
    marks = []
    for turn in files.history.turns[before - 1 :]:
        covered = files.record(turn).changes.keys() & targets
        marks += [Mark(turn.key, path, undone=True) for path in sorted(covered)]
        notices += _not_covered(files, turn, targets)
    notices += [*outside_workspace(steps), *present_doubts(files.catalog, workspace)]
    return Plan(
        root=workspace.root,
        kind="rewind",
        title=f"Claude's own rewind to before turn {before}",
        branches=(files.branch.id,),
        steps=tuple(steps),
        offers=tuple(Offer(s, "planned", ticked=True) for s in steps if s.before != s.after),
        marks=tuple(marks),
        notices=by_urgency(notices),
        follows=files.journal.length,
    )


def _targets(files: BranchFiles, before: int) -> tuple[dict[str, State | None], list[Notice]]:
    """What each file that Claude tracks should hold after its rewind, and notices of lost backups.

    That is the file's first backup from turn `before` on. A file should stay as it is now if that
    backup is lost, or if only earlier turns have one. It is listed all the same, so that it is
    saved before Claude runs.
    """
    workspace, turns = files.workspace, files.history.turns
    targets: dict[str, State | None] = {}
    notices = []
    rewound, earlier = turns[before - 1 :], turns[: before - 1]
    for turn in (*rewound, *earlier):  # the first turn that names a file decides for it
        is_rewound = turn.number >= before
        for path, backup in _backups(files, turn):
            if path in targets:
                continue
            if is_rewound and backup.usable:
                targets[path] = backup_state(workspace.store, backup)
                continue
            targets[path] = workspace.observe(path)
            if is_rewound:
                # A backup is withheld if it held a secret, and so was left out of an export.
                kind = Kind.MASKED if backup.withheld else Kind.BACKUP_DELETED
                notices.append(kind.about(path))
    return targets, notices


def _backups(files: BranchFiles, turn: NumberedTurn) -> Iterator[tuple[str, Backup]]:
    """Yield each path in a turn's checkpoint, with Claude's backup of it.

    A turn that lies in another session's transcript yields none, since Claude's rewind cannot reach
    its backups.
    """
    branch, roots = files.branch, [files.catalog.folders.claude]
    if turn.file != branch.file:
        return
    checkpoint = recorded_checkpoint(roots, [branch.session], turn.file, turn.as_filed, branch.cwd)
    for recorded in checkpoint.paths:
        if backup := checkpoint.backup(recorded):
            yield files.workspace.locate(recorded), backup


def _write_to(workspace: Workspace, path: str, target: State | None) -> Write:
    """The write that Claude's rewind is expected to make, to give a path its backup, `target`.

    A backup has no mode, so the file keeps its own, and one that comes back gets 0o644.
    """
    now = workspace.observe(path)
    after = keeping_mode(target, now)
    if after and after.mode == ANY_MODE:
        after = after._replace(mode=0o644)
    return Write(path, now, after)


def _not_covered(files: BranchFiles, turn: NumberedTurn, tracked: Collection[str]) -> list[Notice]:
    """Notices for the changes of a turn that Claude's rewind leaves, such as a command's.

    `tracked` are the paths that Claude has checkpoints of.
    """
    record = files.record(turn)
    missed = list(record.uncovered)
    if beyond := sorted(record.changes.keys() - tracked):
        missed.append(Kind.BEYOND_CLAUDE.about(*beyond))
    return [notice.under(f"Turn {turn.number}") for notice in missed]
