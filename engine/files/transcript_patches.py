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
from turnback.storage.transcripts.tools import Patch


def patch_of_calls(path: str, calls: Sequence[ToolCall]) -> bytes:
    """Makes a patch for `git apply` out of the transcript's patches for the edits to one file.

    It is empty if any of those would write other bytes than its call did.
    """
    if not all(map(_has_faithful_patch, calls)):
        return b""
    return b"".join(_patch_of_call(path, call) for call in calls)


def _has_faithful_patch(call: ToolCall) -> bool:
    """Whether the transcript's patch for an edit can be trusted to write the bytes that it did.

    It needs line numbers, which only a recorded patch or a new file has. And it must not have lost
    a tab, a carriage return, bytes that are not UTF-8, or a secret that was masked.
    """
    patches = patches_of(call)
    creates_file = call.outcome.type == "create" and bool(patches)
    if not (call.outcome.structured_patch or creates_file) or _loses_whitespace(call):
        return False
    lines = (line for patch in patches for line in patch.lines)
    return not any("\ufffd" in line or "\n" in line or MASK in line for line in lines)


def _loses_whitespace(call: ToolCall) -> bool:
    """Whether an edit's input has a tab or a carriage return, which Claude's patches do not keep.

    A whole file's content counts only if Claude recorded a patch. Otherwise it is used as it is.
    """
    given = call.arguments
    texts = [text for edit in given.replacements for text in (edit.old_string, edit.new_string)]
    if call.outcome.structured_patch:
        texts.append(given.content or "")
    return any("\t" in text or "\r" in text for text in texts)


def _patch_of_call(path: str, call: ToolCall) -> bytes:
    """Writes one edit from the transcript as a patch in git's format.

    A new file's patch is made from its content, so a missing final newline has to be marked here.
    """
    patches, content, kind = patches_of(call), call.arguments.content, call.outcome.type
    hunks = [(patch.old_start, patch.new_start, patch.lines) for patch in patches]
    if not call.outcome.structured_patch and content and not content.endswith("\n"):
        lines = [line for patch in patches for line in patch.lines]
        hunks = [(1, 1, (*lines, NO_NEWLINE))]
    existed, exists = kind != "create", kind != "delete"
    return told_patch(path, existed, exists, hunks)


def diff_of_calls(calls: Sequence[ToolCall]) -> Diff:
    """Makes a diff to show for a file whose bytes were not kept, from the transcript's patches.

    The patches come one after another, each as a hunk. The diff's two texts hold only their lines.
    """
    old, new = _Excerpts(), _Excerpts()
    hunks = []
    for call in calls:
        for patch in patches_of(call):
            if hunk := _add_patch(patch, old, new):
                hunks.append(hunk)
    without_lines = Hunk("", about="The transcript does not say which lines changed")
    return Diff(old.lines, new.lines, hunks or [without_lines], numbers=(old.numbers, new.numbers))


class _Excerpts:
    """One side of a diff that has only some passages of a file, with each line's number there."""

    def __init__(self) -> None:
        """Starts one side of a diff with no lines, to which patches then add theirs."""
        self.lines: list[str] = []
        self.numbers: list[int] = []

    def number_from(self, first: int) -> None:
        """Gives line numbers, counting from `first`, to the lines that have none yet.

        If `first` is not positive, the patch did not say where they are, and all get 0.
        """
        for offset in range(len(self.lines) - len(self.numbers)):
            self.numbers.append(first + offset if first > 0 else 0)


def _add_patch(patch: Patch, old: _Excerpts, new: _Excerpts) -> Hunk | None:
    """Appends a patch's lines to the two sides of a diff, and returns the hunk that shows them.

    None if the patch changes no line.
    """
    old_start, new_start = len(old.lines), len(new.lines)
    edits = []
    signed = [line for line in patch.lines if not line.startswith("\\")]
    for is_changed, run in groupby(signed, lambda line: line.startswith(("+", "-"))):
        old_at, new_at = len(old.lines), len(new.lines)
        for line in run:
            if not line.startswith("+"):
                old.lines.append(line[1:])
            if not line.startswith("-"):
                new.lines.append(line[1:])
        if is_changed:
            edits.append(Edit(old_at, len(old.lines), new_at, len(new.lines)))
    old.number_from(patch.old_start)
    new.number_from(patch.new_start)
    excerpt = Edit(old_start, len(old.lines), new_start, len(new.lines))
    return Hunk("", tuple(edits), excerpt=excerpt) if edits else None
