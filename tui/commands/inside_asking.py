"""How an operation's questions are put through Claude's own dialog.

The command cannot wait for an answer. It ends with the question, and the plugin runs it again with
all answers so far. A question's id is a digest of the plan that it shows, so an answer never counts
for a plan that has changed meanwhile: that one is asked about anew.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from turnback.engine.operations.flow import Decision, Option
from turnback.storage.errors import Refusal
from turnback.storage.strings import harmless, some
from turnback.storage.workspace.plan import WITH_GIT, OnConflict, Plan
from turnback.tui import wording
from turnback.tui.commands.inside_reply import Question
from turnback.tui.commands.planning import Unattended, can_merge_by_lines

UNCHANGED = "Nothing was changed."
_CANCEL = "Cancel"
_MOST_FILES = 12
_FOR_CONFLICTS: dict[str, OnConflict] = {
    "Keep what is there": "keep",
    "Merge line by line": "merge",
    "Overwrite": "overwrite",
}
_FOR_GIT = {"Files and git": True, "Only the files": False}


class Unanswered(Exception):
    """Ends the command at a question that the plugin has yet to put to the person."""

    def __init__(self, question: Question, shown: str) -> None:
        self.question, self.shown = question, shown


@dataclass
class AskingInClaude(Unattended):
    """The prompter of `/turnback`. It raises `Unanswered` at the first open question."""

    answers: Mapping[str, str]  # the label that was chosen, by the question's id
    always: bool = False  # whether to ask even about a plan that is in no doubt
    told: list[str] = field(default_factory=list, init=False)  # what was rolled back first

    async def hear_of_recovery(self, told: list[str]) -> None:
        """Keep the news that a killed operation was rolled back, to show with the reply."""
        self.told += told

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        """Settle a plan by up to three questions: on git, on conflicts, and on going ahead."""
        make, choice = self._next_planner(options), WITH_GIT
        if earlier and earlier.plan and not stale:
            plan = earlier.plan
        else:
            plan = await make(choice)
        agreed_to: tuple[str, ...] = ()  # each question shows the plan's doubts too
        if plan.asks_about_git:
            answer = self._ask(plan, "Undo the changes to git too?", list(_FOR_GIT))
            choice, agreed_to = replace(choice, git=_FOR_GIT[answer]), plan.doubts
            plan = await make(choice)
        if plan.undecided:
            question = f"What should happen to {some(plan.undecided)}?"
            answer = self._ask(plan, question, _ways_to_settle(plan))
            choice, agreed_to = replace(choice, on_conflict=_FOR_CONFLICTS[answer]), plan.doubts
            plan = await make(choice)
        if plan.undecided:
            raise Refusal(f"{UNCHANGED} `/turnback` shows both sides of the conflict.")
        if self._needs_consent(plan, agreed_to):
            self._ask(plan, "Go ahead?", ["Go ahead"])
        return Decision(0, plan, choice)

    def _needs_consent(self, plan: Plan, agreed_to: tuple[str, ...]) -> bool:
        """Whether to ask before applying a plan, as when it has a doubt that no question showed."""
        has_new_doubts = any(doubt not in agreed_to for doubt in plan.doubts)
        return not plan.is_empty and (self.always or has_new_doubts)

    def _ask(self, plan: Plan, question: str, labels: list[str]) -> str:
        """Return which of `labels` the person chose for a question about this very plan.

        Raises `Unanswered` if it has not been asked yet. Any other answer, such as Cancel or typed
        text, is a refusal.
        """
        shown = harmless("\n".join([*self.told, *self._lines(plan)]))
        steps = [*plan.steps, *(offer.step for offer in plan.offers)]
        digest = hashlib.sha256(ascii((shown, question, steps, plan.git)).encode()).hexdigest()
        if digest not in self.answers:
            raise Unanswered(Question(digest, f"{shown}\n{question}", (*labels, _CANCEL)), shown)
        if self.answers[digest] not in labels:
            raise Refusal(UNCHANGED)
        return self.answers[digest]

    def _lines(self, plan: Plan) -> list[str]:
        """Describe a plan above a question in Claude's dialog: its files, conflicts and caveats."""
        changed = set(plan.changed)
        files = [f"  {wording.verb(s)} {s.path}" for s in plan.steps if s.path in changed]
        if len(files) > _MOST_FILES:
            files[_MOST_FILES:] = [f"  and {len(files) - _MOST_FILES} more"]
        return [
            f"{wording.sentence(wording.titled(plan, self.console.catalog.branches))}:",
            *files,
            *(f"  conflict in {o.step.path}: {o.conflict}" for o in plan.offers if o.conflict),
            *(f"  in git: {row}" for row in plan.git_rows),
            *plan.doubts,
            *(f"Not covered: {reason}" for reason in plan.uncovered),
        ]


def _ways_to_settle(plan: Plan) -> list[str]:
    """List the answers to offer for a plan's conflicts. Merging is one only if it can be done."""
    can_merge = can_merge_by_lines(plan)
    return [label for label, way in _FOR_CONFLICTS.items() if can_merge or way != "merge"]
