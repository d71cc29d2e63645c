"""The one merge: making a change to a path that others may have changed too.

The change and the current file are each diffed against `before`, the version that both come from.
That gives two lists of edits to the same old lines, which are applied together. Where they edit the
same lines, the caller's `OnClash` policy says what stays.

Invariant: every line of the result comes from `current` or from the change, and a line that only
one of them touched is as that one has it, however close the other's lines are.

    before    a  B  C  d     another fork had changed b and c
    after     a  B  x  D     this turn then changed C and d
    current   a  b  c  d     the file without that fork's work
    result    a  b  x  D     if the change wins the clash over C

The merge always gives a result, and says whether the two sides met. A plan then stops and asks.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, State, is_folder, same, unknown_reason
from turnback.storage.text.edited_lines import giving_way
from turnback.storage.text.lines import (
    Replacement,
    Texts,
    are_files,
    byte_lines,
    replaced,
    replacements,
)
from turnback.storage.text.sliding import Run

# Where both changed the same lines:
# change    the passage is as the change has it
# current   the passage stays as it is
# lines     the change's own lines are as it has them, and lines that were added among them stay
# both      both passages stay, the current one first
OnClash = Literal["change", "current", "lines", "both"]


class Merged(NamedTuple):
    """What a path holds after a merge, and whether a person should be asked about it."""

    state: State | None
    conflict: str = ""  # why to ask, if the two sides' edits overlap or lie side by side
    overlaps: bool = False  # whether both sides changed the same lines, or the whole file
    by_lines: bool = False  # whether the conflict is in a text, and so can be settled by lines
    lost: Sequence[bytes] = ()  # the lines of `current` that the policy "lines" drops


class _Settled(NamedTuple):
    """The edits that a policy keeps of two sides that meet."""

    edits: list[Replacement]
    overlaps: bool
    lost: list[bytes]


def merge(
    store: ObjectStore,
    current: State | None,
    before: State | None,
    after: State | None,
    on_clash: OnClash = "change",
) -> Merged:
    """Work out what a path that holds `current` holds once the change `before` → `after` is made.

    What cannot be merged, such as a binary file that both sides changed, is a conflict, and
    `on_clash` says which side the result takes whole.
    """
    if before == after or same(current, after):
        return Merged(current)
    if same(current, before) or unknown_reason(current) or unknown_reason(after):
        return Merged(keeping_mode(after, current))
    if merged := _merge_folders(current, before, after):
        return merged
    if merged := _merge_files(store, current, before, after, on_clash):
        return merged
    state = current if on_clash == "current" else keeping_mode(after, current)
    return Merged(state, _why_unmergeable(current, before, after), overlaps=True)


def _merge_folders(
    current: State | None, before: State | None, after: State | None
) -> Merged | None:
    """Settle the cases in which the two sides differ only about a folder. None for any other.

    A folder has no content of its own to lose, so these cases are never conflicts.
    """
    if is_folder(current) and is_folder(after):
        return Merged(current)
    if is_folder(current) and is_folder(before):
        return Merged(after)
    if current is None and is_folder(before) and is_folder(after):
        return Merged(None)
    return None


def _merge_files(
    store: ObjectStore,
    current: State | None,
    before: State | None,
    after: State | None,
    on_clash: OnClash,
) -> Merged | None:
    """Merge the modes and the contents of three versions of a regular file.

    None if one is no such file, or if both sides changed content that is binary or too large.
    """
    if not (current and before and after and are_files(current, before, after)):
        return None
    mode = _merged_mode(current, before, after)
    if current.blob == before.blob:
        return Merged(State("file", mode, after.blob))
    if after.blob in (before.blob, current.blob):
        return Merged(State("file", mode, current.blob))
    texts = Texts.read(store, current, before, after)
    if texts is None:
        return None
    now, old, new = texts.lines
    content, merged = _merge_lines(now, old, new, on_clash)
    return merged._replace(state=State("file", mode, texts.save(store, content)))


def keeping_mode(target: State | None, current: State | None) -> State | None:
    """Give `target` the current file's permissions, if its own were not recorded."""
    if target and target.mode == ANY_MODE and current and current.kind == "file":
        return target._replace(mode=current.mode)
    return target


def _merged_mode(current: State, before: State, after: State) -> int:
    """Merge permissions bit by bit: the bits that the change set or cleared win, the rest stay."""
    if ANY_MODE in (current.mode, before.mode, after.mode):
        return current.mode
    flipped = before.mode ^ after.mode
    return (current.mode & ~flipped) | (after.mode & flipped)


def _why_unmergeable(current: State | None, before: State | None, after: State | None) -> str:
    """Word the conflict of a path that both sides changed and that has no lines to merge."""
    if unknown_reason(before):
        return (
            "Claude's backup of it does not match the turn's edits, so who changed what is unknown"
        )
    if current is None:
        return "it has been deleted since"
    if before is None:
        return "something else has been put there since"
    if after is None:
        return "it would be deleted, but it has been edited since"
    if are_files(current, before, after):
        return "it has been changed since, and is binary or too large to merge"
    return "it has been replaced since"


def _merge_lines(
    now: list[bytes], old: list[bytes], new: list[bytes], on_clash: OnClash
) -> tuple[bytes, Merged]:
    """Make the change `old` → `new` to the lines `now`.

    Returns the merged content, and a `Merged` that describes any conflict but has no state yet.
    Edits that are merely next to each other are a conflict too, as they are in git.
    """
    change, current = replacements(old, new), replacements(old, now)
    only_current = _not_among(current, change)
    if _apart_from(only_current, change, margin=1) == only_current:
        return replaced(old, only_current + change), Merged(None)
    if on_clash in ("lines", "both"):
        settled = _keep_added_lines(old, only_current, change)
        if on_clash == "both":
            settled = settled._replace(edits=list(_keep_both(old, current, change)))
    else:
        settled = _let_one_side_win(current, change, on_clash)
    which = "the same lines" if settled.overlaps else "lines next to the changed ones"
    conflict = f"{which} have been edited since"
    merged = Merged(None, conflict, settled.overlaps, by_lines=True, lost=settled.lost)
    return replaced(old, settled.edits), merged


def _let_one_side_win(
    current: list[Replacement], change: list[Replacement], winner: OnClash
) -> _Settled:
    """Keep all the edits of the winning side, and those of the other that overlap none of them.

    Where both sides insert at one point, the current file's lines come first.
    """
    winning, losing = _line_by_line(change), _line_by_line(current)
    if winner == "current":
        winning, losing = losing, winning
    differing = _not_among(losing, winning)
    staying = _apart_from(differing, winning)
    edits = winning + staying if winner == "current" else staying + winning
    return _Settled(edits, overlaps=len(staying) < len(differing), lost=[])


def _keep_added_lines(
    old: list[bytes], only_current: list[Replacement], change: list[Replacement]
) -> _Settled:
    """Let the change win on the lines that it edits, and keep every line that was added among them.

    An insertion loses nothing this way, so only edits that replace lines count as overlapping.
    """
    current_rewrites = [edit for edit in only_current if not edit.is_insertion]
    change_rewrites = [edit for edit in change if not edit.is_insertion]
    overlaps = _apart_from(current_rewrites, change_rewrites) != current_rewrites
    staying, lost = giving_way(old, only_current, change)
    return _Settled(staying + change, overlaps, lost)


def _not_among(edits: list[Replacement], others: list[Replacement]) -> list[Replacement]:
    """Leave out the edits that the other side made too, which are no clash and are made once."""
    shared = set(others)
    return [edit for edit in edits if edit not in shared]


def _line_by_line(edits: list[Replacement]) -> list[Replacement]:
    """Split each edit that has one new line for each old line into edits of single lines.

    A diff joins the edits of neighbouring lines, so a clash on one line would cost them all.
    """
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
) -> list[Replacement]:
    """Keep the edits that overlap none of the others and lie `margin` lines or more from each.

    An insertion inside another edit overlaps it. Both lists must run from top to bottom.
    """
    apart, at = [], 0
    for edit in edits:
        while at < len(others) and others[at].end + margin <= edit.start:
            at += 1
        if at == len(others) or edit.end + margin <= others[at].start:
            apart.append(edit)
    return apart


def _keep_both(
    old: list[bytes], current: list[Replacement], change: list[Replacement]
) -> Iterator[Replacement]:
    """Yield one edit for each changed passage, which keeps the lines of both sides' versions.

    Lines that the two versions share come once. Where they differ, the current ones come first.
    """
    for passage in _passages(current + change):
        versions = []
        for side in (current, change):
            if inside := [edit for edit in side if passage.start <= edit.start <= passage.end]:
                versions.append(_passage_with(old, passage, inside))
        first, last = versions[0], versions[-1]  # the same, if only one side edited the passage
        added = [Replacement(edit.end, edit.end, edit.lines) for edit in replacements(first, last)]
        yield Replacement(passage.start, passage.end, (replaced(first, added),))


def _passages(edits: list[Replacement]) -> list[Run]:
    """Find the stretches of old lines that the edits cover. Edits that touch share a stretch."""
    passages: list[Run] = []
    for edit in sorted(edits):
        if passages and edit.start <= passages[-1].end:
            passages[-1] = Run(passages[-1].start, max(passages[-1].end, edit.end))
        else:
            passages.append(Run(edit.start, edit.end))
    return passages


def _passage_with(old: list[bytes], passage: Run, edits: list[Replacement]) -> list[bytes]:
    """Apply the edits to one passage of the old text, and return only that passage's lines."""
    top = passage.start
    shifted = [Replacement(edit.start - top, edit.end - top, edit.lines) for edit in edits]
    return byte_lines(replaced(old[top : passage.end], shifted))
