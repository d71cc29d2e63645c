"""What a transcript tells of edits whose bytes were not kept.

It is for reading only: Claude's recorded patches drop carriage returns and turn tabs into spaces.
"""

from collections.abc import Sequence
from itertools import groupby

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.deltas.by_checkpoint import recorded_path
from turnback.engine.files.deltas.writers import writing_calls
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.diffs import Edit
from turnback.storage.snapshots.shown import Shown, ShownHunk
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.patches import patches_of
from turnback.storage.transcripts.tool_names import EDITING


def edits_told(files: BranchFiles, turn: NumberedTurn) -> dict[str, list[ToolCall]]:
    """The edit calls that succeeded, subagents' included, by the path that each one changed."""
    calls: dict[str, list[ToolCall]] = {}
    may_have_written = turn.as_run.writes or turn.as_filed.writes
    for call in writing_calls(turn.original, open_subagents=True) if may_have_written else ():
        named = call.outcome.file_path or call.arguments.file
        if named and call.name in EDITING and call.state == "done":
            path = recorded_path(named, turn)
            if not files.reader.is_claudes(path):
                calls.setdefault(files.reader.place(path, turn.original), []).append(call)
    return calls


def creates(call: ToolCall) -> bool:
    return call.outcome.type == "create"


def show_told(calls: Sequence[ToolCall]) -> Shown:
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
            hunks.append(ShownHunk("", tuple(edits), excerpt=excerpt))
    without_lines = ShownHunk("", about="The transcript does not tell which lines changed")
    return Shown(old, new, hunks or [without_lines], numbers=numbers)
