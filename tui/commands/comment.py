"""The `comment` command, which writes, sends, answers and resolves a review's comments."""

import asyncio
import math
import os
import re
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from turnback.engine.delivery.posting import why_withheld
from turnback.engine.review.comments import new_comment, next_message, save_comment
from turnback.engine.review.handing_over import Parcel, by_session, hand_over
from turnback.engine.review.review import Review
from turnback.engine.review.threads import Thread, find_thread, read_threads, set_resolved
from turnback.engine.runs.model_and_mode import keep_from_flags, settings_for
from turnback.engine.runs.resume import execute, resumed_run
from turnback.storage.config import RunSettings
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.strings import count
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.review_notes import Comment
from turnback.tui.commands.frame import FAILED, Console, command
from turnback.tui.commands.review import review_here
from turnback.tui.commands.running import Reporter, run_options, run_settings, stop_on_signals
from turnback.tui.commands.thread_output import thread_fields


@command("comment")
@click.argument("place", metavar="[PATH[:LINE[-END]]]", required=False)
@click.argument("text", required=False)
@click.option(
    "--send", is_flag=True, help="Send each draft comment to the session that wrote its lines."
)
@click.option(
    "--to",
    metavar="ID",
    help="With --send: the session that gets comments on lines that no session wrote.",
)
@click.option("--answer", metavar="ID TEXT", nargs=2, help="Answer in this thread, as a draft.")
@click.option("--resolve", metavar="ID", help="Resolve this thread.")
@click.option("--reopen", metavar="ID", help="Reopen this thread.")
@run_options
async def comment_command(
    console: Console,
    place: str | None,
    text: str | None,
    send: bool,
    to: str | None,
    answer: tuple[str, str] | None,
    resolve: str | None,
    reopen: str | None,
    **flags: Any,
) -> None:
    """Comment on lines, send the comments, or resolve one.

    A second comment on the same lines replaces a draft, and an empty one deletes it. Once the
    first was sent, a second is an answer in its thread.
    """
    if sum(map(bool, [place, send, answer, resolve, reopen])) != 1 or (place and text is None):
        raise BadRequest(
            "Give PATH:LINE and a text, or else one of --send, --answer, --resolve and --reopen."
        )
    review = await review_here(console)
    if place:
        await _save_draft(console, review, await _comment_at(review, place), text or "")
    elif answer:
        await _answer(console, review, *answer)
    elif send:
        await _send(console, review, to, flags)
    else:
        await _resolve_or_reopen(
            console, review, resolve or reopen or "", is_resolved=bool(resolve)
        )


async def _find_thread(review: Review, name: str) -> Thread:
    """Find a thread of comments by its id, however long ago it was resolved."""
    return find_thread(await read_threads(review, math.inf), name)


class _Place(NamedTuple):
    """The lines that a comment is on, counted from 1. Both are 0 for the whole file."""

    path: str
    line: int = 0
    end: int = 0


def _parse_place(typed: str) -> _Place:
    """Read PATH, PATH:LINE or PATH:LINE-END. A file that is really called `a:3` comes first."""
    match = re.fullmatch(r"(?P<path>.+):(?P<line>\d{1,9})(?:-(?P<end>\d{1,9}))?", typed)
    if match is None or os.path.exists(typed):
        return _Place(typed)
    return _Place(match["path"], int(match["line"]), int(match["end"] or match["line"]))


async def _comment_at(review: Review, typed: str) -> Comment:
    """Return the comment to write at a place that was typed, such as `cart.py:4-7`.

    That is the next message of the open thread on exactly those lines, or else a new comment.
    """
    place = _parse_place(typed)
    path = review.workspace.locate(place.path)
    if os.path.isabs(path):
        raise BadRequest(f"{place.path} is outside {review.workspace.root}.")
    for thread in await read_threads(review, resolved_within=0):
        if (thread.path, thread.spot.line, thread.spot.end) == (path, place.line, place.end):
            return await reading(next_message, review, thread)
    return await new_comment(review, path, place.line, place.end)


async def _answer(console: Console, review: Review, thread_id: str, text: str) -> None:
    """Save a text as the draft of a thread's next message, for `comment --answer`."""
    comment = await reading(next_message, review, await _find_thread(review, thread_id))
    await _save_draft(console, review, comment, text)


async def _save_draft(console: Console, review: Review, comment: Comment, text: str) -> None:
    """Save a comment's text as a draft, and print its thread. An empty text deletes the draft."""
    comment = replace(comment, text=text)
    await writing(save_comment, review, comment)
    if text.strip() or comment.previous:
        thread = await _find_thread(review, comment.id)
    else:
        thread = Thread.deleted(comment)
    outcome = "Commented" if text.strip() else "No draft"
    console.result(thread_fields(thread), [f"{outcome} on {thread.place} ({thread.id})."])


async def _resolve_or_reopen(
    console: Console, review: Review, name: str, *, is_resolved: bool
) -> None:
    """Mark a thread of comments as resolved or as open again, and print it."""
    await writing(partial(set_resolved, review, [name], is_resolved=is_resolved))
    thread = await _find_thread(review, name)
    outcome = f"{'Resolved' if is_resolved else 'Reopened'} the thread on {thread.place}."
    console.result(thread_fields(thread), [outcome])


async def _send(console: Console, review: Review, to: str | None, flags: dict[str, Any]) -> None:
    """Send the drafts to the sessions that wrote their lines, one session after another.

    The command fails unless every session ran to its end, or has the comments waiting for it.
    """
    parcels = await _parcels(console, review, console.catalog.find(to).id if to else None)
    courier = _Courier(console, flags, stop_on_signals())
    sent, lines = [], []
    for parcel in parcels:
        status = await hand_over(review, parcel, courier)
        sent.append({"id": parcel.branch.id, "comments": len(parcel.threads), "status": status})
        lines.append(f"{parcel.branch.id[:8]}: {len(parcel.threads)} sent, {status}")
        if status not in ("done", "delivered"):
            console.exit_status = FAILED
        if courier.stop.is_set():
            break
    console.result({"sent": sent}, lines)


async def _parcels(console: Console, review: Review, to: str | None) -> list[Parcel]:
    """Group the draft comments by the session that is to get them, and refuse if there are none.

    Comments on lines that no session wrote go to the session `to`, or stay behind with a warning.
    """
    grouped = by_session(review, await read_threads(review))
    unowned = grouped.pop(None, [])
    if unowned and to:
        grouped[to] = grouped.get(to, []) + unowned
    elif unowned:
        console.warn(
            f"No session wrote the lines of {count(len(unowned), 'comment')}. Add --to ID."
        )
    if not grouped:
        raise Refusal("There is no comment to send.")
    return [Parcel(console.catalog.find(name or ""), threads) for name, threads in grouped.items()]


@dataclass
class _Courier:
    """Gets comments to a session for `comment --send`. Each method returns the status to report."""

    console: Console
    flags: dict[str, Any]
    stop: asyncio.Event

    async def resume(self, parcel: Parcel, settings: RunSettings) -> str:
        """Resume a session with the comments as its prompt, and run it to its end."""
        console, catalog = self.console, self.console.catalog
        settings = run_settings(settings, self.flags)
        spec = await resumed_run(catalog, parcel.branch, parcel.prompt, settings)
        chosen = run_settings(settings_for(catalog, parcel.branch.session), self.flags)
        keep_from_flags(catalog, spec.session, chosen)
        result = await execute(catalog, spec, Reporter(console, settings.allow), self.stop)
        console.warn(*result.warnings, *filter(None, [result.problem]))
        return result.status

    async def leave_to_paste(self, parcel: Parcel) -> str:
        """Print the comments, for the person to paste into the `claude` that has the session."""
        request = f"“{parcel.branch.title}” is open in another process. Paste this there:"
        withheld = why_withheld(self.console.catalog.folders, parcel.branch)
        self.console.warn(*withheld, request, parcel.prompt)
        return "open_elsewhere"

    async def delivered(self, parcel: Parcel) -> str:
        """Say that the comments wait in the outbox, for the plugin in the person's own `claude`."""
        self.console.warn(
            f"“{parcel.branch.title}” is open in your claude, and gets them when it is idle. "
            "`turnback review` shows the replies."
        )
        return "delivered"
