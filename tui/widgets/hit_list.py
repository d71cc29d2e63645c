"""A search's hits, under a heading for each session."""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text

from turnback.engine.search.hits import Hit
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.tui import wording
from turnback.tui.drawing.lines import plain, spread, with_matches
from turnback.tui.widgets.headed_rows import HeadedRows

_BEFORE_MATCH = 12  # columns


class HitList(HeadedRows, can_focus=False):
    """The cursor is always on a hit, never on a heading."""

    def __init__(self, catalog: Catalog, clock: Callable[[], float]) -> None:
        super().__init__(classes="pane")
        self._catalog, self._clock = catalog, clock
        self.hits: list[Hit] = []
        self.asked = Query()
        self._rows: list[Hit] = []  # a heading's row holds its session's first hit
        self._hit_rows: list[int] = []

    @property
    def hit(self) -> Hit | None:
        return self._rows[self.cursor] if self._rows else None

    def show(self, hits: list[Hit], query: Query, stay_on: Hit | None) -> None:
        """Lists hits by session, in the order of their first hits. `stay_on` keeps the cursor."""
        from_top = self.cursor - self.scroll_offset.y
        sessions: dict[str, list[Hit]] = {}
        for hit in hits:
            sessions.setdefault(hit.id, []).append(hit)
        self.hits, self.asked = hits, query
        self._rows, self.headings, self._hit_rows = [], [], []
        for found in sessions.values():
            start = len(self._rows)
            self.headings.append(start)
            self._hit_rows += range(start + 1, start + 1 + len(found))
            self._rows += [found[0], *found]
        place = stay_on and (stay_on.id, stay_on.turn)
        same = (at for at in self._hit_rows if (self._rows[at].id, self._rows[at].turn) == place)
        row = next(same, None)
        self.reset(len(self._rows), row or 1)
        self.scroll_row_to_top(row - from_top if row else 0)
        self.reveal_cursor()

    def step(self, rows: int) -> None:
        """Moves the cursor by this many hits, passing over the headings."""
        if self._hit_rows:
            at = self._hit_rows.index(self.cursor) + rows
            self.move_to(self._hit_rows[max(0, min(at, len(self._hit_rows) - 1))])

    def step_heading(self, step: int) -> None:
        """Moves to the first hit of the next session or the one before, going round."""
        if (heading := self.heading_of(self.cursor)) is not None:
            self.move_to(self.headings[(self.headings.index(heading) + step) % len(self.headings)])

    def move_to(self, index: int) -> None:
        super().move_to(index + (self.heading_of(index) == index))
        self.redraw()

    def chosen_by_one_click(self, index: int) -> bool:
        return True

    def draw(self, index: int, width: int) -> Text:
        hit, palette = self._rows[index], self.palette
        if self.heading_of(index) == index:
            return self._heading(hit, width)
        text, patterns = hit.snippet, self.asked.patterns
        if self.asked.file and not patterns and (branch := self._catalog.branches.get(hit.id)):
            text = text.replace(f"{branch.cwd}/", "")
        pointer = ("▸" if index == self.cursor else " ", palette.primary)
        left = Text.assemble(" ", pointer, (f"{hit.turn:>3} ", palette.faint))
        when = Text(f" {wording.age(self._clock() - hit.time):>3} ", palette.faint)
        first = next(filter(None, (pattern.search(text) for pattern in patterns)), None)
        if first and first.end() >= width - left.cell_len - when.cell_len:  # as in a long title
            text = f"…{text[max(0, first.start() - _BEFORE_MATCH) :]}"
        return spread(left + with_matches(plain(text), patterns, palette), when, width)

    def _heading(self, hit: Hit, width: int) -> Text:
        catalog = self._catalog
        branch = catalog.branches.get(hit.id)
        if branch is None:
            return Text(" (deleted)", self.palette.muted)
        project = plain(f" {catalog.projects.name(catalog.project(branch))}", self.palette.muted)
        project.truncate(width // 3, overflow="ellipsis")
        return spread(plain(f" {branch.title}", Style(bold=True)), project + " ", width)
