"""What all forms of `commit` share: a check that must pass, and carrying the plan out."""

import sys

from msgspec.structs import replace

from turnback.engine.operations.flow import MakePlan, Option, Outcome, perform
from turnback.engine.review.checking_commits import Verdict, check_rewriting
from turnback.engine.review.committing import carry_out_commits, only_on
from turnback.engine.review.review import Review
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import Refusal
from turnback.storage.git.habits import Voice
from turnback.storage.notices import texts
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Plan
from turnback.tui.commands.frame import Console
from turnback.tui.commands.planning import Unattended


async def require_passing(
    console: Console, review: Review, rewriting: Rewriting, check: str
) -> None:
    """Refuses at the first commit that would fail the check after the rewriting."""
    async for verdict in check_rewriting(review, rewriting, check, console.progress):
        if not verdict.checked.passed:
            raise failed_check(console, check, verdict)


def failed_check(console: Console, check: str, verdict: Verdict) -> Refusal:
    """Prints the check's output, and returns what to raise."""
    checked = verdict.checked
    console.warn(checked.output.rstrip(), *texts(checked.notices))
    how = "ran out of time" if checked.timed_out else f"ended with status {checked.exit_code}"
    return Refusal(f"`{check}` {how} on {verdict.label}, so nothing was committed.")


async def make(
    console: Console, review: Review, make_plan: MakePlan, *, yes: bool, planned_on: str | None
) -> list[MadeCommit]:
    """Carries out any plan that makes or rewrites commits, and returns the new ones.

    `planned_on` is what HEAD must still be, as after a check or for a rewrite.
    """
    made: list[MadeCommit] = []

    async def commit(planned: Plan | None) -> Outcome:
        assert planned
        planned = replace(planned, asked_by=calling_session())
        made.extend(await carry_out_commits(review.workspace, planned, _voice(console)))
        return Outcome(planned)

    if planned_on is not None:
        make_plan = only_on(planned_on, make_plan)
    option = Option("", make_plan, act=commit)
    await perform(console.catalog, review.workspace, [option], Unattended(console, yes))
    return made


def _voice(console: Console) -> Voice:
    """git's words go to stderr as they come. For JSON, which quotes them, they go through us."""
    stream = sys.stderr.buffer

    def pass_on(said: bytes) -> None:
        stream.write(said)
        stream.flush()

    return Voice(has_terminal=sys.stderr.isatty() and not console.as_json, hear=pass_on)
