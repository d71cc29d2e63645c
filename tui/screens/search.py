"""Searching every project, as the person types."""

from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Input

from turnback.engine.search.deep import deep_search
from turnback.engine.search.hits import Hit
from turnback.engine.search.indexed import search
from turnback.engine.search.query import Query, parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure, explain
from turnback.storage.text import count, one_line
from turnback.tui import keys, wording
from turnback.tui.drawing.lines import plain, spread, with_matches
from turnback.tui.widgets.key_bar import KeyBar
from turnback.tui.widgets.rows import Rows

FIRST_HITS, _MOST_HITS = 40, 1000
_FILTERS = 'words "a phrase" file:cart.py project:shop status:stopped tag:x since:7d'


class Found(NamedTuple):
    hit: Hit
    query: Query
    deep: bool
    text: str
    row: int


class Hits(Rows, can_focus=False):
    def __init__(self, catalog: Catalog, clock: Callable[[], float]) -> None:
        super().__init__(classes="pane")
        self.catalog, self.clock = catalog, clock
        self.hits: list[Hit] = []
        self.asked = Query()

    def chosen_by_one_click(self, index: int) -> bool:
        return True

    def draw(self, index: int, width: int) -> Text:
        hit, palette = self.hits[index], self.palette
        branch = self.catalog.branches.get(hit.id)
        project = self.catalog.project(branch).rpartition("/")[2] if branch else ""
        title = one_line(branch.title, 40) if branch else ""
        where = plain(f"{title} · {project}" if branch else "", palette.muted)
        when = Text(f" turn {hit.turn} {wording.age(self.clock() - hit.time):>3} ", palette.faint)
        pointer = ("▸ " if index == self.cursor else "  ", palette.primary)
        place = Text.assemble("  ", spread(where, when, min(72, width * 2 // 5)))
        text, patterns = hit.snippet, self.asked.patterns
        first = patterns[0].search(text) if patterns else None
        if first and first.end() > width - place.cell_len - 3:  # as in a long title
            text = f"…{text[max(0, first.start() - 12) :]}"
        snippet = with_matches(plain(text), patterns, palette)
        return spread(Text.assemble(pointer, snippet), place, width)

    def move_to(self, index: int) -> None:
        super().move_to(index)
        self.redraw()


class Search(Screen[Found | None]):
    BINDINGS = [
        *keys.bindings(keys.SEARCH, keys.CLOSE),
        *(
            Binding(key, f"step({rows})", show=False, priority=True)
            for key, rows in (("down", 1), ("up", -1), ("pagedown", 10), ("pageup", -10))
        ),
    ]

    def __init__(self, catalog: Catalog, clock: Callable[[], float], last: Found | None) -> None:
        """It opens on the `last` search and its hit. Typing replaces that."""
        super().__init__()
        self.catalog, self.last = catalog, last
        self.deep = False
        self.limit = FIRST_HITS
        self.input = Input(last.text if last else "", placeholder=_FILTERS, id="query")
        self.input.cursor_blink = False
        self.input.border_title = "Search"
        self.hits = Hits(catalog, clock)
        self.key_bar = KeyBar(self._applicable_keys)
        self._searching = self._open_when_found = False

    def compose(self) -> ComposeResult:
        yield self.input
        yield self.hits
        yield self.key_bar

    def on_input_changed(self) -> None:
        last, self.last = self.last, None
        row = last.row if last and not last.deep else 0
        self.limit, self._searching = min(FIRST_HITS + row, _MOST_HITS), True
        self._search(row)

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        self._open_when_found = self._searching and not self.deep
        if not self._open_when_found:
            self.hits.action_choose()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        if self.is_active:
            hit = self.hits.hits[event.index]
            self.dismiss(Found(hit, self.hits.asked, self.deep, self.input.value, event.index))

    def action_step(self, rows: int) -> None:
        self.hits.step(rows)
        may_be_more = not self.deep and self.hits.count == self.limit < _MOST_HITS
        if may_be_more and self.hits.cursor > self.limit - 10:
            self.limit = min(5 * self.limit, _MOST_HITS)
            self._search(None)

    def action_deep(self) -> None:
        self.deep = not self.deep
        self.input.border_title = "Search, with edits and tool output" if self.deep else "Search"
        self._search(0)

    def action_close(self) -> None:
        self.dismiss(None)

    @work(group="search", exclusive=True)
    async def _search(self, cursor: int | None) -> None:
        query = parse_query(self.input.value, deep=self.deep)
        try:
            self._show(
                [] if self.deep else await search(self.catalog, query, self.limit), query, cursor
            )
            if self.deep:
                async for hit in deep_search(
                    self.catalog, query, lambda share: self.key_bar.report(f"reading {share:.0%}")
                ):
                    self._show([*self.hits.hits, hit], query, None)
                    if self.hits.count == _MOST_HITS:
                        break
        except (Failure, OSError) as error:
            self.notify(explain(error), severity="error", markup=False)
        self.key_bar.report("")
        self._searching = False
        if self._open_when_found:
            self.action_choose()

    def _applicable_keys(self) -> list[keys.Key]:
        opening = [keys.BY_ID["choose"]._replace(label="open")] if self.hits.count else []
        return [*opening, *keys.SEARCH, *keys.CLOSE]

    def _show(self, hits: list[Hit], query: Query, cursor: int | None) -> None:
        self.hits.hits, self.hits.asked = hits, query
        more = " and more" if len(hits) >= (_MOST_HITS if self.deep else self.limit) else ""
        self.hits.border_title = f"{count(len(hits), 'hit')}{more}" if self.input.value else None
        if self.input.value and not hits and not self.deep:
            self.hits.border_title = (
                f"0 hits · {keys.first_of('deep')} looks in edits and tool output too"
            )
        self.key_bar.refresh()
        self.input.border_subtitle = " ".join(query.hints)
        self.hits.reset(len(hits), cursor)
        self.hits.reveal_cursor()
