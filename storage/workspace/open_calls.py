"""A note for each command that has begun in a workspace and not returned.

No hook fires when a person interrupts a command or Claude is killed. These notes are how the next
look at the workspace, whoever takes it, finds such a command.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.files import is_plain_name, write_private
from turnback.storage.workspace.directory import Workspace


class OpenCall(NamedTuple):
    """A shell command that an agent has begun, and whose end has not been recorded."""

    call: str
    prompt_id: str
    session: str
    command: str
    cwd: str
    by_subagent: bool  # which may go on after its turn has ended


def note(workspace: Workspace, call: OpenCall) -> None:
    """Store that a command has begun, so that it is found even if it is interrupted."""
    if is_plain_name(call.call):
        write_private(_folder(workspace) / call.call, json.dumps(call).encode(), durable=False)


def forget(workspace: Workspace, call_id: str) -> None:
    """Remove the note that a command is running, once its end is recorded."""
    if is_plain_name(call_id):
        (_folder(workspace) / call_id).unlink(missing_ok=True)


def forget_prompts(workspace: Workspace, prompt_ids: Collection[str]) -> None:
    """Remove the notes of the running commands that belong to these prompts' turns."""
    for call in listed(workspace):
        if call.prompt_id in prompt_ids:
            forget(workspace, call.call)


def listed(workspace: Workspace) -> list[OpenCall]:
    """The commands that have begun in a workspace, and whose end has not been recorded.

    A note that cannot be read is passed over. Its turn then says that it has no end.
    """
    calls = []
    with suppress(OSError):
        for name in filter(is_plain_name, os.listdir(_folder(workspace))):
            with suppress(OSError, ValueError, TypeError):
                calls.append(OpenCall(*json.loads((_folder(workspace) / name).read_bytes())))
    return calls


def _folder(workspace: Workspace) -> Path:
    """The folder that holds one file for each command still running in the workspace."""
    return workspace.folder / "open-calls"
