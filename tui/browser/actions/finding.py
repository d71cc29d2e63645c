"""Finding within one branch."""

from functools import partial

from turnback.engine.search.deep import find_in_branch
from turnback.engine.sessions.history import load_history
from turnback.storage.cache.words import term_pattern
from turnback.storage.errors import Refusal
from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.transcript import Seek
from turnback.tui.screens.dialogs import Ask

_NO_MATCH = "No match in this branch."


async def find(context: Context, missed: str = "") -> None:
    async def look_for(text: str) -> None:
        context.transcript.look_for([term_pattern(text, inside_words=True)], in_tool_output=True)
        if not await _next_turn_with_match(context, 1, context.turn_number - 1):
            await find(context, text)

    def begin(text: str | None) -> None:
        if text:
            context.enqueue(partial(look_for, text), "next_match")

    told = [_NO_MATCH] if missed else []
    await context.app.push_screen(Ask("Find in this branch", missed, told), begin)


async def next_match(context: Context) -> None:
    await _step(context, 1)


async def previous_match(context: Context) -> None:
    await _step(context, -1)


async def _step(context: Context, step: int) -> None:
    context.read()
    if context.transcript.go_to_match(step):
        return
    if not await _next_turn_with_match(context, step, context.selection.turn):
        raise Refusal(_NO_MATCH)


async def _next_turn_with_match(context: Context, step: int, after: int) -> bool:
    if context.selection.branch is None:
        return False
    with context.busy("Finding"):
        history = await load_history(context.catalog, context.branch)
        number = await find_in_branch(history, context.transcript.patterns, after, step)
    if not number:
        context.transcript.stop_finding()
        return False
    context.transcript.land_on_match(Seek((history.branch.id, number), step))
    context.read(number)
    return True
