"""The review's checks: of what is kept, and of every commit."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from turnback.engine.review import series
from turnback.engine.review.checking_commits import Verdict, check_branch, check_kept
from turnback.engine.trials.check import Checked
from turnback.engine.trials.check_command import offered_command
from turnback.storage.errors import Refusal
from turnback.storage.notices import texts
from turnback.storage.progress import Doing
from turnback.storage.strings import count
from turnback.tui import keys
from turnback.tui.browser.context import Context
from turnback.tui.drawing.lines import wrapped
from turnback.tui.drawing.verdicts import ending, verdict, verdict_in_full
from turnback.tui.screens.dialogs import Ask, Reading
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import UNCOMMITTED

_LINES_OF_OUTPUT = 200


class Checking:
    def __init__(self, context: Context, screen: ReviewScreen) -> None:
        self._context, self._screen, self._place = context, screen, screen.place

    async def check(self) -> None:
        """Checks every commit while they are listed, unless the kept uncommitted work is shown."""
        is_on_kept = self._place.reading == UNCOMMITTED and series.kept_of(self._screen.review)
        is_about_commits = self._place.since and not is_on_kept
        await (self._check_branch() if is_about_commits else self._check_kept())

    async def ask_for_command(self, explanation: str) -> str | None:
        """Asks for the command of a check, offering the last one. None if the person cancels."""
        review = self._screen.review
        offered = offered_command(review.catalog, review.home or review.workspace)
        return await self._context.ask(Ask("Check", offered, [explanation]))

    def report(self, doing: Doing) -> None:
        self._screen.key_bar.report(f"{doing.text}… · esc cancels")

    async def show_failures(self, command: str, verdicts: Sequence[Verdict]) -> None:
        """Lists the verdicts, above the output of the oldest commit that does not pass."""
        failed = [one for one in verdicts if not one.checked.passed]
        rows = [f"{verdict(one.checked)}  {one.label}" for one in verdicts]
        heading = f"{failed[0].label}: {verdict_in_full(failed[0].checked, None)}"
        title = f"{command}: fails on {len(failed)} of {count(len(verdicts), 'commit')}"
        await self._read(title, "\n".join([*rows, "", heading, _output_of(failed[0].checked)]))

    async def show_output(self, title: str, checked: Checked) -> None:
        await self._read(f"{title}: {verdict_in_full(checked, None)}", _output_of(checked))

    async def _check_kept(self) -> None:
        """Runs a check on a copy that has only the kept lines, and shows its output if it fails."""
        review = self._screen.review
        if not (kept := series.kept_of(review)):
            raise Refusal(f"Nothing is kept yet. {keys.first_of('keep')} keeps a hunk.")
        command = await self.ask_for_command("It runs on a copy that has only what is kept.")
        if not command:
            return
        checked = await check_kept(review, kept, command, self.report)
        if checked.passed:
            told = f"{command}: {verdict_in_full(checked, None)}"
            self._context.say(told, *texts(checked.notices))
        else:
            await self.show_output(command, checked)

    async def _check_branch(self) -> None:
        """Runs a check on each commit of this git branch, and shows the verdicts."""
        explanation = "It runs on a copy of each commit of this git branch, oldest first."
        if not (command := await self.ask_for_command(explanation)):
            return
        self._place.verdicts.clear()
        coming = check_branch(self._screen.review, self._place.since, command, self.report)
        verdicts = await self._shown_as_they_come(coming)
        if not verdicts:
            raise Refusal("This git branch has no commits to check.")
        if all(one.checked.passed for one in verdicts):
            notices = dict.fromkeys(notice for one in verdicts for notice in one.checked.notices)
            told = f"{command}: ✓ on every commit ({len(verdicts)})"
            self._context.say(told, *texts(notices))
        else:
            await self.show_failures(command, verdicts)

    async def _shown_as_they_come(self, coming: AsyncIterator[Verdict]) -> list[Verdict]:
        """Collects the verdicts on commits, and puts each in the list of commits as it comes."""
        verdicts = []
        async for one in coming:
            verdicts.append(one)
            self._place.verdicts[one.commit] = one.checked
            await self._screen.show(self._screen.review)
        return verdicts

    async def _read(self, title: str, text: str) -> None:
        """Shows a text in a dialog, until the person closes it."""
        self._screen.key_bar.report("")
        await self._context.ask(Reading(title, partial(wrapped, text)))


def _output_of(checked: Checked) -> str:
    """The last lines of a check's output."""
    _, last_lines = ending(checked.output, _LINES_OF_OUTPUT)
    return last_lines
