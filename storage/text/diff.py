"""A change as a person reads it: the lines of both sides, cut into hunks that can be picked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.storage.files import decode_saved, saved_encoding
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State, same
from turnback.storage.strings import size, split_lines
from turnback.storage.text.hunks import Hunk, hunks_of, move_hunk
from turnback.storage.text.line_diff import Edit, counts, diff_lines, signs
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts, are_files

CONTEXT = 3  # unchanged lines around a hunk
MARKED = "utf-8-sig"
NO_NEWLINE = "\\ No newline at end of file"


class Diff(NamedTuple):
    old: Sequence[str]
    new: Sequence[str]
    hunks: Sequence[Hunk]
    unended: tuple[bool, bool] = (False, False)  # whether a side lacks its final newline
    numbers: tuple[Sequence[int], Sequence[int]] | None = None  # for excerpts; 0 is not known
    encodings: tuple[str, str] = ("utf-8", "utf-8")  # `MARKED` is UTF-8 with a byte order mark

    @property
    def counts(self) -> tuple[int, int]:
        return counts([edit for hunk in self.hunks for edit in hunk.edits])

    def number(self, side: int, index: int) -> int:
        return self.numbers[side][index] if self.numbers else index + 1

    def first_line(self, hunk: Hunk) -> int:
        """Where a hunk begins in the new text, from 1. 0 if it has no place there."""
        if not hunk.edits or not self.new:
            return 0
        return self.number(1, min(hunk.extent.new_start, len(self.new) - 1))

    def around(self, index: int, context: int = CONTEXT) -> Edit:
        """A hunk's lines and their context. What lies between two hunks goes to one of them."""
        hunk = self.hunks[index]
        if hunk.excerpt:
            return hunk.excerpt
        old_start, old_end, new_start, new_end = hunk.extent
        lead, trail = old_start, len(self.old) - old_end
        if index and self.hunks[index - 1].edits:
            lead = (old_start - self.hunks[index - 1].extent.old_end + 1) // 2
        if index + 1 < len(self.hunks) and self.hunks[index + 1].edits:
            trail = (self.hunks[index + 1].extent.old_start - old_end) // 2
        lead, trail = min(lead, context), min(trail, context)
        return Edit(old_start - lead, old_end + trail, new_start - lead, new_end + trail)

    def signed(self, edits: Sequence[Edit], within: Edit) -> Iterator[str]:
        for sign, side, index in signs(edits, within):
            lines = (self.old, self.new)[side]
            yield sign + lines[index]
            if self.unended[side] and index == len(lines) - 1:
                yield NO_NEWLINE


def diff_of(store: ObjectStore, change: Change, moved_from: str = "") -> Diff:
    """With `moved_from`, `change.before` is what that path held, and the first hunk is the move."""
    if not moved_from:
        return _diff_in_place(store, change)
    move = move_hunk(moved_from, change.path)
    if same(change.before, change.after):
        return Diff((), (), [move])
    diff = _diff_in_place(store, change)
    return diff._replace(hunks=[move, *diff.hunks])


def _diff_in_place(store: ObjectStore, change: Change) -> Diff:
    _, before, after = change
    if not all(state.kind == "folder" or store.has(state.blob) for state in change[1:] if state):
        texts, hunks = None, [Hunk("")]
    else:
        texts, hunks = (
            Texts.read(store, before, after, most=MAX_DIFF_BYTES),
            hunks_of(store, change),
        )
    if texts is None or not any(texts.contents):
        # A text that is too long to show can still have several hunks.
        about = f"{describe(store, before)} → {describe(store, after)}"
        return Diff((), (), [Hunk(hunk.id, about=about) for hunk in hunks or [Hunk("")]])
    diff = diff_between(texts.contents[0], texts.contents[1], hunks)
    if are_files(before, after):
        return diff
    whole = (Edit(0, len(diff.old), 0, len(diff.new)),)
    return diff._replace(hunks=[hunk._replace(edits=whole) for hunk in hunks])


def diff_between(old: bytes, new: bytes, hunks: Sequence[Hunk]) -> Diff:
    """Two texts whose hunks are known."""
    return Diff(
        split_lines(decode_saved(old)),
        split_lines(decode_saved(new)),
        hunks,
        unended=(_is_unended(old), _is_unended(new)),
        encodings=(_encoding(old), _encoding(new)),
    )


def _is_unended(content: bytes) -> bool:
    return bool(content) and not content.endswith(b"\n")


def _encoding(content: bytes) -> str:
    """The one in which `decode_saved` reads it."""
    try:
        content.decode(encoding := saved_encoding(content))
    except UnicodeDecodeError:
        return "cp1252"
    return encoding


def count_lines(store: ObjectStore, change: Change) -> tuple[int, int]:
    """Those that its diff shows as added and removed."""
    texts = Texts.read(store, *change[1:], most=MAX_DIFF_BYTES)
    return counts(diff_lines(*texts.lines)) if texts else (0, 0)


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
        kind = "text" if Texts.of(store.get(state.blob)) else "binary"
    return f"{kind}, {size(length)}" + (f", mode {state.mode:o}" if state.mode != ANY_MODE else "")
