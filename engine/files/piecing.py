"""A moment that has no snapshot, pieced together from what the turns around it recorded."""

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.deltas.by_checkpoint import checkpoint_of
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
    states = _backed_up(files, earlier[-1]) if earlier else {}
    notices = []
    for turn in reversed(later):
        states |= {path: change.before for path, change in files.changes(turn).items()}
        heading = f"Later, in “{turn.prompt[:40]}”"
        notices += [notice.under(heading) for notice in files.delta(turn).uncovered]
    states |= _backed_up(files, later[0]) if later else {}
    states |= _left_by(files, earlier[-1]) if earlier else {}
    for turn in reversed(earlier[:-1]):
        edited = (files.reader.place(file.path, turn.original) for file in turn.as_run.files)
        if not all(path in states for path in edited):
            states = _left_by(files, turn) | states
    when = f"the end of turn {number}" if number else "the start"
    kind = Kind.PIECED_TOGETHER if states else Kind.NO_SNAPSHOT
    return Tree(files.trees, None, states).telling(kind.about(*sorted(states), when=when), *notices)


def _left_by(files: BranchFiles, turn: NumberedTurn) -> _States:
    changes = files.changes(turn).items()
    return {path: change.after for path, change in changes if not unknown_reason(change.after)}


def _backed_up(files: BranchFiles, turn: NumberedTurn) -> _States:
    """As a turn begins, Claude backs up every file that its session has edited so far."""
    checkpoint, reader = checkpoint_of(files.reader, turn), files.reader
    if isinstance(checkpoint, Notice):
        return {}
    backups = {path: checkpoint.backup(path) for path in checkpoint.paths}
    return {
        reader.place(path, turn.original): backup_state(files.store, backup)
        for path, backup in backups.items()
        if backup and backup.usable and not reader.is_claudes(path)
    }
