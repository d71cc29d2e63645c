"""commit --fold, --reword and --drop."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from turnback.engine.review.folding import Folding, for_its_sessions, place_hunks
from turnback.engine.review.git_branch import GitBranch, read_git_branch
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.rewriting import Rewriting
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.git.commits import ForkPoint, commit_named
from turnback.storage.notices import as_json, texts
from turnback.storage.strings import some
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.replaying import Step
from turnback.tui import wording
from turnback.tui.commands.frame import Console
from turnback.tui.commands.making_commits import make, require_passing
from turnback.tui.drawing import fold_wording


@dataclass
class Rewrites:
    """`review` is of what is uncommitted, and the rest are the command's flags."""

    console: Console
    review: Review
    check: str | None
    dry_run: bool
    yes: bool

    async def fold(self, picked: Mapping[str, Picked], into: str | None) -> None:
        branch = await reading(read_git_branch, self.review)
        folding = await place_hunks(self.review, branch, picked)
        if into is not None:
            folding.send_all(await reading(_on_branch, branch, into))
        fates = [fold_wording.fate_of(folding, one) for one in folding.placements]
        if len(folding.left) == len(folding.placements):
            raise Refusal("\n".join([*fates, "Nothing was folded. --into REV chooses a commit."]))
        rewriting = await folding.plan()
        told = [*fates, *fold_wording.side_effects(folding, rewriting)]
        await self._carry_out(rewriting, folding.plan, told, {"hunks": _hunk_fields(folding)})

    async def rewrite(self, planning: Callable[[], Rewriting]) -> None:
        """For a reword or a drop, which `planning` works out in a thread."""

        async def plan() -> Rewriting:
            rewriting = await reading(planning)
            replaced = await reading(GitBranch, self.review, ForkPoint(rewriting.base, ""))
            return await for_its_sessions(rewriting, replaced)

        rewriting = await plan()
        await self._carry_out(rewriting, plan, [], {"changed": rewriting.plan.changed})

    async def _carry_out(
        self,
        rewriting: Rewriting,
        plan_again: Callable[[], Awaitable[Rewriting]],
        told: Sequence[str],
        fields: Mapping[str, object],
    ) -> None:
        console, review, plan = self.console, self.review, rewriting.plan
        if self.check:
            await require_passing(console, review, rewriting, self.check)
        if self.dry_run:
            made = list(map(_unmade, rewriting.steps))
            lines = [f"Plan: {plan.title}", *(f"  changes {path}" for path in plan.changed)]
        else:
            untried = [plan]

            async def make_plan(_: Choice) -> Plan:
                return untried.pop() if untried else (await plan_again()).plan

            # A revision such as HEAD~2 names another commit once HEAD has moved.
            made = await make(console, review, make_plan, yes=self.yes, planned_on=review.head)
            lines = [fold_wording.outcome(plan)]
        lines += told
        lines += [
            f"{one.commit[:7] or 'would':7} {one.subject}  ({some(one.files)})" for one in made
        ]
        lines += [*wording.changed_by_hooks(made), *texts(plan.notices)]
        lines += [] if self.dry_run else ["`turnback redo` takes that back."]
        rows = [msgspec.structs.asdict(one) | {"commit": one.commit or None} for one in made]
        console.result({"commits": rows, "notices": as_json(plan.notices), **fields}, lines)


def _on_branch(branch: GitBranch, revision: str) -> str:
    if (name := commit_named(branch.root, revision)) in branch.by_name:
        return name
    raise BadRequest(f"{revision} is no commit of {branch.name} since {branch.start.name}.")


def _hunk_fields(folding: Folding) -> list[dict[str, object]]:
    return [
        {"id": one.hunk, "path": one.path, "commit": one.to.commit or None, "why": one.to.why}
        for one in folding.placements
    ]


def _unmade(step: Step) -> MadeCommit:
    return MadeCommit("", step.message.strip().partition("\n")[0], tuple(sorted(step.changes)))
