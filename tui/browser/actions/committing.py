"""The review's commits: choosing them, and giving git the terminal while it makes them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from turnback.engine.operations.flow import (
    MOST_REPLANS,
    Decision,
    MakePlan,
    Option,
    Outcome,
    perform,
)
from turnback.engine.review import series
from turnback.engine.review.asked_message import ask_for_message
from turnback.engine.review.committing import (
    carry_out_commits,
    only_on,
    plan_commits,
    require_committable,
)
from turnback.engine.review.review import Review
from turnback.storage.errors import Failure, Refusal
from turnback.storage.git.commit_command import RefusedByGit
from turnback.storage.git.habits import Voice
from turnback.storage.notices import Kind, texts
from turnback.storage.strings import count
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import MadeCommit
from turnback.storage.workspace.plan import NO_CHOICE, Plan
from turnback.tui import keys, wording
from turnback.tui.browser.actions.previewing_series import PreviewingSeries
from turnback.tui.browser.context import Context
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Menu, Reading
from turnback.tui.screens.message_editor import MessageEditor
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import UNCOMMITTED
from turnback.tui.terminal import (
    lent_terminal,
    wait_for_enter,
    wait_for_typing_to_stop,
    write_to_terminal,
)


class Committing:
    def __init__(self, context: Context, screen: ReviewScreen) -> None:
        self._context, self._screen, self._place = context, screen, screen.place

    async def commit(self) -> None:
        """Asks for a message, and commits what is kept. With nothing kept, it offers a split."""
        await self._show_uncommitted()
        if not series.kept_of(self._screen.review):
            await self.split()
            return
        review = await self._committable()
        (draft,), notices = await reading(series.one_commit, review, series.kept_of(review))
        paths = list(draft.picked)
        title = f"Commit what is kept of {count(len(paths), 'file') if paths[1:] else paths[0]}"
        ask = partial(ask_for_message, review, [draft], 0) if draft.turns else None
        editor = MessageEditor(self._place.message or draft.message, title, texts(notices), ask)
        if message := await self._context.ask(editor):
            self._place.message = message  # kept, should a hook refuse
            await self._commit(review, [draft._replace(message=message)])

    async def split(self) -> None:
        """Previews a commit for each session or turn, and makes them if the person agrees."""
        await self._show_uncommitted()
        review = await self._committable()
        if chosen := await PreviewingSeries(self._context, self._screen, review).choose():
            await self._commit(review, chosen.drafts, was_checked=chosen.has_passed)

    async def _show_uncommitted(self) -> None:
        if self._place.reading != UNCOMMITTED:
            await self._screen.choose(UNCOMMITTED)

    async def _committable(self) -> Review:
        """The review with its lines' writers known. It refuses if git cannot commit now."""
        await reading(require_committable, self._screen.review)
        return await self._screen.with_writers()

    async def _commit(
        self, review: Review, drafts: Sequence[series.Draft], *, was_checked: bool = False
    ) -> None:
        """Makes these commits. If they passed a check, they are made only on the HEAD that did."""
        make_plan: MakePlan = partial(plan_commits, review, drafts)
        if was_checked:
            make_plan = only_on(review.base, make_plan)
        if made := await self.make(review, make_plan):
            await self._say_committed(review, made)

    async def make(self, review: Review, make_plan: MakePlan) -> list[MadeCommit] | None:
        """Carries out any plan that makes or rewrites commits, and returns the new ones.

        None if the person went back or git refused, which they have then been told.
        """
        context = self._context
        made: list[MadeCommit] | None = None

        async def commit(plan: Plan | None) -> Outcome:
            nonlocal made
            assert plan
            made = await self._run_git(review, plan)
            return Outcome(plan)

        option = Option("", make_plan, act=commit)
        self._screen.key_bar.report("committing… · esc cancels")
        try:
            await perform(context.catalog, review.workspace, [option], _Asking(context))
        except RefusedByGit as refusal:
            self._screen.key_bar.report("")
            await context.ask(Reading("Not committed", partial(wrapped, str(refusal))))
        return made

    async def _run_git(self, review: Review, plan: Plan) -> list[MadeCommit]:
        """Makes a plan's commits. Git gets the terminal if a hook or a signature may ask there."""
        lending = lent_terminal(self._context.app) if plan.may_ask else None
        with lending or nullcontext(False) as has_terminal:
            if not has_terminal:
                return await carry_out_commits(review.workspace, plan, Voice())
            write_to_terminal(f"\nturnback: {plan.heading}. ctrl+c cancels.")
            try:
                return await carry_out_commits(review.workspace, plan, Voice(has_terminal=True))
            except RefusedByGit as refusal:  # its reasons are on the terminal, to be read first
                write_to_terminal(f"\n{refusal}\nPress enter to go back.")
                await wait_for_enter()
                raise Refusal(str(refusal)) from refusal
            finally:
                await wait_for_typing_to_stop()

    async def _say_committed(self, review: Review, made: Sequence[MadeCommit]) -> None:
        """Marks the sessions whose work was committed as read, and names the new commits."""
        self._place.message = ""
        paths = {path for one in made for path in one.files}
        found = (review.writers[path] for path in paths & review.files.keys())
        writers = {w.id: w.owned.branch for its in found for w in its.lines.values() if w.owned}
        await self._context.note_read(list(writers.values()))
        await self._screen.reread()
        self._context.say(
            *(f"Committed {one.commit[:7]} {one.subject}" for one in made),
            *wording.changed_by_hooks(made),
            f"{keys.first_of('review_redo')} takes that back.",
        )


class _Asking:
    """A `Prompter` for commits. The person has seen the lines, so it asks only about a doubt."""

    def __init__(self, context: Context) -> None:
        self._context, self._plans_made = context, 0

    async def review(
        self, options: Sequence[Option], earlier: Decision | None, *, stale: bool
    ) -> Decision | None:
        self._plans_made += 1
        if self._plans_made > MOST_REPLANS:
            raise Refusal("Others keep committing, so nothing was committed. Try again.")
        assert options[0].make
        plan = await options[0].make(NO_CHOICE)
        if plan.doubts and not earlier and await self._context.ask(_question_about(plan)) != 1:
            return None
        return Decision(0, plan, NO_CHOICE)

    async def hear_of_recovery(self, told: list[str]) -> None:
        """Calls the commit off after a recovery, since HEAD may have gone back under the choice."""
        raise Failure("\n".join([*told, "Look at the review again, and then commit."]))

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[object]:
        return nullcontext()


def _question_about(plan: Plan) -> Menu:
    """The dialog that asks whether to commit in spite of the doubts of a plan."""
    if any(notice.kind is Kind.KEY_IN_LINE for notice in plan.notices):
        title, going_on = "That may commit a secret key", "Commit it all the same"
    else:
        title, going_on = wording.sentence(plan.heading), "Do it all the same"
    return Menu(title, ["Go back", going_on], plan.doubts, destructive=1)
