"""The parts of a change that can be picked one by one."""

import hashlib
import os
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.lines import Replacement, Texts, are_files, replaced, replacements
from turnback.storage.text.merge import merge

_BLANK_GAP = 2  # edits with no more blank lines than this between them are one hunk


class Hunk(NamedTuple):
    """Its id comes from its path, its lines and their neighbours.

    So one edit has one id in a turn's diff and in its branch's, and the same lines that were
    written elsewhere have another.
    """

    id: str  # empty if it cannot be picked
    edits: tuple[Edit, ...] = ()
    about: str = ""  # for what has no lines: a mode, a link, a binary or an empty file
    excerpt: Edit | None = None  # if only some lines around it are known, those
    is_move: bool = False

    @property
    def extent(self) -> Edit:
        first, last = self.edits[0], self.edits[-1]
        return Edit(first.old_start, last.old_end, first.new_start, last.new_end)


def hunks_of(store: ObjectStore, change: Change) -> list[Hunk]:
    """A file that comes or goes, a binary one, a link and a mode are one hunk each."""
    path, before, after = change
    if before == after or not change.is_of_a_file:
        return []
    texts = Texts.read(store, before, after) if are_files(before, after) else None
    if not (texts and before and after):
        sides = (f"{state.kind} {state.blob}".encode() if state else b"" for state in change[1:])
        return [Hunk(_named(path, *sides))]
    old, new = texts.lines
    hunks = []
    for edits in _grouped(old, diff_lines(old, new)):
        start, end, new_start, new_end = extent = Hunk("", edits).extent
        sides = (b"".join(lines) for lines in (old[start:end], new[new_start:new_end]))
        hunks.append(Hunk(_named(path, *sides, *_neighbours(old, extent)), edits))
    # Twins go by their line, so that taking one out never gives its id to the next.
    times = Counter(hunk.id for hunk in hunks)
    hunks = [h._replace(id=f"{h.id}-{h.extent[0] + 1}") if times[h.id] > 1 else h for h in hunks]
    if before.mode != after.mode and ANY_MODE not in (before.mode, after.mode):
        about = f"mode {before.mode:o} → {after.mode:o}"
        hunks.append(Hunk(_named(path, about.encode()), about=about))
    return hunks


def move_hunk(source: str, target: str) -> Hunk:
    """What stands for a move, ahead of the hunks of the file's content."""
    name = _named(target, b"moved from", os.fsencode(source))
    return Hunk(name, about=f"moved from {source}", is_move=True)


def without_twin_number(name: str) -> str:
    """What equal hunks have in common of their ids."""
    return name.partition("-")[0]


def ids_of(store: ObjectStore, change: Change) -> set[str]:
    return {hunk.id for hunk in hunks_of(store, change)}


def with_hunks(store: ObjectStore, change: Change, ids: Container[str]) -> State | None:
    """`change.before`, with only those of the change's hunks made."""
    hunks = hunks_of(store, change)
    chosen = [hunk for hunk in hunks if hunk.id in ids]
    if len(chosen) in (0, len(hunks)):
        return change.after if chosen else change.before
    texts = Texts.read(store, change.before, change.after)
    assert texts and change.before and change.after  # nothing else has several hunks
    old, new = texts.lines
    edits = (edit for hunk in chosen for edit in hunk.edits)
    parts = [Replacement(a, b, tuple(new[c:d])) for a, b, c, d in edits]
    mode = change.before.mode if all(hunk.edits for hunk in chosen) else change.after.mode
    return State("file", mode, texts.save(store, replaced(old, parts)))


def without_hunks(store: ObjectStore, change: Change, ids: set[str]) -> State | None:
    """`change.after`, less those hunks."""
    return with_hunks(store, change, ids_of(store, change) - ids) if ids else change.after


def hunks_touched(store: ObjectStore, change: Change, by: Change) -> set[str]:
    """The hunks of `change` that lie where `by`, made on the same text, changes something."""
    made = merge(store, change.before, by.before, by.after).state
    if made == change.before:
        return set()
    hunks, texts = hunks_of(store, change), Texts.read(store, change.before, made)
    if not (texts and made and change.before and are_files(made, *change[1:])):
        return {hunk.id for hunk in hunks}
    places = replacements(*texts.lines)

    def is_touched(edit: Edit) -> bool:
        return any(p.start <= edit.old_end and edit.old_start <= p.end for p in places)

    has_mode = made.mode != change.before.mode
    return {hunk.id for hunk in hunks if (is_touched(hunk.extent) if hunk.edits else has_mode)}


def hunks_made(store: ObjectStore, change: Change, state: State | None) -> set[str]:
    """The hunks that another version of the file has: their new lines stand, and not their old."""
    if state and change.after and state.blob == change.after.blob:
        return {hunk.id for hunk in hunks_of(store, change) if not hunk.about}
    texts = Texts.read(store, *change[1:], state) if are_files(*change[1:], state) else None
    if texts is None:
        return set()
    old, new, now = texts.lines
    since = replacements(new, now)

    def is_made(edit: Edit) -> bool:
        start, end, gone = *edit[2:], set(filter(bytes.strip, old[edit.old_start : edit.old_end]))
        return not any(
            (start < end and later.start < end and start < later.end)
            or (start == end and len(later.lines) > later.end - later.start)
            or not gone.isdisjoint(later.lines)
            for later in since
            if later.start <= end and start <= later.end
        )

    hunks = hunks_of(store, change)
    return {hunk.id for hunk in hunks if hunk.edits and all(map(is_made, hunk.edits))}


def _grouped(old: list[bytes], edits: list[Edit]) -> list[tuple[Edit, ...]]:
    """A diff lines a rewritten passage up on its blank lines, which would cut it to pieces."""
    groups: list[list[Edit]] = []
    for edit in edits:
        start = groups[-1][-1].old_end if groups else -_BLANK_GAP - 1
        is_near = edit.old_start - start <= _BLANK_GAP
        if is_near and not b"".join(old[start : edit.old_start]).strip():
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return list(map(tuple, groups))


def _neighbours(old: list[bytes], edit: Edit) -> list[bytes]:
    """The nearest text above and below. No other hunk has it, or the two would have been joined."""
    reach = _BLANK_GAP + 1
    above = old[max(0, edit.old_start - reach) : edit.old_start][::-1]
    below = old[edit.old_end : edit.old_end + reach]
    return [next(filter(bytes.strip, lines), b"") for lines in (above, below)]


def _named(path: str, *parts: bytes) -> str:
    return hashlib.sha256(b"\0".join([os.fsencode(path), *parts])).hexdigest()[:8]
