"""A turn's changes according to Claude's own backups and the turn's edit calls."""

import os

from msgspec.structs import replace

from turnback.engine.files.deltas.delta import Coverage, Delta
from turnback.engine.files.deltas.placing import Placer
from turnback.engine.files.deltas.writers import beyond_checkpoints, writing_calls
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import Checkpoint, edited, recorded_checkpoint
from turnback.storage.claude.inherited import inherited_checkpoint
from turnback.storage.claude.replay import is_masked
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import unknown_reason
from turnback.storage.snapshots.timeline import Authored
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING


def checkpoint_of(placer: Placer, turn: NumberedTurn) -> Checkpoint | Notice:
    """From the session that ran the turn if it is still there, else from a copy. Or why not."""
    folders = placer.catalog.folders
    roots = [folders.claude, folders.archived_copies]
    try:
        for copy in reversed(turn.copies):
            holder = (*copy.checkpointed_with, copy.turn)[0]
            if holder.checkpoints:
                sessions = [copy.session, *(other.session for other in turn.copies)]
                return recorded_checkpoint(roots, sessions, copy.file, holder, turn.original.home)
            if inherited := inherited_checkpoint(folders.data, copy.session, turn.key):
                return inherited
    except UnknownCheckpoint as error:
        return Kind.UNKNOWN_CHECKPOINT.about(why=error)
    return Kind.NO_RECORD.about()


def recorded_path(path: str, turn: NumberedTurn) -> str:
    return os.path.normpath(os.path.join(turn.as_run.cwd, path))


def delta_by_checkpoint(placer: Placer, turn: NumberedTurn, no_snapshots: list[Notice]) -> Delta:
    checkpoint = checkpoint_of(placer, turn)
    may_have_written = turn.as_run.writes or turn.as_filed.writes
    edits: dict[str, list[ToolCall]] = {}
    first_named: dict[str, str] = {}  # each spelling has a backup, and the first is the oldest
    after_shell, others = set(), []
    for call in writing_calls(turn.original, open_subagents=False) if may_have_written else ():
        path = recorded_path(call.outcome.file_path or call.arguments.file, turn)
        if call.name not in EDITING or call.state != "done":
            others.append(call)
        elif not placer.is_claudes(os.path.realpath(path)):
            placed = placer.place(path, turn.original)
            if placed not in edits and others:
                after_shell.add(placed)
            first_named.setdefault(placed, path)
            edits.setdefault(placed, []).append(call)
    if not edits and not others:
        return Delta("none" if isinstance(checkpoint, Notice) else "edits")
    notices = list(no_snapshots)
    if isinstance(checkpoint, Notice):
        return Delta("none", (), (*notices, checkpoint))
    changes = []
    store, earlier = placer.workspace.store, _edits_since_checkpoint(placer, turn)
    for placed, calls in edits.items():
        backup = checkpoint.backup(first_named[placed])
        since_backup = earlier.get(placed, []) + calls
        if (backup and backup.withheld) or any(map(is_masked, since_backup)):
            notices.append(Kind.MASKED.about(placed))
            continue
        if backup is None or not backup.usable:
            notices.append((Kind.BACKUP_DELETED if backup else Kind.NO_BACKUP).about(placed))
            continue
        change = edited(store, placed, backup, since_backup)
        if placed in earlier:
            before = edited(store, placed, backup, earlier[placed]).after
            if unknown_reason(before):
                notices.append(Kind.NO_BACKUP.about(placed))
                continue
            change = change._replace(before=before)
        changes.append(Authored(change, True))
        if not backup.existed and placed in after_shell:
            notices.append(Kind.LOOKS_NEW.about(placed))
    notices += beyond_checkpoints(others)
    coverage: Coverage = "none" if edits and not changes else "edits"
    return Delta(coverage, tuple(changes), tuple(notices))


def _edits_since_checkpoint(placer: Placer, turn: NumberedTurn) -> dict[str, list[ToolCall]]:
    """By path, the edits of earlier turns that lie between a shared checkpoint and this turn."""
    holders = (c for c in reversed(turn.copies) if c.checkpointed_with or c.turn.checkpoints)
    copy = next(holders, turn.original)
    edits: dict[str, list[ToolCall]] = {}
    for earlier in copy.checkpointed_with:
        held = replace(copy, turn=earlier)
        for call in writing_calls(held, open_subagents=False) if earlier.files else ():
            if call.name in EDITING and call.state == "done":
                path = call.outcome.file_path or call.arguments.file
                edits.setdefault(placer.place(path, held), []).append(call)
    return edits
