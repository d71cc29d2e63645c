"""An edit call as diff lines, for showing."""

from collections.abc import Iterator, Sequence

from turnback.storage.diffs import Edit, diff_texts, signs, split_lines
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tools import Hunk


def patches_of(call: ToolCall) -> Sequence[Hunk]:
    """Where Claude recorded none, they are made from the call's input, and start at line 0."""
    if call.outcome.structured_patch:
        return call.outcome.structured_patch
    if (content := call.arguments.content) is not None:
        return [Hunk(1, 1, tuple(f"+{line}" for line in split_lines(content)))]
    edits = call.arguments.replacements
    return [Hunk(0, 0, tuple(signed_lines(edit.old_string, edit.new_string))) for edit in edits]


def signed_lines(old: str, new: str) -> Iterator[str]:
    diff = diff_texts(old, new)
    for sign, side, index in signs(diff.edits, Edit(0, len(diff.old), 0, len(diff.new))):
        yield sign + (diff.old, diff.new)[side][index]
