"""An edit call as diff lines, for showing."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnback.storage.strings import split_lines
from turnback.storage.text.line_diff import signed_lines
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.transcripts.tools import Patch


def edits_in(call: ToolCall) -> list[ToolCall]:
    """Split a call into one copy for each file that it changed, with that file's outcome.

    A shell command can change several files. The list is empty if the transcript tells of none.
    """
    if diff := call.outcome.bash_edit_diff:
        return [replace(call, outcome=outcome) for outcome in diff.outcomes()]
    return [call] if call.name in EDITING and call.state == "done" else []


def patches_of(call: ToolCall) -> Sequence[Patch]:
    """Give the hunks to show for an edit call: those that Claude recorded, else from its input.

    The input does not say where a replacement lies, so such a hunk starts at line 0.
    """
    if call.outcome.structured_patch:
        return call.outcome.structured_patch
    if (content := call.arguments.content) is not None:
        return [Patch(1, 1, tuple(f"+{line}" for line in split_lines(content)))]
    edits = call.arguments.replacements
    return [Patch(0, 0, tuple(signed_lines(edit.old_string, edit.new_string))) for edit in edits]
