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
from turnback.storage.transcripts.model import Turn
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Answer, Comment

Stage = Literal["working", "stopped", "done"]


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
    """By the comments' ids. A transcript is read only for those that lack an answer."""
    found = {c.id: [Arrival(answer, "done") for answer in c.answers] for c in comments}
    if not (awaited := [c for c in comments if _is_awaited(c)]):
        return found
    since = min(map(_first_handed, awaited))
    named = {handover.session for comment in awaited for handover in comment.handovers}
    named |= {branch.id for branch in await reading(branches_in, catalog, workspace)}
    for branch in [b for b in catalog.branches.values() if b.id in named and b.modified >= since]:
        history = await load_history(catalog, branch)
        for comment in awaited:
            known = {arrival.answer.turn_key for arrival in found[comment.id]}
            arrivals = await reading(list, _arrivals_in(history, comment))
            found[comment.id] += [one for one in arrivals if one.answer.turn_key not in known]
    return found


def _is_awaited(comment: Comment) -> bool:
    return len({answer.session for answer in comment.answers}) < len(comment.handovers)


def _first_handed(comment: Comment) -> float:
    """Less a moment, since a file's date is coarser than the clock."""
    return min(handover.time for handover in comment.handovers) - 2


def _arrivals_in(history: History, comment: Comment) -> Iterator[Arrival]:
    """A turn that was stopped goes on in the next one, if that one's reply names the comment."""
    unfinished = ""  # the prompt of such a turn
    for turn in history.own:
        is_last = turn.number == len(history.turns)
        is_over = not is_last or turn.status == "done"
        if is_over and max(turn.started, turn.ended) < _first_handed(comment):
            continue
        stop_if_abandoned()
        exchange = _about(comment, _exchanges(turn.file, turn.as_filed), unfinished)
        progress = _progress(turn, exchange, is_last=is_last) if exchange else None
        unfinished = exchange.prompt if exchange and progress == "stopped" else ""
        if exchange and progress:
            reply = reply_to(comment, exchange.prompt, exchange.said) * (progress != "working")
            yield Arrival(Answer(history.branch.session, turn.key, reply), progress)


def _about(comment: Comment, exchanges: Sequence[_Exchange], unfinished: str) -> _Exchange | None:
    for exchange in exchanges:
        if is_carried_by(comment, exchange.prompt):
            return exchange
        if unfinished and any(comment.id in message for message in exchange.said):
            return exchange._replace(prompt=unfinished)
    return None


def _progress(turn: NumberedTurn, exchange: _Exchange, *, is_last: bool) -> Stage | None:
    """None if the turn failed before the agent took the prompt up."""
    if turn.is_live or (is_last and turn.status == "incomplete"):
        return "working"
    if exchange.has_response:
        return "done" if turn.status == "done" else "stopped"
    return "working" if is_last and turn.status == "done" else None


@lru_cache(maxsize=512)  # a turn that has grown is another value
def _exchanges(file: str, turn: Turn) -> tuple[_Exchange, ...]:
    entries = [e for e in read_entries(file, turn) if isinstance(e, Said | ToolCall)]
    exchanges = []
    for at, entry in enumerate(entries):
        if isinstance(entry, Said) and entry.who in ("person", "mid-turn"):
            later = entries[at + 1 :]
            said = tuple(e.text for e in later if isinstance(e, Said) and e.who == "agent")
            has_calls = any(isinstance(e, ToolCall) for e in later)
            exchanges.append(_Exchange(entry.text, said, bool(said) or has_calls))
    return tuple(exchanges)
