"""Telling a call that was never let run from one that ran and failed."""

import re

from msgspec import Struct

from turnback.storage.transcripts.records import decode_or
from turnback.storage.transcripts.tool_names import EDITING, READING

_REFUSED = (
    r"Permission to use .* has been denied|PreToolUse:\S+ hook |Claude requested permissions to "
    r"|This command requires approval|This Bash command contains multiple operations"
    r"|The user said no to this|The user doesn't want to proceed .* the user said:"
)
_STOPPED = "The user doesn't want to "


class _Decision(Struct):
    decision: str = ""


class _Denial(Struct, rename="camel"):
    tool_denial_kind: str | None = None
    tool_denial_before_run: bool | None = None
    permission_decision: _Decision | None = None


def was_denied(tool: str, error: str, record: bytes = b"") -> bool:
    """Whether a call that gave this error was refused before it ran, and so changed nothing.

    Newer records say so in their fields. Older ones, and the SDK's messages, have only the words of
    the error.
    """
    denial = decode_or(record, _Denial, _Denial())
    if denial.tool_denial_before_run or denial.permission_decision == _Decision("reject"):
        return True
    if denial.tool_denial_kind not in (None, "", "user-rejected"):
        return denial.tool_denial_kind != "interrupted"
    # An interrupt is worded as a rejection, though a command may have run for a while.
    if error.startswith(_STOPPED) and tool in EDITING | READING:
        return True
    return re.match(_REFUSED, error[:2000], re.DOTALL) is not None
