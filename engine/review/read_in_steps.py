"""Committed hunks that were read in several steps.

A fold makes one hunk of two, and so does reading commits as one. Nothing is stored for that, so the
marks still fit if the fold is taken back.

    kept in the commit   x = 1 → x = 2
    kept as its fix      x = 2 → x = 3
    after the fold       x = 1 → x = 3     which counts as kept
"""

from collections.abc import Sequence

from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.text.hunks import Hunk
from turnback.storage.workspace.review_notes import Seen


def with_steps_joined(
    file: ReviewedFile, marks: Sequence[Seen], *, shows_all: bool = False
) -> ReviewedFile:
    """The file, with each hunk kept that has changed since it was seen only by kept changes.

    With `shows_all`, any other such hunk is new. That suits a single commit, since what was seen
    in the place of its hunk may be a later commit's.
    """
    if "changed" not in file.states.values():
        return file
    placed = list(file.placer.place(marks))
    of_earlier = {one.stored for one in placed if not one.is_own}
    kept = _finished_by(file, [mark for mark in marks if mark not in of_earlier])
    if shows_all:
        marks = [one.mark for one in placed if one.is_own]
        kept += [name for name, state in file.states.items() if state == "kept"]
    elif not kept:
        return file
    joined = [file.mark(name, kept=True) for name in kept]
    return ReviewedFile(file.store, file.change, [*marks, *joined], file.moved_from)


def _finished_by(file: ReviewedFile, marks: Sequence[Seen]) -> list[str]:
    """The hunks of which these marks keep all that has changed since they were seen."""
    if file.shown_change == file.change or not marks:
        return []
    rest = with_steps_joined(ReviewedFile(file.store, file.shown_change, marks), marks)

    def is_finished(hunk: Hunk) -> bool:
        later = (other for other in rest.hunks.values() if other.edits and _meet(hunk, other))
        return {rest.states[other.id] for other in later} == {"kept"}

    changed = (file.hunks[name] for name, state in file.states.items() if state == "changed")
    return [hunk.id for hunk in changed if hunk.edits and is_finished(hunk)]


def _meet(first: Hunk, second: Hunk) -> bool:
    """Whether they touch in the new text, which they have in common."""
    one, other = first.extent, second.extent
    return one.new_start <= other.new_end and other.new_start <= one.new_end
