"""One turn, to read."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.content import Content
from textual.message import Message

from turnback.storage.text import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.model import FileChange
from turnback.tui import keys
from turnback.tui.drawing.lines import with_matches, wrapped
from turnback.tui.widgets.rows import Rows, run_later

if TYPE_CHECKING:
    from turnback.tui.drawing.turns import Line, Place, Steps

_SHORTEST_NAME = 16  # columns, with the border around it


class Page(NamedTuple):
    key: tuple[str, int]  # the branch and the turn; folds and position last while it is the same
    title: str
    place: str
    homes: list[str]
    entries: list[Entry]
    subagent: "Steps" = lambda _: []
    growing: bool = False
    changed: Mapping[str, Sequence[FileChange]] = {}  # by the ids of calls that show no patch


class Seek(NamedTuple):
    """Which match to land on, once a page is shown."""

    page: tuple[str, int]
    step: int = 1  # the first, or with -1 the last
    like: str = ""  # unless one is more like this text


class Transcript(Rows):
    BINDINGS = keys.bindings(keys.TRANSCRIPT)

    class PastEdge(Message):
        def __init__(self, step: int) -> None:
            super().__init__()
            self.step = step

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.border_title = "Transcript"
        self.page: Page | None = None
        self.patterns: list[re.Pattern[str]] = []
        self._matches: list[int] = []  # lines
        self._in_tool_output = False  # whether matches there are wanted too
        self._seek: Seek | None = None
        self._opens_at_end = False
        self._wanted: Page | None = None
        self._latest = 0
        self._lines: list[Line] = []
        self._notice: list[Text] = []
        self._toggled: set[Place] = set()
        self._drawn: tuple[tuple[str, int], int] | None = None

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    @property
    def place(self) -> "Place | None":
        """Of the tool call, or other fold, that the cursor is on."""
        return self._lines[self.cursor].fold if self._lines else None

    @property
    def is_on_call(self) -> bool:
        place, entries = self.place, self.page.entries if self.page else []
        return place is not None and isinstance(entries[place[0]], ToolCall)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._refit())

    def open_next_page(self, *, at_end: bool) -> None:
        self._opens_at_end = at_end

    def look_for(self, patterns: list[re.Pattern[str]], *, in_tool_output: bool) -> None:
        """Matches show from the next page on."""
        self.patterns, self._in_tool_output = patterns, in_tool_output
        self.refresh_bindings()

    def land_on_match(self, seek: Seek) -> None:
        self._seek = seek

    async def show(self, page: Page) -> None:
        self._latest = request = self._latest + 1
        self._wanted = page
        seek = self._seek if self._seek and self._seek.page == page.key else None
        is_new = self._drawn is None or self._drawn[0] != page.key
        toggled = set() if is_new or (seek and seek.like) else set(self._toggled)
        width, palette, patterns = self.width or 60, self.palette, self.patterns

        def draw() -> "tuple[list[Line], list[int]]":
            # Late: Markdown and syntax colours are slow to import, and the lists come first.
            from turnback.tui.drawing.turns import TurnDrawing, folds_hiding

            if seek:
                every = self._in_tool_output
                toggled.update(folds_hiding(page.entries, patterns, page.subagent, every=every))
            drawing = TurnDrawing(width - 2, palette, page.homes, frozenset(toggled), page.subagent)
            lines = drawing._replace(changed=page.changed).lines(page.entries)
            texts = enumerate(line.text.plain for line in lines if patterns)
            return lines, [at for at, text in texts if any(p.search(text) for p in patterns)]

        lines, matches = await reading(draw)
        if request == self._latest:  # or another page was asked for meanwhile
            self._toggled, self._seek = toggled, None if seek else self._seek
            self._put(page, width, lines, matches, seek)
            if width != (self.width or 60):
                self._refit()

    def _put(
        self, page: Page, width: int, lines: "list[Line]", matches: list[int], seek: Seek | None
    ) -> None:
        is_new = self._drawn is None or self._drawn[0] != page.key
        rewrapped = not is_new and self._drawn != (page.key, width)
        grows = page.growing or bool(self.page and self.page.growing and not is_new)
        follows = grows and (is_new or self.scroll_offset.y >= self.max_scroll_y)
        at_end = follows or self._opens_at_end
        # A new width moves every line, so the cursor goes by its match, or by its text.
        if rewrapped and not seek and self.cursor in self._matches:
            seek = Seek(page.key, like=self._around(self.cursor))
        cursor = _same_place(self._lines, self.cursor, lines) if rewrapped else self.cursor
        from_top = self.cursor - self.scroll_offset.y
        self.page, self._lines, self._matches, self._notice = page, lines, matches, []
        self._drawn, self._opens_at_end = (page.key, width), False
        self.border_title = Content(one_line(_fitted(page.title, width)))
        self.reset(len(lines), max(0, len(lines) - 1) if at_end else 0 if is_new else cursor)
        if seek and matches:
            self._land_on(max(matches[:: seek.step], key=partial(self._likeness, seek.like)))
        elif at_end or is_new:
            self.scroll_row_to_top(self.count if at_end else 0)
        elif rewrapped:
            self.scroll_row_to_top(self.cursor - from_top)
        self._show_subtitle()

    def show_notice(self, text: str) -> None:
        self._latest += 1
        self.page, self._wanted, self._lines, self._drawn = None, None, [], None
        self.border_title, self.border_subtitle, self._matches = "Transcript", None, []
        self._notice = wrapped(text, (self.width or 60) - 2, self.palette.muted)
        self.reset(len(self._notice), 0)

    def _refit(self) -> None:
        if self._wanted:
            run_later(self, self._show_again, "draw")

    async def _show_again(self) -> None:
        if self._wanted:
            await self.show(self._wanted)

    def go_to_match(self, step: int) -> bool:
        beyond = (at for at in self._matches[::step] if (at - self.cursor) * step > 0)
        if (index := next(beyond, None)) is None:
            return False
        self._land_on(index)
        return True

    def _land_on(self, index: int) -> None:
        self.move_to(index)
        self.scroll_row_to_top(index - self.size.height // 3)

    def _around(self, index: int) -> str:
        return " ".join(line.text.plain for line in self._lines[max(0, index - 1) : index + 2])

    def _likeness(self, text: str, index: int) -> int:
        """How many pairs of neighbouring words a line and those around it share with a text."""
        wanted, found = _word_pairs(text), _word_pairs(self._around(index))
        return len(wanted & found) + len(wanted & _word_pairs(self._lines[index].text.plain))

    def stop_finding(self) -> None:
        self.patterns, self._matches, self._seek = [], [], None
        self._show_subtitle()
        self.redraw()
        self.refresh_bindings()

    def move_to(self, index: int) -> None:
        was_on_call = self.is_on_call
        super().move_to(index)
        if was_on_call != self.is_on_call:
            self.refresh_bindings()
        if self.patterns:
            self._show_subtitle()

    def _show_subtitle(self) -> None:
        subtitle = self.page.place if self.page else ""
        if self.patterns and self._matches:
            number = max(1, bisect_right(self._matches, self.cursor))
            subtitle = f"match {number} of {len(self._matches)} in this turn"
        self.border_subtitle = Content(one_line(subtitle))

    def draw(self, index: int, width: int) -> Text:
        text = self._lines[index].text if self._lines else self._notice[index]
        return Text.assemble(" ", with_matches(text, self.patterns, self.palette))

    def step(self, rows: int) -> None:
        if abs(rows) == 1 and not 0 <= self.cursor + rows < self.count:
            self.post_message(self.PastEdge(rows))
        else:
            super().step(rows)

    def on_resize(self) -> None:
        if self.cursor == self.count - 1:  # the end stays in view as the composer grows
            self.scroll_row_to_top(self.count)
        if self._drawn and self._drawn[1] != self.width:
            self._refit()

    def chosen_by_one_click(self, index: int) -> bool:
        return True

    def action_next_fold(self) -> None:
        self.move_to(next((at for at in self._fold_heads() if at > self.cursor), self.cursor))

    def action_previous_fold(self) -> None:
        self.move_to(
            max((at for at in self._fold_heads() if at < self.cursor), default=self.cursor)
        )

    def _fold_heads(self) -> list[int]:
        heads = {line.fold: at for at, line in reversed(list(enumerate(self._lines))) if line.fold}
        return sorted(heads.values())

    def action_choose(self) -> None:
        if self._lines and (fold := self._lines[self.cursor].fold):
            self._toggled ^= {fold}
            self.move_to(next(index for index, line in enumerate(self._lines) if line.fold == fold))
            self._refit()


def _fitted(title: str, width: int) -> str:
    """Less its last part, the branch's name, where only a stump of that would show."""
    head = " · ".join(title.split(" · ")[:2])
    return head if width - len(head) < _SHORTEST_NAME else title


def _same_place(old: "list[Line]", index: int, new: "list[Line]") -> int:
    """The line of a rewrapped text that has as much before it as line `index` had."""

    def sizes(lines: "list[Line]") -> Iterator[int]:
        folds: set[Place | None] = {None}
        for text, fold in lines:  # a fold's first line is cut to the width, not wrapped
            yield len(text.plain.replace(" ", "").replace("│", "")) if fold in folds else 1
            folds.add(fold)

    return bisect_left(list(accumulate(sizes(new))), sum(sizes(old[:index])) + 1) if index else 0


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text)))
