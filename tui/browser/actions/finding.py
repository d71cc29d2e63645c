"""Finding within one branch."""

from functools import partial

from turnback.storage.cache.words import term_pattern
from turnback.storage.errors import Refusal
from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.sheets import Seek
from turnback.tui.browser.panes.transcript import Bookmark, Transcript
from turnback.tui.screens.filter_line import FilterLine, Wording

_NO_MATCH = "No match in this session."
_WORDING = Wording("Find", "in this session", "↑↓ step  enter keep  esc cancel")


async def find(context: Context) -> None:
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
    context.read()
    with context.busy("Finding"):
        if not await _step(context.transcript, step):
            context.transcript.stop_finding()
            raise Refusal(_NO_MATCH)


async def _land_after(transcript: Transcript, start: Bookmark) -> None:
    """On the first match from where the find began. With none, the reader is back there."""
    pages, tally = transcript.pages, transcript.tally
    if pages and tally.patterns and 1 <= start.turn <= pages.total:
        number = await tally.next_turn(pages, start.turn - 1, 1)
        index: int | None = 0
        if number == start.turn and (sheet := await transcript.go_to_turn(number)):
            later = (n for n, m in enumerate(sheet.matches) if m.place[0] >= start.spot.entry)
            if (index := next(later, None)) is None:
                number = await tally.next_turn(pages, start.turn, 1)
        if transcript.tally is not tally:  # the find has ended meanwhile
            return
        if number:
            await _land(transcript, number, index or 0)
            return
    await transcript.go_back(start)


async def _step(transcript: Transcript, step: int) -> bool:
    pages, number = transcript.pages, transcript.number
    if pages is None:
        return False
    sheet = await transcript.go_to_turn(number)
    rows = list(enumerate(match.row for match in sheet.matches)) if sheet else []
    if (current := transcript.match_at_cursor) is not None:
        beyond = [n for n, _ in rows if n == current + step]
    else:
        beyond = [n for n, row in rows[::step] if (row - transcript.row_in_turn) * step >= 0]
    if beyond:
        await _land(transcript, number, beyond[0])
    elif other := await transcript.tally.next_turn(pages, number, step):
        await _land(transcript, other, 0 if step > 0 else -1)
    else:
        return False
    return True


async def _land(transcript: Transcript, number: int, index: int) -> None:
    if transcript.pages:
        transcript.land_on_match(Seek((transcript.pages.branch_id, number), index))
        await transcript.go_to_turn(number)
