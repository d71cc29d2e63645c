"""What stays staged of a text when some of its lines are committed or rejected.

A staged edit stays, unless it lies where the person has just decided. There it is an older draft
and gives way, except for its lines that the working file still has and HEAD does not.

    HEAD       a   b   c        committing b → B2
    staged     A   B1  c        B1 was a draft of B2. A is still to be committed.
    working    A   B2  C
    result     A   B2  c
"""

import io
from collections.abc import Sequence

from turnback.storage.text.line_diff import Edit, diff_lines, unchanged
from turnback.storage.text.lines import Replacement, replaced, replacements

Lines = list[bytes]


def after_commit(head: Lines, staged: Lines, committed: Lines, working: Lines) -> bytes:
    """`head` is the file before the commit, and `committed` the file in it."""
    decided = replacements(head, committed)
    return _without_drafts(head, staged, working, decided, made=decided)


def after_rejection(head: Lines, staged: Lines, was: Lines, working: Lines) -> bytes:
    """`was` and `working` are the working file before and after the rejection."""
    earlier, left = (replacements(_bare(head), _bare(text)) for text in (was, working))
    remaining = set(left)
    return _without_drafts(head, staged, working, [e for e in earlier if e not in remaining], ())


def _without_drafts(
    head: Lines,
    staged: Lines,
    working: Lines,
    decided: Sequence[Replacement],
    made: Sequence[Replacement],
) -> bytes:
    """HEAD with the edits that were `made`, and the staged ones that are no drafts."""
    edits = replacements(head, staged)
    apart = [edit for edit in edits if not any(_meet(edit, other) for other in decided)]
    result = replaced(head, [*made, *apart])
    if len(apart) == len(edits):
        return result
    return _with_what_is_pending(io.BytesIO(result).readlines(), head, staged, working)


def _meet(first: Replacement, second: Replacement) -> bool:
    """Whether they replace a common line. To touch is enough if they may be one edit."""
    is_an_insertion = first.start == first.end or second.start == second.end
    if is_an_insertion or not set(first.lines).isdisjoint(second.lines):
        return first.start <= second.end and second.start <= first.end
    return first.start < second.end and second.start < first.end


def _with_what_is_pending(result: Lines, head: Lines, staged: Lines, working: Lines) -> bytes:
    """Adds to `result` the changes on which the index and the working file agree."""
    result_at, newly_staged = _partners(result, working), _added(head, staged)
    staged_at = {at: to for at, to in _partners(staged, working).items() if at in newly_staged}
    settled, made = set(result_at.values()), _added(head, result)

    def agreed(edit: Edit) -> Replacement:
        old, new = range(edit.old_start, edit.old_end), range(edit.new_start, edit.new_end)
        coming = {staged_at[at]: staged[at] for at in new if at in staged_at}
        coming = {place: line for place, line in coming.items() if place not in settled}
        is_only_draft = not coming and not newly_staged.isdisjoint(new)
        if is_only_draft or any(at in made and at not in result_at for at in old):
            return Replacement(old.start, old.stop, tuple(result[old.start : old.stop]))
        lines = coming | {result_at[at]: result[at] for at in old if at in result_at}
        return Replacement(old.start, old.stop, tuple(lines[place] for place in sorted(lines)))

    return replaced(result, map(agreed, diff_lines(result, staged)))


def _added(old: Lines, new: Lines) -> set[int]:
    return {at for edit in diff_lines(old, new) for at in range(edit.new_start, edit.new_end)}


def _partners(lines: Lines, working: Lines) -> dict[int, int]:
    """For each line that the working file has too, where it has it."""
    runs = unchanged(_bare(lines), _bare(working))
    return {at + step: there + step for at, there, length in runs for step in range(length)}


def _bare(lines: Lines) -> Lines:
    """The working file may have other line ends than git stores."""
    return [line.rstrip(b"\r\n") for line in lines]
