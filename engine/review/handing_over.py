"""Taking comments to a session. `hand_over` chooses the way."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from msgspec.structs import replace

from turnback.engine.delivery.posting import can_deliver, post
from turnback.engine.review.comment_places import lines_on_disk, pinned, spot_in
from turnback.engine.review.comment_prompts import passage_for, prompt_of
from turnback.engine.review.review import Review
from turnback.engine.review.threads import Thread, hunks_under
from turnback.engine.runs.model_and_mode import settings_as_last_seen
from turnback.engine.runs.resume import OpenElsewhere, require_no_writer
from turnback.storage.config import RunSettings
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.review_notes import Comment, Handover

Outcome_co = TypeVar("Outcome_co", covariant=True)
_ARRIVES_WITHIN = 30  # seconds


@dataclass(frozen=True)
class Parcel:
    """Some threads, and the session that they go to."""

    branch: Branch
    threads: Sequence[Thread]
    is_redirected: bool = False  # this session alone gets them, whoever wrote their lines

    @property
    def prompt(self) -> str:
        """The prompt that asks the session to address all of these threads."""
        return prompt_of(
            [passage_for(t.comment, t.place, is_outdated=t.is_outdated) for t in self.threads],
            (thread.comment.path for thread in self.threads),
        )


class Courier(Protocol[Outcome_co]):
    """How the app or a command gets a prompt to a session."""

    async def resume(self, parcel: Parcel, settings: RunSettings) -> Outcome_co:
        """Sends the comments by resuming their session, which is not open anywhere else."""

    async def leave_to_paste(self, parcel: Parcel) -> Outcome_co:
        """Gives the person the prompt to paste, as their `claude` has the session but no plugin."""

    async def delivered(self, parcel: Parcel) -> Outcome_co:
        """Reports that the comments wait in the outbox, for the plugin in the person's `claude`."""


def by_session(review: Review, threads: Sequence[Thread]) -> dict[str | None, list[Thread]]:
    """Groups unsent threads by the session that should get them, to send one prompt to each.

    Under None are the drafts that have no session, for which the person must choose one.
    """
    grouped: dict[str | None, list[Thread]] = {}
    for thread in threads:
        names: list[str | None] = [n for n in thread.unsent_to if n in review.catalog.branches]
        if not names and thread.state == "draft":
            names = [None]
        for name in names:
            grouped.setdefault(name, []).append(thread)
    return grouped


async def hand_over(review: Review, parcel: Parcel, courier: Courier[Outcome_co]) -> Outcome_co:
    """Gets comments to their session: by the plugin, else by resuming it, else by pasting.

    The threads stay drafts until a transcript has them, or the courier calls `expect`. Those that
    go into the outbox count as sent for as long as they wait there.
    """
    if await deliver(review, parcel):
        return await courier.delivered(parcel)
    await writing(_note_handover, review, parcel)
    try:
        await reading(require_no_writer, review.catalog, parcel.branch)
    except OpenElsewhere:
        return await courier.leave_to_paste(parcel)
    return await courier.resume(parcel, await settings_as_last_seen(review.catalog, parcel.branch))


async def deliver(review: Review, parcel: Parcel) -> bool:
    """Puts comments in the outbox if a plugin listens for their session. Returns whether it did."""
    folders = review.catalog.folders
    if not await reading(can_deliver, folders, parcel.branch):
        return False
    await writing(_note_handover, review, parcel)
    tags = [thread.comment.tag for thread in parcel.threads]
    await writing(post, folders, parcel.branch, parcel.prompt, tags)
    return True


def expect(review: Review, parcel: Parcel, within: float = _ARRIVES_WITHIN) -> None:
    """Shows comments as sent for `within` seconds, while their prompt is on its way to a session.

    They become drafts again unless a transcript has them by then. Call it in a thread.
    """
    tags, until = {thread.comment.tag for thread in parcel.threads}, time.time() + within

    def expected(comment: Comment) -> Comment:
        """Returns the comment with all of its handovers counting as sent until the deadline."""
        handovers = (replace(one, expected_until=until) for one in comment.handovers)
        return replace(comment, handovers=tuple(handovers))

    with review.changing_notes() as notes:
        notes.comments = [expected(c) if c.tag in tags else c for c in notes.comments]


def _note_handover(review: Review, parcel: Parcel) -> None:
    """Stores that comments are being sent to a session, and marks the hunks under them as seen.

    The agent's answer then shows as a change from the lines that the person commented on.
    """
    threads = {thread.comment.tag: thread for thread in parcel.threads}
    for thread in parcel.threads:
        if file := review.files.get(thread.path):
            under = filter(None, hunks_under(file, thread.shown))
            unread = [name for name in under if file.states[name] in ("new", "changed")]
            if unread:
                review.mark({thread.path: unread}, kept=False)
    with review.changing_notes() as notes:
        notes.comments = [
            _with_handover(review, c, threads[c.tag], parcel) if c.tag in threads else c
            for c in notes.comments
        ]


def _with_handover(review: Review, comment: Comment, thread: Thread, parcel: Parcel) -> Comment:
    """Returns a comment with a note that it was handed to the parcel's session.

    A draft that leaves for the first time is anchored to today's file, so that changes count from
    here. `thread` is as it was before any of the prompts that are now being sent.
    """
    session = parcel.branch.id
    # The first time stands, since a prompt that was copied then may yet be pasted.
    since = min((one.time for one in comment.handovers), default=time.time())
    others = [one for one in comment.handovers if one.session != session]
    if thread.state == "draft" and comment.handovers == thread.comment.handovers:
        lines = lines_on_disk(review.workspace, thread.path)
        spot = spot_in(comment, lines)
        comment, others = pinned(comment, lines, spot.line, spot.end), []
    is_as_addressed = session in comment.to and not parcel.is_redirected
    return replace(
        comment,
        to=comment.to if is_as_addressed else (session,),
        handovers=(*others, Handover(session, since)),
    )
