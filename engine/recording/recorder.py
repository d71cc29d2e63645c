"""Snapshots around a turn and its tool calls, driven by Claude's hook events.

`hook.py` runs this in a fresh process for every event, so it imports as little as it can.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from turnback.engine.guard import Guard
from turnback.engine.recording.looks import (
    Looker,
    changed_earlier_than,
    command_in,
    times_of_edited,
    with_others_parts,
)
from turnback.engine.recording.other_sessions import announce_edit
from turnback.engine.recording.problems import log_problem
from turnback.engine.recording.stopped_turns import end_stopped_turns, note_what_runs
from turnback.storage.errors import Failure, explain
from turnback.storage.files import is_plain_name
from turnback.storage.folders import Folders
from turnback.storage.git.repository import git_folder, main_checkout, read_head
from turnback.storage.progress import Progress, unwatched
from turnback.storage.snapshots import turn_log
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.state import LeftOut, State, parents_of, unknown, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation, Occasion
from turnback.storage.transcripts.tool_names import DELEGATING, EDITING, READING
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.spelling import fold

MOMENTS: dict[str, Occasion] = {
    "UserPromptSubmit": "start",
    "PreToolUse": "open",
    "PostToolUse": "close",
    "PostToolUseFailure": "close",
    "Stop": "end",
    "StopFailure": "end",
}
WRITING_TOOLS = f"^(?!(?:{'|'.join(sorted(READING | DELEGATING))})$).*"  # a hook matcher
HOOK_TIMEOUT = 600
_HOOK_DELAY = 1.5  # seconds that may pass between a call's end and its hook's first look


def matcher_for(event: str) -> str | None:
    """Returns the pattern of tools that a hook event is recorded for, or None if it has no tool."""
    return WRITING_TOOLS if MOMENTS[event] in ("open", "close") else None


class Recorder:
    """Turns Claude's hook events into observations of the files, in each turn's log."""

    def __init__(
        self,
        folders: Folders,
        limits: Limits,
        directory: str | None = None,
        guard: Guard | None = None,
        progress: Progress = unwatched,
        halted_by: str = "",
    ) -> None:
        """Sets up a recorder for sessions in `directory`, or else in each event's own directory.

        `halted_by` is a mistake in the config. With one, no file is looked at, each turn's log says
        why, and undo falls back to Claude's checkpoints.
        """
        self.halted_by = halted_by
        self.folders = folders
        self.limits = limits
        self.directory = directory
        self.guard = guard
        self.progress = progress
        self.root = ""  # the workspace of the latest event

    @property
    def _looker(self) -> Looker:
        return Looker(self.folders, self.limits, self.progress)

    def record(self, event: Mapping[str, Any]) -> str | None:
        """Looks at the files for one hook event, and adds what it saw to the turn's log.

        It never raises, since a hook must not get in an agent's way. A failure is logged, and its
        reason is returned.
        """
        arrived = time.time()
        workspace = None
        try:
            moment = _moment_to_record(event)
            if moment is None:
                return None
            prompt_id = event.get("prompt_id") or ""
            if not is_plain_name(prompt_id):
                raise ValueError("this Claude Code is too old to send a prompt_id to hooks")
            self.root = self._root(prompt_id, event)
            workspace = Workspace(self.folders.data, self.root)
            if self.halted_by:
                raise Failure(f"the config has a mistake: {self.halted_by}")
            end_stopped_turns(self._looker, workspace, event)
            with workspace.lock("snapshot"):
                self._observe(workspace, prompt_id, moment, event, arrived)
        except Exception as error:
            with suppress(Exception):
                if workspace:
                    failed = Observation("error", arrived, workspace.root, reason=explain(error))
                    turn_log.append(self.folders.data, prompt_id, failed)
            log_problem(self.folders, error)
            return explain(error)
        return None

    def _root(self, prompt_id: str, event: Mapping[str, Any]) -> str:
        """Returns the root of the workspace to record an event in.

        An agent can `cd` anywhere, so a turn keeps the workspace that it began in.
        """
        for seen in self._log(prompt_id):
            if seen.workspace:
                return seen.workspace
        project, here = workspace_root(self.directory or event["cwd"]), workspace_root(event["cwd"])
        # Claude's project directory stays put when a session enters one of its worktrees.
        is_in_worktree = here != project and main_checkout(here) == main_checkout(project)
        return here if is_in_worktree else project

    def _log(self, prompt_id: str) -> list[Observation]:
        return turn_log.read_logs(self.folders.data, [prompt_id])

    def _observe(
        self,
        workspace: Workspace,
        prompt_id: str,
        moment: Occasion,
        event: Mapping[str, Any],
        arrived: float,
    ) -> None:
        """Appends one observation to the turn's log. Call it holding the "snapshot" lock.

        A turn's edges also note git's HEAD. A call's close also notes how long the call ran, and
        which changes were not its own. `arrived` is when the event reached the hook.
        """
        seen = _blank_observation(moment, workspace, event)
        log = self._log(prompt_id)
        opened = _last_open(log, seen.call)
        if event.get("tool_name") in EDITING:
            seen = seen._replace(files=self._edited_file(workspace, event, opened))
        else:
            seen = self._looker.with_snapshot(workspace, seen, command_in(event), event["cwd"])
        seen = seen._replace(changed_at=times_of_edited(workspace, log, seen))
        if moment == "open" and seen.tree:
            elsewhere = _unrecorded_workspace(workspace, seen.whole, event["cwd"])
            seen = seen._replace(elsewhere=elsewhere)
        if moment in ("start", "end"):
            seen = seen._replace(head=read_head(workspace.root))
        elif moment == "close" and opened:
            seen = self._with_duration(workspace, prompt_id, opened, seen, event, arrived)
            seen = with_others_parts(workspace, prompt_id, log[0], opened, seen, command_in(event))
        turn_log.append(self.folders.data, prompt_id, seen._replace(time=time.time()))
        note_what_runs(workspace, prompt_id, seen, event)
        if moment == "close" and seen.files:
            announce_edit(self.folders.data, prompt_id)

    def _with_duration(
        self,
        workspace: Workspace,
        prompt_id: str,
        opened: Observation,
        close: Observation,
        event: Mapping[str, Any],
        arrived: float,
    ) -> Observation:
        """Returns a call's closing observation with how long the call ran.

        Where Claude reports the duration, changes from before the call really began are set apart
        too.
        """
        took = arrived - opened.time
        if isinstance(duration := event.get("duration_ms"), int | float):
            took = duration / 1000
            began = arrived - took - _HOOK_DELAY
            close = self._allow_for_wait(workspace, prompt_id, opened, close, event, began)
        return close._replace(took=max(round(took, 3), 0.001))

    def _edited_file(
        self, workspace: Workspace, event: Mapping[str, Any], opened: Observation | None
    ) -> dict[str, State | None]:
        """Stores the file that an edit tool names, and returns the states of all that it may touch.

        Those are the file's folders, its other spellings, and last the file itself. A file that the
        config forbids is not read, and its state is unknown.
        """
        given = event["tool_input"]
        path = os.path.expanduser(given.get("file_path") or given["notebook_path"])
        path = os.path.join(event["cwd"], path)
        real = os.path.realpath(self.guard.redirect(path) if self.guard else path)
        path = workspace.locate(real)
        others = _other_spellings(path, os.path.basename(real), opened)
        folders = [] if os.path.isabs(path) else parents_of(path)
        if any(map(self.limits.forbids, (*folders, path))):
            return {path: unknown(LeftOut.NEVER, time.time_ns())}
        return {name: workspace.observe(name) for name in (*folders, *others, path)}

    def _allow_for_wait(
        self,
        workspace: Workspace,
        prompt_id: str,
        opened: Observation,
        close: Observation,
        event: Mapping[str, Any],
        began: float,
    ) -> Observation:
        """Keeps what a person saved while a call waited for permission out of the call's changes.

        A call's window opens before Claude asks for permission, and no hook marks the answer. For a
        command, files last written before it `began` are marked in the returned `close`. For an
        edit, a new opening is logged, with the file as the tool found it.
        """
        if opened.time >= began:
            return close
        if close.tree and opened.tree:
            return close._replace(not_by_call=changed_earlier_than(workspace, opened, close, began))
        if close.files and (before := _before_edit(workspace, close.files, opened, event)):
            reopened = opened._replace(files=before, time=time.time())
            turn_log.append(self.folders.data, prompt_id, reopened)
        return close


def _moment_to_record(event: Mapping[str, Any]) -> Occasion | None:
    """Returns which moment of a turn a hook event marks, or None if it needs no look at files."""
    moment = MOMENTS.get(event["hook_event_name"])
    tool = event.get("tool_name", "")
    if moment is None or tool in READING or tool in DELEGATING:
        return None
    if tool in EDITING and event["hook_event_name"] == "PostToolUseFailure":
        return None  # it wrote nothing, so whatever changed meanwhile is not its doing
    return moment


def _blank_observation(
    moment: Occasion, workspace: Workspace, event: Mapping[str, Any]
) -> Observation:
    """Returns an observation with what the hook event itself tells, and nothing of the files."""
    seen = Observation(moment, 0, workspace.root, event.get("tool_use_id") or "")
    if event.get("agent_id"):  # a subagent's permission mode need not be the session's
        return seen
    return seen._replace(permission_mode=event.get("permission_mode") or "")


def _other_spellings(path: str, given_name: str, opened: Observation | None) -> list[str]:
    """Returns the other spellings of an edited file: as the call found it, and as it named it.

    A tool that is given `readme.md` for `README.md` may leave the file under either name.
    """
    as_given = os.path.join(os.path.dirname(path), given_name)
    at_open = list(opened.files)[-1:] if opened and opened.files else []
    return [name for name in (*at_open, as_given) if name != path and fold(name) == fold(path)]


def _last_open(log: list[Observation], call: str) -> Observation | None:
    """Returns the latest observation that opened a tool call. A call can be opened twice."""
    opens = (seen for seen in reversed(log) if seen.moment == "open" and seen.call == call)
    return next(opens, None)


def _unrecorded_workspace(workspace: Workspace, tree: str, cwd: str) -> str:
    """Returns the workspace that a command runs in if the snapshot `tree` lacks it, else "".

    That is a workspace outside this one, or a repository inside it that was left out. Undo cannot
    cover what the command does there, and has to say so.
    """
    there = workspace_root(cwd)
    if there == workspace.root:
        return ""
    path = workspace.relative(there)
    if os.path.isabs(path):
        return there
    is_left_out = git_folder(there) and unknown_reason(Trees(workspace.store).lookup(tree, path))
    return there if is_left_out else ""


def _before_edit(
    workspace: Workspace,
    files: dict[str, State | None],
    opened: Observation,
    event: Mapping[str, Any],
) -> dict[str, State | None] | None:
    """Returns the files of a call's opening, with the edited one as the Edit tool says it found it.

    The two differ if a person saved the file while the call waited for permission. None means that
    they do not differ, or that this cannot be told.
    """
    path, after = list(files.items())[-1]
    original = _original_text(event)
    files_at_open = opened.files or {}
    at_open = files_at_open.get(path)
    if original is None or after is None or at_open is None or unknown_reason(after):
        return None
    content, known = original.encode(), workspace.store.get(at_open.blob)
    if known.replace(b"\r\n", b"\n") == content or b"\0" in known:
        return None
    if b"\r\n" in known:  # the tool's copy has lost its CRs
        content = content.replace(b"\n", b"\r\n")
    return {**files_at_open, path: at_open._replace(blob=workspace.store.put(content))}


def _original_text(event: Mapping[str, Any]) -> str | None:
    """Returns the text that an edit tool says its file had before the edit, if it says."""
    response = event.get("tool_response")
    original = response.get("originalFile") if isinstance(response, dict) else None
    return original if isinstance(original, str) else None
