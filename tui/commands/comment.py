"""comment: writing, sending, answering and resolving a review's comments."""

import asyncio
import math
import os
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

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
from turnback.tui.commands.run import Reporter, run_options, run_settings, stop_on_signals
from turnback.tui.commands.thread_output import thread_fields


@command("comment")
@click.argument("place", metavar="[PATH[:LINE[-END]]]", required=False)
@click.argument("text", required=False)
@click.option("--send", is_flag=True, help="Send each session the drafts on its lines.")
@click.option("--to", metavar="ID", help="With --send: who gets those on lines of no session.")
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
        await _write(console, review, await _comment_at(review, place), text or "")
    elif answer:
        name, words = answer
        comment = await reading(next_message, review, await _thread(review, name))
        await _write(console, review, comment, words)
    elif send:
        await _send(console, review, to, flags)
    else:
        await _resolve(console, review, resolve or reopen or "", is_resolved=bool(resolve))


async def _thread(review: Review, name: str) -> Thread:
    return find_thread(await read_threads(review, math.inf), name)


async def _comment_at(review: Review, place: str) -> Comment:
    """The next message of the open thread on exactly those lines, or else a new comment."""
    named = None if os.path.exists(place) else re.fullmatch(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", place)
    path, line = (named[1], int(named[2])) if named else (place, 0)
    end, inside = int(named[3] or line) if named else 0, review.workspace.locate(path)
    if os.path.isabs(inside):
        raise BadRequest(f"{path} is outside {review.workspace.root}.")
    for thread in await read_threads(review, resolved_within=0):
        if (thread.path, thread.spot.line, thread.spot.end) == (inside, line, end):
            return await reading(next_message, review, thread)
    return await new_comment(review, inside, line, end)


async def _write(console: Console, review: Review, comment: Comment, text: str) -> None:
    comment = replace(comment, text=text)
    await writing(save_comment, review, comment)
    if text.strip() or comment.previous:
        thread = await _thread(review, comment.id)
    else:
        thread = Thread.deleted(comment)
    told = "Commented" if text.strip() else "No draft"
    console.result(thread_fields(thread), [f"{told} on {thread.place} ({thread.id})."])


async def _resolve(console: Console, review: Review, name: str, *, is_resolved: bool) -> None:
    await writing(partial(set_resolved, review, [name], is_resolved=is_resolved))
    thread = await _thread(review, name)
    told = f"{'Resolved' if is_resolved else 'Reopened'} the thread on {thread.place}."
    console.result(thread_fields(thread), [told])


async def _send(console: Console, review: Review, to: str | None, flags: dict[str, Any]) -> None:
    parcels = await _parcels(console, review, to and console.catalog.find(to).id)
    courier, sent = _Unattended(console, flags, stop_on_signals()), []
    for parcel in parcels:
        status = await hand_over(review, parcel, courier)
        sent.append({"id": parcel.branch.id, "comments": len(parcel.threads), "status": status})
        console.exit_status = console.exit_status or FAILED * (status not in ("done", "delivered"))
        if courier.stop.is_set():
            break
    lines = [f"{str(row['id'])[:8]}: {row['comments']} sent, {row['status']}" for row in sent]
    console.result({"sent": sent}, lines)


async def _parcels(console: Console, review: Review, to: str | None) -> list[Parcel]:
    """`to` gets the comments on lines that no session wrote."""
    grouped = by_session(review, await read_threads(review))
    if (loose := grouped.pop(None, [])) and to:
        grouped[to] = grouped.get(to, []) + loose
    elif loose:
        console.warn(f"No session wrote the lines of {count(len(loose), 'comment')}. Add --to ID.")
    if not grouped:
        raise Refusal("There is no comment to send.")
    return [Parcel(console.catalog.find(name or ""), its) for name, its in grouped.items()]


@dataclass
class _Unattended:
    """The commands' courier. Each way returns the status to report."""

    console: Console
    flags: dict[str, Any]
    stop: asyncio.Event

    async def resume(self, parcel: Parcel, settings: RunSettings) -> str:
        console, catalog = self.console, self.console.catalog
        settings = run_settings(settings, self.flags)
        spec = await resumed_run(catalog, parcel.branch, parcel.prompt, settings)
        chosen = run_settings(settings_for(catalog, parcel.branch.session), self.flags)
        keep_from_flags(catalog, spec.session, chosen)
        result = await execute(catalog, spec, Reporter(console, settings.allow), self.stop)
        console.warn(*result.warnings, *filter(None, [result.problem]))
        return result.status

    async def leave_to_paste(self, parcel: Parcel) -> str:
        told = f"“{parcel.branch.title}” is open in another process. Paste this there:"
        withheld = why_withheld(self.console.catalog.folders, parcel.branch)
        self.console.warn(*withheld, told, parcel.prompt)
        return "open_elsewhere"

    async def delivered(self, parcel: Parcel) -> str:
        self.console.warn(
            f"“{parcel.branch.title}” is open in your claude, and gets them when it is idle. "
            "`turnback review` shows the replies."
        )
        return "delivered"
