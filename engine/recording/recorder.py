"""Snapshots around a turn and its tool calls, driven by Claude's hook events.

`hook.py` runs this in a fresh process for every event, so it imports as little as it can.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from turnback.engine.guard import Guard
from turnback.engine.recording.other_sessions import announce_edit, edited_by_others
from turnback.storage.capture.git_state import record_git_state
from turnback.storage.capture.ignored_files import Aim
from turnback.storage.capture.walk import Progress, take_snapshots
from turnback.storage.errors import Failure, explain
from turnback.storage.files import append_private, is_plain_name
from turnback.storage.folders import Folders
from turnback.storage.git.repository import git_folder, main_checkout, read_head
from turnback.storage.shell_text import paths_named, throws_away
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
LOG = "hooks.log"
_LOG_LIMIT = 2**18
_HOOK_DELAY = 1.5  # seconds that may pass between a call's end and its hook's first look


def matcher_for(event: str) -> str | None:
    return WRITING_TOOLS if MOMENTS[event] in ("open", "close") else None


def private_folders(folders: Folders) -> list[str]:
    return [str(folders.cache), str(folders.config), str(folders.claude)]


class Recorder:
    def __init__(
        self,
        folders: Folders,
        limits: Limits,
        directory: str | None = None,
        guard: Guard | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.folders = folders
        self.limits = limits
        self.directory = directory
        self.guard = guard
        self.progress = progress
        self.root = ""  # the workspace of the latest event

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
        log = self._log(prompt_id)
        opened = _last_open(log, seen.call)
        command = str((event.get("tool_input") or {}).get("command", ""))
        if event.get("tool_name") in EDITING:
            seen = seen._replace(files=self._edited_file(workspace, event, opened))
        else:
            named = paths_named(command, workspace.root, os.path.realpath(event["cwd"]))
            aim = Aim(named, throws_away(command), moment == "close")
            private = private_folders(self.folders)
            tree, whole = take_snapshots(workspace, self.limits, private, self.progress, aim)
            state = record_git_state(workspace)
            seen = seen._replace(tree=tree, private=whole if whole != tree else "", git=state)
        seen = seen._replace(changed_at=_times_of_edited(workspace, log, seen))
        if moment == "open" and seen.tree:
            seen = seen._replace(
                elsewhere=_unrecorded_workspace(workspace, seen.whole, event["cwd"])
            )
        if moment in ("start", "end"):
            seen = seen._replace(head=read_head(workspace.root))
        elif moment == "close" and opened:
            took = arrived - opened.time
            if isinstance(duration := event.get("duration_ms"), int | float):
                began = arrived - (took := duration / 1000) - _HOOK_DELAY
                seen = self._allow_for_wait(workspace, prompt_id, opened, seen, event, began)
            seen = seen._replace(took=max(round(took, 3), 0.001))
            if opened.git and seen.git and (opened.git != seen.git or throws_away(command)):
                from turnback.engine.recording.through_git import with_gits_part  # seldom needed

                with suppress(Failure):  # as when the call has replaced the repository
                    seen = with_gits_part(workspace, log[0], opened, seen, command)
            if theirs := edited_by_others(workspace, prompt_id, opened, seen):
                seen = seen._replace(not_by_call=(*seen.not_by_call, *theirs))
        turn_log.append(self.folders.data, prompt_id, seen._replace(time=time.time()))
        if moment == "close" and seen.files:
            announce_edit(self.folders.data, prompt_id)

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
            early = [c.path for c in changes if _last_changed(workspace, c.path) < began]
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


def _times_of_edited(
    workspace: Workspace, log: list[Observation], now: Observation
) -> dict[str, float]:
    """A formatter hook runs beside ours, so its work is told apart later, by when it was done."""
    edited: set[str] = set()
    for seen in log:
        if seen.tree:
            edited.clear()
        elif seen.moment == "close" and seen.files:
            edited.add(list(seen.files)[-1])
    looked_at = edited if now.tree else edited.intersection(now.files or ())
    return {path: _last_changed(workspace, path) for path in looked_at}


def _last_changed(workspace: Workspace, path: str) -> float:
    """When a path last changed. For a deleted one, when the nearest folder above it did."""
    for candidate in (path, *reversed(parents_of(path)), ""):
        with suppress(OSError):
            return os.lstat(workspace.absolute(candidate)).st_ctime
    return time.time()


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


def log_problem(folders: Folders, error: BaseException) -> None:
    with suppress(OSError):
        path = folders.data / LOG
        if path.exists() and path.stat().st_size > _LOG_LIMIT:
            path.replace(path.with_suffix(".log.old"))
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {' '.join(explain(error).split())}\n"
        append_private(path, line.encode(errors="replace"))
