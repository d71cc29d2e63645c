"""review: the daily job, on the project that holds the current directory."""

from collections.abc import Iterator
from functools import partial

import click

from turnback.engine.files.versions.writer import names_of
from turnback.engine.operations.flow import Option, perform
from turnback.engine.review.git_branch import GitBranch
from turnback.engine.review.rejecting import plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import read_threads, resolve_kept
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.commits import ForkPoint
from turnback.storage.threads import reading, writing
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, yes_option
from turnback.tui.commands.planning import Unattended, workspace_here
from turnback.tui.commands.thread_output import thread_fields, thread_lines


async def review_here(console: Console, since: str = "") -> Review:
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
    review = await review_here(console, since)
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
        await resolve_kept(review, kept)
    if rejected:
        review = await read_review(console.catalog, review.workspace, since)
    await review.find_writers()
    found = [thread for thread in await read_threads(review) if thread.state != "resolved"]
    files = [_file_fields(review, file) for file in review.files.values()]
    fields: dict[str, object] = {
        "base": review.base or None,
        "files": files,
        "comments": list(map(thread_fields, found)),
    }
    lines = [line for file in review.files.values() for line in _readable(review, file)]
    lines += [line for thread in found for line in thread_lines(thread)]
    if since:
        branch = await reading(GitBranch, review, ForkPoint(review.base, since))
        fields["commits"] = [await _commit_fields(branch, commit) for commit in branch.commits]
        lines = [*(_commit_line(branch, commit) for commit in branch.commits), *lines]
    console.result(fields, lines or ["Nothing to review."])


async def _commit_fields(branch: GitBranch, commit: WholeCommit) -> dict[str, object]:
    return {
        "commit": commit.name,
        "subject": commit.subject,
        "pushed": commit.name in branch.pushed,
        "authors": list(map(wording.writer_fields, await branch.authors_of(commit.name))),
    }


def _commit_line(branch: GitBranch, commit: WholeCommit) -> str:
    """Its authors must be known."""
    pushed = "pushed" if commit.name in branch.pushed else ""
    parts = [commit.name[:7], commit.subject, names_of(branch.authors[commit.name]), pushed]
    return "  ".join(filter(None, parts))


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
