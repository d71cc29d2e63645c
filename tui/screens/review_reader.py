"""The keys that move through a review and change its view. None of them decides anything."""

from functools import partial

from turnback.tui.dispatch import Handlers
from turnback.tui.screens.filter_line import FilterLine
from turnback.tui.screens.review_display import ReviewDisplay
from turnback.tui.screens.review_finding import WORDING
from turnback.tui.screens.review_order import Stop, what_is_left
from turnback.tui.screens.review_place import CONTEXTS
from turnback.tui.widgets.rows import run_later


class ReviewReader(ReviewDisplay):
    def handlers(self) -> Handlers:
        return super().handlers() | {
            "other_list": self.focus_next,
            "list_before": self.focus_previous,
            "older_commit": partial(self._step_commit, 1),
            "newer_commit": partial(self._step_commit, -1),
            "first_unread": self._show_first_unread,
            "more_context": self._widen_context,
            "white_space": self._toggle_white_space,
            "review_find": self._start_finding,
            "review_next_match": partial(self._go_to_match, 1),
            "review_previous_match": partial(self._go_to_match, -1),
        }

    async def _step_commit(self, step: int) -> None:
        self.commits.step(step)
        await self._commit_moved()

    async def _show_first_unread(self) -> None:
        if not await self._go_to_first_unread():
            self.warn(what_is_left(self.review, self.place))

    async def _widen_context(self) -> None:
        """Shows more unchanged lines around each hunk. After the whole file come the fewest."""
        self.place.context = next((n for n in CONTEXTS if n > self.place.context), CONTEXTS[0])
        await self._change_view()

    async def _toggle_white_space(self) -> None:
        self.place.ignores_white_space = not self.place.ignores_white_space
        await self._change_view()

    async def _change_view(self) -> None:
        """Redraws the review in its new view. The cursor keeps its line, or else its hunk."""
        await self._file_moved()
        path, hunk = self.place.path, self.diff.hunk
        self.diff.selected_from = None
        lines = self.diff.lines_at_cursor.span
        await self.show(self.review)
        if self.place.path == path and (rows := self.diff.rows_with(lines)):
            self.diff.centre_on(rows[0])
        elif hunk:
            self.diff.go_to_id(hunk.id)

    async def _start_finding(self) -> None:
        """Opens the line to type a find in. Each letter searches again from where it began."""
        await self._file_moved()
        path, row = self.place.path, self.diff.cursor

        async def typed(text: str) -> None:
            await self._finding.look_for(text, self.review)
            await self._go_to(Stop(path))
            self.diff.move_to(row)
            await self._finding.step(1, may_stay=True)

        def step(rows: int) -> None:
            run_later(self, partial(self._finding.step, 1 if rows > 0 else -1), "find")

        self.set_focus(self.diff)
        self.app.clear_notifications()
        await self.app.push_screen(FilterLine("", step, typed, WORDING))

    async def _go_to_match(self, by: int) -> None:
        """Goes to the next match of the find, or with -1 the one before."""
        await self._file_moved()
        await self._finding.look_for(self._finding.text, self.review)  # marks change what shows
        await self._finding.step(by)
