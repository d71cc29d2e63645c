"""The parts of a change that can be picked one by one."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

from turnback.storage.diffs import Edit, diff_lines
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.lines import Replacement, Texts, replaced, replacements
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State

_BLANK_GAP = 2  # edits with no more blank lines than this between them are one hunk


class Hunk(NamedTuple):
    """Its id comes from its path, its lines and their neighbours, not from numbers or direction.

    So one edit has one id in a turn's diff, in its branch's, and in a plan that takes it out, and
    the same lines that another turn wrote elsewhere have another.
    """

    id: str
    edit: Edit | None  # None for a file that comes or goes, a binary one, a link or a mode


def hunks_of(store: ObjectStore, change: Change) -> list[Hunk]:
    path, before, after, _ = change
    if before == after or not change.is_of_a_file:
        return []
    texts = Texts.read(store, before, after)
    if not (texts and before and after):
        sides = [
            f"{state.kind} {state.blob}".encode() if state else b"" for state in (before, after)
        ]
        return [Hunk(_named(path, sides), None)]
    old, new = texts.lines
    hunks, seen = [], Counter[str]()
    for edit in _joined(old, _edits(old, new)):
        removed, added = old[edit.old_start : edit.old_end], new[edit.new_start : edit.new_end]
        name = _named(path, [b"".join(removed), b"".join(added)], _neighbours(old, edit))
        seen[name] += 1
        hunks.append(Hunk(name if seen[name] == 1 else f"{name}-{seen[name]}", edit))
    if before.mode != after.mode and min(before.mode, after.mode) >= 0:
        hunks.append(Hunk(_named(path, [b"%o" % before.mode, b"%o" % after.mode]), None))
    return hunks


def with_hunks(store: ObjectStore, change: Change, ids: Container[str]) -> State | None:
    """`change.before`, with only those of the change's hunks made."""
    hunks = hunks_of(store, change)
    chosen = [hunk for hunk in hunks if hunk.id in ids]
    if len(chosen) in (0, len(hunks)):
        return change.after if chosen else change.before
    texts = Texts.read(store, change.before, change.after)
    assert texts and change.before and change.after  # nothing else has several hunks
    old, new = texts.lines
    edits = [hunk.edit for hunk in chosen if hunk.edit]
    parts = [
        Replacement(e.old_start, e.old_end, tuple(new[e.new_start : e.new_end])) for e in edits
    ]
    mode = change.before.mode if len(edits) == len(chosen) else change.after.mode
    return State("file", mode, texts.save(store, replaced(old, parts)))


def hunks_touched(store: ObjectStore, change: Change, by: Change) -> set[str]:
    """The hunks of `change` that lie where `by`, made on the same text, changes something."""
    made = carry(store, change.before, by.before, by.after).state
    if made == change.before:
        return set()
    hunks, texts = hunks_of(store, change), Texts.read(store, change.before, made)
    if not (texts and made and change.before and change.after):
        return {hunk.id for hunk in hunks}
    places = replacements(*texts.lines)

    def is_touched(edit: Edit) -> bool:
        return any(p.start <= edit.old_end and edit.old_start <= p.end for p in places)

    has_mode = made.mode != change.before.mode
    return {hunk.id for hunk in hunks if (is_touched(hunk.edit) if hunk.edit else has_mode)}


def _edits(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """The same in both directions, which a diff need not be."""
    if (len(old), old) <= (len(new), new):
        return diff_lines(old, new)
    return [Edit(*edit[2:], *edit[:2]) for edit in diff_lines(new, old)]


def _joined(old: list[bytes], edits: list[Edit]) -> list[Edit]:
    """A diff lines a rewritten passage up on its blank lines, which would cut it to pieces."""
    joined: list[Edit] = []
    for edit in edits:
        start = joined[-1].old_end if joined else -_BLANK_GAP - 1
        if (
            edit.old_start - start <= _BLANK_GAP
            and not b"".join(old[start : edit.old_start]).strip()
        ):
            joined[-1] = joined[-1]._replace(old_end=edit.old_end, new_end=edit.new_end)
        else:
            joined.append(edit)
    return joined


def _neighbours(old: list[bytes], edit: Edit) -> list[bytes]:
    """The nearest text above and below. No other hunk has it, or the two would have been joined."""
    reach = _BLANK_GAP + 1
    above = old[max(0, edit.old_start - reach) : edit.old_start][::-1]
    below = old[edit.old_end : edit.old_end + reach]
    return [next(filter(bytes.strip, lines), b"") for lines in (above, below)]


def _named(path: str, sides: list[bytes], neighbours: Iterable[bytes] = ()) -> str:
    named = b"\0".join([os.fsencode(path), *sorted(sides), *neighbours])
    return hashlib.sha256(named).hexdigest()[:8]
