"""A diff without the lines in which only white space changed, as `git diff -w` shows it."""

from collections.abc import Iterator
from typing import NamedTuple

from turnback.storage.text.diff import Diff
from turnback.storage.text.line_diff import Edit, counts, diff_lines


class Visible(NamedTuple):
    """What is left of a hunk."""

    edits: tuple[Edit, ...]
    hidden: int  # lines, which now count as unchanged

    @property
    def is_all_hidden(self) -> bool:
        return bool(self.hidden) and not self.edits


def less_white_space(diff: Diff) -> dict[str, Visible]:
    """By each hunk's id. A change of encoding would look like white space, so it hides nothing."""
    if len(set(diff.encodings)) > 1:
        return {hunk.id: Visible(hunk.edits, 0) for hunk in diff.hunks}
    visible = {}
    for hunk in diff.hunks:
        edits = tuple(part for edit in hunk.edits for part in _changes_of_text(diff, edit))
        added, _ = counts(hunk.edits)
        still_added, _ = counts(edits)
        visible[hunk.id] = Visible(edits, added - still_added)
    return visible


def _changes_of_text(diff: Diff, edit: Edit) -> Iterator[Edit]:
    old = [_squeezed(line) for line in diff.old[edit.old_start : edit.old_end]]
    new = [_squeezed(line) for line in diff.new[edit.new_start : edit.new_end]]
    for part in diff_lines(old, new):
        yield Edit(
            edit.old_start + part.old_start,
            edit.old_start + part.old_end,
            edit.new_start + part.new_start,
            edit.new_start + part.new_end,
        )


def _squeezed(line: str) -> bytes:
    """Only ASCII's white space goes, so a no-break space stays a change."""
    return b"".join(line.encode(errors="replace").split()) + b"\n"
