"""Writing comments on a review's lines, and answers to an agent's replies."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from turnback.engine.files.versions.reading import versions_of
from turnback.engine.files.versions.writer import Writer
from turnback.engine.review.comment_commits import commit_of_file, commit_of_lines, identity_of
from turnback.engine.review.comment_places import Spot, lines_on_disk, pinned, spot_in
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import Thread, lines_shown
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.strings import count
from turnback.storage.text.hunks import Hunk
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
    """Makes a comment with no text yet on the lines `line` to `end`, addressed to their writers.

    The lines count in the version that the review shows, and `line` 0 is the whole file. `removed`
    are indexes of shown old lines that the comment is also about. `commit` is the one that the
    lines are in, or empty for uncommitted lines. Without it, git is asked.
    """
    on_disk = await reading(lines_on_disk, review.workspace, path)
    file = review.files.get(path)
    lines = lines_shown(review, path) or on_disk
    if not (file or lines):
        raise BadRequest(f"There is no text file {path} in {review.workspace.root}.")
    _require_in_file(path, line, end, len(lines))
    gone = tuple(file.shown.old[at].rstrip("\r") for at in removed) if file else ()
    blank = Comment(path, line=0, end=0, text="", removed=gone, time=time.time())
    comment = _on_lines(blank, lines, line, end)
    spot = await reading(spot_in, comment, on_disk)
    if commit is None:
        commit = await reading(_commit_under, review, comment, spot)
    writers = await _addressees(review, path, spot, removed)
    return replace(
        comment,
        to=tuple(dict.fromkeys(writer.id for writer in writers if writer.id)),
        commit=commit,
        commit_identity=await reading(identity_of, review.workspace.root, commit),
    )


def next_message(review: Review, thread: Thread) -> Comment:
    """Returns the message to edit next in a thread: its draft, or else a new, empty answer.

    It refuses while a session is still working on the comment. Call it in a thread.
    """
    if thread.state == "draft":
        return thread.comment
    working = (one.answer.session for one in thread.arrivals if one.progress == "working")
    if any(_is_running(review, session) for session in working):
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
    """Stores a comment as the latest message of its thread. Call it in a thread.

    A comment with no text is deleted instead, which leaves its thread as it was before.
    """
    latest = comment if comment.text.strip() else comment.previous
    with review.changing_notes() as notes:
        others = [other for other in notes.comments if other.time != comment.time]
        notes.comments = [*others, latest] if latest else others


def _require_in_file(path: str, line: int, end: int, length: int) -> None:
    """Refuses a range of lines that is backwards, or that goes past a file's `length` lines."""
    if end < line:
        raise BadRequest(f"Put the lower line number first, as in {path}:{end}-{line}.")
    if end > length:
        raise BadRequest(f"{path} has only {count(length, 'line')}.")


def _is_running(review: Review, session: str) -> bool:
    """Whether a session is in the middle of a turn.

    The person cannot answer in a thread while its session is still working on the comment.
    """
    branch = review.catalog.branches.get(session)
    return bool(branch and branch.status == "running")


def _on_lines(comment: Comment, lines: list[str], line: int, end: int) -> Comment:
    """Puts a comment on the lines `line` to `end` of this text, and quotes them in it."""
    quoted = tuple(lines[line - 1 : end]) if line else ()
    return replace(pinned(comment, lines, line, end), quoted=quoted)


def _commit_under(review: Review, comment: Comment, spot: Spot) -> str:
    """Asks git which commit a new comment is on, so that its fix can be folded there.

    Empty if the lines are uncommitted, or no one commit can be named.
    """
    root = review.workspace.root
    if comment.removed or not comment.line:
        return commit_of_file(root, comment.path, review.base)
    return commit_of_lines(root, comment.path, spot.line, spot.end) if review.base else ""


async def _addressees(
    review: Review, path: str, spot: Spot, removed: Sequence[int]
) -> list[Writer]:
    """Lists who should get a comment: the writers of its lines, which are at `spot` on disk.

    For a comment on removed lines or on a whole file, they are the writers of those hunks.
    """
    file = review.files.get(path)
    if file and (removed or not spot.line):
        await review.find_writers([path])
        hunks = _hunks_removing(file, removed[0]) if removed else file.shown.hunks
        return [writer for hunk in hunks for writer in review.writers_of(path, hunk.id)]
    if not spot.line:
        return []
    origins = (await versions_of(review.catalog, review.workspace, path)).now.origins
    return [origin.writing.writer for origin in origins[spot.line - 1 : spot.end]]


def _hunks_removing(file: ReviewedFile, old_line: int) -> list[Hunk]:
    """Returns the shown hunk that spans a line of the old side, as a list of one or none.

    A comment on a removed line is addressed to that hunk's writers.
    """
    with_lines = (hunk for hunk in file.shown.hunks if hunk.edits)
    return [hunk for hunk in with_lines if hunk.extent.old_start <= old_line < hunk.extent.old_end]
