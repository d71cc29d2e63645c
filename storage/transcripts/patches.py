"""An edit call as diff lines, for showing."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnback.storage.strings import split_lines
from turnback.storage.text.line_diff import signed_lines
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.transcripts.tools import Patch


def edits_in(call: ToolCall) -> list[ToolCall]:
    """The call once for each file that the transcript says it changed, with that file's outcome."""
    if diff := call.outcome.bash_edit_diff:
        return [replace(call, outcome=outcome) for outcome in diff.outcomes()]
    return [call] if call.name in EDITING and call.state == "done" else []


def patches_of(call: ToolCall) -> Sequence[Patch]:
    """Where Claude recorded none, they are made from the call's input, and start at line 0."""
    if call.outcome.structured_patch:
        return call.outcome.structured_patch
    if (content := call.arguments.content) is not None:
        return [Patch(1, 1, tuple(f"+{line}" for line in split_lines(content)))]
    edits = call.arguments.replacements
    return [Patch(0, 0, tuple(signed_lines(edit.old_string, edit.new_string))) for edit in edits]
