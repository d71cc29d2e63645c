"""An edit call as diff lines, for showing."""

from collections.abc import Sequence

from turnback.storage.strings import split_lines
from turnback.storage.text.line_diff import signed_lines
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tools import Patch


def patches_of(call: ToolCall) -> Sequence[Patch]:
    """Where Claude recorded none, they are made from the call's input, and start at line 0."""
    if call.outcome.structured_patch:
        return call.outcome.structured_patch
    if (content := call.arguments.content) is not None:
        return [Patch(1, 1, tuple(f"+{line}" for line in split_lines(content)))]
    edits = call.arguments.replacements
    return [Patch(0, 0, tuple(signed_lines(edit.old_string, edit.new_string))) for edit in edits]
