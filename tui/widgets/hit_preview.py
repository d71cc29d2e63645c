"""The turn of a search's hit, scrolled to the match."""

import asyncio
import re

from rich.text import Text

from turnback.engine.search.hits import Hit
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading
from turnback.tui.drawing.lines import with_matches, wrapped
from turnback.tui.themes import Palette
from turnback.tui.widgets.rows import Rows, run_later

_SETTLE = 0.05  # seconds; typing, or a held key, should not read every turn that it passes


class HitPreview(Rows, can_focus=False):
    def __init__(self, catalog: Catalog) -> None:
        super().__init__(classes="pane", has_cursor=False)
        self._catalog = catalog
        self._wanted: tuple[Hit | None, Query] = (None, Query())
        self._lines: list[Text] = []
        self._patterns: list[re.Pattern[str]] = []

    def show(self, hit: Hit | None, query: Query) -> None:
        if (hit, query) != self._wanted:
            self._wanted = hit, query
            run_later(self, self._load, "preview")

    def on_resize(self) -> None:
        run_later(self, self._load, "preview")

    def draw(self, index: int, width: int) -> Text:
        return Text(" ") + with_matches(self._lines[index], self._patterns, self.palette)

    async def _load(self) -> None:
        """Reads and draws the wanted hit's turn, and scrolls to its best match."""
        hit, query = self._wanted
        branch = self._catalog.branches.get(hit.id) if hit else None
        patterns = query.patterns
        if query.file and not patterns:
            patterns = [re.compile(re.escape(query.file), re.IGNORECASE)]
        title, lines, row = None, [], 0
        if hit and branch and branch.turns:
            await asyncio.sleep(_SETTLE)
            title, width = f"Turn {hit.turn} of {branch.turns}", self.width - 2
            try:
                history = await load_history(self._catalog, branch)
                lines = await reading(_lines_of_turn, history, hit, query, width, self.palette)
                row = await reading(_best_row, lines, patterns, hit.snippet)
            except (Failure, OSError) as error:
                lines = wrapped(explain(error), width, self.palette.muted)
        self.border_title, self._lines, self._patterns = title, lines, patterns
        self.reset(len(lines))
        self.scroll_row_to_top(row - self.size.height // 3)


def _lines_of_turn(
    history: History, hit: Hit, query: Query, width: int, palette: Palette
) -> list[Text]:
    """Draws a hit's turn, with the folds open that hide its matches. It blocks."""
    # Late: Markdown and syntax colours are slow to import, and the hits come first.
    from turnback.tui.drawing.turns import TurnDrawing, folds_hiding

    turn = history.turn(hit.turn)
    entries = turn.entries()
    opened = folds_hiding(entries, query.patterns, turn.steps_of, every=query.inside_words)
    drawing = TurnDrawing(width, palette, history.homes, frozenset(opened), turn.steps_of)
    return [line.text for line in drawing.lines(entries)]


def _best_row(lines: list[Text], patterns: list[re.Pattern[str]], snippet: str) -> int:
    """Of the lines with a match, the one that has the most of the snippet's words."""
    matching = [at for at, line in enumerate(lines) if any(p.search(line.plain) for p in patterns)]
    words = set(re.findall(r"\w+", snippet))

    def shared_words(at: int) -> int:
        return len(words.intersection(re.findall(r"\w+", lines[at].plain)))

    return max(matching, key=shared_words, default=0)
