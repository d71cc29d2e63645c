"""A change as a person reads it: the lines of both sides, cut into hunks that can be picked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.storage.diffs import MAX_DIFF_BYTES, Edit, diff_lines, signs, split_lines
from turnback.storage.snapshots.hunks import hunks_of
from turnback.storage.snapshots.lines import Texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.text import size

CONTEXT = 3  # unchanged lines around a hunk
NO_NEWLINE = "\\ No newline at end of file"


class ShownHunk(NamedTuple):
    id: str  # empty if it cannot be picked
    edits: tuple[Edit, ...] = ()
    about: str = ""  # for what has no lines: a mode, a link, a binary or an empty file
    excerpt: Edit | None = None  # if only some lines around it are known, those

    @property
    def extent(self) -> Edit:
        first, last = self.edits[0], self.edits[-1]
        return Edit(first.old_start, last.old_end, first.new_start, last.new_end)


class Shown(NamedTuple):
    old: Sequence[str]
    new: Sequence[str]
    hunks: Sequence[ShownHunk]
    unended: tuple[bool, bool] = (False, False)  # whether a side lacks its final newline
    numbers: tuple[Sequence[int], Sequence[int]] | None = None  # for excerpts; 0 is not known

    @property
    def counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        edits = [edit for hunk in self.hunks for edit in hunk.edits]
        added = sum(edit.new_end - edit.new_start for edit in edits)
        return added, sum(edit.old_end - edit.old_start for edit in edits)

    def number(self, side: int, index: int) -> int:
        return self.numbers[side][index] if self.numbers else index + 1

    def first_line(self, hunk: ShownHunk) -> int:
        """Where a hunk begins in the new text, from 1. 0 if it has no place there."""
        if not hunk.edits or not self.new:
            return 0
        return self.number(1, min(hunk.extent.new_start, len(self.new) - 1))

    def around(self, index: int) -> Edit:
        """A hunk's lines and their context. What lies between two hunks goes to one of them."""
        hunk = self.hunks[index]
        if hunk.excerpt:
            return hunk.excerpt
        old_start, old_end, new_start, new_end = hunk.extent
        lead, trail = old_start, len(self.old) - old_end
        if index:
            lead = (old_start - self.hunks[index - 1].extent.old_end + 1) // 2
        if index + 1 < len(self.hunks) and self.hunks[index + 1].edits:
            trail = (self.hunks[index + 1].extent.old_start - old_end) // 2
        lead, trail = min(lead, CONTEXT), min(trail, CONTEXT)
        return Edit(old_start - lead, old_end + trail, new_start - lead, new_end + trail)

    def signed(self, edits: Sequence[Edit], within: Edit) -> Iterator[str]:
        for sign, side, index in signs(edits, within):
            lines = (self.old, self.new)[side]
            yield sign + lines[index]
            if self.unended[side] and index == len(lines) - 1:
                yield NO_NEWLINE


def show_change(store: ObjectStore, change: Change) -> Shown:
    """Both sides must be recorded. The ids are those that `hunks_of` gives."""
    hunks, texts = hunks_of(store, change), texts_of(store, change)
    if texts is None or not any(texts.contents):
        # A text that is too long to show can still have several hunks.
        about = f"{describe(store, change.before)} → {describe(store, change.after)}"
        return Shown((), (), [ShownHunk(hunk.id, about=about) for hunk in hunks])
    old, new = texts.lines
    shown = []
    for name, edit in hunks:
        if edit:
            shown.append(ShownHunk(name, _without_common_blanks(old, new, edit)))
        elif change.before and change.after and change.before.kind == change.after.kind:
            modes = f"mode {change.before.mode:o} → {change.after.mode:o}"
            shown.append(ShownHunk(name, about=modes))
        else:
            shown.append(ShownHunk(name, (Edit(0, len(old), 0, len(new)),)))
    was, now = (split_lines(content.decode(errors="replace")) for content in texts.contents)
    unended = [bool(content) and not content.endswith(b"\n") for content in texts.contents]
    return Shown(was, now, shown, (unended[0], unended[1]))


def texts_of(store: ObjectStore, change: Change) -> Texts | None:
    """Both sides, if they are texts that are short enough to show. No file counts as no text."""
    states = [s if s and s.kind != "folder" else None for s in (change.before, change.after)]
    present = [state for state in states if state]
    if any(s.kind != "file" or store.size(s.blob) > MAX_DIFF_BYTES for s in present):
        return None
    texts = Texts.of([store.get(state.blob) for state in present])
    if texts is None:
        return None
    contents = iter(texts.contents)
    return texts._replace(contents=[next(contents) if state else b"" for state in states])


def describe(store: ObjectStore, state: State | None) -> str:
    if state is None:
        return "nothing"
    if state.kind == "folder":
        return f"folder, mode {state.mode:o}"
    if state.kind == "unknown" or not store.has(state.blob):
        return "not recorded"
    if state.kind == "link":
        return f"link to {store.get(state.blob).decode(errors='replace')}"
    length = store.size(state.blob)
    if length > MAX_DIFF_BYTES:
        kind = "huge file"
    else:
        kind = "text" if Texts.of([store.get(state.blob)]) else "binary"
    return f"{kind}, {size(length)}" + (f", mode {state.mode:o}" if state.mode != ANY_MODE else "")


def _without_common_blanks(old: list[bytes], new: list[bytes], edit: Edit) -> tuple[Edit, ...]:
    """A hunk can span blank lines that did not change."""
    was, now = old[edit.old_start : edit.old_end], new[edit.new_start : edit.new_end]
    if set(was).isdisjoint(now):
        return (edit,)
    left, right = edit.old_start, edit.new_start
    return tuple(
        Edit(a + left, b + left, c + right, d + right) for a, b, c, d in diff_lines(was, now)
    )
