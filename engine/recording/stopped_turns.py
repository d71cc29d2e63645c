"""Ending the record of a turn whose command was interrupted, or whose Claude was killed.

No hook fires for either. The look before the command exists, so the next look at the workspace
ends the turn, whoever takes it: the session's next prompt, another session, or turnback itself.
"""

import time
from collections.abc import Mapping
from typing import Any

from turnback.engine.recording.looks import (
    Looker,
    command_in,
    last_changed,
    times_of_edited,
    with_others_parts,
)
from turnback.engine.recording.problems import log_problem
from turnback.storage.claude.processes import live_processes
from turnback.storage.errors import Failure
from turnback.storage.git.repository import read_head
from turnback.storage.snapshots import turn_log
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.workspace import open_calls
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.open_calls import OpenCall

Event = Mapping[str, Any]


def note_what_runs(workspace: Workspace, prompt_id: str, seen: Observation, event: Event) -> None:
    """Updates the workspace's list of open commands with what an observation opened or closed.

    A command that stays on the list shows later that its turn was stopped without any hook.
    """
    if seen.moment == "open" and seen.tree:
        session, by_subagent = event.get("session_id") or "", bool(event.get("agent_id"))
        call = OpenCall(seen.call, prompt_id, session, command_in(event), event["cwd"], by_subagent)
        open_calls.note(workspace, call)
    elif seen.moment == "close":
        open_calls.forget(workspace, seen.call)
    elif seen.moment == "end":
        for call in open_calls.listed(workspace):
            if call.prompt_id == prompt_id and not call.by_subagent:
                open_calls.forget(workspace, call.call)


def end_stopped_turns(looker: Looker, workspace: Workspace, event: Event | None = None) -> None:
    """Takes the closing snapshot for each turn that was interrupted or killed amid a command.

    Call it before a look or a plan, so that later changes do not count as that turn's. A hook
    passes its event. Failures are logged, and not raised.
    """
    try:
        if _stopped_calls(looker, workspace, event or {}):
            with workspace.lock("snapshot"):  # whoever held it may have ended them
                stopped = _stopped_calls(looker, workspace, event or {})
                for prompt_id in {call.prompt_id for call in stopped}:
                    _end_turn(looker, workspace, prompt_id, stopped)
    except (OSError, Failure) as error:
        log_problem(looker.folders, error)


def _stopped_calls(looker: Looker, workspace: Workspace, event: Event) -> list[OpenCall]:
    """Returns the open commands whose sessions are idle, are gone, or have a new prompt."""
    calls = [c for c in open_calls.listed(workspace) if c.prompt_id != event.get("prompt_id")]
    if not calls:
        return []
    at_work = {p.session_id for p in live_processes(looker.folders.claude) if p.is_amid_turn}
    if event.get("hook_event_name") == "UserPromptSubmit":
        at_work.discard(event.get("session_id", ""))
    return [call for call in calls if call.session not in at_work]


def _end_turn(
    looker: Looker, workspace: Workspace, prompt_id: str, stopped: list[OpenCall]
) -> None:
    """Logs a late end for one prompt whose command was stopped, and forgets its open commands."""
    log = turn_log.read_logs(workspace.data, [prompt_id])
    by_id = {call.call: call for call in stopped}
    opens = [seen for seen in log if seen.moment == "open" and seen.call in by_id]
    if opens:  # its log may have been pruned
        end = _late_end(looker, workspace, log, opens[-1], by_id[opens[-1].call])
        turn_log.append(workspace.data, prompt_id, end._replace(time=time.time()))
    open_calls.forget_prompts(workspace, [prompt_id])


def _late_end(
    looker: Looker,
    workspace: Workspace,
    log: list[Observation],
    opened: Observation,
    call: OpenCall,
) -> Observation:
    """Snapshots the workspace as the end of a turn that stopped amid the command `call`.

    The observation says when each file was last written, which tells a person's later save from the
    command's work.
    """
    end = Observation("end", 0, workspace.root, call.call, is_late=True)
    end = looker.with_snapshot(workspace, end, call.command, call.cwd)
    changes = Trees(workspace.store).diff(opened.whole, end.whole)
    written = {c.path: last_changed(workspace, c.path) for c in changes if c.after}
    end = end._replace(
        head=read_head(workspace.root), changed_at=times_of_edited(workspace, log, end) | written
    )
    return with_others_parts(workspace, call.prompt_id, log[0], opened, end, call.command)
