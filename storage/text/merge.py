"""The one merge: making a change to a path that others may have changed too.

Invariant: every line of the result comes from `current` or from the change, and a line that only
one of them touched is as that one has it, however close the other's lines are.

    before    a  B  C  d     a relative had changed b and c
    after     a  B  x  D     this turn then changed C and d
    current   a  b  c  d     the file without the relative
    result    a  b  x  D     if the change wins

It always gives a result, and says whether the two met. Whoever writes to the disk stops at that.
"""

import io
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, State, is_folder, same, unknown_reason
from turnback.storage.text.edited_lines import giving_way
from turnback.storage.text.lines import Replacement, Texts, are_files, replaced, replacements

# Where both changed the same lines:
# change    the passage is as the change has it
# current   the passage stays as it is
# lines     the change's own lines are as it has them, and lines that were added among them stay
# both      both passages stay, the current one first
OnClash = Literal["change", "current", "lines", "both"]


class Merged(NamedTuple):
    state: State | None
    conflict: str = ""  # why a person should be asked, if the two met or lie side by side
    overlaps: bool = False  # whether they met
    by_lines: bool = False  # whether it is a text, and so can be settled line by line
    lost: Sequence[bytes] = ()  # with "lines", those of `current` that gave way


def merge(
    store: ObjectStore,
    current: State | None,
    before: State | None,
    after: State | None,
    on_clash: OnClash = "change",
) -> Merged:
    """`current`, with the change from `before` to `after` made to it."""
    if before == after or same(current, after):
        return Merged(current)
    if same(current, before) or unknown_reason(current) or unknown_reason(after):
        return Merged(keeping_mode(after, current))
    if is_folder(current) and (is_folder(after) or is_folder(before)):
        return Merged(current if is_folder(after) else after)
    if current is None and is_folder(before) and is_folder(after):
        return Merged(None)
    if current and before and after and are_files(current, before, after):
        mode = _merged_mode(current, before, after)
        if before.blob in (current.blob, after.blob) or current.blob == after.blob:
            blob = after.blob if before.blob == current.blob else current.blob
            return Merged(State("file", mode, blob))
        if texts := Texts.read(store, current, before, after):
            content, merged = _merge_lines(*texts.lines, on_clash=on_clash)
            return merged._replace(state=State("file", mode, texts.save(store, content)))
    state = current if on_clash == "current" else keeping_mode(after, current)
    return Merged(state, _why_not(current, before, after), overlaps=True)


def keeping_mode(target: State | None, current: State | None) -> State | None:
    if target and target.mode == ANY_MODE and current and current.kind == "file":
        return target._replace(mode=current.mode)
    return target


def _merged_mode(current: State, source: State, target: State) -> int:
    """The permission bits that the change flipped are flipped, and the others stay."""
    if ANY_MODE in (current.mode, source.mode, target.mode):
        return current.mode
    flipped = source.mode ^ target.mode
    return current.mode & ~flipped | target.mode & flipped


def _why_not(current: State | None, before: State | None, after: State | None) -> str:
    if unknown_reason(before):
        return "the turn's edits do not fit its checkpoint, so who changed what is unknown"
    if current is None:
        return "it has been deleted since"
    if before is None:
        return "something else has been put there since"
    if after is None:
        return "it would be deleted, but it has been edited since"
    if are_files(current, before, after):
        return "it has been changed since, and is binary or too large to merge"
    return "it has been replaced since"


def _merge_lines(*texts: list[bytes], on_clash: OnClash) -> tuple[bytes, Merged]:
    now, old, new = texts
    theirs, ours = replacements(old, new), replacements(old, now)
    shared = set(theirs)
    own = [edit for edit in ours if edit not in shared]
    if len(list(_apart_from(own, theirs, margin=1))) == len(own):
        return replaced(old, own + theirs), Merged(None)
    lost: list[bytes] = []
    if on_clash in ("lines", "both"):
        rewritten = [[edit for edit in side if edit.start < edit.end] for side in (own, theirs)]
        overlaps = len(list(_apart_from(rewritten[0], rewritten[1]))) < len(rewritten[0])
        staying, lost = giving_way(old, own, theirs)
        together = staying + theirs if on_clash == "lines" else list(_both(old, ours, theirs))
    else:
        winning, losing = _line_by_line(theirs), _line_by_line(ours)
        if on_clash == "current":
            winning, losing = losing, winning
        shared = set(winning)
        differing = [edit for edit in losing if edit not in shared]
        staying = list(_apart_from(differing, winning))
        overlaps = len(staying) < len(differing)
        together = winning + staying if on_clash == "current" else staying + winning
    which = "the same lines" if overlaps else "lines next to the changed ones"
    conflict = f"{which} have been edited since"
    return replaced(old, together), Merged(None, conflict, overlaps, True, lost)


def _line_by_line(edits: list[Replacement]) -> list[Replacement]:
    """A diff joins edits of neighbouring lines. Where each old line has one new one, part them."""
    parts = []
    for edit in edits:
        if edit.end - edit.start == len(edit.lines):
            numbered = enumerate(edit.lines, edit.start)
            parts += [Replacement(at, at + 1, (line,)) for at, line in numbered]
        else:
            parts.append(edit)
    return parts


def _apart_from(
    edits: list[Replacement], others: list[Replacement], margin: int = 0
) -> Iterator[Replacement]:
    """Those that share no line with the others, and insert inside none. Both are in order."""
    at = 0
    for edit in edits:
        while at < len(others) and others[at].end + margin <= edit.start:
            at += 1
        if at == len(others) or edit.end + margin <= others[at].start:
            yield edit


def _both(old: list[bytes], *sides: list[Replacement]) -> Iterator[Replacement]:
    passages: list[list[int]] = []
    for start, end, _ in sorted(edit for side in sides for edit in side):
        if passages and start <= passages[-1][1]:
            passages[-1][1] = max(passages[-1][1], end)
        else:
            passages.append([start, end])
    for start, end in passages:
        inside = ([e for e in side if start <= e.start <= end] for side in sides)
        moved = ([Replacement(a - start, b - start, new) for a, b, new in e] for e in inside if e)
        versions = [io.BytesIO(replaced(old[start:end], edits)).readlines() for edits in moved]
        added = (
            Replacement(e.end, e.end, e.lines) for e in replacements(versions[0], versions[-1])
        )
        yield Replacement(start, end, (replaced(versions[0], added),))
