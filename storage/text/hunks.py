"""The parts of a change that can be picked one by one."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import Replacement, Texts, are_files, replaced, replacements
from turnback.storage.text.merge import merge

_BLANK_GAP = 2  # edits with no more blank lines than this between them are one hunk


class Hunk(NamedTuple):
    """A part of a change that can be picked. Its id is a hash of its path, lines and neighbours.

    So one edit has one id in a turn's diff and in its branch's, and the same lines that were
    written elsewhere have another.
    """

    id: str  # empty if it cannot be picked
    edits: tuple[Edit, ...] = ()
    about: str = ""  # describes a hunk with no lines: a mode, a link, a binary or an empty file
    excerpt: Edit | None = None  # the lines around the hunk, if the rest of the file is not known
    is_move: bool = False

    @property
    def extent(self) -> Edit:
        """The lines from the start of the hunk's first edit to the end of its last."""
        return extent_of(self.edits)


def extent_of(edits: Sequence[Edit]) -> Edit:
    """The lines from the start of the first edit to the end of the last, in both texts."""
    first, last = edits[0], edits[-1]
    return Edit(first.old_start, last.old_end, first.new_start, last.new_end)


def hunks_of(store: ObjectStore, change: Change) -> list[Hunk]:
    """Cut a change into the hunks that a person can undo, accept or reject one by one.

    A file that is created or deleted, a binary file, a link and a new mode are one hunk each.
    """
    path, before, after = change
    if before == after or not change.is_of_a_file:
        return []
    texts = Texts.read(store, before, after) if are_files(before, after) else None
    if not (texts and before and after):
        return [Hunk(_hunk_id(path, _identity(before), _identity(after)))]
    hunks = _with_twin_numbers(_text_hunks(path, *texts.lines))
    if before.mode != after.mode and ANY_MODE not in (before.mode, after.mode):
        about = f"mode {before.mode:o} → {after.mode:o}"
        hunks.append(Hunk(_hunk_id(path, about.encode()), about=about))
    return hunks


def _identity(state: State | None) -> bytes:
    """What stands for one version of a file in the id of a hunk that covers the whole file."""
    return f"{state.kind} {state.blob}".encode() if state else b""


def _text_hunks(path: str, old: list[bytes], new: list[bytes]) -> list[Hunk]:
    """Diff two versions of a text into hunks, each named by its lines and their neighbours."""
    hunks = []
    for edits in _grouped(old, diff_lines(old, new)):
        extent = extent_of(edits)
        old_text = b"".join(old[extent.old_start : extent.old_end])
        new_text = b"".join(new[extent.new_start : extent.new_end])
        hunks.append(Hunk(_hunk_id(path, old_text, new_text, *_neighbours(old, extent)), edits))
    return hunks


def _with_twin_numbers(hunks: list[Hunk]) -> list[Hunk]:
    """Tell hunks with the same id apart, by adding to each the number of its first old line.

    With a count in place of the line, undoing one twin would pass its id on to the next.
    """
    times = Counter(hunk.id for hunk in hunks)
    return [
        hunk._replace(id=f"{hunk.id}-{hunk.extent.old_start + 1}") if times[hunk.id] > 1 else hunk
        for hunk in hunks
    ]


def move_hunk(source: str, target: str) -> Hunk:
    """Make the hunk that stands for a file's move. It goes ahead of the hunks of its content."""
    name = _hunk_id(target, b"moved from", os.fsencode(source))
    return Hunk(name, about=f"moved from {source}", is_move=True)


def without_twin_number(name: str) -> str:
    """Strip from a hunk's id the line number that tells it from equal hunks in the same file.

    What is left stays the same when lines are added above the hunk.
    """
    return name.partition("-")[0]


def ids_of(store: ObjectStore, change: Change) -> set[str]:
    """The ids of all the hunks of a change."""
    return {hunk.id for hunk in hunks_of(store, change)}


def with_hunks(store: ObjectStore, change: Change, ids: Container[str]) -> State | None:
    """Build the file that results from making only the hunks with these ids to `change.before`."""
    hunks = hunks_of(store, change)
    chosen = [hunk for hunk in hunks if hunk.id in ids]
    if not chosen:
        return change.before
    if len(chosen) == len(hunks):
        return change.after
    texts = Texts.read(store, change.before, change.after)
    assert texts and change.before and change.after  # nothing else has several hunks
    has_new_mode = any(not hunk.edits for hunk in chosen)  # a text's only hunk with no lines
    mode = change.after.mode if has_new_mode else change.before.mode
    old, new = texts.lines
    return State("file", mode, texts.save(store, _content_with(old, new, chosen)))


def _content_with(old: list[bytes], new: list[bytes], hunks: list[Hunk]) -> bytes:
    """Apply some hunks of the diff from `old` to `new`, and leave the other old lines alone."""
    parts = [
        Replacement(edit.old_start, edit.old_end, tuple(new[edit.new_start : edit.new_end]))
        for hunk in hunks
        for edit in hunk.edits
    ]
    return replaced(old, parts)


def without_hunks(store: ObjectStore, change: Change, ids: set[str]) -> State | None:
    """Build the file that results from making all of a change but the hunks with these ids."""
    return with_hunks(store, change, ids_of(store, change) - ids) if ids else change.after


def hunks_touched(store: ObjectStore, change: Change, by: Change) -> set[str]:
    """Find the ids of the hunks of `change` that lie on or next to lines that `by` changes.

    `by` is first merged into `change.before`, so that both changes count the same lines. If the
    file has no lines to compare, any difference touches every hunk.
    """
    made = merge(store, change.before, by.before, by.after).state
    if made == change.before:
        return set()
    hunks, texts = hunks_of(store, change), Texts.read(store, change.before, made)
    if not (texts and made and change.before and are_files(made, change.before, change.after)):
        return {hunk.id for hunk in hunks}
    other_edits = replacements(*texts.lines)
    changes_mode = made.mode != change.before.mode

    def is_touched(hunk: Hunk) -> bool:
        """Whether the other change edits lines on or beside a hunk, or changes the mode too."""
        if not hunk.edits:
            return changes_mode
        extent = hunk.extent
        return any(edit.touches(extent.old_start, extent.old_end) for edit in other_edits)

    return {hunk.id for hunk in hunks if is_touched(hunk)}


def hunks_made(store: ObjectStore, change: Change, state: State | None) -> set[str]:
    """Find the ids of the hunks of `change` that `state`, another version of the file, contains.

    A version contains a hunk if it has the hunk's new lines, and its old lines have not come back.
    """
    if state and change.after and state.blob == change.after.blob:
        return {hunk.id for hunk in hunks_of(store, change) if not hunk.about}
    versions = change.before, change.after, state
    texts = Texts.read(store, *versions) if are_files(*versions) else None
    if texts is None:
        return set()
    old, new, now = texts.lines
    later_edits = replacements(new, now)

    def is_made(hunk: Hunk) -> bool:
        """Whether a hunk has lines, and all its edits survive in the other version."""
        return bool(hunk.edits) and all(_still_stands(e, old, later_edits) for e in hunk.edits)

    return {hunk.id for hunk in hunks_of(store, change) if is_made(hunk)}


def _still_stands(edit: Edit, old: list[bytes], later_edits: list[Replacement]) -> bool:
    """Whether an edit of the text `old` survives the later edits that were made to its result.

    It does not if its added lines were edited, if a removed line is back beside them, or, for a
    plain deletion, if the text has grown again at that point.
    """
    start, end = edit.new_start, edit.new_end
    removed = set(filter(bytes.strip, old[edit.old_start : edit.old_end]))
    for later in later_edits:
        if not later.touches(start, end):
            continue
        has_grown = len(later.lines) > later.end - later.start
        is_overwritten = later.overlaps(start, end) if start < end else has_grown
        if is_overwritten or not removed.isdisjoint(later.lines):
            return False
    return True


def _grouped(old: list[bytes], edits: list[Edit]) -> list[tuple[Edit, ...]]:
    """Group the edits into hunks: edits with only a blank line or two between them share one.

    A diff lines a rewritten passage up on its blank lines, which would cut it to pieces.
    """
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and _is_blank_gap(old, groups[-1][-1].old_end, edit.old_start):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return list(map(tuple, groups))


def _is_blank_gap(old: list[bytes], start: int, end: int) -> bool:
    """Whether the lines [start, end) between two edits are too few and too blank to part them."""
    return end - start <= _BLANK_GAP and not b"".join(old[start:end]).strip()


def _neighbours(old: list[bytes], edit: Edit) -> list[bytes]:
    """Find the nearest line with text above a hunk and below it, which go into the hunk's id.

    Neither line can belong to another hunk, or the two hunks would have been joined. So undoing one
    hunk never changes the neighbours of another.
    """
    reach = _BLANK_GAP + 1
    above = old[max(0, edit.old_start - reach) : edit.old_start][::-1]
    below = old[edit.old_end : edit.old_end + reach]
    return [next(filter(bytes.strip, lines), b"") for lines in (above, below)]


def _hunk_id(path: str, *parts: bytes) -> str:
    """Hash a file's path and the parts that make a hunk distinct into the hunk's short id."""
    return hashlib.sha256(b"\0".join([os.fsencode(path), *parts])).hexdigest()[:8]
