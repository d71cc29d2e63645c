"""A branch, to read: its folds, its matches, and what its border says."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.content import Content

from turnback.storage.strings import from_home, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import ToolCall
from turnback.tui.browser.panes.pages import Page, Pages
from turnback.tui.browser.panes.sheets import Detail, Look, Seek, Sheet, Sheets, Spot
from turnback.tui.browser.panes.tally import Tally
from turnback.tui.browser.panes.turn_scroll import TurnScroll
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing.headings import fitted_title, rule
from turnback.tui.drawing.lines import with_matches, wrapped
from turnback.tui.widgets.rows import run_later

if TYPE_CHECKING:
    from turnback.tui.drawing.turns import EntryPath

_NEXT_DETAIL: dict[Detail, Detail] = {"usual": "brief", "brief": "full", "full": "usual"}
_DETAIL_NAMES: dict[Detail, str] = {"usual": "", "brief": "answers only", "full": "unfolded"}


class Bookmark(NamedTuple):
    turn: int
    spot: Spot
    from_top: int


class Transcript(TurnScroll):
    def __init__(self, turn_reached: Callable[[int], None]) -> None:
        super().__init__(turn_reached)
        self.border_title = "Transcript"
        self.detail: Detail = "usual"
        self.tally = Tally()
        self.match: tuple[int, int] | None = None  # the turn last landed in, and which of its own
        self._seek: Seek | None = None
        self._opens_at_end = self._was_on_call = False
        self._latest = 0
        self._border = ("", "")
        self._notice: list[Text] = []
        self._facts: tuple[str, list[str]] = ("", [])
        self._toggled: dict[int, frozenset[EntryPath]] = {}  # by turn
        self._revealed: dict[
            int, frozenset[EntryPath]
        ] = {}  # toggled only to show the current match

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or bool(self.match)

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return list(self.tally.patterns)

    @property
    def place(self) -> "EntryPath | None":
        """Of the tool call, or other fold, that the cursor is on."""
        return self.sheet.lines[self.row_in_turn].fold if self.sheet else None

    @property
    def is_on_call(self) -> bool:
        place, entries = self.place, self.page.entries if self.page else []
        return place is not None and isinstance(entries[place[0]], ToolCall)

    @property
    def bookmark(self) -> Bookmark:
        spot = self.sheet.spot_at(self.row_in_turn) if self.sheet else Spot()
        return Bookmark(self.number, spot, self.cursor - self.scroll_offset.y)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.fill())

    def look_of(self, number: int) -> Look:
        toggled = self._toggled.get(number, frozenset()) ^ self._revealed.get(number, frozenset())
        return Look(self.room.width, self.palette, self.detail, toggled, self.tally.patterns)

    # What is shown

    def open_next_page(self, *, at_end: bool) -> None:
        self._opens_at_end = at_end

    async def show(self, pages: Pages, number: int) -> None:
        """Goes to the turn, unless the cursor is in it. The old text stays until it is ready."""
        self._latest = request = self._latest + 1
        is_new = self.pages is None or self.pages.branch_id != pages.branch_id
        seek = self._seek if self._seek and self._seek.page == (pages.branch_id, number) else None
        moves = is_new or number != self.number or self._opens_at_end
        page, look = await self._page(pages, number), self.look_of(number)
        index, revealed = None, frozenset["EntryPath"]()
        if is_new or seek:
            own = frozenset() if is_new else self._toggled.get(number, frozenset())
            look = look._replace(toggled=own)
        if seek:
            index, revealed = await reading(_sought, page, look, seek)
        sheet = await self._lay_out(pages, page, look._replace(toggled=look.toggled ^ revealed))
        if request != self._latest:  # another turn was asked for meanwhile
            return
        if is_new:
            self._sheets, self._toggled, self._revealed, self.match = Sheets(), {}, {}, None
            self.tally = Tally(self.patterns if self._seek else [])  # a find is for one session
        if seek:
            self._seek, self._revealed = None, {number: revealed}
            self.match = None if index is None else (number, index)
        has_more = is_new or (self.pages and self.pages.total != pages.total)
        self._put(pages, number, sheet)
        span, height = self._sheets.span(number), self.room.height
        if index is not None:
            self._land(span[sheet.matches[index].row])
        elif moves and (self._opens_at_end or page.growing):
            self._place(span[-1], span.stop - height)
        elif moves:
            self._place(span.start, span.start)
        self._opens_at_end = self._opens_at_end and not moves
        if has_more:
            self._count()
        self.fill(afresh=moves)

    def _put(self, pages: Pages, number: int, sheet: Sheet) -> None:
        if self.patterns and sheet.look.patterns == self.tally.patterns:
            self.tally.counts[number] = len(sheet.matches)
        was_on_match = self.match_at_cursor if number == self.number else None
        super()._put(pages, number, sheet)
        if was_on_match is not None and was_on_match < len(sheet.matches):  # it may be rewrapped
            row = self._sheets.span(number)[sheet.matches[was_on_match].row]
            self._place(row, self.scroll_offset.y + row - self.cursor)

    def show_notice(self, text: str, title: str = "") -> None:
        """With a title, it is something to read, and no mere remark."""
        self._latest += 1
        self.pages, self._sheets, self.match = None, Sheets(), None
        self.border_title = Content(title or "Transcript")
        self.border_subtitle, self._border = None, ("", "")
        self._notice = wrapped(text, self.room.width - 2, "" if title else self.palette.muted)
        self.reset(len(self._notice), 0)
        self.scroll_row_to_top(0)

    def show_facts(self, branch_id: str, facts: list[str]) -> None:
        self._facts = branch_id, facts
        self.place_changed()

    def place_changed(self) -> None:
        if (pages := self.pages) is None:
            return
        facts = self._facts[1] if self._facts[0] == pages.branch_id else []
        title = fitted_title(pages.history.branch.title, facts, self.room.width - 4)
        found = self.tally.summary(pages.total, self.match) if self.patterns else ""
        where = found or from_home(pages.history.branch.cwd)
        parts = f"Turn {self.number} of {pages.total}", _DETAIL_NAMES[self.detail], where
        subtitle = one_line(" · ".join(filter(None, parts)))
        if (title, subtitle) != self._border:
            self._border = title, subtitle
            self.border_title, self.border_subtitle = Content(title), Content(subtitle)
        if self._was_on_call != self.is_on_call:
            self._was_on_call = self.is_on_call
            self.refresh_bindings()

    def draw(self, index: int, width: int) -> Text:
        if self.pages is None:
            return Text.assemble(" ", self._notice[index])
        number, row = self._sheets.locate(index)
        if row == 0:
            sheet, started = self._sheets.laid.get(number), self.pages.started(number)
            status, current = "", number == self.number
            if sheet and sheet.page.growing:
                status = "waiting" if sheet.page.waits else "running"
            return rule(number, started, width, self.palette, status=status, current=current)
        line = self._sheets.line(index)
        text = with_matches(line.text, self.patterns, self.palette) if line else ""
        return Text.assemble(" ", text)

    # Folds

    def next_detail(self) -> None:
        self.detail, self._toggled, self._revealed = _NEXT_DETAIL[self.detail], {}, {}
        self.place_changed()
        self.fill(afresh=True)

    def chosen_by_one_click(self, index: int) -> bool:
        return True

    def handlers(self) -> Handlers:
        folds: Handlers = {"next_fold": self._next_fold, "previous_fold": self._previous_fold}
        return super().handlers() | folds

    def _next_fold(self) -> None:
        self._go_to_fold(range(self.cursor + 1, self.count))

    def _previous_fold(self) -> None:
        self._go_to_fold(range(self.cursor - 1, -1, -1))

    def _go_to_fold(self, rows: range) -> None:
        """Or as far as is laid out, from where the next press goes on."""
        for row in rows if self.pages else ():
            if (line := self._sheets.line(row)) is None or line.is_head:
                self.move_to(row)
                return

    def choose(self) -> None:
        if self.sheet and (fold := self.place):
            number, lines = self.number, self.sheet.lines
            self._toggled[number] = self.look_of(number).toggled ^ {fold}
            self._revealed.pop(number, None)
            head = next(row for row, line in enumerate(lines) if line.fold == fold)
            self.match = None
            self.move_to(self._sheets.span(number)[head])

    # Finding

    def look_for(self, patterns: list[re.Pattern[str]]) -> None:
        self.tally, self.match, self._seek = Tally(patterns), None, None
        self._count()
        self.place_changed()
        self.redraw()
        self.refresh_bindings()

    def stop_finding(self) -> None:
        """What was unfolded to show the last match stays so."""
        self._toggled |= {number: self.look_of(number).toggled for number in self._revealed}
        self._revealed = {}
        self.look_for([])

    def _count(self) -> None:
        async def count() -> None:
            if self.pages and self.patterns:
                await self.tally.count_all(self.pages, self.place_changed)

        run_later(self, count, "count")

    @property
    def match_at_cursor(self) -> int | None:
        """The match last landed on, by its index in the turn, if the cursor is still there."""
        if not (self.match and self.sheet and self.match[0] == self.number):
            return None
        rows = [match.row for match in self.sheet.matches[self.match[1] : self.match[1] + 1]]
        return self.match[1] if rows == [self.row_in_turn] else None

    def land_on_match(self, seek: Seek) -> None:
        self._seek = seek

    async def go_to_turn(self, number: int) -> Sheet | None:
        """Returns the turn's sheet, which has the present matches, if the cursor got there."""
        if self.pages and 1 <= number <= self.pages.total:
            self._turn_reached(number)
            await self.show(self.pages, number)
        return self.sheet if self.number == number else None

    async def go_back(self, mark: Bookmark) -> None:
        self._revealed, self.match = {}, None
        if sheet := await self.go_to_turn(mark.turn):
            row = self._sheets.span(mark.turn)[sheet.row_of(mark.spot)]
            self._place(row, row - mark.from_top)
            self.fill()

    def _land(self, row: int) -> None:
        top, height = self.scroll_offset.y, self.room.height
        self._place(row, top if top <= row < top + height - 2 else row - height // 3)


def _sought(page: Page, look: Look, seek: Seek) -> "tuple[int | None, frozenset[EntryPath]]":
    from turnback.tui.browser.panes.laying_out import sought  # late: slow to import

    return sought(page, look, seek)
