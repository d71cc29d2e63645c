"""A look at a workspace while commands still run in it, for one of them that needs its own work.

In `sed -i s/a/b/ f && turnback commit --mine`, no hook has yet seen what `sed` did. The look goes
into the log of every running command, whichever session's, and stands in for its close until that
comes. So a line that two commands can have written is in doubt now, as it will be afterwards.
"""

import os
import time

from turnback.engine.recording.looks import Looker, changed_earlier_than, with_others_parts
from turnback.storage.claude.processes import live_sessions, seconds_running
from turnback.storage.snapshots import turn_log
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.workspace import open_calls
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.open_calls import OpenCall

_ROUNDING = 1.1  # seconds by which a process can be older than `ps` says


def look_at_running_commands(looker: Looker, workspace: Workspace, caller: str) -> None:
    """Records what each running command has done so far.

    It runs in the shell of session `caller`.
    """
    shell_began = _start_of_shell()
    with workspace.lock("snapshot"):
        for call in _running(looker, workspace, caller):
            _look(looker, workspace, call, shell_began if call.session == caller else 0)


def _running(looker: Looker, workspace: Workspace, caller: str) -> list[OpenCall]:
    """Returns the commands that are running in the workspace, less those that await permission.

    The caller's come first, so that lines in doubt are its `unsure` ones, and get named.
    """
    processes = live_sessions(looker.folders.claude)
    waiting = {session for session, one in processes.items() if one.status == "waiting"} - {caller}
    calls = sorted(open_calls.listed(workspace), key=lambda call: call.session != caller)
    return [call for call in calls if call.by_subagent or call.session not in waiting]


def _start_of_shell() -> float:
    """Returns when the agent's shell that runs this process began, or 0 if that is not known.

    Claude makes each command's shell a session leader, which is how the shell is found.
    """
    asked, age = time.time(), seconds_running(os.getsid(0))
    return 0 if age is None else asked - age - _ROUNDING


def _look(looker: Looker, workspace: Workspace, call: OpenCall, not_before: float) -> None:
    """Snapshots the workspace into the log of one command that is still running.

    A file last saved earlier than `not_before` is not the command's work: it was still waiting
    then.
    """
    log = turn_log.read_logs(workspace.data, [call.prompt_id])
    opens = [seen for seen in log if seen.moment == "open" and seen.call == call.call]
    if not opens:  # its log was pruned
        return
    opened = opens[-1]
    took = time.time() - max(opened.time, not_before)
    look = Observation("look", 0, workspace.root, call.call, took=max(round(took, 3), 0.001))
    look = looker.with_snapshot(workspace, look, call.command, call.cwd)
    if not_before > opened.time:
        look = look._replace(not_by_call=changed_earlier_than(workspace, opened, look, not_before))
    look = with_others_parts(workspace, call.prompt_id, log[0], opened, look, call.command)
    turn_log.append(workspace.data, call.prompt_id, look._replace(time=time.time()))
