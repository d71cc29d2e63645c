"""The `review` command, on the project that holds the current directory."""

from collections.abc import Iterator
from functools import partial

import click

from turnback.engine.files.versions.writer import names_of
from turnback.engine.operations.flow import MakePlan, Option, perform
from turnback.engine.review.git_branch import GitBranch
from turnback.engine.review.rejecting import plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import Thread, read_threads, resolve_kept
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.commits import ForkPoint
from turnback.storage.threads import reading, writing
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, yes_option
from turnback.tui.commands.planning import Unattended, workspace_here
from turnback.tui.commands.thread_output import thread_fields, thread_lines


async def review_here(console: Console, since: str = "") -> Review:
    """Read the current project's review: what differs from HEAD, or from the commit `since`."""
    await console.refresh()
    return await read_review(console.catalog, workspace_here(console), since)


@command("review")
@click.option("--since", default="", metavar="REF", help="Start from this commit. Default: HEAD.")
@click.option("--keep", metavar="HUNK", multiple=True, help="Keep this hunk. Repeatable.")
@click.option(
    "--reject",
    metavar="HUNK",
    multiple=True,
    help="Reject this hunk, which undoes it in the file. Repeatable.",
)
@yes_option
async def review_command(
    console: Console, since: str, keep: tuple[str, ...], reject: tuple[str, ...], yes: bool
) -> None:
    """List all that is uncommitted, with who wrote it. Keep or reject hunks."""
    review = await review_here(console, since)
    kept, rejected = review.locate(keep), review.locate(reject)
    if rejected:
        await _reject(console, review, partial(plan_reject, review, rejected, ()), yes=yes)
    if kept:
        await writing(review.mark, kept, True)
        await resolve_kept(review, kept)
    if rejected:  # the files have changed
        review = await read_review(console.catalog, review.workspace, since)
    await _print_review(console, review, since)


async def _reject(console: Console, review: Review, make: MakePlan, *, yes: bool) -> None:
    """Apply the plan that takes rejected hunks out of the files, and say so on stderr."""
    prompter = Unattended(console, yes)
    outcome = await perform(console.catalog, review.workspace, [Option("", make)], prompter)
    assert outcome and outcome.plan
    done = wording.outcome(outcome.plan, console.catalog.branches)
    console.warn(f"{done} `turnback redo` takes this back.")


async def _print_review(console: Console, review: Review, since: str) -> None:
    """Print a review's hunks with their authors, its open threads, and with --since its commits."""
    await review.find_writers()
    threads = [thread for thread in await read_threads(review) if thread.state != "resolved"]
    fields: dict[str, object] = {
        "base": review.base or None,
        "files": [_file_fields(review, file) for file in review.files.values()],
        "comments": list(map(thread_fields, threads)),
    }
    lines = list(_review_lines(review, threads))
    if since:
        branch = await reading(GitBranch, review, ForkPoint(review.base, since))
        fields["commits"] = [await _commit_fields(branch, commit) for commit in branch.commits]
        lines = [*(_commit_line(branch, commit) for commit in branch.commits), *lines]
    console.result(fields, lines or ["Nothing to review."])


def _review_lines(review: Review, threads: list[Thread]) -> Iterator[str]:
    """Yield a review as text: the hunks of every file, and then the threads of comments."""
    for file in review.files.values():
        yield from _hunk_lines(review, file)
    for thread in threads:
        yield from thread_lines(thread)


async def _commit_fields(branch: GitBranch, commit: WholeCommit) -> dict[str, object]:
    """Describe a commit, and work out who wrote its lines, for `review --since --json`."""
    return {
        "commit": commit.name,
        "subject": commit.subject,
        "pushed": commit.name in branch.pushed,
        "authors": list(map(wording.writer_fields, await branch.authors_of(commit.name))),
    }


def _commit_line(branch: GitBranch, commit: WholeCommit) -> str:
    """Write a commit and its authors as one line. Call `branch.authors_of` for it first."""
    pushed = "pushed" if commit.name in branch.pushed else ""
    parts = [commit.name[:7], commit.subject, names_of(branch.authors[commit.name]), pushed]
    return "  ".join(filter(None, parts))


def _file_fields(review: Review, file: ReviewedFile) -> dict[str, object]:
    """Describe a file for `review --json`, with each hunk's lines, state and authors."""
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


def _hunk_lines(review: Review, file: ReviewedFile) -> Iterator[str]:
    """Yield each hunk of a file under a heading with its id, place, authors and state.

    A generated file's lines are left out, and a hunk with no lines is described in words.
    """
    for hunk in file.shown.hunks:
        who = wording.writers(review, file.path, hunk.id)
        state, line = wording.HUNK_STATES[file.states[hunk.id]], file.shown.first_line(hunk)
        place = f"{file.path}:{line}" if line else file.path
        yield "  ".join(filter(None, ["──", hunk.id, place, who, state]))
        if file.is_generated or not hunk.edits:
            yield hunk.about or "generated"
        else:
            yield from file.shown.signed(hunk.edits, hunk.extent)
