"""What stays staged of a text when some of its lines are committed or rejected.

A staged edit stays, unless it lies where the person has just decided. There it is an older draft
and gives way, except for its lines that the working file still has and HEAD does not.

    HEAD       a   b   c        committing b → B2
    staged     A   B1  c        B1 was a draft of B2. A is still to be committed.
    working    A   B2  C
    result     A   B2  c
"""

from collections.abc import Sequence

from turnback.storage.text.line_diff import Edit, diff_lines, unchanged
from turnback.storage.text.lines import Replacement, byte_lines, replaced, replacements

Lines = list[bytes]


def after_commit(head: Lines, staged: Lines, committed: Lines, working: Lines) -> bytes:
    """Work out what git's index should hold of a file after turnback commits some of its lines.

    That is the committed text, and what the person had staged apart from older drafts of those
    lines. `head` is the file before the commit, and `committed` the file in it.
    """
    decided = replacements(head, committed)
    return _without_drafts(head, staged, working, decided, made=decided)


def after_rejection(head: Lines, staged: Lines, was: Lines, working: Lines) -> bytes:
    """Work out what git's index should hold of a file after some of its lines are rejected.

    Staged edits of those lines go, or the next commit would bring them back. `was` and `working`
    are the working file before and after the rejection.
    """
    edits_before = replacements(_bare(head), _bare(was))
    edits_after = set(replacements(_bare(head), _bare(working)))
    rejected = [edit for edit in edits_before if edit not in edits_after]
    return _without_drafts(head, staged, working, decided=rejected, made=())


def _without_drafts(
    head: Lines,
    staged: Lines,
    working: Lines,
    decided: Sequence[Replacement],
    made: Sequence[Replacement],
) -> bytes:
    """Rebuild a staged file from HEAD, the edits that were `made`, and what is still staged.

    A staged edit that meets a `decided` one, which was just committed or rejected, is an older
    draft of it. Of a draft, only the lines that the working file still has are kept.
    """
    edits = replacements(head, staged)
    apart = [edit for edit in edits if not any(_meet(edit, other) for other in decided)]
    result = replaced(head, [*made, *apart])
    if len(apart) == len(edits):
        return result
    return _with_what_is_pending(byte_lines(result), head, staged, working)


def _meet(first: Replacement, second: Replacement) -> bool:
    """Whether two edits of one text concern the same lines.

    Lying side by side is enough if they may be drafts of one edit: if one is an insertion, or if
    they add an equal line.
    """
    share_a_line = not set(first.lines).isdisjoint(second.lines)
    if first.is_insertion or second.is_insertion or share_a_line:
        return first.touches(second.start, second.end)
    return first.overlaps(second.start, second.end)


def _with_what_is_pending(result: Lines, head: Lines, staged: Lines, working: Lines) -> bytes:
    """Add to `result` the changes on which the staged file and the working file agree.

    They were dropped with a draft that they were part of, but are still to be committed. Lines are
    known, and put in order, by their index in the working file.
    """
    result_places = _places_in_working(result, working)
    placed = set(result_places.values())
    added_in_staged, added_in_result = _added(head, staged), _added(head, result)
    pending_places = {
        at: place
        for at, place in _places_in_working(staged, working).items()
        if at in added_in_staged and place not in placed
    }

    def agreed(edit: Edit) -> Replacement:
        """Cut an edit from `result` to the staged file down to what the working file bears out."""
        start, end = edit.old_start, edit.old_end
        coming = {pending_places[at]: staged[at] for at in edit.added if at in pending_places}
        is_only_draft = not coming and not added_in_staged.isdisjoint(edit.added)
        would_drop_own_line = any(
            at in added_in_result and at not in result_places for at in edit.removed
        )
        if is_only_draft or would_drop_own_line:
            return Replacement(start, end, tuple(result[start:end]))
        staying = {result_places[at]: result[at] for at in edit.removed if at in result_places}
        lines = coming | staying
        return Replacement(start, end, tuple(lines[place] for place in sorted(lines)))

    return replaced(result, map(agreed, diff_lines(result, staged)))


def _added(old: Lines, new: Lines) -> set[int]:
    """The indexes in `new` of the lines that a diff from `old` shows as added."""
    return {at for edit in diff_lines(old, new) for at in edit.added}


def _places_in_working(lines: Lines, working: Lines) -> dict[int, int]:
    """Map the index of each line that the working file has too to its index there."""
    runs = unchanged(_bare(lines), _bare(working))
    return {at + step: there + step for at, there, length in runs for step in range(length)}


def _bare(lines: Lines) -> Lines:
    """Strip the line ends for comparing, since the working file's may differ from git's."""
    return [line.rstrip(b"\r\n") for line in lines]
