"""The review's keys for this git branch's commits: list, fold, reword, drop and reject."""

from functools import partial

from turnback.engine.operations.flow import Option
from turnback.engine.review import series
from turnback.engine.review.asked_message import ask_about_all
from turnback.engine.review.committing import require_committable
from turnback.engine.review.folding import Folding, place_hunks, with_writing_sessions
from turnback.engine.review.git_branch import GitBranch, read_git_branch
from turnback.engine.review.rejecting_commits import place_rejection
from turnback.engine.review.rewriting import plan_drop, plan_reword
from turnback.storage.errors import Refusal
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.strings import some
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.plan import Choice, Plan
from turnback.tui import keys, wording
from turnback.tui.browser.actions.committing import Committing
from turnback.tui.browser.context import Context
from turnback.tui.drawing import fold_wording
from turnback.tui.screens.fold_preview import FoldPreview
from turnback.tui.screens.message_editor import MessageEditor
from turnback.tui.screens.preview import Preview
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import UNCOMMITTED, Pointed


class Rewrites:
    def __init__(self, context: Context, screen: ReviewScreen, committing: Committing) -> None:
        self._context, self._screen, self._committing = context, screen, committing
        self._list = screen.commits
        self._refused_messages: dict[str, str] = {}  # by commit

    async def list_commits(self) -> None:
        """Shows the list of this git branch's commits, or hides it again."""
        if self._list.branch:
            self._list.close()
            self._screen.set_focus(self._screen.diff)
            await self._screen.choose(UNCOMMITTED)
            return
        await self._screen.choose(await self._list.open())

    async def fold(self) -> None:
        """Finds the commit that each kept hunk belongs in, and previews folding them in."""
        self._report("finding the commits")
        await self._screen.reread()  # for the marks that were set on another row
        review = self._list.uncommitted
        await reading(require_committable, review)
        branch = self._list.branch or await reading(read_git_branch, review)
        folding = await place_hunks(review, branch, series.kept_of(review))
        await self._preview("Fold what is kept into its commits", folding)

    async def reject(self, pointed: Pointed) -> bool:
        """Previews taking lines out of their commits. If none is committed, it returns False."""
        review, branch, path = self._screen.review, self._list.branch, pointed.file.path
        if not (branch and review.has_commits):
            return False
        self._report("finding the commits")
        folding = await place_rejection(review, branch, path, pointed.hunks, pointed.lines)
        if not folding:
            return False
        is_done = await self._preview(f"Reject in {path}, and in its commits", folding)
        if is_done and (rest := pointed.rest_of_kept_hunk):
            await writing(review.mark, {path: pointed.hunks}, True, rest)
            await self._screen.reread()
        return True

    async def reword(self) -> None:
        """Lets the person edit the chosen commit's message, and rewrites the commit with it."""
        branch, commit = self._chosen()
        review, old = self._list.uncommitted, commit.message.strip()
        await reading(plan_reword, review, commit.name, old or "-")  # refuses before any typing
        draft = self._refused_messages.get(commit.name, old)
        ask = partial(ask_about_all, self._screen.review)
        editor = MessageEditor(draft, f"Reword {commit.name[:7]}", (), ask)
        message = await self._context.ask(editor)
        if message and message != old:
            self._refused_messages[commit.name] = message  # should a hook refuse
            rewriting = await reading(plan_reword, review, commit.name, message)
            if await self._carry_out((await with_writing_sessions(rewriting, branch)).plan):
                del self._refused_messages[commit.name]

    async def drop(self) -> None:
        """Previews dropping the chosen commit, and drops it if the person agrees."""
        branch, commit = self._chosen()
        review = self._list.uncommitted
        self._report("planning")
        rewriting = await reading(plan_drop, review, commit.name)
        plan = (await with_writing_sessions(rewriting, branch)).plan

        async def planned(_: Choice) -> Plan:
            return plan

        about = "This removes the commit, and undoes its changes in the files."
        option = Option("", planned, about, files_can_be_chosen=False)
        preview = Preview(review.workspace.store, f"Drop {commit.label}", [option])
        if await self._context.ask(preview):
            await self._carry_out(plan)

    def _chosen(self) -> tuple[GitBranch, WholeCommit]:
        """The git branch, and the commit that the review shows. It refuses if that shows none."""
        branch, commit = self._list.branch, self._screen.review.commit
        if not (branch and commit):
            raise Refusal("Move to a commit in the list of commits first.")
        return branch, commit

    async def _preview(self, title: str, folding: Folding) -> bool:
        """Previews a fold, and makes it if the person agrees. Returns whether it was made."""
        self._screen.key_bar.report("")
        if not (rewriting := await self._context.ask(FoldPreview(title, folding))):
            return False
        left = [fold_wording.place_of(folding, one) for one in folding.left]
        told = [*fold_wording.side_effects(folding, rewriting)]
        told += [f"Left uncommitted: {some(left)}."] if left else []
        return await self._carry_out(rewriting.plan, *told)

    async def _carry_out(self, plan: Plan, *told: str) -> bool:
        """Carries out exactly the plan that was shown, never a new one. Returns whether it did."""
        is_tried = False

        async def once(_: Choice) -> Plan:
            nonlocal is_tried
            if is_tried:
                raise Refusal(
                    "The files or the commits changed meanwhile, so nothing was done. Try again."
                )
            is_tried = True
            return plan

        made = await self._committing.make(self._list.uncommitted, once)
        if made is None:
            return False
        await self._screen.reread()
        self._context.say(
            fold_wording.outcome(plan),
            *told,
            *wording.changed_by_hooks(made),
            f"{keys.first_of('review_redo')} takes that back.",
        )
        return True

    def _report(self, activity: str) -> None:
        self._screen.key_bar.report(f"{activity}… · esc cancels")
