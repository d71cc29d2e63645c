"""review and comment: the daily job, on the project that holds the current directory."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import click
from msgspec.structs import replace

from turnback.engine.operations.flow import Option, perform
from turnback.engine.review import comments
from turnback.engine.review.rejecting import plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.runs.model_and_mode import keep_from_flags, settings_for
from turnback.engine.runs.resume import OpenElsewhere, execute, resumed_run
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.strings import count
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.review_notes import Comment
from turnback.tui import wording
from turnback.tui.commands.frame import FAILED, Console, command, yes_option
from turnback.tui.commands.planning import Unattended, workspace_here
from turnback.tui.commands.run import Reporter, run_options, run_settings, stop_on_signals


async def _read(console: Console, since: str = "") -> Review:
    await console.refresh()
    return await read_review(console.catalog, workspace_here(console), since)


@command("review")
@click.option("--since", default="", metavar="REF", help="Start from this commit. Default: HEAD.")
@click.option("--keep", metavar="HUNK", multiple=True, help="Keep this hunk. Repeatable.")
@click.option("--reject", metavar="HUNK", multiple=True, help="Undo this hunk. Repeatable.")
@yes_option
async def review_command(
    console: Console, since: str, keep: tuple[str, ...], reject: tuple[str, ...], yes: bool
) -> None:
    """List all that is uncommitted, with who wrote it. Keep or reject hunks."""
    review = await _read(console, since)
    kept, rejected = review.locate(keep), review.locate(reject)
    if rejected:
        make = partial(plan_reject, review, rejected, ())
        option, prompter = Option("", make), Unattended(console, yes)
        outcome = await perform(console.catalog, review.workspace, [option], prompter)
        assert outcome and outcome.plan
        done = wording.outcome(outcome.plan, console.catalog.branches)
        console.warn(f"{done} `turnback redo` takes this back.")
    if kept:
        await writing(review.mark, kept, True)
    if rejected:
        review = await read_review(console.catalog, review.workspace, since)
    await review.find_writers()
    found = await reading(comments.comments_now, review)
    files = [_file_fields(review, file) for file in review.files.values()]
    fields = {"base": review.base or None, "files": files, "comments": list(map(_fields, found))}
    lines = [line for file in review.files.values() for line in _readable(review, file)]
    lines += [f"✎ {comments.place_of(comment)}: {comment.text}" for comment in found]
    console.result(fields, lines or ["Nothing to review."])


def _file_fields(review: Review, file: ReviewedFile) -> dict[str, object]:
    hunks = [
        {
            "id": hunk.id or None,
            "lines": list(file.shown.signed(hunk.edits, hunk.extent)) if hunk.edits else [],
            "about": hunk.about,
            "state": file.states[hunk.id].replace("partly", "new"),
            "authors": [
                wording.writer_fields(writer) for writer in review.writers_of(file.path, hunk.id)
            ],
        }
        for hunk in file.shown.hunks
    ]
    moved = {"from": file.moved_from} if file.moved_from else {}
    return {"path": file.path, "change": file.verb, **moved, "hunks": hunks}


def _readable(review: Review, file: ReviewedFile) -> Iterator[str]:
    for hunk in file.shown.hunks:
        who = wording.writers(review, file.path, hunk.id)
        state, line = wording.HUNK_STATES[file.states[hunk.id]], file.shown.first_line(hunk)
        place = f"{file.path}:{line}" if line else file.path
        yield "  ".join(filter(None, ["──", hunk.id, place, who, state]))
        if file.is_generated or not hunk.edits:
            yield hunk.about or "generated"
        else:
            yield from file.shown.signed(hunk.edits, hunk.extent)


def _fields(comment: Comment) -> dict[str, object]:
    place = {"path": comment.path, "line": comment.line or None, "end": comment.end or None}
    return place | {"text": comment.text, "outdated": comment.outdated, "to": comment.to}


@command("comment")
@click.argument("place", metavar="[PATH[:LINE[-END]]]", required=False)
@click.argument("text", required=False)
@click.option("--send", is_flag=True, help="Resume each session with the comments on its lines.")
@click.option("--to", metavar="ID", help="With --send: who gets those on lines of no session.")
@run_options
async def comment_command(
    console: Console, place: str | None, text: str | None, send: bool, to: str | None, **flags: Any
) -> None:
    """Comment on lines, or send the comments to their authors.

    A second comment on the same lines replaces the first, and an empty one deletes it.
    """
    if send == bool(place) or (place and text is None):
        raise BadRequest("Give PATH:LINE and a text, or else --send.")
    review = await _read(console)
    if not place:
        await _send(console, review, to and console.catalog.find(to).id, flags)
        return
    named = None if os.path.exists(place) else re.fullmatch(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", place)
    path, line = (named[1], int(named[2])) if named else (place, 0)
    end, inside = int(named[3] or line) if named else 0, review.workspace.locate(path)
    if os.path.isabs(inside):
        raise BadRequest(f"{path} is outside {review.workspace.root}.")
    earlier = await reading(comments.comments_now, review)
    same = (c for c in earlier if (c.path, c.line, c.end) == (inside, line, end))
    comment = next(same, None) or await comments.new_comment(review, inside, line, end)
    await writing(comments.save_comment, review, comment := replace(comment, text=text or ""))
    told = (
        f"{'Commented' if comment.text.strip() else 'No comment'} on {comments.place_of(comment)}."
    )
    console.result(_fields(comment), [told])


async def _send(console: Console, review: Review, to: str | None, flags: dict[str, Any]) -> None:
    catalog, sent = console.catalog, []
    grouped = comments.by_session(review, await reading(comments.comments_now, review))
    if (loose := grouped.pop(None, [])) and to:
        grouped[to] = grouped.get(to, []) + loose
    elif loose:
        console.warn(f"No session wrote the lines of {count(len(loose), 'comment')}. Add --to ID.")
    if not grouped:
        raise Refusal("There is no comment to send.")
    stop = stop_on_signals()
    for name, its in grouped.items():
        branch, prompt = catalog.find(name or ""), comments.prompt_for(its)
        settings = run_settings(settings_for(catalog, branch.session), flags)
        try:
            spec = await resumed_run(catalog, branch, prompt, settings)
        except OpenElsewhere:
            console.warn(f"“{branch.title}” is open in another process. Paste this there:", prompt)
            status = "open_elsewhere"
        else:
            keep_from_flags(catalog, spec.session, spec.settings)
            result = await execute(catalog, spec, Reporter(console, settings.allow), stop)
            console.warn(*result.warnings, *filter(None, [result.problem]))
            if (status := result.status) != "error":
                await comments.note_sent(review, its, name)
        sent.append({"id": name, "comments": len(its), "status": status})
        console.exit_status = console.exit_status or FAILED * (status != "done")
        if stop.is_set():
            break
    lines = [f"{str(row['id'])[:8]}: {row['comments']} sent, {row['status']}" for row in sent]
    console.result({"sent": sent}, lines)
