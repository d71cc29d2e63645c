"""A turn's record, from Claude's own backups and the edits that the transcript tells.

Claude backs a file up before an edit tool changes it. That backup is the file before the turn, and
the turn's edits, replayed on it, give the file after. The disk cannot tell, since it holds a
person's edits too. Of a command, the transcript has at best a patch, which `edit_chains.py` fits to
a known state of the file. Of any other file only the transcript tells, and undo leaves it.

    the transcript has             known            the record has
    Edit a: x → X                  backup "x y"     a: "x y" → "X y"
    `sed` on b, with a patch       b as it is now   b: the patch played backwards → b as it is now
    Edit c, its backup deleted     nothing          c is inexact, and a notice says so
"""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Protocol

from msgspec.structs import replace

from turnback.engine.files.records.authors import Author, author_by_transcript
from turnback.engine.files.records.calls import (
    beyond_checkpoints,
    may_have_written,
    recorded_path,
    writing_calls,
)
from turnback.engine.files.records.edit_chains import (
    Chain,
    KnownState,
    by_edit_tools,
    fitted_chain,
    replayed_chain,
)
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.records.stretches import Stretch
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import (
    Backup,
    Checkpoint,
    backup_state,
    recorded_checkpoint,
    replayed,
)
from turnback.storage.claude.inherited import inherited_checkpoint
from turnback.storage.claude.replay import is_masked
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING


class Later(Protocol):
    """A source of the states that files had after a turn. `scratch` has their bytes."""

    scratch: Scratch

    def seen_after(self, turn: NumberedTurn, path: str) -> list[State | None]:
        """The states in which a file was seen after a turn, oldest first."""


def checkpoint_of(mapper: PathMapper, turn: NumberedTurn) -> Checkpoint | Notice:
    """Finds Claude's checkpoint for a turn, or returns the notice that says why there is none.

    It comes from the session that ran the turn if that is still there, and else from a fork that
    has a copy of the turn or inherited the checkpoint. A turn that a notification started has none
    of its own, and shares an earlier turn's.
    """
    folders = mapper.catalog.folders
    roots = [folders.claude, folders.archived_copies]
    try:
        for copy in reversed(turn.copies):
            holder = copy.checkpointed_with[0] if copy.checkpointed_with else copy.turn
            if holder.checkpoints:
                sessions = [copy.session, *(other.session for other in turn.copies)]
                return recorded_checkpoint(roots, sessions, copy.file, holder, turn.original.home)
            if inherited := inherited_checkpoint(folders.data, copy.session, turn.key):
                return inherited
    except UnknownCheckpoint as error:
        return Kind.UNKNOWN_CHECKPOINT.about(why=error)
    return Kind.NO_RECORD.about()


class CheckpointRecord(TurnRecord):
    """The record of a turn that has no snapshots. It knows only the files of the turn's edits."""

    def __init__(
        self,
        mapper: PathMapper,
        turn: NumberedTurn,
        trees: Trees,
        why_no_snapshots: list[Notice],
        later: Later | None,
    ) -> None:
        """Prepares the record of a turn without snapshots. Nothing is read until it is asked for.

        `why_no_snapshots` is empty unless the turn had some, which failed or were pruned. `later`
        gives the states that files had after the turn, to which commands' patches can be fitted.
        """
        super().__init__(mapper, turn)
        self._trees, self._why_no_snapshots, self._later = trees, why_no_snapshots, later
        self._chains: dict[str, Chain | None] = {}

    @cached_property
    def coverage(self) -> Coverage:
        """How much is recorded exactly: "edits", or "none" if no edit could be worked out.

        A turn that has a checkpoint and used no edit tool counts as "edits".
        """
        has_checkpoint = not isinstance(self._checkpoint, Notice)
        needed_no_backup = has_checkpoint and not self._backups
        return "edits" if needed_no_backup or self._exact_chains else "none"

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The turn's changes in the calls' order: one for each edit that could be worked out."""
        by_call: dict[str, list[Change]] = {}
        for path, chain in self._exact_chains.items():
            for edit, (before, after) in zip(chain.edits, pairwise(chain.states), strict=True):
                by_call.setdefault(edit.id, []).append(Change(path, before, after))
        if not by_call:
            return []
        return [
            self._stretch_of(call, change)
            for call in self._own_calls
            for change in by_call.get(call.id, ())
        ]

    def _stretch_of(self, call: ToolCall, change: Change) -> Stretch:
        """Wraps one call's change to one file, which no snapshot saw, with its author and times.

        An edit tool's change is the agent's, and a command's may be unsure. With no look at the
        files to date it, it counts as made at some time between the turn's start and its end.
        """
        is_edit_tool, root = call.name in EDITING, self.mapper.workspace.root
        author: Author = "agent" if is_edit_tool else author_by_transcript(change, call, root)
        return Stretch(
            author,
            (call.id,),
            (change,),
            after=None,
            since=self.turn.started,
            time=self.turn.ended,
            by_edit_tool=is_edit_tool,
        )

    def found(self, path: str) -> State | None:
        """What a file held before the turn's first edit of it. The state may be an unknown one.

        Only this file is worked out, where `start` would work out all of them.
        """
        chain = self._chain(path)
        return chain.before if chain else unknown(LeftOut.UNREPLAYABLE)

    @cached_property
    def start(self) -> Tree:
        """The files that are known as the turn began, with no snapshot to tell the rest.

        Those are the files that the turn changed, and every file that its session had edited so
        far, since Claude backs all of those up as a turn begins.
        """
        checkpoint = self._checkpoint
        if isinstance(checkpoint, Notice) or self._shares_earlier_checkpoint():
            return Tree(self._trees, None, self._before)
        states = {}
        for path in checkpoint.paths:
            backup = checkpoint.backup(path)
            if backup and backup.usable and not self.mapper.is_claudes(path):
                placed = self.mapper.place(path, self.turn.original)
                states[placed] = backup_state(self.store, backup)
        return Tree(self._trees, None, states | self._before)

    def _shares_earlier_checkpoint(self) -> bool:
        """Whether the turn's backups are an earlier turn's, and so do not show how this one began.

        Claude makes no checkpoint for a turn that a notification starts.
        """
        copies = self.turn.copies
        has_own = any(copy.turn.checkpoints for copy in copies)
        return not has_own and any(copy.checkpointed_with for copy in copies)

    @cached_property
    def paths(self) -> set[str]:
        """The files that the transcript says the turn edited. No backup is read to tell.

        The transcript is that of the session that ran the turn, or if that names none, this
        branch's copy of it.
        """
        edited = self.turn.as_run.files or self.turn.as_filed.files
        return {self.mapper.place(file.path, self.turn.original) for file in edited}

    @cached_property
    def inexact(self) -> dict[str, list[ToolCall]]:
        """The edit calls, by path, of files for which no exact change could be worked out.

        A diff of such a file can only show the patches in the transcript.
        """
        exact = {change.path for change in self.changes.values() if change.is_recorded}
        return {path: calls for path, calls in self.edit_calls.items() if path not in exact}

    @property
    def by_commands(self) -> set[str]:
        """The changed paths that are known from the patches which Claude wrote for commands.

        Such a patch includes whatever the person saved while the command ran, so undo asks first.
        """
        of_commands = (stretch for stretch in self.stretches if not stretch.by_edit_tool)
        return {change.path for stretch in of_commands for change in stretch.changes}

    @cached_property
    def notices(self) -> list[Notice]:
        """What to tell the person before an undo: what the checkpoint lacks, and what is in doubt.

        A turn that wrote nothing needs none, even if it has no checkpoint.
        """
        uncovered_calls = self._calls_beyond_checkpoint()
        if not self._own_edits and not uncovered_calls:
            return []
        if isinstance(self._checkpoint, Notice) and not self._exact_chains:
            return [*self._why_no_snapshots, self._checkpoint]
        return [
            *self._looks_new_notices(uncovered_calls),
            *self._unrestorable_notices(),
            *beyond_checkpoints(uncovered_calls),
            *self._why_no_snapshots,
        ]

    def _calls_beyond_checkpoint(self) -> list[ToolCall]:
        """The turn's calls that may have written files which Claude did not back up.

        A checkpoint follows only edit tools that finished, and so no command and no subagent.
        """
        writing = (call for call in self._own_calls if may_have_written(call, self.turn))
        return [call for call in writing if call.name not in EDITING or call.state != "done"]

    def _looks_new_notices(self, uncovered_calls: Sequence[ToolCall]) -> list[Notice]:
        """Warns of files that an edit tool created after a call whose work is not recorded.

        One of the `uncovered_calls` may have moved an older file away, as in `mv a a.old`. An undo
        would then delete a path that did exist before the turn.
        """
        early_calls = takewhile(lambda call: call not in uncovered_calls, self._own_calls)
        early = {call.id for call in early_calls}
        paths = [
            path
            for path, chain in sorted(self._exact_chains.items())
            if chain.before is None and chain.starts_with_edit_tool
            if chain.edits[0].id not in early
        ]
        return [Kind.LOOKS_NEW.about(*paths)] if paths else []

    def _unrestorable_notices(self) -> list[Notice]:
        """Names the edited files that undo cannot restore in full, in one notice for each reason.

        Either Claude's backup of the file cannot be used, or a command's patch does not fit it.
        """
        by_kind: dict[Kind, list[str]] = {}
        for path, edits in sorted(self._own_edits.items()):
            backup = self._backups.get(path)
            if isinstance(backup, Kind):
                by_kind.setdefault(backup, []).append(path)
            elif path not in self._exact_chains or len(self._exact_chains[path].edits) < len(edits):
                by_kind.setdefault(Kind.SHELL_EDIT_STAYS, []).append(path)
        return [kind.about(*paths) for kind, paths in by_kind.items()]

    def _is_known(self, change: Change) -> bool:
        """Counts every change in the record, even one with an unknown side.

        Such a change is an edit that does not fit its backup. Undo must meet it as a conflict, and
        not pass over it.
        """
        return True

    @cached_property
    def _checkpoint(self) -> Checkpoint | Notice:
        """Claude's checkpoint for the turn, or the notice that says why there is none."""
        return checkpoint_of(self.mapper, self.turn)

    @cached_property
    def _own_calls(self) -> list[ToolCall]:
        """The turn's calls that can write, where a subagent counts as the call that started it.

        No checkpoint has a subagent's edits, so its own calls are of no use here.
        """
        if not self.turn.as_run.subagents:
            return self.steps
        return writing_calls(self.turn.original, open_subagents=False)

    @cached_property
    def _own_edits(self) -> dict[str, list[ToolCall]]:
        """The turn's edit calls and commands with a patch, by path, less those of subagents.

        No checkpoint has a subagent's edits, so only these can be worked out and undone.
        """
        own = {call.id for call in self._own_calls} if self.edit_calls else set()
        edits = {}
        for path, calls in self.edit_calls.items():
            if own_calls := [call for call in calls if call.id in own]:
                edits[path] = own_calls
        return edits

    @cached_property
    def _before(self) -> dict[str, State | None]:
        """The state before the turn of each file whose edits could be worked out, by path."""
        return {path: chain.before for path, chain in self._exact_chains.items()}

    @cached_property
    def _exact_chains(self) -> dict[str, Chain]:
        """The files whose states around the turn's edits could be worked out, by path.

        If a command deleted a file that cannot be brought back, the files that commands created are
        left out. One of them may be the deleted file under a new name, which undo must not delete.
        """
        chains = {}
        has_lost_a_file = False
        for path, edits in self._own_edits.items():
            if chain := self._chain(path):
                chains[path] = chain
            elif edits[-1].outcome.type == "delete":
                has_lost_a_file = True
        if not has_lost_a_file:
            return chains
        return {
            path: chain
            for path, chain in chains.items()
            if chain.before or chain.starts_with_edit_tool
        }

    def _chain(self, path: str) -> Chain | None:
        """A file's states around the turn's edits, worked out once. None if they are not known."""
        if path not in self._chains:
            self._chains[path] = self._work_out_chain(path)
        return self._chains[path]

    def _work_out_chain(self, path: str) -> Chain | None:
        """Works out a file's state before and after each of the turn's edits to it.

        If the commands' patches do not fit, the chain has the edit tools' calls alone, replayed on
        Claude's backup. None if there are no such calls, or if their backup cannot be used.
        """
        edits, backup = self._own_edits.get(path, []), self._backups.get(path)
        if isinstance(backup, Kind):
            return None
        tool_edits = by_edit_tools(edits)
        if len(tool_edits) < len(edits) and self._may_use_patches(path, edits):
            scratch = self._later.scratch if self._later else Scratch(self.mapper.workspace.data)
            if chain := fitted_chain(scratch, edits, self._known_states(path)):
                return chain
        return replayed_chain(self.store, backup, tool_edits) if tool_edits else None

    def _may_use_patches(self, path: str, edits: Sequence[ToolCall]) -> bool:
        """Whether a file may be rebuilt from the patches that Claude wrote for shell commands.

        It may not if it lies outside the workspace, or if the config forbids storing it. Nor may it
        if the call that created or deleted it also changed a `.gitignore`: to Claude, a file that
        git begins or ceases to ignore seems to go or to come.
        """
        if os.path.isabs(path) or self.mapper.catalog.config.snapshots.limits.forbids(path):
            return False
        came_or_went_in = {edit.id for edit in edits if edit.outcome.type in ("create", "delete")}
        for other, its_edits in self.edit_calls.items():
            is_ignore_file = other != path and other.endswith(".gitignore")
            if is_ignore_file and not came_or_went_in.isdisjoint(edit.id for edit in its_edits):
                return False
        return True

    def _known_states(self, path: str) -> Iterator[KnownState]:
        """Yields the states of a file to which the patches of the turn's commands may be fitted.

        If an edit tool changed the file too, its backup is the only one. Otherwise they are: no
        file at all, any backup in the checkpoint, and then each state that was seen after the turn.
        """
        if path in self._backups and not isinstance(backed_up := self._backups[path], Kind):
            yield KnownState(backed_up)
            return
        yield KnownState(None)
        if not isinstance(self._checkpoint, Notice):
            as_recorded = recorded_path(self._own_edits[path][0].outcome.file_path, self.turn)
            if backup := self._checkpoint.backup(as_recorded):
                yield KnownState(backup_state(self.store, backup))
        if self._later:
            for state in self._later.seen_after(self.turn, path):
                yield KnownState(state, lines_may_have_moved=True)

    @cached_property
    def _backups(self) -> dict[str, State | Kind | None]:
        """What each file that an edit tool changed held before, by Claude's backup of it.

        None means that the file did not exist. A kind of notice says why its state is not known.
        """
        first_edits = {}
        for path, edits in self._own_edits.items():
            if tool_edits := by_edit_tools(edits):
                first_edits[path] = tool_edits[0]
        if isinstance(self._checkpoint, Notice):
            return dict.fromkeys(first_edits, Kind.NO_BACKUP)
        earlier_edits = _edits_since_checkpoint(self.mapper, self.turn)
        found = {}
        for path, first in first_edits.items():
            # Each spelling of a path has a backup of its own, and the first edit's is the oldest.
            as_recorded = recorded_path(first.outcome.file_path or first.arguments.file, self.turn)
            backup = self._checkpoint.backup(as_recorded)
            found[path] = self._state_from_backup(path, backup, earlier_edits.get(path, []))
        return found

    def _state_from_backup(
        self, path: str, backup: Backup | None, earlier_edits: list[ToolCall]
    ) -> State | Kind | None:
        """Works out what a file held before the turn's edits, or which notice says why it cannot.

        `earlier_edits` are those of other turns that lie between the backup and this turn, and are
        replayed on it. If secrets were masked in the backup or in an edit, the bytes are not known.
        """
        has_masked_edit = any(map(is_masked, earlier_edits + self.edit_calls[path]))
        if has_masked_edit or (backup and backup.withheld):
            return Kind.MASKED
        if backup is None:
            return Kind.NO_BACKUP
        if not backup.usable:
            return Kind.BACKUP_DELETED
        state = backup_state(self.store, backup)
        for edit in earlier_edits:
            state = replayed(self.store, state, edit)
        return Kind.NO_BACKUP if unknown_reason(state) else state


def _edits_since_checkpoint(mapper: PathMapper, turn: NumberedTurn) -> dict[str, list[ToolCall]]:
    """The edits, by path, that earlier turns made between a shared checkpoint and this turn.

    A turn that a notification starts has no checkpoint of its own. These edits bring the earlier
    turn's backups up to its start.
    """
    holders = (c for c in reversed(turn.copies) if c.checkpointed_with or c.turn.checkpoints)
    copy = next(holders, turn.original)
    edits: dict[str, list[ToolCall]] = {}
    for earlier in copy.checkpointed_with:
        if not earlier.files:
            continue
        earlier_copy = replace(copy, turn=earlier)
        for call in writing_calls(earlier_copy, open_subagents=False):
            if call.name in EDITING and call.state == "done":
                path = call.outcome.file_path or call.arguments.file
                edits.setdefault(mapper.place(path, earlier_copy), []).append(call)
    return edits
