"""What a transcript tells of edits whose bytes were not kept.

It is for reading only: Claude's recorded patches drop carriage returns and turn tabs into spaces.
"""

from collections.abc import Sequence
from itertools import groupby

from turnback.storage.text.diff import Diff
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.patches import patches_of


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
