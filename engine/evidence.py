"""What is known of the changes a turn made, from snapshots or else from checkpoints."""

import os
from functools import cached_property
from typing import Literal

from msgspec import Struct

from turnback.engine.catalog import Catalog
from turnback.engine.history import NumberedTurn
from turnback.engine.placing import Placer
from turnback.engine.writers import beyond_checkpoints, writing_calls
from turnback.storage.diffs import count_changes
from turnback.storage.errors import Failure
from turnback.storage.files import is_within
from turnback.storage.text import some
from turnback.storage.transcripts.checkpoints import UnknownCheckpoint
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.model import Branch, FileChange
from turnback.storage.transcripts.tool_names import DELEGATING, EDITING
from turnback.storage.workspace.checkpoints import Checkpoint, edited
from turnback.storage.workspace.contents import text_of_state
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.state import (
    IGNORED,
    SPECIAL,
    TOO_LARGE,
    Change,
    is_folder,
    unknown_reason,
)
from turnback.storage.workspace.timeline import Authored, Timeline, build_timeline
from turnback.storage.workspace.trees import Trees
from turnback.storage.workspace.turn_log import Observation, read_logs

Coverage = Literal["workspace", "edits", "none"]
_LIMITS = {IGNORED: "ignored by git", TOO_LARGE: "over the size limit", SPECIAL: "no ordinary file"}
_MOST_COUNTED = 500  # files of one turn whose lines are counted for its row


class Evidence(Struct, frozen=True):
    coverage: Coverage
    changes: tuple[Authored, ...] = ()  # oldest first
    uncovered: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def by_agent(self) -> list[Change]:
        return [change for change, by_agent in self.changes if by_agent]

    @property
    def changed_nothing(self) -> bool:
        return not self.by_agent and not self.uncovered


class Summary(Struct, frozen=True):
    """What a turn's row shows."""

    coverage: Coverage
    files: tuple[FileChange, ...]
    undone: Literal["no", "partly", "yes"]


class Witness(Placer):
    """Gives the evidence on turns, with their paths mapped into one branch's workspace."""

    def __init__(self, catalog: Catalog, branch: Branch) -> None:
        super().__init__(catalog, branch)
        self.trees = Trees(self.workspace.store)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.workspace)

    def observations(self, turn: NumberedTurn) -> list[Observation]:
        """The turn's snapshots, if they are whole."""
        found = self._recorded(turn)
        return [] if _flaw(found) else found

    def summary(self, turn: NumberedTurn) -> Summary:
        coverage: Coverage = "workspace"
        if timeline := self._timeline(turn):
            changes = [change for change, by_agent in timeline.changes if by_agent]
            paths = {change.path for change in changes}
            files = self._count_lines(changes)
        else:
            edits = turn.original.turn.files or turn.turn.files
            files = tuple(
                FileChange(self.place(f.path, turn.original), f.added, f.removed) for f in edits
            )
            checkpoint, _ = self._checkpoint(turn)
            backups = (
                [checkpoint.backup(self._recorded_path(f.path, turn)) for f in edits]
                if checkpoint
                else []
            )
            paths = {
                f.path
                for f, backup in zip(files, backups, strict=False)
                if backup and backup.usable
            }
            coverage = "edits" if checkpoint and (paths or not edits) else "none"
        undone = self.journal.undone.get(turn.original.turn.key, set()) - {""}
        return Summary(
            coverage, files, "no" if not undone else "yes" if paths <= undone else "partly"
        )

    def evidence(self, turn: NumberedTurn) -> Evidence:
        if timeline := self._timeline(turn):
            return self._from_snapshots(turn, timeline)
        if not turn.original.turn.writes and not turn.turn.writes:
            return Evidence("edits" if self._checkpoint(turn)[0] else "none")
        return self._from_checkpoint(turn)

    def _recorded(self, turn: NumberedTurn) -> list[Observation]:
        return read_logs(self.catalog.folders.data, turn.original.turn.prompt_ids)

    def _timeline(self, turn: NumberedTurn) -> Timeline | None:
        observations = self.observations(turn)
        if not observations:
            return None
        try:
            timeline = build_timeline(observations, self.trees)
        except Failure:  # pruned or damaged, so it is no snapshot
            return None
        recorded_in = observations[0].workspace

        def placed(change: Change) -> Change:
            if recorded_in == self.workspace.root:
                return change
            return change._replace(
                path=self.place(os.path.join(recorded_in, change.path), turn.original)
            )

        return Timeline(
            [
                Authored(placed(c), by_agent)
                for c, by_agent in timeline.changes
                if not self._is_claudes(c.path)
            ],
            [placed(change) for change in timeline.unrecorded],
            timeline.closed,
        )

    def _is_claudes(self, path: str) -> bool:
        """Plans and memory in Claude's own folder are part of the conversation, not of the work."""
        return is_within(path, os.path.realpath(self.catalog.folders.claude))

    def _from_snapshots(self, turn: NumberedTurn, timeline: Timeline) -> Evidence:
        uncovered, doubts = [], []
        for reason, words in _LIMITS.items():
            paths = [
                c.path
                for c in timeline.unrecorded
                if (unknown_reason(c.before) or unknown_reason(c.after)) == reason
            ]
            if paths:
                uncovered.append(f"Left alone, being {words}: {some(sorted(set(paths)))}.")
        vanished = [change.path for change in timeline.unrecorded if change.after is None]
        if vanished and any(by_agent and c.before is None for c, by_agent in timeline.changes):
            doubts.append(
                f"{some(vanished)} went away unrecorded, and a new file may be what it became."
            )
        ended = self.observations(turn)[-1].moment == "end"
        calls = writing_calls(turn.original, open_subagents=True)
        # A call that failed before it began has no end either, so those count only if it matters.
        in_question = not ended or any(not by_agent for _, by_agent in timeline.changes)
        unclosed = [
            call
            for call in calls
            if call.id not in timeline.closed
            and call.name not in DELEGATING
            and (call.state == "done" or in_question)
        ]
        if unclosed:
            names = some(sorted({call.name for call in unclosed}))
            uncovered.append(
                f"The end of a call ({names}) was not recorded, so its changes cannot be told "
                "from yours."
            )
        if any(call.outcome.background_task_id for call in calls):
            uncovered.append(
                "A command went on in the background; its later changes cannot be told from yours."
            )
        return Evidence("workspace", tuple(timeline.changes), tuple(uncovered), tuple(doubts))

    def _checkpoint(self, turn: NumberedTurn) -> tuple[Checkpoint | None, str]:
        """From the session that ran the turn if it is still there, else from a copy."""
        folders = self.catalog.folders
        for copy in reversed(turn.copies):
            if copy.turn.checkpoints:
                roots = [folders.claude, folders.archived_copies]
                sessions = [copy.session, *(other.session for other in turn.copies)]
                try:
                    return Checkpoint(roots, sessions, copy.file, copy.turn, turn.original.home), ""
                except UnknownCheckpoint as error:
                    return (
                        None,
                        f"its checkpoint is in a form that turnback does not know ({error})",
                    )
        return None, "it has no snapshot and no checkpoint"

    def _recorded_path(self, path: str, turn: NumberedTurn) -> str:
        return os.path.normpath(os.path.join(turn.original.turn.cwd, path))

    def _from_checkpoint(self, turn: NumberedTurn) -> Evidence:
        calls = writing_calls(turn.original, open_subagents=False)
        checkpoint, missing = self._checkpoint(turn)
        edits: dict[str, list[ToolCall]] = {}
        after_shell, others = set(), []
        for call in calls:
            path = self._recorded_path(call.outcome.file_path or call.arguments.file, turn)
            if call.name not in EDITING or call.state != "done":
                others.append(call)
            elif not self._is_claudes(os.path.realpath(path)):
                if path not in edits and others:
                    after_shell.add(path)
                edits.setdefault(path, []).append(call)
        if not edits and not others:
            return Evidence("edits" if checkpoint else "none")
        flaw = _flaw(self._recorded(turn))
        uncovered = [f"Its snapshots failed ({flaw})."] if flaw and self._recorded(turn) else []
        if checkpoint is None:
            return Evidence("none", (), (*uncovered, f"{missing[0].upper()}{missing[1:]}."))
        changes, doubts = [], []
        for path, on_file in edits.items():
            placed, backup = self.place(path, turn.original), checkpoint.backup(path)
            if backup is None or not backup.usable:
                why = "has deleted its backup" if backup else "made no backup"
                uncovered.append(f"Claude {why} of {placed}.")
                continue
            change = edited(self.workspace.store, placed, backup, on_file)
            changes.append(Authored(change, True))
            if not backup.existed and path in after_shell:
                doubts.append(
                    f"{placed} looks new, but a command before it may have moved an older one away."
                )
        uncovered += beyond_checkpoints(others)
        coverage: Coverage = "none" if edits and not changes else "edits"
        return Evidence(coverage, tuple(changes), tuple(uncovered), tuple(doubts))

    def _count_lines(self, changes: list[Change]) -> tuple[FileChange, ...]:
        totals: dict[str, tuple[int, int]] = {}
        for number, change in enumerate(changes):
            if all(state is None or is_folder(state) for state in (change.before, change.after)):
                continue
            added = removed = 0
            if number < _MOST_COUNTED:
                added, removed = count_changes(
                    *(text_of_state(self.workspace.store, s) for s in change[1:3])
                )
            so_far = totals.get(change.path, (0, 0))
            totals[change.path] = (so_far[0] + added, so_far[1] + removed)
        return tuple(FileChange(path, *lines) for path, lines in sorted(totals.items()))


def _flaw(observations: list[Observation]) -> str:
    """Why these are not a whole record of a turn."""
    failed = next((seen.reason for seen in observations if seen.moment == "error"), "")
    if failed or not observations or observations[0].moment != "start":
        return failed or "recording began after the turn did"
    if len({seen.workspace for seen in observations}) > 1:
        return "it ran in more than one workspace"
    return ""
