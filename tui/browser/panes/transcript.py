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
from turnback.tui.browser.panes.sheets import Detail, Look, Seek, Sheet, Sheets, Sought, Spot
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


class Landing(NamedTuple):
    """The match that a find last went to."""

    turn: int
    nth: int  # among that turn's matches


class Bookmark(NamedTuple):
    """The reader's place, to come back to when a find is cancelled."""

    turn: int
    spot: Spot
    from_top: int  # rows between the top of the pane and the cursor


class Transcript(TurnScroll):
    def __init__(self, turn_reached: Callable[[int], None]) -> None:
        super().__init__(turn_reached)
        self.border_title = "Transcript"
        self.detail: Detail = "usual"
        self.tally = Tally()
        self.match: Landing | None = None
        self._seek: Seek | None = None
        self._opens_at_end = self._was_on_call = False
        self._latest = 0  # counts the requests to show something, of which only the last wins
        self._border = ("", "")
        self._notice: list[Text] = []
        self._facts: dict[str, list[str]] = {}  # for the title, by branch; it holds only one
        self._toggled: dict[int, frozenset[EntryPath]] = {}  # by turn
        # The folds that are toggled only to show the current match, by turn.
        self._revealed: dict[int, frozenset[EntryPath]] = {}

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or bool(self.match)

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return list(self.tally.patterns)

    @property
    def place(self) -> "EntryPath | None":
        """The tool call, or other fold, that the cursor is on."""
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
        """Shows a branch at one turn. The cursor stays if it is in that turn already.

        The old text stays on screen until the turn has been read and laid out.
        """
        self._latest = request = self._latest + 1
        is_new = self.pages is None or self.pages.branch_id != pages.branch_id
        seek = self._seek_in(pages, number)
        moves = is_new or number != self.number or self._opens_at_end
        sheet, sought = await self._prepare(pages, number, seek, is_new=is_new)
        if request != self._latest:  # another turn was asked for meanwhile
            return
        if is_new:
            self._forget_branch()
        if seek:
            self._note_landing(number, sought)
        has_other_turns = is_new or self._total_differs(pages)
        self._put(pages, number, sheet)
        self._move_into(number, sheet, sought, moves=moves)
        if has_other_turns:
            self._count()
        self.fill(afresh=moves)

    def _seek_in(self, pages: Pages, number: int) -> Seek | None:
        """The match that a find wants to land on, if that is in this turn."""
        return self._seek if self._seek and self._seek.page == (pages.branch_id, number) else None

    def _total_differs(self, pages: Pages) -> bool:
        return self.pages is not None and self.pages.total != pages.total

    async def _prepare(
        self, pages: Pages, number: int, seek: Seek | None, *, is_new: bool
    ) -> tuple[Sheet, Sought]:
        """Reads and lays out a turn, with the folds open that hide the match to land on."""
        page, look = await self._page(pages, number), self.look_of(number)
        if is_new:  # the toggled folds are another branch's
            look = look._replace(toggled=frozenset())
        elif seek:  # the folds that showed the last match close again
            look = look._replace(toggled=self._toggled.get(number, frozenset()))
        sought = await reading(_sought, page, look, seek) if seek else Sought()
        look = look._replace(toggled=look.toggled ^ sought.revealing)
        return await self._lay_out(pages, page, look), sought

    def _forget_branch(self) -> None:
        """Drops the last branch's layout and folds. Its find ends, unless a search leads on."""
        self._sheets, self._toggled, self._revealed, self.match = Sheets(), {}, {}, None
        self.tally = Tally(self.patterns if self._seek else [])

    def _note_landing(self, number: int, sought: Sought) -> None:
        """Makes the sought match the current one, and notes which folds were opened for it."""
        self._seek, self._revealed = None, {number: sought.revealing}
        self.match = None if sought.nth is None else Landing(number, sought.nth)

    def _move_into(self, number: int, sheet: Sheet, sought: Sought, *, moves: bool) -> None:
        """Puts the cursor on the sought match, or if it `moves`, at the turn's start or end."""
        span = self._sheets.span(number)
        if sought.nth is not None:
            self._land(span[sheet.matches[sought.nth].row])
        elif moves and (self._opens_at_end or sheet.page.growing):
            self._place(span[-1], span.stop - self.room.height)
        elif moves:
            self._place(span.start, span.start)
        if moves:
            self._opens_at_end = False

    def _put(self, pages: Pages, number: int, sheet: Sheet) -> None:
        """Takes in a sheet, counts its matches, and keeps the cursor on its match."""
        if self.patterns and sheet.look.patterns == self.tally.patterns:
            self.tally.counts[number] = len(sheet.matches)
        was_on_match = self.match_at_cursor if number == self.number else None
        super()._put(pages, number, sheet)
        if was_on_match is not None and was_on_match < len(sheet.matches):  # it may be rewrapped
            row = self._sheets.span(number)[sheet.matches[was_on_match].row]
            self._place(row, self.scroll_offset.y + row - self.cursor)

    def show_notice(self, text: str, title: str = "") -> None:
        """Shows a text in place of a branch. With no title, it is drawn faintly, as a remark."""
        self._latest += 1
        self.pages, self._sheets, self.match = None, Sheets(), None
        self.border_title = Content(title or "Transcript")
        self.border_subtitle, self._border = None, ("", "")
        self._notice = wrapped(text, self.room.width - 2, "" if title else self.palette.muted)
        self.reset(len(self._notice), 0)
        self.scroll_row_to_top(0)

    def show_facts(self, branch_id: str, facts: list[str]) -> None:
        self._facts = {branch_id: facts}
        self.place_changed()

    def place_changed(self) -> None:
        """Updates the border, and the footer if the cursor entered or left a tool call."""
        if (pages := self.pages) is None:
            return
        facts = self._facts.get(pages.branch_id, [])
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
        """Goes on from the usual view to answers only, to all unfolded, and back."""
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
        """Moves to the first fold among these rows, or to the first row not laid out yet."""
        for row in rows if self.pages else ():
            if (line := self._sheets.line(row)) is None or line.is_head:
                self.move_to(row)
                return

    def choose(self) -> None:
        """Folds or unfolds what the cursor is on."""
        if self.sheet and (fold := self.place):
            number, lines = self.number, self.sheet.lines
            self._toggled[number] = self.look_of(number).toggled ^ {fold}
            self._revealed.pop(number, None)
            head = next(row for row, line in enumerate(lines) if line.fold == fold)
            self.match = None
            self.move_to(self._sheets.span(number)[head])

    # Finding

    def look_for(self, patterns: list[re.Pattern[str]]) -> None:
        """Highlights these patterns and starts counting their matches. With none, the find ends."""
        self.tally, self.match, self._seek = Tally(patterns), None, None
        self._count()
        self.place_changed()
        self.redraw()
        self.refresh_bindings()

    def stop_finding(self) -> None:
        """Ends the find. What was unfolded to show the last match stays unfolded."""
        self._toggled |= {number: self.look_of(number).toggled for number in self._revealed}
        self._revealed = {}
        self.look_for([])

    def _count(self) -> None:
        """Starts counting the find's matches in all turns, for the border."""

        async def count() -> None:
            if self.pages and self.patterns:
                await self.tally.count_all(self.pages, self.place_changed)

        run_later(self, count, "count")

    @property
    def match_at_cursor(self) -> int | None:
        """The match last landed on, by its index in the turn, if the cursor is still there."""
        landing, sheet = self.match, self.sheet
        if not (landing and sheet and landing.turn == self.number):
            return None
        if landing.nth < len(sheet.matches) and sheet.matches[landing.nth].row == self.row_in_turn:
            return landing.nth
        return None

    def land_on_match(self, seek: Seek) -> None:
        """Asks for the cursor to go to a match when its turn is next shown."""
        self._seek = seek

    async def go_to_turn(self, number: int) -> Sheet | None:
        """Selects and shows a turn. Returns its sheet, or None if the cursor did not get there."""
        if self.pages and 1 <= number <= self.pages.total:
            self._turn_reached(number)
            await self.show(self.pages, number)
        return self.sheet if self.number == number else None

    async def go_back(self, mark: Bookmark) -> None:
        """Returns to a bookmark, with the cursor at the same height on screen."""
        self._revealed, self.match = {}, None
        if sheet := await self.go_to_turn(mark.turn):
            row = self._sheets.span(mark.turn)[sheet.row_of(mark.spot)]
            self._place(row, row - mark.from_top)
            self.fill()

    def _land(self, row: int) -> None:
        """Puts the cursor on a match's row. One out of view is scrolled a third of the way down."""
        top, height = self.scroll_offset.y, self.room.height
        self._place(row, top if top <= row < top + height - 2 else row - height // 3)


def _sought(page: Page, look: Look, seek: Seek) -> Sought:
    from turnback.tui.browser.panes.laying_out import sought  # late: slow to import

    return sought(page, look, seek)
