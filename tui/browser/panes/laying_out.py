"""Makes a turn's sheet. It runs in a thread, and so does its import, which is slow."""

from rich.text import Text

from turnback.tui.browser.panes.pages import Page
from turnback.tui.browser.panes.sheets import Look, Seek, Sheet, Sought
from turnback.tui.drawing.matches import Match, matches_in, with_rows
from turnback.tui.drawing.turns import Line, TurnDrawing


def lay_out(page: Page, source: object, look: Look) -> Sheet:
    """Draws a turn's lines between a row for its rule and a blank one, and finds its matches."""
    body = _drawing(page, look).lines(page.entries)
    lines = [Line(Text()), *body, Line(Text(), place=(len(page.entries),))]
    matches = list(matches_in(page.entries, look.patterns, page.subagent))
    return Sheet(page, source, look, lines, with_rows(matches, lines, look.patterns))


def sought(page: Page, look: Look, seek: Seek) -> Sought:
    """Which of a turn's matches to land on, and the folds to toggle so that it shows."""
    matches = list(matches_in(page.entries, look.patterns, page.subagent))
    if not matches:
        return Sought()

    def fit(match: Match) -> tuple[int, bool]:
        return match.likeness(seek.like), match.is_prose

    if seek.like:
        index = max(range(len(matches)), key=lambda at: fit(matches[at]))
    else:
        index = min(seek.nth, len(matches) - 1) % len(matches)
    match, drawing = matches[index], _drawing(page, look)
    folds = ((entry, match.place[: depth + 1]) for depth, entry in enumerate(match.path))
    shut = frozenset(place for entry, place in folds if not drawing.is_open(entry, place))
    return Sought(index, shut)


def _drawing(page: Page, look: Look) -> TurnDrawing:
    width, palette, detail, toggled, _ = look
    return TurnDrawing(
        width - 2, palette, page.homes, toggled, page.subagent, page.changed, detail, page.waits
    )
