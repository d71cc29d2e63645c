"""A turn's record, from Claude's own backups and the edits that the transcript tells."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from turnback.engine.files.records.authors import Author, author_of_told
from turnback.engine.files.records.calls import (
    beyond_checkpoints,
    may_have_written,
    recorded_path,
    writing_calls,
)
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.stretches import Stretch
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import Checkpoint, backup_state, recorded_checkpoint, replayed
from turnback.storage.claude.inherited import inherited_checkpoint
from turnback.storage.claude.replay import DoesNotFit, is_masked, replay
from turnback.storage.claude.shell_edits import patched
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    LeftOut,
    State,
    unknown,
    unknown_reason,
)
from turnback.storage.snapshots.trees import Trees
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING


class Later(Protocol):
    """What tells of a file's later states. `scratch` has their bytes."""

    scratch: Scratch

    def seen_after(self, turn: NumberedTurn, path: str) -> list[State | None]: ...


class _Chain(NamedTuple):
    edits: Sequence[ToolCall]
    states: Sequence[State | None]  # before the first edit, and after each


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

    A command's patch has only a few lines of a file. The rest comes from the backup, or else from
    the first later state of the file that the patch fits. Of any other file only the transcript
    tells.
    """

    def __init__(
        self,
        mapper: PathMapper,
        turn: NumberedTurn,
        trees: Trees,
        why: list[Notice],
        later: Later | None,
    ) -> None:
        """`why` says why there are no snapshots, if there ever were any."""
        super().__init__(mapper, turn)
        self._trees, self._why, self._later = trees, why, later
        self._chains: dict[str, _Chain | None] = {}

    @cached_property
    def coverage(self) -> Coverage:
        is_idle = not (isinstance(self._checkpoint, Notice) or self._backups)
        return "edits" if is_idle or self._exact else "none"

    @cached_property
    def stretches(self) -> list[Stretch]:
        made: dict[str, list[Change]] = {}
        for path, (edits, states) in self._exact.items():
            for edit, sides in zip(edits, pairwise(states), strict=True):
                made.setdefault(edit.id, []).append(Change(path, *sides))
        found, turn = [], self.turn
        for call in self._own_calls if made else ():
            for change in made.get(call.id, ()):
                is_edit = call.name in EDITING
                author: Author = (
                    "agent" if is_edit else author_of_told(change, call, self.mapper.workspace.root)
                )
                found.append(
                    Stretch(author, (call.id,), (change,), None, turn.started, turn.ended, is_edit)
                )
        return found

    def found(self, path: str) -> State | None:
        chain = self._chain(path)
        return chain.states[0] if chain else unknown(LeftOut.UNREPLAYABLE)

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
        return {self.mapper.place(file.path, self.turn.original) for file in edited}

    @cached_property
    def inexact(self) -> dict[str, list[ToolCall]]:
        exact = {change.path for change in self.changes.values() if change.is_recorded}
        return {path: calls for path, calls in self.edit_calls.items() if path not in exact}

    @property
    def by_commands(self) -> set[str]:
        return {c.path for s in self.stretches if not s.by_edit_tool for c in s.changes}

    @cached_property
    def notices(self) -> list[Notice]:
        others = [c for c in self._own_calls if may_have_written(c, self.turn)]
        others = [c for c in others if c.name not in EDITING or c.state != "done"]
        if not self._own_edits and not others:
            return []
        if isinstance(self._checkpoint, Notice) and not self._exact:
            return [*self._why, self._checkpoint]
        lacking: dict[Kind, list[str]] = {}
        for path, edits in sorted(self._own_edits.items()):
            if isinstance(kind := self._backups.get(path), Kind):
                lacking.setdefault(kind, []).append(path)
            elif path not in self._exact or len(self._exact[path].edits) < len(edits):
                lacking.setdefault(Kind.SHELL_EDIT_STAYS, []).append(path)
        early = {call.id for call in takewhile(lambda call: call not in others, self._own_calls)}
        looks_new = [
            path
            for path, (edits, states) in sorted(self._exact.items())
            if states[0] is None and edits[0].name in EDITING and edits[0].id not in early
        ]
        return [
            *([Kind.LOOKS_NEW.about(*looks_new)] if looks_new else []),
            *(kind.about(*paths) for kind, paths in lacking.items()),
            *beyond_checkpoints(others),
            *self._why,
        ]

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
    def _own_edits(self) -> dict[str, list[ToolCall]]:
        own = {call.id for call in self._own_calls} if self.edit_calls else set()
        edits = {p: [c for c in calls if c.id in own] for p, calls in self.edit_calls.items()}
        return {path: calls for path, calls in edits.items() if calls}

    @cached_property
    def _before(self) -> dict[str, State | None]:
        return {path: chain.states[0] for path, chain in self._exact.items()}

    @cached_property
    def _exact(self) -> dict[str, _Chain]:
        chains = {path: chain for path in self._own_edits if (chain := self._chain(path))}
        gone = (p for p, edits in self._own_edits.items() if edits[-1].outcome.type == "delete")
        if all(path in chains for path in gone):
            return chains
        # A new file may be what the one that cannot be brought back became.
        return {p: c for p, c in chains.items() if c.states[0] or c.edits[0].name in EDITING}

    def _chain(self, path: str) -> _Chain | None:
        """If its commands' patches do not fit, it is of the edit tools alone."""
        if path not in self._chains:
            edits, backup = self._own_edits.get(path, []), self._backups.get(path)
            by_tools = [edit for edit in edits if edit.name in EDITING]
            chain = None
            if not isinstance(backup, Kind):
                chain = next(self._fitted(path, edits), None) if edits != by_tools else None
                if by_tools and not chain:
                    states = [backup]
                    for edit in by_tools:
                        states.append(replayed(self.store, states[-1], edit))
                    chain = _Chain(by_tools, states)
            self._chains[path] = chain
        return self._chains[path]

    def _fitted(self, path: str, edits: list[ToolCall]) -> Iterator[_Chain]:
        """A known state may lie on either side of the commands that came before any edit tool."""
        if os.path.isabs(path) or self.mapper.catalog.config.snapshots.limits.forbids(path):
            return
        # To Claude, a file that git begins or ceases to ignore seems to go or to come.
        rules = (p for p in self.edit_calls if p != path and p.endswith(".gitignore"))
        comes_or_goes = {edit.id for edit in edits if edit.outcome.type in ("create", "delete")}
        if any(edit.id in comes_or_goes for p in rules for edit in self.edit_calls[p]):
            return
        lead = len(list(takewhile(lambda edit: edit.name not in EDITING, edits)))
        scratch = self._later.scratch if self._later else Scratch(self.mapper.workspace.data)
        for (state, shift), at in ((s, at) for s in self._known_states(path) for at in (lead, 0)):
            states = [state and state._replace(mode=ANY_MODE)]
            with suppress(DoesNotFit, LostObject):
                for edit in reversed(edits[:at]):
                    states.insert(0, _across(scratch, states[0], edit, backwards=True, shift=shift))
                for edit in edits[at:]:
                    states.append(_across(scratch, states[-1], edit, backwards=False, shift=shift))
                yield _Chain(edits, list(map(scratch.save, states)))

    def _known_states(self, path: str) -> Iterator[tuple[State | None, bool]]:
        """Each with whether lines may have moved between the turn and it."""
        if path in self._backups and not isinstance(backup := self._backups[path], Kind):
            yield backup, False
            return
        yield None, False
        if not isinstance(checkpoint := self._checkpoint, Notice):
            named = recorded_path(self._own_edits[path][0].outcome.file_path, self.turn)
            if kept := checkpoint.backup(named):
                yield backup_state(self.store, kept), False
        for state in self._later.seen_after(self.turn, path) if self._later else ():
            yield state, True

    @cached_property
    def _backups(self) -> dict[str, State | Kind | None]:
        """Each file of an edit tool, as that or the turn first found it. Or why that is unknown."""
        by_tools = {p: [e for e in es if e.name in EDITING] for p, es in self._own_edits.items()}
        by_tools = {path: edits for path, edits in by_tools.items() if edits}
        if isinstance(checkpoint := self._checkpoint, Notice):
            return dict.fromkeys(by_tools, Kind.NO_BACKUP)
        earlier = _edits_since_checkpoint(self.mapper, self.turn)
        found: dict[str, State | Kind | None] = {}
        for path, (first, *_) in by_tools.items():  # of each spelling's backup, the oldest
            named = first.outcome.file_path or first.arguments.file
            backup, since = (
                checkpoint.backup(recorded_path(named, self.turn)),
                earlier.get(path, []),
            )
            if (backup and backup.withheld) or any(map(is_masked, since + self.edit_calls[path])):
                found[path] = Kind.MASKED
            elif backup is None or not backup.usable:
                found[path] = Kind.BACKUP_DELETED if backup else Kind.NO_BACKUP
            else:
                state = backup_state(self.store, backup)
                for edit in since:
                    state = replayed(self.store, state, edit)
                found[path] = Kind.NO_BACKUP if unknown_reason(state) else state
        return found


def _across(
    scratch: Scratch, state: State | None, edit: ToolCall, *, backwards: bool, shift: bool
) -> State | None:
    if state and state.kind != "file":
        raise DoesNotFit
    content = state and scratch.get(state.blob)
    if edit.name in EDITING:
        content = replay(content, edit)
    else:
        content = patched(content, edit, backwards=backwards, shift=shift)
    return None if content is None else State("file", ANY_MODE, scratch.put(content))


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
