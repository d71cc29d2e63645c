"""Making a recorded change on another version of its file. Unlike a merge, it always succeeds.

It is for working out what a file would hold had some turns not run. Nothing is at stake there: the
result reaches the disk only through a merge, which does stop at a person's edits.

Invariant: every line of the result comes from `current` or from the change, and a line that only
one of them touched is as that one has it, however close the other's lines are.

    before    a  B  C  d     a relative had changed b and c
    after     a  B  x  D     this turn then changed C and d
    current   a  b  c  d     the file without the relative
    result    a  b  x  D
"""

from collections.abc import Iterator
from typing import NamedTuple

from turnback.storage.snapshots.lines import Replacement, Texts, replaced, replacements
from turnback.storage.snapshots.merge import Conflict, keeping_mode, merge, merged_mode
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, same, unknown_reason


class Carried(NamedTuple):
    state: State | None
    met: bool = False  # whether `current` had changed the same lines


def carry(
    store: ObjectStore,
    current: State | None,
    before: State | None,
    after: State | None,
    *,
    yielding: bool = False,
) -> Carried:
    """Where both changed the same lines, the change wins, or with `yielding` gives way."""
    if before == after or same(current, after):
        return Carried(current)
    if same(current, before) or unknown_reason(current) or unknown_reason(after):
        return Carried(keeping_mode(after, current))
    texts = Texts.read(store, current, before, after)
    if not (texts and current and before and after):
        try:
            return Carried(merge(store, current, before, after))
        except Conflict:
            return Carried(current if yielding else keeping_mode(after, current), True)
    now, old, new = texts.lines
    winning, losing = _line_by_line(old, new), _line_by_line(old, now)
    if yielding:
        winning, losing = losing, winning
    winners = set(winning)
    differing = [change for change in losing if change not in winners]
    staying = list(_apart_from(differing, winning))
    together = [*winning, *staying] if yielding else [*staying, *winning]
    blob = texts.save(store, replaced(old, together))
    mode = merged_mode(current, before, after)
    return Carried(State("file", mode, blob), len(staying) < len(differing))


def _line_by_line(old: list[bytes], new: list[bytes]) -> list[Replacement]:
    """A diff joins edits of neighbouring lines. Where each old line has one new one, part them."""
    parts = []
    for change in replacements(old, new):
        if change.end - change.start == len(change.lines):
            numbered = enumerate(change.lines, change.start)
            parts += [Replacement(at, at + 1, (line,)) for at, line in numbered]
        else:
            parts.append(change)
    return parts


def _apart_from(changes: list[Replacement], others: list[Replacement]) -> Iterator[Replacement]:
    """Both lists are in the order of their lines, so one pass over each will do."""
    at = 0
    for change in changes:
        while at < len(others) and others[at].end <= change.start:
            at += 1
        if at == len(others) or not change.meets(others[at]):
            yield change
