"""Refusing a tool call that would put the mask where a secret belongs.

Every `PreToolUse` hook imports this, so it stays light.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from turnback.storage.files import decode_saved
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.tool_names import PATH_FIELDS

_WHY = (
    f"{MASK} stands for a secret that was taken out of this conversation, and must not be "
    "written or run. Read the real value from its file, edit around it, or ask the user. "
    "If you mean this very text: an edit tool may write it in a file that already holds it, "
    "and a command can search for it without the brackets."
)


def refusal_of_mask(event: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a hook's answer that denies a tool call which would write or run the secret mask.

    The answer is empty if the call may go ahead. A file that already holds the mask is a text about
    the mask, or a masked one, and may be edited.
    """
    given = event.get("tool_input") or {}
    if not _brings_mask(given):
        return {}
    files = [given[field] for field in PATH_FIELDS if isinstance(given.get(field), str)]
    cwd = event.get("cwd") or ""
    if "command" not in given and all(_holds_mask(cwd, file) for file in files):
        return {}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": _WHY}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _brings_mask(given: object) -> bool:
    """Whether a tool's input has the mask anywhere but in the text that an edit replaces."""
    if isinstance(given, dict):
        return any(_brings_mask(value) for name, value in given.items() if name != "old_string")
    if isinstance(given, list):
        return any(map(_brings_mask, given))
    return isinstance(given, str) and MASK in given


def _holds_mask(cwd: str, name: str) -> bool:
    """Whether the file that a tool call names already contains the secret mask."""
    path = os.path.join(cwd, os.path.expanduser(name))
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return MASK in decode_saved(file.read())
    return False
