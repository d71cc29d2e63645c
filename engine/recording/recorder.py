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
    command_in,
    last_changed,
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
    return WRITING_TOOLS if MOMENTS[event] in ("open", "close") else None


class Recorder:
    def __init__(
        self,
        folders: Folders,
        limits: Limits,
        directory: str | None = None,
        guard: Guard | None = None,
        progress: Progress = unwatched,
        halted_by: str = "",
    ) -> None:
        """`halted_by` is a mistake in the config. With one, no file is looked at, each turn's log
        says why, and undo falls back to Claude's checkpoints."""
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
        """Never raises: a hook must not get in an agent's way. Returns why it failed, if it did."""
        arrived = time.time()
        workspace = None
        try:
            moment = MOMENTS.get(event["hook_event_name"])
            tool = event.get("tool_name", "")
            if moment is None or tool in READING or tool in DELEGATING:
                return None
            if tool in EDITING and event["hook_event_name"] == "PostToolUseFailure":
                return None  # it wrote nothing, so whatever changed meanwhile is not its doing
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
        """An agent can `cd` anywhere, so a turn keeps the workspace it began in."""
        if known := next((seen.workspace for seen in self._log(prompt_id) if seen.workspace), None):
            return known
        project, here = workspace_root(self.directory or event["cwd"]), workspace_root(event["cwd"])
        # Claude's project directory stays put when a session enters one of its worktrees.
        return (
            here if here != project and main_checkout(here) == main_checkout(project) else project
        )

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
        seen = Observation(moment, 0, workspace.root, event.get("tool_use_id") or "")
        if not event.get("agent_id"):  # a subagent can have a mode of its own
            seen = seen._replace(permission_mode=event.get("permission_mode") or "")
        log = self._log(prompt_id)
        opened = _last_open(log, seen.call)
        if event.get("tool_name") in EDITING:
            seen = seen._replace(files=self._edited_file(workspace, event, opened))
        else:
            seen = self._looker.with_snapshot(workspace, seen, command_in(event), event["cwd"])
        seen = seen._replace(changed_at=times_of_edited(workspace, log, seen))
        if moment == "open" and seen.tree:
            seen = seen._replace(
                elsewhere=_unrecorded_workspace(workspace, seen.whole, event["cwd"])
            )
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
        took = arrived - opened.time
        if isinstance(duration := event.get("duration_ms"), int | float):
            took = duration / 1000
            began = arrived - took - _HOOK_DELAY
            close = self._allow_for_wait(workspace, prompt_id, opened, close, event, began)
        return close._replace(took=max(round(took, 3), 0.001))

    def _edited_file(
        self, workspace: Workspace, event: Mapping[str, Any], opened: Observation | None
    ) -> dict[str, State | None]:
        """The file of an edit tool, last, after its folders and its other spellings.

        A tool that is given `readme.md` for `README.md` may leave the file under either name.
        """
        given = event["tool_input"]
        path = os.path.expanduser(given.get("file_path") or given["notebook_path"])
        path = os.path.join(event["cwd"], path)
        real = os.path.realpath(self.guard.redirect(path) if self.guard else path)
        path = workspace.locate(real)
        as_given = os.path.join(os.path.dirname(path), os.path.basename(real))
        earlier = list(opened.files)[-1:] if opened and opened.files else []
        others = [
            name for name in (*earlier, as_given) if name != path and fold(name) == fold(path)
        ]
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
        """A call's window opens before Claude asks for permission, and no hook marks the answer.

        What a person saved during that wait is told apart by the call's own duration.
        """
        if opened.time >= began:
            return close
        if close.tree and opened.tree:
            changes = Trees(workspace.store).diff(opened.whole, close.whole)
            early = [c.path for c in changes if last_changed(workspace, c.path) < began]
            return close._replace(not_by_call=tuple(early))
        if close.files and (before := _before_edit(workspace, close.files, opened, event)):
            reopened = opened._replace(files=before, time=time.time())
            turn_log.append(self.folders.data, prompt_id, reopened)
        return close


def _last_open(log: list[Observation], call: str) -> Observation | None:
    return next((s for s in reversed(log) if s.moment == "open" and s.call == call), None)


def _unrecorded_workspace(workspace: Workspace, tree: str, cwd: str) -> str:
    """The workspace of `cwd`, if it is another one, and lies outside or was left out."""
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
    """The file as an Edit found it, if the tool says so and that is not how its window opened."""
    path, after = list(files.items())[-1]
    response = event.get("tool_response")
    original = response.get("originalFile") if isinstance(response, dict) else None
    at_open = (opened.files or {}).get(path)
    if not isinstance(original, str) or after is None or at_open is None or unknown_reason(after):
        return None
    content, known = original.encode(), workspace.store.get(at_open.blob)
    if known.replace(b"\r\n", b"\n") == content or b"\0" in known:
        return None
    if b"\r\n" in known:  # the tool's copy has lost its CRs
        content = content.replace(b"\n", b"\r\n")
    return {**(opened.files or {}), path: at_open._replace(blob=workspace.store.put(content))}
