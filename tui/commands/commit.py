"""commit: what is kept, on the project that holds the current directory."""

import sys
from functools import partial
from typing import get_args

import click
import msgspec

from turnback.engine.operations.flow import MakePlan, Option, Outcome, perform
from turnback.engine.review import series
from turnback.engine.review.checking_commits import Verdict, check_rewriting, check_series
from turnback.engine.review.committing import (
    carry_out_commits,
    plan_commits,
    require_committable,
)
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.git.commit_command import RefusedByGit
from turnback.storage.git.habits import Voice
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import some
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Choice, Plan
from turnback.tui import wording
from turnback.tui.commands.frame import REFUSED, Console, command
from turnback.tui.commands.planning import Unattended, workspace_here


@command("commit", on_error={"commits": []})
@click.option("--message", "-m", metavar="TEXT", help="Default: drafted from prompts and replies.")
@click.option("--session", metavar="ID", help="Commit this session's lines, kept or not.")
@click.option("--hunk", "hunks", metavar="ID", multiple=True, help="Commit this hunk. Repeatable.")
@click.option(
    "--split",
    "by",
    type=click.Choice(get_args(series.Split)),
    help="Make a commit for each, of what is kept, or with nothing kept of all the agents' work.",
)
@click.option(
    "--check",
    metavar="CMD",
    help="Run CMD on each commit first. In a split, one that fails joins the next.",
)
@click.option("--dry-run", is_flag=True, help="Show the commits, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Go ahead although a line looks like a key.")
async def commit_command(
    console: Console,
    message: str | None,
    session: str | None,
    hunks: tuple[str, ...],
    by: series.Split | None,
    check: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Commit the hunks that are kept, through your own git."""
    if sum(map(bool, (session, hunks, by))) > 1 or (by and message is not None):
        raise BadRequest("Choose one of --session, --hunk and --split. --split takes no message.")
    review = await _committable(console, dry_run=dry_run)
    drafts, notices = await _chosen(review, session, hunks, by)
    if message is not None:
        drafts = [drafts[0]._replace(message=message)]
    if check:
        drafts = await _passing_drafts(console, review, drafts, check)
    told = [*(notice for draft in drafts for notice in draft.notices), *notices]
    if dry_run:
        plan = await plan_commits(review, drafts)
        assert plan.commits
        told += plan.notices
        planned = zip(drafts, plan.commits.series, strict=True)
        made = [MadeCommit("", draft.subject, tuple(sorted(new.files))) for draft, new in planned]
    else:
        try:
            make_plan = partial(plan_commits, review, drafts)
            checked_on = review.base if check else None
            made = await make(console, review, make_plan, yes=yes, checked_on=checked_on)
        except RefusedByGit as refusal:
            _tell_of(refusal, console)
            return
    lines = [f"{(one.commit or 'would')[:7]:7} {one.subject}  ({some(one.files)})" for one in made]
    lines += [*wording.changed_by_hooks(made), *texts(told)]
    lines += [] if dry_run else ["`turnback redo` takes that back."]
    rows = [msgspec.structs.asdict(one) | {"commit": one.commit or None} for one in made]
    console.result({"commits": rows, "notices": as_json(told)}, lines)


async def _committable(console: Console, *, dry_run: bool) -> Review:
    """What a kill left of an earlier series goes first, so that its lines are read again."""
    await console.refresh()
    workspace = workspace_here(console)
    if not dry_run:
        console.warn(*await writing(recover, workspace))
    review = await read_review(console.catalog, workspace)
    await reading(require_committable, review)
    await review.find_writers()
    return review


async def _chosen(
    review: Review, session: str | None, hunks: tuple[str, ...], by: series.Split | None
) -> series.Series:
    if by:
        return await reading(series.split, review, by)
    if session:
        return await reading(series.of_session, review, review.catalog.find(session).id)
    named = {path: review.files[path].pick(ids) for path, ids in review.locate(hunks).items()}
    return await reading(series.one_commit, review, named or series.kept_of(review))


async def _passing_drafts(
    console: Console, review: Review, drafts: list[series.Draft], check: str
) -> list[series.Draft]:
    checked = await check_series(review, drafts, check, console.progress)
    if checked.failure:
        raise _failed(console, check, checked.failure)
    return checked.drafts


async def require_passing(
    console: Console, review: Review, rewriting: Rewriting, check: str
) -> None:
    """Refuses at the first commit that would fail the check after the rewriting."""
    async for verdict in check_rewriting(review, rewriting, check, console.progress):
        if not verdict.checked.passed:
            raise _failed(console, check, verdict)


def _failed(console: Console, check: str, verdict: Verdict) -> Refusal:
    checked = verdict.checked
    console.warn(checked.output.rstrip(), *texts(checked.notices))
    how = "ran out of time" if checked.timed_out else f"ended with status {checked.exit_code}"
    return Refusal(f"`{check}` {how} on {verdict.label}, so nothing was committed.")


async def make(
    console: Console, review: Review, make_plan: MakePlan, *, yes: bool, checked_on: str | None
) -> list[MadeCommit]:
    """Carries out any plan that makes or rewrites commits, and returns the new ones.

    `checked_on` is what HEAD was when a check ran, if one did. It must still be that.
    """
    made: list[MadeCommit] = []

    async def plan(choice: Choice) -> Plan:
        planned = await make_plan(choice)
        assert planned.standing
        if checked_on is not None and planned.standing.commit != checked_on:
            raise Refusal("HEAD has moved since the check began, so nothing was committed.")
        return planned

    async def commit(planned: Plan | None) -> Outcome:
        assert planned
        made.extend(await carry_out_commits(review.workspace, planned, _voice(console)))
        return Outcome(planned)

    option = Option("", plan, act=commit)
    await perform(console.catalog, review.workspace, [option], Unattended(console, yes))
    return made


def _tell_of(refusal: RefusedByGit, console: Console) -> None:
    """git's words are on stderr already, so only the JSON quotes them."""
    console.warn("Nothing was committed, since git refused the commit.")
    console.result({"commits": [], "error": str(refusal)}, [])
    console.exit_status = REFUSED


def _voice(console: Console) -> Voice:
    """git's words go to stderr as they come. For JSON, which quotes them, they go through us."""
    stream = sys.stderr.buffer

    def pass_on(said: bytes) -> None:
        stream.write(said)
        stream.flush()

    return Voice(has_terminal=sys.stderr.isatty() and not console.as_json, hear=pass_on)
