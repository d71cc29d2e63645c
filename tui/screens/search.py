"""Searching every project, as the person types."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import Input

from turnback.engine.search.deep import deep_search
from turnback.engine.search.hits import Hit, partial_note
from turnback.engine.search.indexed import search
from turnback.engine.search.partial import partial_hits, without_filler
from turnback.engine.search.query import Query, parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure, explain
from turnback.storage.strings import count
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.screens.keyed import Subscreen
from turnback.tui.widgets.hit_list import HitList
from turnback.tui.widgets.hit_preview import HitPreview
from turnback.tui.widgets.rows import stepping_keys

FIRST_HITS, _MOST_HITS = 40, 1000
_PAUSE = 0.3  # seconds without typing, after which the rest of the hits are fetched
_SIDE_BY_SIDE_FROM = 120  # columns
_OPEN = keys.BY_ID["choose"]._replace(help="Open this hit in its transcript", label="open")
_FILTERS = 'words "a phrase" file:cart.py project:shop branch:fix pr:12 since:7d'


class Found(NamedTuple):
    hit: Hit
    query: Query
    deep: bool
    text: str
    among: list[Hit]


class Search(Subscreen[Found]):
    DEFAULT_CSS = """
    Search #found { layout: horizontal; }
    Search #found > * { width: 1fr; }
    Search #found.-stacked { layout: vertical; }
    Search HitPreview { scrollbar-gutter: stable; }
    """

    def __init__(self, catalog: Catalog, clock: Callable[[], float], last: Found | None) -> None:
        """It opens on the `last` search and its hit. Typing replaces that."""
        super().__init__({"Search": (_OPEN, *keys.SEARCH, *keys.CLOSE)})
        self.catalog, self.last = catalog, last
        self.deep = bool(last and last.deep)
        self.input = Input(last.text if last else "", placeholder=_FILTERS, id="query")
        self.input.cursor_blink = False
        self.hits, self.preview = HitList(catalog, clock), HitPreview(catalog)
        self._found = Container(self.hits, self.preview, id="found")
        self._searching = self._open_when_found = False

    def compose(self) -> ComposeResult:
        self._show_depth()
        yield self.input
        yield self._found
        yield self.key_bar

    def labels(self) -> dict[str, str]:
        return {} if self.hits.count else {"choose": "", "next_session": "", "preview_down": ""}

    def handlers(self) -> Handlers:
        return super().handlers() | {
            # This goes through the field, so that it comes after the letters typed before it.
            "choose": partial(self.input.call_later, self.input.action_submit),
            "deep": self._toggle_depth,
            "next_session": partial(self.hits.step_heading, 1),
            "previous_session": partial(self.hits.step_heading, -1),
            "preview_down": partial(self._scroll_preview, 1),
            "preview_up": partial(self._scroll_preview, -1),
        }

    def fixed_keys(self) -> Handlers:
        return stepping_keys(self.hits.step)

    def on_resize(self) -> None:
        self._found.set_class(self.size.width < _SIDE_BY_SIDE_FROM, "-stacked")

    def on_input_changed(self) -> None:
        last, self.last = self.last, None
        if last and last.text == self.input.value:
            self._show(last.among, last.query, last.hit, _MOST_HITS)
            if not last.deep:  # which would take too long to do again unasked
                self._search(is_new=False)
            return
        self.deep = self.deep and not last  # a new search starts with the quick kind
        self._show_depth()
        self._searching = True
        self._search(is_new=True)

    def on_input_submitted(self) -> None:
        self._open_hit()

    def _open_hit(self) -> None:
        """Opens the hit under the cursor, or the first hit of a search that is under way."""
        self._open_when_found = self._searching and not self.deep
        if not self._open_when_found:
            self.hits.choose()

    def on_rows_chosen(self) -> None:
        if self.is_active and (hit := self.hits.hit):
            self.dismiss(Found(hit, self.hits.asked, self.deep, self.input.value, self.hits.hits))

    def on_rows_moved(self) -> None:
        self.preview.show(self.hits.hit, self.hits.asked)

    def _scroll_preview(self, half_pages: int) -> None:
        self.preview.step(half_pages * (self.preview.size.height // 2))

    def _toggle_depth(self) -> None:
        self.deep = not self.deep
        self._show_depth()
        self._search(is_new=True)

    @work(group="search", exclusive=True)
    async def _search(self, *, is_new: bool) -> None:
        """Runs the search that is typed. One that is not new only renews the hits on screen."""
        query = parse_query(self.input.value, deep=self.deep)
        try:
            if self.deep:
                await self._search_deep(query)
            elif not is_new or await self._show_first_hits(query):
                await asyncio.sleep(_PAUSE)
                hits = await self._closest(query, _MOST_HITS)
                self._show(hits, query, self.hits.hit, _MOST_HITS)
        except (Failure, OSError) as error:
            self.notify(explain(error), severity="error", markup=False)
        self.key_bar.report("")
        self._searching = False

    async def _closest(self, query: Query, limit: int) -> list[Hit]:
        """The hits for a query, or if there are none, those that have some of its words."""
        hits = await search(self.catalog, query, limit)
        return hits or await partial_hits(self.catalog, query, limit)

    async def _show_first_hits(self, query: Query) -> bool:
        """Shows a quick first page of hits, and returns whether there may be more."""
        self.key_bar.report("reading snapshots" if query.file else "")
        hits = await self._closest(query, FIRST_HITS)
        self.key_bar.report("")
        self._show(hits, query, None, FIRST_HITS)
        self._searching = False
        if self._open_when_found:
            self._open_hit()
        return len(hits) == FIRST_HITS

    async def _search_deep(self, query: Query) -> None:
        """Searches edits and tool output too, showing each hit as it is found."""
        self._show([], query, None, _MOST_HITS)
        async for hit in deep_search(
            self.catalog, query, lambda doing: self.key_bar.report(doing.text)
        ):
            self._show([*self.hits.hits, hit], query, self.hits.hit, _MOST_HITS)
            if len(self.hits.hits) == _MOST_HITS:
                break
        if not self.hits.hits:
            self._show(await partial_hits(self.catalog, query, FIRST_HITS), query, None, FIRST_HITS)

    def _show_depth(self) -> None:
        self.input.border_title = "Search, with edits and tool output" if self.deep else "Search"

    def _show(self, hits: list[Hit], query: Query, stay_on: Hit | None, limit: int) -> None:
        if note := partial_note(hits):
            query = without_filler(query)
        self.hits.show(hits, query, stay_on)
        self.preview.show(self.hits.hit, query)
        title = count(len(hits), "partial hit" if note else "hit")
        if hits:
            title += f" in {count(len(self.hits.headings), 'session')}"
            title += ", and more" if len(hits) >= limit else ""
        if not self.deep and (note or not hits):
            title += f" · {keys.first_of('deep')} looks in edits and tool output too"
        self.hits.border_title = title if self.input.value else None
        self.input.border_subtitle = Content(" ".join(query.hints) or note)
        self.key_bar.refresh()
