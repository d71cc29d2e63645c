"""A review's comments as threads: where each is today, how far it has got, and its reply."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from msgspec.structs import replace

from turnback.engine.delivery.progress import current_letters
from turnback.engine.review.arrivals import Arrival, arrivals_of
from turnback.engine.review.comment_commits import commit_now
from turnback.engine.review.comment_places import Spot, lines_on_disk, spot_in, without_ends
from turnback.engine.review.comment_prompts import place_of
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.sessions.history import load_history
from turnback.storage.claude.letters import Letter
from turnback.storage.errors import BadRequest
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.review_notes import Answer, Comment

ThreadState = Literal["draft", "sent", "answered", "resolved"]
_SHOWN_RESOLVED = 86400  # seconds


@dataclass(frozen=True)
class Thread:
    comment: Comment  # as it is stored
    path: str  # today's
    spot: Spot  # in the file on disk
    shown: Spot  # in the version that the review shows, which may be a commit's
    is_outdated: bool  # its lines no longer read as the comment quotes them
    arrivals: tuple[Arrival, ...]
    is_expected: bool  # it is on its way to a transcript
    letters: tuple[Letter, ...] = ()  # in the outbox, that carry it and have not come back

    @classmethod
    def deleted(cls, draft: Comment) -> "Thread":
        """To tell of a draft that is no longer stored."""
        spot = Spot(draft.line, draft.end, has_changed=False)
        return cls(draft, draft.path, spot, spot, is_outdated=False, arrivals=(), is_expected=False)

    @property
    def id(self) -> str:
        return self.comment.id

    @property
    def place(self) -> str:
        return place_of(self.path, self.spot.line, self.spot.end)

    @property
    def state(self) -> ThreadState:
        if self.comment.resolved:
            return "resolved"
        if not self.arrivals:
            return "sent" if self.is_expected or self.letters else "draft"
        return "sent" if any(one.progress == "working" for one in self.arrivals) else "answered"

    @property
    def is_waiting(self) -> bool:
        """Whether it is in the outbox, and no transcript has it yet."""
        return self.state == "sent" and any(letter.is_under_way for letter in self.letters)

    @property
    def answers(self) -> tuple[Answer, ...]:
        return tuple(one.answer for one in self.arrivals if one.progress != "working")

    @property
    def reply(self) -> str:
        """The latest of each session that has answered."""
        latest = {answer.session: answer.reply for answer in self.answers}
        return "\n\n".join(filter(None, latest.values()))

    @property
    def has_changed(self) -> bool:
        """Whether its lines have changed since it was sent."""
        return self.spot.has_changed and bool(self.arrivals)

    @property
    def is_passed_over(self) -> bool:
        """Whether the agent is done with it, and left its lines as they were."""
        return self.state == "answered" and not self.has_changed

    @property
    def unsent_to(self) -> tuple[str, ...]:
        """The sessions that it has yet to go to."""
        reached = {one.answer.session for one in self.arrivals}
        reached |= {letter.taken_in or letter.session for letter in self.letters}
        if self.is_expected:
            reached |= {handover.session for handover in self.comment.handovers}
        if self.comment.resolved or len(reached) >= len(self.comment.to):
            return ()
        return tuple(name for name in self.comment.to if name not in reached)


async def read_threads(review: Review, resolved_within: float = _SHOWN_RESOLVED) -> list[Thread]:
    """By file and line. Last come those that were resolved within that many seconds."""
    since = time.time() - resolved_within
    comments = [c for c in review.notes.comments if not c.resolved or c.resolved > since]
    letters = await writing(current_letters, review.catalog.folders)
    arrivals = await arrivals_of(review.catalog, review.workspace, comments)
    threads = await reading(_placed, review, comments, arrivals, letters)
    if any(_final_answers(thread) != thread.comment.answers for thread in threads):
        await writing(_store_answers, review, threads)
        return await read_threads(review, resolved_within)
    return threads


def find_thread(threads: Sequence[Thread], name: str) -> Thread:
    for thread in threads:
        if thread.id == name:
            return thread
    raise BadRequest(f"There is no comment {name}. `turnback review` lists them.")


async def commits_by_turn(review: Review) -> dict[tuple[str, int], list[str]]:
    """For each turn that answered threads on commits, by branch id and number: those commits.

    They have today's names and are HEAD's, though maybe older than this git branch.
    """
    found: dict[tuple[str, int], list[str]] = {}
    for thread in await read_threads(review, math.inf):
        if commit := await reading(commit_now, review.workspace, thread.comment):
            for turn in await answering_turns(review, thread):
                found[turn] = list(dict.fromkeys([*found.get(turn, ()), commit]))
    return found


async def answering_turns(review: Review, thread: Thread) -> list[tuple[str, int]]:
    """The branch id and number of each turn that answered any of a thread's messages."""
    earlier = (answer for message in thread.comment.messages[:-1] for answer in message.answers)
    answers = [*earlier, *thread.answers]
    sessions, keys = {a.session for a in answers}, {a.turn_key for a in answers}
    found = []
    for branch in [b for b in review.catalog.branches.values() if b.session in sessions]:
        history = await load_history(review.catalog, branch)
        found += [(branch.id, turn.number) for turn in history.own if turn.key in keys]
    return found


def set_resolved(review: Review, ids: Collection[str], *, is_resolved: bool) -> None:
    """Resolves threads, or reopens them. Call it in a thread."""
    when = time.time() if is_resolved else 0
    with review.changing_notes() as notes:
        notes.comments = [replace(c, resolved=when) if c.id in ids else c for c in notes.comments]


async def resolve_kept(review: Review, hunks: Mapping[str, Collection[str]]) -> list[Thread]:
    """After these hunks were kept: resolves the threads that they answer, and returns those."""
    settled = []
    for thread in await read_threads(review):
        is_answered = thread.state == "answered" and thread.has_changed and thread.shown.has_changed
        if is_answered and thread.path in hunks:
            file = review.files[thread.path]
            on_it = set(hunks_under(file, thread.shown))
            if on_it.intersection(hunks[thread.path]) and on_it.isdisjoint(file.unread):
                settled.append(thread)
    if settled:
        await writing(partial(set_resolved, review, [t.id for t in settled], is_resolved=True))
    return settled


def hunks_under(file: ReviewedFile, spot: Spot) -> list[str]:
    """The ids of the hunks that lie on a spot's lines, or border on them."""
    return [
        hunk.id
        for hunk in file.whole.hunks
        if not spot.line
        or (
            hunk.edits
            and hunk.extent.new_start <= spot.end
            and spot.line - 1 <= hunk.extent.new_end
        )
    ]


def lines_shown(review: Review, path: str) -> list[str] | None:
    """A file's new side in the review. None if the review has no lines of it."""
    file = review.files.get(path)
    return without_ends(file.shown.new) if file and file.texts else None


def _placed(
    review: Review,
    comments: Sequence[Comment],
    arrivals: Mapping[str, list[Arrival]],
    letters: Sequence[Letter],
) -> list[Thread]:
    on_disk, threads = cache(partial(lines_on_disk, review.workspace)), []
    for comment in comments:
        path = review.moved.get(comment.path, comment.path)
        lines, shown = on_disk(path), lines_shown(review, path)
        spot = spot_in(comment, lines)
        thread = Thread(
            comment,
            path,
            spot,
            shown=spot if shown is None or shown == lines else spot_in(comment, shown),
            is_outdated=bool(spot.line)
            and tuple(lines[spot.line - 1 : spot.end]) != comment.quoted,
            arrivals=tuple(arrivals.get(comment.id, ())),
            is_expected=any(time.time() < one.expected_until for one in comment.handovers),
            letters=tuple(x for x in letters if comment.tag in x.tags and x.state != "returned"),
        )
        threads.append(thread)
    return sorted(threads, key=lambda t: (t.state == "resolved", t.path, t.spot.line))


def _final_answers(thread: Thread) -> tuple[Answer, ...]:
    """There are none while a turn may still add to them."""
    last = {one.answer.session: one.progress for one in thread.arrivals}
    is_over = all(progress == "done" for progress in last.values())
    return thread.answers if is_over else thread.comment.answers


def _store_answers(review: Review, threads: Sequence[Thread]) -> None:
    answers = {thread.comment.tag: _final_answers(thread) for thread in threads}
    with review.changing_notes() as notes:
        notes.comments = [replace(c, answers=answers.get(c.tag, c.answers)) for c in notes.comments]
