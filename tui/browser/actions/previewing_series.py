"""What the keys do in the preview of a series: edit, ask, split the other way, and check."""

from collections.abc import Hashable, Sequence
from functools import partial

from turnback.engine.review import series
from turnback.engine.review.asked_message import ask_for_message
from turnback.engine.review.checking_commits import check_series
from turnback.engine.review.committing import changed_files
from turnback.engine.review.review import Review
from turnback.storage.progress import Doing
from turnback.storage.strings import dollars, one_line
from turnback.storage.threads import reading
from turnback.tui.browser.actions.checking_commits import Checking
from turnback.tui.browser.context import Context
from turnback.tui.screens.keyed import Actions
from turnback.tui.screens.message_editor import MessageEditor
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.series import Proposal, SeriesScreen


class PreviewingSeries:
    def __init__(self, context: Context, beneath: ReviewScreen, review: Review) -> None:
        self._context, self._review = context, review
        self._checking = Checking(context, beneath)
        self._messages = beneath.place.messages
        self._screen: SeriesScreen

    async def choose(self) -> Proposal | None:
        """Shows the split by session. Returns the series to make, or None to make none."""
        proposal = await reading(self._propose, "session")
        actions: Actions = {
            "ask_message": self._ask,
            "other_split": self._split_otherwise,
            "check_series": self._check,
        }
        self._screen = SeriesScreen(self._review.store, proposal, actions, self._edit)
        return await self._context.ask(self._screen)

    def _propose(self, by: series.Split) -> Proposal:
        """Splits the work into commits by session or by turn, for the screen. It blocks."""
        proposed = series.split(self._review, by)
        what = "what is kept" if series.kept_of(self._review) else "all the agents' work"
        drafts = self._with_written_messages(proposed.drafts)
        return Proposal(by, what, drafts, changed_files(self._review, drafts), proposed.notices)

    async def _split_otherwise(self) -> None:
        self._report(Doing("splitting"))
        by = series.other_split(self._screen.proposal.by)
        self._screen.show(await reading(self._propose, by))

    async def _edit(self) -> None:
        """Opens the message's editor before the next key is read, so that no typed text is lost."""
        drafts, at = self._screen.proposal.drafts, self._screen.commits.cursor
        ask = partial(ask_for_message, self._review, drafts, at)
        editor = MessageEditor(drafts[at].message, f"Message of commit {at + 1}", (), ask)

        def keep(message: str | None) -> None:
            if message:
                self._set_message(at, message)

        self._context.app.clear_notifications()
        await self._context.app.push_screen(editor, keep)

    async def _ask(self) -> None:
        """Asks the session that wrote the selected commit to draft its message."""
        drafts, at = self._screen.proposal.drafts, self._screen.commits.cursor
        self._report(Doing("asking the session"))
        asked = await ask_for_message(self._review, drafts, at)
        self._set_message(at, asked.text)
        self._context.say(f"Drafted the message of commit {at + 1} for {dollars(asked.cost)}.")

    async def _check(self) -> None:
        """Runs a check on each commit, joins one that fails to the next, and shows the result."""
        explanation = "It runs on a copy of each commit. One that fails joins the next."
        if not (command := await self._checking.ask_for_command(explanation)):
            return
        proposal = self._screen.proposal
        checked = await check_series(self._review, proposal.drafts, command, self._report)
        proposal.files = await reading(changed_files, self._review, checked.drafts)
        proposal.drafts = self._with_written_messages(checked.drafts)
        proposal.has_passed, proposal.failure = not checked.failure, ""
        if failure := checked.failure:
            name = one_line(command, 40)
            proposal.failure = (
                f"`{name}` does not pass on {failure.label}, so nothing is committed."
            )
        self._screen.show(proposal)
        if failure:
            self._screen.key_bar.report("")
            await self._checking.show_output(command, failure.checked)

    def _set_message(self, at: int, message: str) -> None:
        proposal = self._screen.proposal
        proposal.drafts[at] = proposal.drafts[at]._replace(message=message)
        self._messages[self._identity(proposal.drafts[at])] = message
        self._screen.show(proposal)

    def _with_written_messages(self, drafts: Sequence[series.Draft]) -> list[series.Draft]:
        """The drafts, with the messages that were typed or paid for earlier for the same lines."""
        return [
            draft._replace(message=self._messages.get(self._identity(draft), draft.message))
            for draft in drafts
        ]

    def _identity(self, draft: series.Draft) -> Hashable:
        """The key under which a draft's message is kept: its lines, of those very contents."""
        files = self._review.files
        return frozenset((files[path].change, picked) for path, picked in draft.picked.items())

    def _report(self, doing: Doing) -> None:
        self._screen.key_bar.report(f"{doing.text}… · esc cancels")
