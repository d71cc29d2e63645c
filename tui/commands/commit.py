"""The `commit` command, on the project that holds the current directory."""

import os
from functools import partial
from textwrap import indent
from typing import Any, NamedTuple, get_args

import click

from turnback.engine.review import series
from turnback.engine.review.asked_message import ask_for_message
from turnback.engine.review.checking_commits import check_series
from turnback.engine.review.committing import (
    plan_commits,
    require_committable,
)
from turnback.engine.review.own_lines import own_lines, record_so_far, taking_turns
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.rewriting import plan_drop, plan_reword
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import BadRequest
from turnback.storage.git.commit_command import RefusedByGit
from turnback.storage.notices import Notice
from turnback.storage.strings import dollars
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Plan
from turnback.tui.commands.frame import REFUSED, Console, command
from turnback.tui.commands.making_commits import (
    REDO_HINT,
    commits_fields,
    commits_lines,
    failed_check,
    make_commits,
)
from turnback.tui.commands.planning import workspace_here
from turnback.tui.commands.rewriting import Rewrites


class _Flags(NamedTuple):
    """The flags of `commit`. `by` is the value of --split."""

    message: str | None
    ask: bool
    mine: bool
    session: str | None
    hunks: tuple[str, ...]
    by: series.Split | None
    fold: bool
    into: str | None
    reword: str | None
    drop: str | None
    check: str | None
    dry_run: bool
    yes: bool


@command("commit", on_error={"commits": []})
@click.option(
    "--message",
    "-m",
    metavar="TEXT",
    help="The commit message. Default: the session's title, or the files' names.",
)
@click.option(
    "--ask", is_flag=True, help="Have the session that wrote the lines draft the message."
)
@click.option("--mine", is_flag=True, help="In an agent's shell: commit only that session's lines.")
@click.option("--session", metavar="ID", help="Commit this session's lines, kept or not.")
@click.option("--hunk", "hunks", metavar="ID", multiple=True, help="Commit this hunk. Repeatable.")
@click.option(
    "--split",
    "by",
    type=click.Choice(get_args(series.Split)),
    help="Make one commit for each session or turn. It commits what is kept, or all the agents' "
    "work if nothing is.",
)
@click.option("--fold", is_flag=True, help="Put each hunk into the commit that it belongs to.")
@click.option("--into", metavar="REV", help="With --fold: put them all into this commit.")
@click.option(
    "--reword", metavar="REV", help="Replace this commit's message with the one given by -m."
)
@click.option(
    "--drop", metavar="REV", help="Remove this commit, and undo its changes in the files."
)
@click.option(
    "--check",
    metavar="CMD",
    help="Run CMD on each commit first. In a split, one that fails joins the next.",
)
@click.option("--dry-run", is_flag=True, help="Show the commits, and make none.")
@click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Commit despite warnings, such as a line that looks like a secret key.",
)
async def commit_command(console: Console, **given: Any) -> None:
    """Commit the hunks that are kept, through your own git. Fold, reword or drop commits."""
    flags = _Flags(**given)
    _require_one_form(flags)
    _require_something_to_ask(flags)
    if flags.mine:
        await _commit_as_agent(console, flags)
    else:
        await _carry_out(console, flags)


async def _commit_as_agent(console: Console, flags: _Flags) -> None:
    """Carry out `commit --mine`, which an agent runs in its own shell in the middle of a turn.

    What its command has written so far is recorded first. Agents commit one at a time, so that each
    sees the commit of the one before.
    """
    session = calling_session()
    if not session:
        raise BadRequest(
            "--mine works in the shell of a Claude session, and CLAUDE_CODE_SESSION_ID is not set "
            "here. Name a session with --session ID."
        )
    workspace = Workspace(console.catalog.folders.data, workspace_root(os.getcwd()))
    await writing(record_so_far, console.catalog, workspace, session)
    with taking_turns(workspace):
        await _carry_out(console, flags)


async def _carry_out(console: Console, flags: _Flags) -> None:
    """Read what is uncommitted, and then fold, reword, drop or commit, as the flags say."""
    review = await _read_committable(console, dry_run=flags.dry_run)
    rewrites = Rewrites(console, review, flags.check, flags.dry_run, flags.yes)
    try:
        if flags.fold:
            await rewrites.fold(_named_or_kept(review, flags.hunks), flags.into)
        elif flags.reword is not None:
            await rewrites.rewrite(partial(plan_reword, review, flags.reword, flags.message or ""))
        elif flags.drop is not None:
            await rewrites.rewrite(partial(plan_drop, review, flags.drop))
        else:
            await _make_new_commits(console, review, flags)
    except RefusedByGit as refusal:
        _report_refusal(console, refusal)


def _require_one_form(flags: _Flags) -> None:
    """Refuse flags that ask for two forms of `commit` at once, or that do not fit the form."""
    chosen = _chosen_forms(flags)
    if len(chosen) > 1:
        raise BadRequest(f"Choose one of {' and '.join(chosen)}.")
    if flags.message is not None and {"--split", "--fold", "--drop"}.intersection(chosen):
        raise BadRequest(f"{chosen[0]} takes no message.")
    if flags.into is not None and not flags.fold:
        raise BadRequest("--into goes with --fold.")


def _chosen_forms(flags: _Flags) -> list[str]:
    """List the flags given to `commit` that each say what to commit, and so exclude each other."""
    whether_given = {
        "--mine": flags.mine,
        "--session": flags.session is not None,
        "--split": flags.by is not None,
        "--hunk": bool(flags.hunks) and not flags.fold,  # --fold can take hunks too
        "--fold": flags.fold,
        "--reword": flags.reword is not None,
        "--drop": flags.drop is not None,
    }
    return [name for name, is_given in whether_given.items() if is_given]


def _require_something_to_ask(flags: _Flags) -> None:
    """Refuse --ask where no session is needed to draft a commit message."""
    if flags.ask and flags.message is not None:
        raise BadRequest("Choose one of --ask and --message.")
    if flags.ask and flags.mine:
        raise BadRequest("With --mine the session writes its own message. Give it with -m.")
    if flags.ask and (flags.fold or flags.reword is not None or flags.drop is not None):
        raise BadRequest("--ask is for new commits, and not for --fold, --reword or --drop.")


async def _make_new_commits(console: Console, review: Review, flags: _Flags) -> None:
    """Commit the chosen lines in one commit or several, after --check and --ask if given."""
    check = flags.check
    await review.find_writers()
    drafts, notices = await _chosen_series(console, review, flags)
    if check:
        drafts = await _passing_drafts(console, review, drafts, check)
    cost = await _ask_for_messages(console, review, drafts) if flags.ask else None
    all_notices = [*(notice for draft in drafts for notice in draft.notices), *notices]
    if flags.dry_run:
        plan = await plan_commits(review, drafts)
        all_notices += plan.notices
        made = _as_planned(plan, drafts)
    else:
        make_plan = partial(plan_commits, review, drafts)
        checked_on = review.base if check else None
        made = await make_commits(console, review, make_plan, yes=flags.yes, planned_on=checked_on)
    _report_commits(console, made, all_notices, cost)


async def _ask_for_messages(console: Console, review: Review, drafts: list[series.Draft]) -> float:
    """Have the sessions write each draft's message, put those into `drafts`, and return the cost.

    Each message is shown at once with its cost, so that neither is lost if the commit is then
    refused.
    """
    cost = 0.0
    for at, draft in enumerate(drafts):
        console.show_activity(f"Asking for message {at + 1} of {len(drafts)}")
        asked = await ask_for_message(review, drafts, at)
        console.warn(f"Drafted for {dollars(asked.cost)}:", indent(asked.text, "    "))
        drafts[at] = draft._replace(message=asked.text)
        cost += asked.cost
    return cost


def _as_planned(plan: Plan, drafts: list[series.Draft]) -> list[MadeCommit]:
    """Describe the commits that a dry run would make. They have no hashes yet."""
    assert plan.commits
    planned = zip(drafts, plan.commits.series, strict=True)
    return [MadeCommit("", draft.subject, tuple(sorted(new.files))) for draft, new in planned]


def _report_commits(
    console: Console, made: list[MadeCommit], notices: list[Notice], cost: float | None
) -> None:
    """Print the commits that were made, or would be. `cost` is None if no model wrote a message."""
    fields = commits_fields(made, notices)
    if cost is not None:
        fields["cost_usd"] = cost
    lines = commits_lines(made, notices)
    if any(one.commit for one in made):
        lines.append(REDO_HINT)
    console.result(fields, lines)


async def _read_committable(console: Console, *, dry_run: bool) -> Review:
    """Read the review of what is uncommitted, and refuse if git could not commit there now.

    An operation that was killed halfway is rolled back first, so that the review has its lines
    again.
    """
    await console.refresh()
    workspace = workspace_here(console)
    if not dry_run:
        console.warn(*await writing(recover, workspace))
    review = await read_review(console.catalog, workspace)
    await reading(require_committable, review)
    return review


async def _chosen_series(console: Console, review: Review, flags: _Flags) -> series.Series:
    """Draft the commits that the flags ask for: a split, one session's lines, or chosen hunks."""
    if flags.by:
        return await reading(series.split, review, flags.by)
    if flags.mine and (own := console.own_session()):
        return await own_lines(review, own, flags.message)
    if flags.session:
        session = review.catalog.find(flags.session).id
        return await reading(series.of_session, review, session, flags.message)
    picked = _named_or_kept(review, flags.hunks)
    return await reading(series.one_commit, review, picked, flags.message)


def _named_or_kept(review: Review, hunks: tuple[str, ...]) -> dict[str, Picked]:
    """Pick, by path, the hunks that --hunk names, or else those that are kept in the review."""
    named = {path: review.files[path].pick(ids) for path, ids in review.locate(hunks).items()}
    return named or series.kept_of(review)


async def _passing_drafts(
    console: Console, review: Review, drafts: list[series.Draft], check: str
) -> list[series.Draft]:
    """Run --check on each draft, and return drafts that all pass, or refuse.

    In a split, a draft that fails is joined with the next.
    """
    checked = await check_series(review, drafts, check, console.progress)
    if checked.failure:
        raise failed_check(console, check, checked.failure)
    return checked.drafts


def _report_refusal(console: Console, refusal: RefusedByGit) -> None:
    """Report that git refused the commit. Only the JSON quotes git, whose words are on stderr."""
    console.warn("Nothing was committed, since git refused the commit.")
    console.result({"commits": [], "error": str(refusal)}, [])
    console.exit_status = REFUSED
