"""Finding a text in the lines that a review shows, across its files."""

import re
from collections.abc import Awaitable, Callable

from turnback.engine.review.review import Review
from turnback.storage.strings import count, one_line
from turnback.storage.text.diff import Diff
from turnback.storage.text.picked_lines import NEW, OLD, Line
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.tui.drawing.invisibles import spelled_out
from turnback.tui.screens.filter_line import Wording
from turnback.tui.screens.review_place import Place, diff_in_view
from turnback.tui.widgets.diff_view import DiffView

WORDING = Wording("Find", "in the lines of all files", "↑↓ step  enter keep  esc cancel")


class Finding:
    def __init__(
        self, diff: DiffView, place: Place, open_file: Callable[[str], Awaitable[None]]
    ) -> None:
        self._diff, self._place, self._open_file = diff, place, open_file
        self.text = ""
        self._found: dict[str, set[Line]] = {}  # by path

    @property
    def summary(self) -> str:
        """What the review's heading says of the find. Empty while nothing is looked for."""
        lines = sum(map(len, self._found.values()))
        where = f"{count(lines, 'line')} in {count(len(self._found), 'file')}"
        return self.text and f"“{one_line(self.text, 20)}”: {where if lines else 'no match'}"

    async def look_for(self, text: str, review: Review) -> None:
        """Highlights a text, in any case unless it has a capital. An empty text ends the find."""
        self.text = text
        pattern = re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)
        found = await reading(_matches, review, self._place, pattern) if text else {}
        if text == self.text:
            self._found, self._diff.found = found, [pattern] if text else []
            self._diff.redraw()

    def stop(self) -> None:
        self.text, self._found, self._diff.found = "", {}, []
        self._diff.redraw()

    async def step(self, by: int, *, may_stay: bool = False) -> None:
        """Goes to the next match, or with -1 the one before. After the last comes the first."""
        cursor = self._diff.cursor
        rows = self._rows_in(self._place.path, by)
        ahead = [row for row in rows if (row - cursor) * by > 0 or (may_stay and row == cursor)]
        if not ahead and self._found:
            path = self._next_file(by)
            await self._open_file(path)
            ahead = self._rows_in(path, by)
        if ahead:
            self._diff.selected_from = None
            self._diff.centre_on(ahead[0])

    def _rows_in(self, path: str, by: int) -> list[int]:
        """The rows with a match in the file on screen: from the top, or with -1 from the bottom."""
        return self._diff.rows_with(self._found.get(path, ()))[::by]

    def _next_file(self, by: int) -> str:
        """The next file with a match, or with -1 the one before, going round the review."""
        here, paths = self._place.path, list(self._found)
        if by > 0:
            return next((path for path in paths if path > here), paths[0])
        return next((path for path in reversed(paths) if path < here), paths[-1])


def _matches(review: Review, place: Place, pattern: re.Pattern[str]) -> dict[str, set[Line]]:
    """The matching lines of each file that has any, as far as the view shows them. It blocks."""
    found = {}
    for path, file in review.files.items():
        stop_if_abandoned()
        if lines := _matches_in(diff_in_view(review, file, place), pattern):
            found[path] = lines
    return found


def _matches_in(diff: Diff, pattern: re.Pattern[str]) -> set[Line]:
    """A diff's lines that match. Context counts as lines of the new text, as for the cursor."""
    lines: list[Line] = []
    for at, hunk in enumerate(diff.hunks):
        if hunk.edits:
            around = diff.around(at)
            lines += [(OLD, n) for edit in hunk.edits for n in range(edit.old_start, edit.old_end)]
            lines += [(NEW, n) for n in range(around.new_start, around.new_end)]
    texts = {OLD: diff.old, NEW: diff.new}
    return {(side, n) for side, n in lines if pattern.search(spelled_out(texts[side][n]))}
