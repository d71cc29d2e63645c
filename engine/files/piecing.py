"""A moment that has no snapshot, pieced together from what the turns around it recorded."""

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.deltas.by_checkpoint import checkpoint_of
from turnback.engine.files.told import edits_told
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import backup_state
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import State, unknown_reason

_States = dict[str, State | None]


def pieced_together(files: BranchFiles, number: int) -> Tree:
    """The files after a turn. The nearest record of each wins, and the rest are not known."""
    earlier = files.history.turns[:number]
    keys, since = {turn.key for turn in earlier}, earlier[-1].started if earlier else 0
    later = [turn for turn in files.turns if turn.key not in keys and turn.started >= since]
    states: _States = {}
    notices = []
    for turn in reversed(later):
        for path in _edited_by(files, turn):  # what later turns found there has this edit in it
            states.pop(path, None)
        states |= {path: change.before for path, change in files.changes(turn).items()}
        heading = f"Later, in “{turn.prompt[:40]}”"
        notices += [notice.under(heading) for notice in files.delta(turn).uncovered]
    states |= _backed_up(files, later[0]) if later else {}
    states |= _left_by(files, earlier[-1]) if earlier else {}
    settled = set(states)  # an edit that left no record also hides the older ones under it
    for turn in reversed(earlier):
        if (edited := _edited_by(files, turn)) - settled:
            states |= {p: state for p, state in _left_by(files, turn).items() if p not in settled}
            settled |= {*edited, *states}
        if turn is earlier[-1]:
            states |= {p: state for p, state in _backed_up(files, turn).items() if p not in settled}
            settled |= states.keys()
    when = f"the end of turn {number}" if number else "the start"
    kind = Kind.PIECED_TOGETHER if states else Kind.NO_SNAPSHOT
    return Tree(files.trees, None, states).telling(kind.about(*sorted(states), when=when), *notices)


def _edited_by(files: BranchFiles, turn: NumberedTurn) -> set[str]:
    """According to its transcript, whether or not their bytes were recorded."""
    edited = {files.reader.place(file.path, turn.original) for file in turn.as_run.files}
    if files.delta(turn).coverage == "workspace":
        return edited
    return edited.union(edits_told(files, turn))  # subagents' edits too, which no checkpoint has


def _left_by(files: BranchFiles, turn: NumberedTurn) -> _States:
    changes = files.changes(turn).items()
    return {path: change.after for path, change in changes if not unknown_reason(change.after)}


def _backed_up(files: BranchFiles, turn: NumberedTurn) -> _States:
    """As a turn begins, Claude backs up every file that its session has edited so far."""
    checkpoint, reader = checkpoint_of(files.reader, turn), files.reader
    is_earlier = any(copy.checkpointed_with for copy in turn.copies)
    is_its_own = not is_earlier or any(copy.turn.checkpoints for copy in turn.copies)
    if isinstance(checkpoint, Notice) or not is_its_own:
        return {}
    backups = {path: checkpoint.backup(path) for path in checkpoint.paths}
    return {
        reader.place(path, turn.original): backup_state(files.store, backup)
        for path, backup in backups.items()
        if backup and backup.usable and not reader.is_claudes(path)
    }
