"""A file's diff as the commands print it: as JSON, as text to read, or as a patch."""

import os
import sys
from collections.abc import Iterator, Sequence

from turnback.engine.files.diff import FileDiff
from turnback.engine.files.moved_files import with_moves
from turnback.engine.files.transcript_patches import patch_of_calls
from turnback.engine.files.versions.writer import names_of
from turnback.engine.managing.masking import masked
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.strings import harmless
from turnback.storage.text.diff import Diff
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.patches import git_patch
from turnback.tui.wording import writer_fields

_BY = {
    "agent": "",
    "unsure": ", maybe not the agent's",
    "git": ", brought in by git",
    "unknown": ", author unknown",
}
_UNDONE = {"no": "", "partly": ", partly undone", "yes": ", undone"}


def diff_fields(store: ObjectStore, diff: FileDiff) -> dict[str, object]:
    """Describe one changed file, with its authors and its hunks, for `diff --json`."""
    shown, out = diff.diff(store), diff.hunks_out(store)
    hunks = [
        {
            "id": hunk.id or None,
            "lines": list(shown.signed(hunk.edits, hunk.extent)) if hunk.edits else [],
            "about": hunk.about,
            "undone": out.get(hunk.id, "no"),
        }
        for hunk in shown.hunks
    ]
    added, removed = shown.counts
    return {
        "path": diff.path,
        "change": diff.verb,
        "added": added,
        "removed": removed,
        "by": diff.by,
        "others": list(map(writer_fields, diff.other_writers)),
        "exact": diff.change.is_recorded,
        "undone": diff.undone,
        "hunks": hunks,
    }


def readable(store: ObjectStore, diff: FileDiff) -> Iterator[str]:
    """Yield one file's diff for a person to read, safe to print, and then an empty line."""
    shown, undone = diff.diff(store), diff.hunks_out(store)
    yield _printable(_file_heading(diff))
    for index, hunk in enumerate(shown.hunks):
        yield _printable(_hunk_heading(shown, hunk) + _UNDONE[undone.get(hunk.id, "no")])
        if hunk.edits:
            for line in shown.signed(hunk.edits, shown.around(index)):
                yield _printable(line.removesuffix("\r"))
    yield ""


def _file_heading(diff: FileDiff) -> str:
    """The line above a file's hunks, such as "━━ cart.py (modified, undone, brought by git)"."""
    remarks = _UNDONE[diff.undone]
    remarks += f", by {names_of(diff.other_writers)}" if diff.other_writers else _BY[diff.author]
    if not diff.change.is_recorded:
        remarks += ", known only from the transcript"
    return f"━━ {diff.path} ({diff.verb}{remarks})"


def _hunk_heading(shown: Diff, hunk: Hunk) -> str:
    """The line above a hunk, with its line number and the id that `--hunk` takes."""
    number = shown.first_line(hunk)
    parts = [f"hunk {hunk.id}" if hunk.id else "", hunk.about, f"line {number}" if number else ""]
    return f"@@ {', '.join(filter(None, parts))}"


def _printable(line: str) -> str:
    """Show control characters and newlines as symbols, so that a line prints as one line."""
    return harmless(line).replace("\n", "␊")


def write_patch(store: ObjectStore, diffs: Sequence[FileDiff]) -> list[Notice]:
    """Write a patch for `git apply` to stdout, and return a notice of the files that it lacks.

    Files that cannot be applied come first, as comments, which `git apply` passes over. Likely
    secrets are masked in the comments, since those can show files outside the project.
    """
    outside = [diff for diff in diffs if os.path.isabs(diff.path)]
    inside = with_moves(store, [diff for diff in diffs if not os.path.isabs(diff.path)])
    entries = [*outside, *inside]
    patches = _patches_by_path(store, inside)
    comments = _as_comments(store, [diff for diff in entries if diff.path not in patches])
    sys.stdout.buffer.write(masked(comments).encode())
    sys.stdout.buffer.writelines(patches.values())
    sys.stdout.flush()
    left_out = [diff.path for diff in entries if not patches.get(diff.path)]
    return [Kind.NOT_IN_PATCH.about(*left_out)] if left_out else []


def _patches_by_path(store: ObjectStore, diffs: Sequence[FileDiff]) -> dict[str, bytes]:
    """Make a patch of each file whose bytes are recorded, or if none is, of the transcript's edits.

    The two kinds are never mixed: a patch from the transcript may not fit, and one hunk that fails
    makes `git apply` refuse them all.
    """
    if exact := [diff for diff in diffs if diff.change.is_recorded]:
        return {diff.path: git_patch(store, diff.change, diff.moved_from) for diff in exact}
    from_calls = ((diff.path, patch_of_calls(diff.path, diff.calls)) for diff in diffs)
    return {path: patch for path, patch in from_calls if patch}


def _as_comments(store: ObjectStore, diffs: Sequence[FileDiff]) -> str:
    """Put `#` before each line of some diffs, so that a patch shows but does not apply them."""
    lines = (line for diff in diffs for line in readable(store, diff))
    return "".join(f"# {line}".rstrip(" ") + "\n" for line in lines)
