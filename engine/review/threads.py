"""A review's comments as threads: where each is today, how far it has got, and its reply."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple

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


class TurnId(NamedTuple):
    branch: str  # its id
    number: int


@dataclass(frozen=True)
class Thread:
    """A stored comment, with where it is today and what has become of it."""

    comment: Comment  # as it is stored
    path: str  # today's
    spot: Spot  # in the file on disk
    shown: Spot  # in the version that the review shows, which may be a commit's
    is_outdated: bool  # its lines no longer read as the comment quotes them
    arrivals: tuple[Arrival, ...]
    is_expected: bool  # it was just sent, and a transcript should have it soon
    letters: tuple[Letter, ...] = ()  # those in the outbox that carry it, unless returned

    @classmethod
    def deleted(cls, draft: Comment) -> "Thread":
        """Makes a thread of a draft that was just deleted, so that a command can report it."""
        spot = Spot(draft.line, draft.end, has_changed=False)
        return cls(draft, draft.path, spot, spot, is_outdated=False, arrivals=(), is_expected=False)

    @property
    def id(self) -> str:
        """The thread's name in commands and prompts, such as `c1a2b3`."""
        return self.comment.id

    @property
    def place(self) -> str:
        """Where the thread is on disk today, such as `a.py:3-5`."""
        return place_of(self.path, self.spot.line, self.spot.end)

    @property
    def state(self) -> ThreadState:
        """How far the thread has got. It is a draft again if its prompt reached no session."""
        if self.comment.resolved:
            return "resolved"
        if not self.arrivals:
            return "sent" if self.is_expected or self.letters else "draft"
        return "sent" if any(one.progress == "working" for one in self.arrivals) else "answered"

    @property
    def is_waiting(self) -> bool:
        """Whether the comment is in the outbox, on its way to the person's own `claude`."""
        return self.state == "sent" and any(letter.is_under_way for letter in self.letters)

    @property
    def answers(self) -> tuple[Answer, ...]:
        """The answers to the latest message, from the turns that have ended or were stopped."""
        return tuple(one.answer for one in self.arrivals if one.progress != "working")

    @property
    def reply(self) -> str:
        """The text to show under the comment: the latest reply of each session that answered."""
        latest = {answer.session: answer.reply for answer in self.answers}
        return "\n\n".join(filter(None, latest.values()))

    @property
    def has_changed(self) -> bool:
        """Whether the comment reached a session, and its lines have changed since it was sent."""
        return self.spot.has_changed and bool(self.arrivals)

    @property
    def is_passed_over(self) -> bool:
        """Whether the agent is done with the comment, and left its lines as they were."""
        return self.state == "answered" and not self.has_changed

    @property
    def unsent_to(self) -> tuple[str, ...]:
        """The sessions that the comment is addressed to and has yet to go to.

        There are none if it is resolved, or has reached as many sessions as it is addressed to.
        Those may be other sessions, since the person can paste a prompt anywhere.
        """
        reached = {one.answer.session for one in self.arrivals}
        reached |= {letter.taken_in or letter.session for letter in self.letters}
        if self.is_expected:
            reached |= {handover.session for handover in self.comment.handovers}
        if self.comment.resolved or len(reached) >= len(self.comment.to):
            return ()
        return tuple(name for name in self.comment.to if name not in reached)


async def read_threads(review: Review, resolved_within: float = _SHOWN_RESOLVED) -> list[Thread]:
    """Reads the review's comments as threads, by file and line, with their sessions' replies.

    Last come those that were resolved in the last `resolved_within` seconds. Final answers are
    stored on the way, so that they outlast their transcripts.
    """
    since = time.time() - resolved_within
    comments = [c for c in review.notes.comments if not c.resolved or c.resolved > since]
    letters = await writing(current_letters, review.catalog.folders)
    arrivals = await arrivals_of(review.catalog, review.workspace, comments)
    threads = await reading(_threads_of, review, comments, arrivals, letters)
    if any(_final_answers(thread) != thread.comment.answers for thread in threads):
        await writing(_store_answers, review, threads)
        return await read_threads(review, resolved_within)
    return threads


def find_thread(threads: Sequence[Thread], name: str) -> Thread:
    """Returns the thread with the id that a command was given, and refuses if there is none."""
    for thread in threads:
        if thread.id == name:
            return thread
    raise BadRequest(f"There is no comment {name}. `turnback review` lists them.")


async def commits_by_turn(review: Review) -> dict[TurnId, list[str]]:
    """Returns, for each turn that answered comments on commits, which commits those were.

    A fold sends the turn's hunks there. The commits have today's names and are in HEAD's history,
    though maybe older than this git branch.
    """
    found: dict[TurnId, list[str]] = {}
    for thread in await read_threads(review, math.inf):
        if commit := await reading(commit_now, review.workspace, thread.comment):
            for turn in await _answering_turns(review, thread):
                found[turn] = list(dict.fromkeys([*found.get(turn, ()), commit]))
    return found


async def _answering_turns(review: Review, thread: Thread) -> list[TurnId]:
    """Lists the turns that answered any of a thread's messages."""
    earlier = (answer for message in thread.comment.messages[:-1] for answer in message.answers)
    answers = [*earlier, *thread.answers]
    sessions, keys = {a.session for a in answers}, {a.turn_key for a in answers}
    found = []
    for branch in [b for b in review.catalog.branches.values() if b.session in sessions]:
        history = await load_history(review.catalog, branch)
        found += [TurnId(branch.id, turn.number) for turn in history.own if turn.key in keys]
    return found


def set_resolved(review: Review, ids: Collection[str], *, is_resolved: bool) -> None:
    """Resolves threads, or reopens them. Call it in a thread."""
    when = time.time() if is_resolved else 0
    with review.changing_notes() as notes:
        notes.comments = [replace(c, resolved=when) if c.id in ids else c for c in notes.comments]


async def resolve_kept(review: Review, hunks: Mapping[str, Collection[str]]) -> list[Thread]:
    """Resolves the answered threads whose changed lines were just kept, and returns them.

    `hunks` are those just kept, by path. A thread stays open while any hunk on its lines is unread.
    """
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
    """Returns the ids of the hunks on or next to a comment's lines, or all if it is on the file."""
    if not spot.line:
        return [hunk.id for hunk in file.whole.hunks]
    return [
        hunk.id
        for hunk in file.whole.hunks
        if hunk.edits and hunk.extent.new_start <= spot.end and spot.line - 1 <= hunk.extent.new_end
    ]


def lines_shown(review: Review, path: str) -> list[str] | None:
    """Returns the lines on a file's new side in the review, or None if it shows no text of it."""
    file = review.files.get(path)
    return without_ends(file.shown.new) if file and file.texts else None


def _threads_of(
    review: Review,
    comments: Sequence[Comment],
    arrivals: Mapping[str, list[Arrival]],
    letters: Sequence[Letter],
) -> list[Thread]:
    """Makes a thread of each comment, placed in today's file, with the open threads first."""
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
            is_outdated=_is_outdated(comment, spot, lines),
            arrivals=tuple(arrivals.get(comment.id, ())),
            is_expected=any(time.time() < one.expected_until for one in comment.handovers),
            letters=_letters_carrying(comment, letters),
        )
        threads.append(thread)
    return sorted(threads, key=lambda t: (t.state == "resolved", t.path, t.spot.line))


def _is_outdated(comment: Comment, spot: Spot, lines: list[str]) -> bool:
    """Whether the lines at a comment's spot differ from those that it quotes.

    `lines` are the file's today. The prompt that sends the comment then warns the agent of that.
    """
    return bool(spot.line) and tuple(lines[spot.line - 1 : spot.end]) != comment.quoted


def _letters_carrying(comment: Comment, letters: Sequence[Letter]) -> tuple[Letter, ...]:
    """Returns the outbox's letters that carry a comment, less those that came back undelivered."""
    return tuple(one for one in letters if comment.tag in one.tags and one.state != "returned")


def _final_answers(thread: Thread) -> tuple[Answer, ...]:
    """Returns the answers to store with a thread's comment.

    While a session's turn may still add to them, they are only those that are stored already.
    """
    last = {one.answer.session: one.progress for one in thread.arrivals}
    is_over = all(progress == "done" for progress in last.values())
    return thread.answers if is_over else thread.comment.answers


def _store_answers(review: Review, threads: Sequence[Thread]) -> None:
    """Saves the threads' final answers with their comments, so that they outlast transcripts."""
    answers = {thread.comment.tag: _final_answers(thread) for thread in threads}
    with review.changing_notes() as notes:
        notes.comments = [replace(c, answers=answers.get(c.tag, c.answers)) for c in notes.comments]
