"""The forms of `commit` that rewrite existing commits: --fold, --reword and --drop."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from turnback.engine.review.folding import Folding, place_hunks, with_writing_sessions
from turnback.engine.review.git_branch import GitBranch, read_git_branch
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.git.commits import ForkPoint, commit_named
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.replaying import Step
from turnback.tui.commands.frame import Console
from turnback.tui.commands.making_commits import (
    REDO_HINT,
    commits_fields,
    commits_lines,
    make_commits,
    require_passing,
)
from turnback.tui.drawing import fold_wording


@dataclass
class Rewrites:
    """Folds, rewords or drops commits for the `commit` command, and prints the result."""

    console: Console
    review: Review  # of what is uncommitted
    check: str | None
    dry_run: bool
    yes: bool

    async def fold(self, picked: Mapping[str, Picked], into: str | None) -> None:
        """Fold each picked hunk into the commit that it belongs to, or all of them into `into`."""
        branch = await reading(read_git_branch, self.review)
        folding = await place_hunks(self.review, branch, picked)
        if into is not None:
            folding.send_all(await reading(_commit_on_branch, branch, into))
        fates = [fold_wording.fate_of(folding, one) for one in folding.placements]
        if len(folding.left) == len(folding.placements):
            raise Refusal("\n".join([*fates, "Nothing was folded. --into REV chooses a commit."]))
        rewriting = await folding.plan()
        remarks = [*fates, *fold_wording.side_effects(folding, rewriting)]
        await self._carry_out(rewriting, folding.plan, remarks, {"hunks": _hunk_fields(folding)})

    async def rewrite(self, planning: Callable[[], Rewriting]) -> None:
        """Reword or drop a commit. `planning` works out which, and how, and is run in a thread."""

        async def plan() -> Rewriting:
            rewriting = await reading(planning)
            replaced = await reading(GitBranch, self.review, ForkPoint(rewriting.base, ""))
            return await with_writing_sessions(rewriting, replaced)

        rewriting = await plan()
        await self._carry_out(rewriting, plan, [], {"changed": rewriting.plan.changed})

    async def _carry_out(
        self,
        rewriting: Rewriting,
        plan_again: Callable[[], Awaitable[Rewriting]],
        remarks: Sequence[str],
        fields: Mapping[str, object],
    ) -> None:
        """Check a rewriting, apply it unless this is a dry run, and print the commits that result.

        `plan_again` is called if the files change meanwhile. `remarks` go into the text, and
        `fields` into the JSON.
        """
        console, review, plan = self.console, self.review, rewriting.plan
        if self.check:
            await require_passing(console, review, rewriting, self.check)
        if self.dry_run:
            made = list(map(_as_planned, rewriting.steps))
            lines = [f"Plan: {plan.heading}", *(f"  changes {path}" for path in plan.changed)]
        else:
            untried = [plan]

            async def make_plan(_: Choice) -> Plan:
                return untried.pop() if untried else (await plan_again()).plan

            # A revision such as HEAD~2 names another commit once HEAD has moved.
            made = await make_commits(
                console, review, make_plan, yes=self.yes, planned_on=review.head
            )
            lines = [fold_wording.outcome(plan)]
        lines += remarks
        lines += commits_lines(made, plan.notices)
        if not self.dry_run:
            lines.append(REDO_HINT)
        console.result({**commits_fields(made, plan.notices), **fields}, lines)


def _commit_on_branch(branch: GitBranch, revision: str) -> str:
    """Resolve a revision to its hash, and refuse unless the commit is the git branch's own."""
    if (name := commit_named(branch.root, revision)) in branch.by_name:
        return name
    raise BadRequest(
        f"{revision} is not one of the commits on {branch.name} since {branch.start.name}."
    )


def _hunk_fields(folding: Folding) -> list[dict[str, object]]:
    """Say which commit each hunk goes into and why, for `commit --fold --json`."""
    return [
        {"id": one.hunk, "path": one.path, "commit": one.to.commit or None, "why": one.to.why}
        for one in folding.placements
    ]


def _as_planned(step: Step) -> MadeCommit:
    """Describe a commit that a dry run of a rewriting would make. It has no hash yet."""
    subject, _, _ = step.message.strip().partition("\n")
    return MadeCommit("", subject, tuple(sorted(step.changes)))
