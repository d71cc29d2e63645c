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
MARKED = "utf-8-sig"  # UTF-8 with a byte order mark
NO_NEWLINE = "\\ No newline at end of file"


class Diff(NamedTuple):
    """The old and new lines of one file, decoded for showing, and the hunks between them."""

    old: Sequence[str]
    new: Sequence[str]
    hunks: Sequence[Hunk]
    unended: tuple[bool, bool] = (False, False)  # whether a side lacks its final newline
    numbers: tuple[Sequence[int], Sequence[int]] | None = None  # of an excerpt's lines
    encodings: tuple[str, str] = ("utf-8", "utf-8")

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of lines added and removed, over all hunks."""
        return counts([edit for hunk in self.hunks for edit in hunk.edits])

    def number(self, side: int, index: int) -> int:
        """The number to show for a line of the old side (0) or the new (1). 0 if it is not known.

        A diff that holds only excerpts of a file carries the true numbers of its lines.
        """
        return self.numbers[side][index] if self.numbers else index + 1

    def first_line(self, hunk: Hunk) -> int:
        """The number of the line where a hunk begins in the new text, or 0 if it has no line."""
        if not hunk.edits or not self.new:
            return 0
        return self.number(1, min(hunk.extent.new_start, len(self.new) - 1))

    def around(self, index: int, context: int = CONTEXT) -> Edit:
        """The lines to show for the hunk at `index`: its own, and some context on each side.

        Two hunks that are close share out the lines between them, so that no line is shown twice.
        """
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
        """Yield the stretch `within` as the lines of a unified diff that shows these edits."""
        for sign, side, index in signs(edits, within):
            lines = (self.old, self.new)[side]
            yield sign + lines[index]
            if self.unended[side] and index == len(lines) - 1:
                yield NO_NEWLINE


def diff_of(store: ObjectStore, change: Change, moved_from: str = "") -> Diff:
    """Make the diff that is shown for one path's change.

    For a file that moved, `change.before` is what `moved_from` held, and the first hunk is the
    move.
    """
    if not moved_from:
        return _diff_in_place(store, change)
    move = move_hunk(moved_from, change.path)
    if same(change.before, change.after):
        return Diff((), (), [move])
    diff = _diff_in_place(store, change)
    return diff._replace(hunks=[move, *diff.hunks])


def _diff_in_place(store: ObjectStore, change: Change) -> Diff:
    """Make the diff of a change, leaving aside any move. A created or deleted text is one edit."""
    _, before, after = change
    if not (_is_stored(store, before) and _is_stored(store, after)):
        return _diff_in_words(store, change, [])
    texts = Texts.read(store, before, after, most=MAX_DIFF_BYTES)
    hunks = hunks_of(store, change)
    if texts is None or not any(texts.contents):
        return _diff_in_words(store, change, hunks)
    old, new = texts.contents
    diff = diff_between(old, new, hunks)
    if are_files(before, after):
        return diff
    whole = (Edit(0, len(diff.old), 0, len(diff.new)),)
    return diff._replace(hunks=[hunk._replace(edits=whole) for hunk in hunks])


def _is_stored(store: ObjectStore, state: State | None) -> bool:
    """Whether the store has all that it takes to show a state. Only files and links need any."""
    return state is None or state.kind == "folder" or store.has(state.blob)


def _diff_in_words(store: ObjectStore, change: Change, hunks: list[Hunk]) -> Diff:
    """Make a diff that describes the two sides, for a change that has no lines to show.

    The hunks keep their ids, since a text that is too long to show can still be picked from.
    """
    about = f"{describe(store, change.before)} → {describe(store, change.after)}"
    ids = [hunk.id for hunk in hunks] or [""]
    return Diff((), (), [Hunk(name, about=about) for name in ids])


def diff_between(old: bytes, new: bytes, hunks: Sequence[Hunk]) -> Diff:
    """Decode two versions of a text for showing, with hunks that were already found."""
    return Diff(
        split_lines(decode_saved(old)),
        split_lines(decode_saved(new)),
        hunks,
        unended=(_is_unended(old), _is_unended(new)),
        encodings=(_encoding(old), _encoding(new)),
    )


def _is_unended(content: bytes) -> bool:
    """Whether a text lacks its final newline, which a diff has to point out."""
    return bool(content) and not content.endswith(b"\n")


def _encoding(content: bytes) -> str:
    """Name the encoding in which `decode_saved` reads the content, so a diff can tell a change."""
    try:
        content.decode(encoding := saved_encoding(content))
    except UnicodeDecodeError:
        return "cp1252"
    return encoding


def count_lines(store: ObjectStore, change: Change) -> tuple[int, int]:
    """Count the lines that a change adds and removes. Both are 0 if its diff shows no lines."""
    texts = Texts.read(store, change.before, change.after, most=MAX_DIFF_BYTES)
    return counts(diff_lines(*texts.lines)) if texts else (0, 0)


def describe(store: ObjectStore, state: State | None) -> str:
    """Describe what a path holds in a few words, for a diff that has no lines to show."""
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
    mode = "" if state.mode == ANY_MODE else f", mode {state.mode:o}"
    return f"{kind}, {size(length)}{mode}"
