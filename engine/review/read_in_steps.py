"""Committed hunks that were read in several steps.

A fold makes one hunk of two, and so does reading commits as one. Nothing is stored for that, so the
marks still fit if the fold is taken back.

    kept in the commit   x = 1 → x = 2
    kept as its fix      x = 2 → x = 3
    after the fold       x = 1 → x = 3     which counts as kept
"""

from collections.abc import Sequence

from turnback.engine.review.reviewed_file import HunkState, ReviewedFile
from turnback.storage.text.hunks import Hunk
from turnback.storage.workspace.review_notes import Seen


def with_steps_joined(
    file: ReviewedFile, marks: Sequence[Seen], *, shows_all: bool = False
) -> ReviewedFile:
    """Counts a hunk as kept if it has changed since it was seen, but only by kept changes.

    If `x = 1 → 2` was kept in a commit, and `x = 2 → 3` as its fix, then `x = 1 → 3` counts as kept
    once the fix is folded in. With `shows_all`, any other changed hunk is shown whole, as new. That
    suits a single commit, since what was seen in the place of its hunk may be a later commit's.
    """
    if "changed" not in file.states.values():
        return file
    placed = list(file.placer.place(marks))
    of_earlier_hunks = {one.stored for one in placed if not one.is_own}
    kept = _kept_in_steps(file, [mark for mark in marks if mark not in of_earlier_hunks])
    if shows_all:
        own_marks = [one.mark for one in placed if one.is_own]
        return _with_hunks_kept(file, own_marks, [*kept, *_hunks_in_state(file, "kept")])
    return _with_hunks_kept(file, marks, kept) if kept else file


def _with_hunks_kept(file: ReviewedFile, marks: Sequence[Seen], names: list[str]) -> ReviewedFile:
    """Builds the file again from these marks, with the named hunks kept too. Nothing is stored."""
    added = [file.mark(name, kept=True) for name in names]
    return ReviewedFile(file.store, file.change, [*marks, *added], file.moved_from)


def _hunks_in_state(file: ReviewedFile, state: HunkState) -> list[str]:
    """Returns the ids of the file's hunks that are in one state, such as kept or changed."""
    return [name for name, its_state in file.states.items() if its_state == state]


def _kept_in_steps(file: ReviewedFile, marks: Sequence[Seen]) -> list[str]:
    """Returns the ids of changed hunks whose every change since they were seen is kept too.

    The diff from what was seen to today is reviewed as a file of its own, with these marks.
    """
    if file.shown_change == file.change or not marks:
        return []
    rest = with_steps_joined(ReviewedFile(file.store, file.shown_change, marks), marks)

    def is_finished(hunk: Hunk) -> bool:
        """Whether there are later changes in a hunk's place, and all of them are kept."""
        later = (other for other in rest.hunks.values() if other.edits and _meet(hunk, other))
        return {rest.states[other.id] for other in later} == {"kept"}

    changed = (file.hunks[name] for name in _hunks_in_state(file, "changed"))
    return [hunk.id for hunk in changed if hunk.edits and is_finished(hunk)]


def _meet(first: Hunk, second: Hunk) -> bool:
    """Whether hunks of two diffs that end in the same text overlap or touch in that text."""
    one, other = first.extent, second.extent
    return one.new_start <= other.new_end and other.new_start <= one.new_end
