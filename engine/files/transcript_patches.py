"""What a transcript tells of edits whose bytes were not kept.

It is not exact: Claude's recorded patches drop carriage returns and turn tabs into spaces.
"""

from collections.abc import Sequence
from itertools import groupby

from turnback.storage.text.diff import NO_NEWLINE, Diff
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit
from turnback.storage.text.patches import told_patch
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.patches import patches_of


def patch_of_calls(path: str, calls: Sequence[ToolCall]) -> bytes:
    """For `git apply`. Empty if it is known that it would write something else than they did."""
    parts = []
    for call in calls:
        kind, given, patches = call.outcome.type, call.arguments, patches_of(call)
        texts = [text for e in given.replacements for text in (e.old_string, e.new_string)]
        texts += [given.content or ""] * bool(call.outcome.structured_patch)
        lines = [line for patch in patches for line in patch.lines]
        if (
            not (call.outcome.structured_patch or (kind == "create" and patches))
            or any("\t" in text or "\r" in text for text in texts)
            or any("\ufffd" in line or "\n" in line or MASK in line for line in lines)
        ):
            return b""
        hunks = [(patch.old_start, patch.new_start, patch.lines) for patch in patches]
        if not call.outcome.structured_patch and (given.content or "\n")[-1] != "\n":
            hunks = [(1, 1, (*lines, NO_NEWLINE))]
        parts.append(told_patch(path, kind != "create", kind != "delete", hunks))
    return b"".join(parts)


def diff_of_calls(calls: Sequence[ToolCall]) -> Diff:
    """The calls' patches, one after another."""
    old: list[str] = []
    new: list[str] = []
    numbers: tuple[list[int], list[int]] = ([], [])
    hunks = []
    for patch in (patch for call in calls for patch in patches_of(call)):
        old_start, new_start, edits = len(old), len(new), []
        lines = [line for line in patch.lines if not line.startswith("\\")]
        for is_changed, run in groupby(lines, lambda line: line.startswith(("+", "-"))):
            old_at, new_at = len(old), len(new)
            for line in run:
                old += [line[1:]] if line[:1] != "+" else []
                new += [line[1:]] if line[:1] != "-" else []
            edits += [Edit(old_at, len(old), new_at, len(new))] if is_changed else []
        for side, text, first in ((0, old, patch.old_start), (1, new, patch.new_start)):
            fresh = range(len(text) - len(numbers[side]))
            numbers[side].extend(first + offset if first > 0 else 0 for offset in fresh)
        if edits:
            excerpt = Edit(old_start, len(old), new_start, len(new))
            hunks.append(Hunk("", tuple(edits), excerpt=excerpt))
    without_lines = Hunk("", about="The transcript does not tell which lines changed")
    return Diff(old, new, hunks or [without_lines], numbers=numbers)
