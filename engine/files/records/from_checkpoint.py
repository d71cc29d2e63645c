"""A turn's record, from Claude's own backups and the turn's edit calls."""

from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from turnback.engine.files.records.calls import beyond_checkpoints, recorded_path, writing_calls
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.stretches import Stretch
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import Checkpoint, backup_state, recorded_checkpoint, replayed
from turnback.storage.claude.inherited import inherited_checkpoint
from turnback.storage.claude.replay import is_masked
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, State, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING


def checkpoint_of(mapper: PathMapper, turn: NumberedTurn) -> Checkpoint | Notice:
    """From the session that ran the turn if it is still there, else from a copy. Or why not."""
    folders = mapper.catalog.folders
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


class CheckpointRecord(TurnRecord):
    """Before is Claude's backup, and after is that with the turn's edits replayed.

    Of a file that has no backup, only the transcript tells.
    """

    def __init__(
        self, mapper: PathMapper, turn: NumberedTurn, trees: Trees, why: list[Notice]
    ) -> None:
        """`why` says why there are no snapshots, if there ever were any."""
        super().__init__(mapper, turn)
        self._trees, self._why = trees, why

    @cached_property
    def coverage(self) -> Coverage:
        is_lost = self._own_edits and not self._before
        return "none" if isinstance(self._checkpoint, Notice) or is_lost else "edits"

    @cached_property
    def stretches(self) -> list[Stretch]:
        states, found, turn = dict(self._before), [], self.turn
        for path, call in self._own_edits if states else ():
            if path in states:
                change = Change(path, states[path], replayed(self.store, states[path], call))
                states[path] = change.after
                found.append(
                    Stretch("agent", (call.id,), (change,), None, turn.started, turn.ended, True)
                )
        return found

    @cached_property
    def start(self) -> Tree:
        """As a turn begins, Claude backs up every file that its session has edited so far."""
        checkpoint, copies = self._checkpoint, self.turn.copies
        is_earlier = any(copy.checkpointed_with for copy in copies)
        if isinstance(checkpoint, Notice) or (
            is_earlier and not any(c.turn.checkpoints for c in copies)
        ):
            return Tree(self._trees, None, self._before)
        backups = {path: checkpoint.backup(path) for path in checkpoint.paths}
        states = {
            self.mapper.place(path, self.turn.original): backup_state(self.store, backup)
            for path, backup in backups.items()
            if backup and backup.usable and not self.mapper.is_claudes(path)
        }
        return Tree(self._trees, None, states | self._before)

    @cached_property
    def paths(self) -> set[str]:
        edited = self.turn.as_run.files or self.turn.as_filed.files
        if not edited or isinstance(self._checkpoint, Notice):
            return set()
        return {self.mapper.place(file.path, self.turn.original) for file in edited}

    @cached_property
    def inexact(self) -> dict[str, list[ToolCall]]:
        exact = {change.path for change in self.changes.values() if change.is_recorded}
        return {path: calls for path, calls in self.edit_calls.items() if path not in exact}

    @cached_property
    def notices(self) -> list[Notice]:
        edits = {call.id: path for path, call in self._own_edits}
        others = [c for c in self._own_calls if c.name not in EDITING or c.state != "done"]
        if not edits and not others:
            return []
        if isinstance(self._checkpoint, Notice):
            return [*self._why, self._checkpoint]
        notices = [*self._why, *(n for n in self._backups.values() if isinstance(n, Notice))]
        before_others = takewhile(lambda call: call not in others, self._own_calls)
        late = set(edits.values()) - {edits.get(call.id) for call in before_others}
        notices += [
            Kind.LOOKS_NEW.about(p) for p in sorted(late) if self._before.get(p, True) is None
        ]
        return notices + beyond_checkpoints(others)

    def _is_known(self, change: Change) -> bool:
        return True  # an edit that does not fit is met as a conflict

    @cached_property
    def _checkpoint(self) -> Checkpoint | Notice:
        return checkpoint_of(self.mapper, self.turn)

    @cached_property
    def _own_calls(self) -> list[ToolCall]:
        """No checkpoint has a subagent's edits."""
        if not self.turn.as_run.subagents:
            return self.steps
        return writing_calls(self.turn.original, open_subagents=False)

    @cached_property
    def _own_edits(self) -> list[tuple[str, ToolCall]]:
        paths = {call.id: path for path, calls in self.edit_calls.items() for call in calls}
        return [(paths[call.id], call) for call in self._own_calls if call.id in paths]

    @cached_property
    def _before(self) -> dict[str, State | None]:
        return {path: s for path, s in self._backups.items() if not isinstance(s, Notice)}

    @cached_property
    def _backups(self) -> dict[str, State | Notice | None]:
        """Each file as the turn found it, or why that is not known."""
        if isinstance(checkpoint := self._checkpoint, Notice):
            return {}
        earlier = _edits_since_checkpoint(self.mapper, self.turn)
        found: dict[str, State | Notice | None] = {}
        for path, call in self._own_edits:
            if path in found:  # each spelling has a backup, and the first is the oldest
                continue
            named = call.outcome.file_path or call.arguments.file
            backup, since = (
                checkpoint.backup(recorded_path(named, self.turn)),
                earlier.get(path, []),
            )
            if (backup and backup.withheld) or any(map(is_masked, since + self.edit_calls[path])):
                found[path] = Kind.MASKED.about(path)
            elif backup is None or not backup.usable:
                found[path] = (Kind.BACKUP_DELETED if backup else Kind.NO_BACKUP).about(path)
            else:
                state = backup_state(self.store, backup)
                for edit in since:
                    state = replayed(self.store, state, edit)
                found[path] = Kind.NO_BACKUP.about(path) if unknown_reason(state) else state
        return found


def _edits_since_checkpoint(mapper: PathMapper, turn: NumberedTurn) -> dict[str, list[ToolCall]]:
    """By path, the edits of earlier turns that lie between a shared checkpoint and this turn."""
    holders = (c for c in reversed(turn.copies) if c.checkpointed_with or c.turn.checkpoints)
    copy = next(holders, turn.original)
    edits: dict[str, list[ToolCall]] = {}
    for earlier in copy.checkpointed_with:
        held = replace(copy, turn=earlier)
        for call in writing_calls(held, open_subagents=False) if earlier.files else ():
            if call.name in EDITING and call.state == "done":
                path = call.outcome.file_path or call.arguments.file
                edits.setdefault(mapper.place(path, held), []).append(call)
    return edits
