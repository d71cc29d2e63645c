"""A diff without the lines in which only white space changed, as `git diff -w` shows it."""

from collections.abc import Iterator
from typing import NamedTuple

from turnback.storage.text.diff import Diff
from turnback.storage.text.line_diff import Edit, counts, diff_lines


class Visible(NamedTuple):
    """What is still shown of a hunk when changes of white space are hidden."""

    edits: tuple[Edit, ...]
    hidden: int  # how many lines changed only in white space

    @property
    def is_all_hidden(self) -> bool:
        """Whether the hunk changes nothing but white space."""
        return bool(self.hidden) and not self.edits


def less_white_space(diff: Diff) -> dict[str, Visible]:
    """Work out what is left of each hunk, by its id, when changes of white space are hidden.

    Nothing is hidden if the file's encoding changed, since that would pass for white space.
    """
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
    """Diff an edit's lines again without their white space, to find the parts that change text."""
    old = [_squeezed(line) for line in diff.old[edit.old_start : edit.old_end]]
    new = [_squeezed(line) for line in diff.new[edit.new_start : edit.new_end]]
    for part in diff_lines(old, new):
        yield part.shifted(edit.old_start, edit.new_start)


def _squeezed(line: str) -> bytes:
    """Remove a line's white space for comparing. A no-break space stays, and so is a change."""
    return b"".join(line.encode(errors="replace").split()) + b"\n"
