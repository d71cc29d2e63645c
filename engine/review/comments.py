"""Writing comments on a review's lines, and answers to an agent's replies."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from turnback.engine.files.versions.reading import versions_of
from turnback.engine.review.comment_commits import commit_of_file, commit_of_lines, identity_of
from turnback.engine.review.comment_places import Spot, lines_on_disk, pinned, spot_in
from turnback.engine.review.review import Review
from turnback.engine.review.threads import Thread, lines_shown
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.storage.workspace.review_notes import Comment


async def new_comment(
    review: Review,
    path: str,
    line: int,
    end: int,
    removed: Sequence[int] = (),
    *,
    commit: str | None = None,
) -> Comment:
    """With no text yet. `line` 0 is the whole file, and `removed` index the shown old lines.

    The lines count in the version that the review shows. `commit` is the one that they are in, or
    empty for uncommitted lines. Without it, git is asked.
    """
    on_disk, file = await reading(lines_on_disk, review.workspace, path), review.files.get(path)
    lines = lines_shown(review, path) or on_disk
    if not (file or lines):
        raise BadRequest(f"There is no text file {path} in {review.workspace.root}.")
    if end < line:
        raise BadRequest(f"Give the first line first, as in {path}:{end}-{line}.")
    if end > len(lines):
        raise BadRequest(f"{path} has {count(len(lines), 'line')}.")
    gone = tuple(file.shown.old[at].rstrip("\r") for at in removed) if file else ()
    comment = _on_lines(Comment(path, 0, 0, "", removed=gone, time=time.time()), lines, line, end)
    spot = await reading(spot_in, comment, on_disk)
    if commit is None:
        commit = await reading(_commit_under, review, comment, spot)
    return replace(
        comment,
        to=tuple(dict.fromkeys(await _authors(review, path, spot, removed))),
        commit=commit,
        commit_identity=await reading(identity_of, review.workspace.root, commit),
    )


def next_message(review: Review, thread: Thread) -> Comment:
    """What the person writes in next: a thread's draft, or else an answer with no text yet.

    Call it in a thread.
    """
    if thread.state == "draft":
        return thread.comment
    if any(
        one.progress == "working" and _runs(review, one.answer.session) for one in thread.arrivals
    ):
        raise Refusal("The session is still working on this comment. Answer once it has replied.")
    answered_by = tuple(dict.fromkeys(one.answer.session for one in thread.arrivals))
    answer = replace(
        thread.comment,
        text="",
        to=answered_by or thread.comment.to,
        handovers=(),
        answers=(),
        resolved=0,
        previous=replace(thread.comment, answers=thread.answers),
    )
    lines = lines_on_disk(review.workspace, thread.path)
    return _on_lines(answer, lines, thread.spot.line, thread.spot.end)


def save_comment(review: Review, comment: Comment) -> None:
    """One with no text is deleted, and its thread is as it was before. Call it in a thread."""
    latest = comment if comment.text.strip() else comment.previous
    with review.changing_notes() as notes:
        others = [other for other in notes.comments if other.time != comment.time]
        notes.comments = [*others, latest] if latest else others


def _runs(review: Review, session: str) -> bool:
    branch = review.catalog.branches.get(session)
    return bool(branch and branch.status == "running")


def _on_lines(comment: Comment, lines: list[str], line: int, end: int) -> Comment:
    quoted = tuple(lines[line - 1 : end]) if line else ()
    return replace(pinned(comment, lines, line, end), quoted=quoted)


def _commit_under(review: Review, comment: Comment, spot: Spot) -> str:
    root = review.workspace.root
    if comment.removed or not comment.line:
        return commit_of_file(root, comment.path, review.base)
    return commit_of_lines(root, comment.path, spot.line, spot.end) if review.base else ""


async def _authors(review: Review, path: str, spot: Spot, removed: Sequence[int]) -> list[str]:
    """The sessions that wrote a spot on disk, or that removed those lines."""
    file = review.files.get(path)
    if file and (removed or not spot.line):
        await review.find_writers([path])
        hunks = [
            hunk
            for hunk in file.shown.hunks
            if not removed
            or (hunk.edits and hunk.extent.old_start <= removed[0] < hunk.extent.old_end)
        ]
        writers = [writer for hunk in hunks for writer in review.writers_of(path, hunk.id)]
    elif spot.line:
        origins = (await versions_of(review.catalog, review.workspace, path)).now.origins
        writers = [origin.writing.writer for origin in origins[spot.line - 1 : spot.end]]
    else:
        writers = []
    return [writer.id for writer in writers if writer.id]
