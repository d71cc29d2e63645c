"""Finding within one branch."""

from functools import partial

from turnback.storage.cache.words import term_pattern
from turnback.storage.errors import Refusal
from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.pages import Pages
from turnback.tui.browser.panes.sheets import Seek, Sheet
from turnback.tui.browser.panes.transcript import Bookmark, Landing, Transcript
from turnback.tui.screens.filter_line import FilterLine, Wording

_NO_MATCH = "No match in this session."
_WORDING = Wording("Find", "in this session", "↑↓ step  enter keep  esc cancel")


async def find(context: Context) -> None:
    """Opens the line to type a find in. Each letter searches again from where it began."""
    transcript = context.transcript
    start = transcript.bookmark

    async def typed(text: str) -> None:
        transcript.look_for([term_pattern(text, inside_words=True)] if text else [])
        context.background(partial(_land_after, transcript, start), "find", alone=True)

    def step(rows: int) -> None:
        if transcript.patterns:
            context.background(partial(_step, transcript, 1 if rows > 0 else -1), "find")

    context.read()
    context.app.clear_notifications()
    await context.app.push_screen(FilterLine("", step, typed, _WORDING))


async def next_match(context: Context) -> None:
    await _step_by_key(context, 1)


async def previous_match(context: Context) -> None:
    await _step_by_key(context, -1)


async def _step_by_key(context: Context, step: int) -> None:
    """Goes to the next or previous match, and ends the find if there is none at all."""
    context.read()
    with context.busy("Finding"):
        if not await _step(context.transcript, step):
            context.transcript.stop_finding()
            raise Refusal(_NO_MATCH)


async def _land_after(transcript: Transcript, start: Bookmark) -> None:
    """Goes to the first match from where the find began. With none, it goes back to that place."""
    pages, tally = transcript.pages, transcript.tally
    if pages and tally.patterns and 1 <= start.turn <= pages.total:
        landing = await _first_match_from(start, transcript, pages)
        if transcript.tally is not tally:  # the find has ended meanwhile
            return
        if landing:
            await _land(transcript, landing.turn, landing.nth)
            return
    await transcript.go_back(start)


async def _first_match_from(
    start: Bookmark, transcript: Transcript, pages: Pages
) -> Landing | None:
    """The first match at or after a bookmark, going round the branch. None if there is none."""
    tally = transcript.tally
    number = await tally.next_turn(pages, start.turn - 1, 1)
    if number == start.turn and (sheet := await transcript.go_to_turn(number)):
        for nth, match in enumerate(sheet.matches):
            if match.place[0] >= start.spot.entry:
                return Landing(start.turn, nth)
        number = await tally.next_turn(pages, start.turn, 1)
    return Landing(number, 0) if number else None


async def _step(transcript: Transcript, step: int) -> bool:
    """Goes to the next match, or with -1 the one before. Returns False if the branch has none."""
    pages, number = transcript.pages, transcript.number
    if pages is None:
        return False
    sheet = await transcript.go_to_turn(number)
    nth = _next_in_turn(transcript, sheet, step) if sheet else None
    if nth is not None:
        await _land(transcript, number, nth)
    elif other := await transcript.tally.next_turn(pages, number, step):
        await _land(transcript, other, 0 if step > 0 else -1)
    else:
        return False
    return True


def _next_in_turn(transcript: Transcript, sheet: Sheet, step: int) -> int | None:
    """Which match of the cursor's turn comes next in this direction. None if there is no more."""
    if (current := transcript.match_at_cursor) is not None:
        return current + step if 0 <= current + step < len(sheet.matches) else None
    cursor, rows = transcript.row_in_turn, [match.row for match in sheet.matches]
    if step > 0:
        return min((nth for nth, row in enumerate(rows) if row >= cursor), default=None)
    return max((nth for nth, row in enumerate(rows) if row <= cursor), default=None)


async def _land(transcript: Transcript, number: int, index: int) -> None:
    """Goes to one of a turn's matches. An index of -1 is its last."""
    if transcript.pages:
        transcript.land_on_match(Seek((transcript.pages.branch_id, number), index))
        await transcript.go_to_turn(number)
