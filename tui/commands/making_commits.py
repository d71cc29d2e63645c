"""What all forms of `commit` share: a check that must pass, carrying the plan out, and output."""

import sys
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from turnback.engine.operations.flow import MakePlan, Option, Outcome, perform
from turnback.engine.review.checking_commits import Verdict, check_rewriting
from turnback.engine.review.committing import carry_out_commits, only_on
from turnback.engine.review.review import Review
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import Refusal
from turnback.storage.git.habits import Voice
from turnback.storage.notices import Notice, as_json, texts
from turnback.storage.strings import some
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Plan
from turnback.tui import wording
from turnback.tui.commands.frame import Console
from turnback.tui.commands.planning import Unattended

REDO_HINT = "`turnback redo` takes that back."


async def require_passing(
    console: Console, review: Review, rewriting: Rewriting, check: str
) -> None:
    """Run a check on each commit as a rewriting would leave it, and refuse at the first failure."""
    async for verdict in check_rewriting(review, rewriting, check, console.progress):
        if not verdict.checked.passed:
            raise failed_check(console, check, verdict)


def failed_check(console: Console, check: str, verdict: Verdict) -> Refusal:
    """Print the output of a check that a commit failed, and return the refusal to raise."""
    checked = verdict.checked
    console.warn(checked.output.rstrip(), *texts(checked.notices))
    how = "ran out of time" if checked.timed_out else f"ended with status {checked.exit_code}"
    return Refusal(f"`{check}` {how} on {verdict.label}, so nothing was committed.")


async def make_commits(
    console: Console, review: Review, make_plan: MakePlan, *, yes: bool, planned_on: str | None
) -> list[MadeCommit]:
    """Carry out a plan that makes or rewrites commits, and return the new commits.

    With `planned_on`, it refuses unless HEAD is still that commit, as a check or a rewrite needs.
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
    """Arrange for what git and its hooks print during a commit to reach stderr as it comes.

    git gets the terminal itself, except with --json, whose answer has to quote its words.
    """
    stream = sys.stderr.buffer

    def pass_on(said: bytes) -> None:
        stream.write(said)
        stream.flush()

    return Voice(has_terminal=sys.stderr.isatty() and not console.as_json, hear=pass_on)


def commits_fields(made: Sequence[MadeCommit], notices: Sequence[Notice]) -> dict[str, object]:
    """Describe commits for `commit --json`. Those of a dry run have null for a hash."""
    rows = [asdict(one) | {"commit": one.commit or None} for one in made]
    return {"commits": rows, "notices": as_json(notices)}


def commits_lines(made: Sequence[MadeCommit], notices: Sequence[Notice]) -> list[str]:
    """Write a line for each commit, then what git's hooks changed, and then the notices."""
    lines = [f"{one.commit[:7] or 'would':7} {one.subject}  ({some(one.files)})" for one in made]
    return [*lines, *wording.changed_by_hooks(made), *texts(notices)]
