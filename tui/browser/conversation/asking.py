"""Putting the requests of running agents before the person, without taking a key from them."""

from collections.abc import Callable

from turnback.tui import keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.request_panel import RequestPanel
from turnback.tui.browser.panes.layout import Panes


class Asking:
    """An open composer keeps the focus, or the rest of a sentence would be taken for keys."""

    def __init__(
        self, runs: ActiveRuns, panes: Panes, composer: Composer, talks_to: Callable[[], str]
    ) -> None:
        self._runs, self._panes, self._composer, self._talks_to = runs, panes, composer, talks_to
        self.panel = RequestPanel()

    async def show(self) -> None:
        """Shows the first waiting request, or hides the panel and gives its focus back."""
        panel, waiting, is_composing = self.panel, self._runs.waiting, self._composer.display
        if waiting:
            first, is_new = waiting[0], waiting[0] is not panel.waiting
            await panel.show(first, len(waiting) - 1)
            if is_new:
                panel.app.clear_notifications()
                if not self._composer.display and self._panes.selection.is_on(first.run.branch.id):
                    panel.take_focus()
            self.show_way()
            panel.refresh_bindings()
        elif panel.display:
            if panel.has_focus_within and is_composing:
                panel.screen.set_focus(self._composer)
            elif panel.has_focus_within:
                self._panes.focus_pane()
            panel.hide()
            panel.refresh_bindings()

    def show_way(self) -> None:
        """Has the panel name the key that leads to it, unless a number answers it directly."""
        key = keys.first_of("complete" if self._composer.display else "answer")
        self.panel.tell_way("" if self._numbers_answer else f"press {key} to answer")

    def takes_digit(self, number: int) -> bool:
        """Answers the request with a digit typed in the composer. False if that is text."""
        if answers := self._numbers_answer and number > 0:
            self.panel.pick(number - 1)
        return answers

    @property
    def _numbers_answer(self) -> bool:
        """Whether digits answer: the composer is empty, and its own session is asking."""
        waiting = self.panel.waiting
        return (
            bool(waiting and waiting.run.branch.id == self._talks_to()) and not self._composer.text
        )
