"""Finding in the transcripts which sessions got a comment, and what they answered.

All of a workspace's sessions are searched, since a copied prompt can be pasted into any of them.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.review.comment_prompts import is_carried_by, reply_to
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.transcripts.entries import Said, ToolCall
from turnback.storage.transcripts.entry_reader import read_entries
from turnback.storage.transcripts.model import Branch, Turn
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Answer, Comment

Stage = Literal["working", "stopped", "done"]
_CLOCK_MARGIN = 2  # seconds


class Arrival(NamedTuple):
    """A turn that took up a comment."""

    answer: Answer
    progress: Stage


class _Exchange(NamedTuple):
    """Something that the person said in a turn, and all that the agent did after it."""

    prompt: str
    said: tuple[str, ...]
    has_response: bool


async def arrivals_of(
    catalog: Catalog, workspace: Workspace, comments: Sequence[Comment]
) -> dict[str, list[Arrival]]:
    """Finds the turns that took up each comment, with their replies, by the comment's id.

    Stored answers are used as they are. Transcripts are read only for comments that lack one.
    """
    found = {comment.id: _stored_arrivals(comment) for comment in comments}
    if not (awaited := [comment for comment in comments if _is_awaited(comment)]):
        return found
    for branch in await _possible_recipients(catalog, workspace, awaited):
        history = await load_history(catalog, branch)
        for comment in awaited:
            known = {arrival.answer.turn_key for arrival in found[comment.id]}
            arrivals = await reading(list, _arrivals_in(history, comment))
            found[comment.id] += [one for one in arrivals if one.answer.turn_key not in known]
    return found


def _stored_arrivals(comment: Comment) -> list[Arrival]:
    """Returns the finished turns whose answers are saved with a comment."""
    return [Arrival(answer, "done") for answer in comment.answers]


async def _possible_recipients(
    catalog: Catalog, workspace: Workspace, comments: Sequence[Comment]
) -> list[Branch]:
    """Lists the sessions whose transcripts may hold these comments.

    A session counts if it was handed one of the comments or runs in this workspace, and if its
    transcript has been written to since the first comment was sent.
    """
    since = min(map(_first_handed, comments))
    ids = {handover.session for comment in comments for handover in comment.handovers}
    ids |= {branch.id for branch in await reading(branches_in, catalog, workspace)}
    return [b for b in catalog.branches.values() if b.id in ids and b.modified >= since]


def _is_awaited(comment: Comment) -> bool:
    """Whether a comment was handed to more sessions than have stored answers to it.

    If so, the transcripts must be searched for the other answers.
    """
    return len({answer.session for answer in comment.answers}) < len(comment.handovers)


def _first_handed(comment: Comment) -> float:
    """Returns the time before which no transcript can hold a comment, to skip older ones.

    That is when it was first sent, less a margin, since files' dates are coarse.
    """
    return min(handover.time for handover in comment.handovers) - _CLOCK_MARGIN


def _arrivals_in(history: History, comment: Comment) -> Iterator[Arrival]:
    """Yields the turns of one session that took up a comment, each with its reply so far.

    A turn that was stopped goes on in the next one, if that one's reply names the comment.
    """
    stopped_prompt = ""
    for turn in history.own:
        is_last = turn.number == len(history.turns)
        is_over = not is_last or turn.status == "done"
        if is_over and max(turn.started, turn.ended) < _first_handed(comment):
            continue
        stop_if_abandoned()
        exchange = _exchange_about(comment, _exchanges(turn.file, turn.as_filed), stopped_prompt)
        stopped_prompt = ""
        if not exchange or not (stage := _stage_of(turn, exchange, is_last=is_last)):
            continue
        if stage == "stopped":
            stopped_prompt = exchange.prompt
        reply = _reply(comment, exchange, stage)
        yield Arrival(Answer(history.branch.session, turn.key, reply), stage)


def _reply(comment: Comment, exchange: _Exchange, stage: Stage) -> str:
    """Returns the agent's reply to a comment, which is empty for as long as its turn runs."""
    return "" if stage == "working" else reply_to(comment, exchange.prompt, exchange.said)


def _exchange_about(
    comment: Comment, exchanges: Sequence[_Exchange], stopped_prompt: str
) -> _Exchange | None:
    """Finds the prompt in a turn that carries a comment, with what the agent said after it.

    If the turn before got the comment and was stopped, `stopped_prompt` is its prompt. The agent
    may answer after a mere "go on", so an exchange in which it names the comment counts too, and is
    given that prompt. None if this turn is not about the comment.
    """
    for exchange in exchanges:
        if is_carried_by(comment, exchange.prompt):
            return exchange
        if stopped_prompt and any(comment.id in message for message in exchange.said):
            return exchange._replace(prompt=stopped_prompt)
    return None


def _stage_of(turn: NumberedTurn, exchange: _Exchange, *, is_last: bool) -> Stage | None:
    """Tells how far a turn has got with the prompt of an exchange.

    None if the turn failed before the agent took the prompt up.
    """
    if turn.is_live or (is_last and turn.status == "incomplete"):
        return "working"
    if exchange.has_response:
        return "done" if turn.status == "done" else "stopped"
    return "working" if is_last and turn.status == "done" else None


@lru_cache(maxsize=512)  # a turn that has grown is another value
def _exchanges(file: str, turn: Turn) -> tuple[_Exchange, ...]:
    """Splits a turn into the person's prompts, each with all that the agent said after it.

    Prompts typed in mid-turn count too, since a comment can arrive in any of them.
    """
    entries = [e for e in read_entries(file, turn) if isinstance(e, Said | ToolCall)]
    return tuple(
        _exchange(entry.text, entries[at + 1 :])
        for at, entry in enumerate(entries)
        if isinstance(entry, Said) and entry.who in ("person", "mid-turn")
    )


def _exchange(prompt: str, later: Sequence[Said | ToolCall]) -> _Exchange:
    """Pairs a prompt with what the agent said in the rest of its turn, and whether it reacted."""
    said = tuple(entry.text for entry in later if isinstance(entry, Said) and entry.who == "agent")
    has_calls = any(isinstance(entry, ToolCall) for entry in later)
    return _Exchange(prompt, said, has_response=bool(said) or has_calls)
