"""Searching everywhere, and finding within one branch."""

from functools import partial

from turnback.engine.search.deep import find_in_branch
from turnback.storage.cache.words import term_pattern
from turnback.storage.errors import Refusal
from turnback.tui.browser.panes.transcript import Seek
from turnback.tui.browser.screen import Browser
from turnback.tui.screens.dialogs import Ask
from turnback.tui.screens.search import Found, Search

_NO_MATCH = "No match in this branch."


async def search(browser: Browser) -> None:
    async def land(found: Found | None) -> None:
        if found:
            hit = found.hit
            browser.transcript.patterns = found.query.patterns
            browser.transcript.seek = Seek((hit.id, hit.turn), like=hit.snippet)
            browser.transcript.in_tool_output = found.deep
            browser.last_found = found
            browser.focus_pane(browser.transcript)
            await browser.follower.go_to(hit.id, hit.turn)

    browser.app.clear_notifications()
    await browser.app.push_screen(Search(browser.catalog, browser.clock, browser.last_found), land)


async def find(browser: Browser, missed: str = "") -> None:
    async def look_for(text: str) -> None:
        browser.transcript.patterns = [term_pattern(text, inside_words=True)]
        browser.transcript.in_tool_output = True
        if not await _next_turn_with_match(browser, 1, browser.turn_number - 1):
            await find(browser, text)

    def begin(text: str | None) -> None:
        if text:
            browser.start(partial(look_for, text), "next_match")

    told = [_NO_MATCH] if missed else []
    await browser.app.push_screen(Ask("Find in this branch", missed, told), begin)


async def next_match(browser: Browser) -> None:
    await _step(browser, 1)


async def previous_match(browser: Browser) -> None:
    await _step(browser, -1)


async def _step(browser: Browser, step: int) -> None:
    browser.focus_pane(browser.transcript)
    if browser.transcript.go_to_match(step):
        return
    if not await _next_turn_with_match(browser, step, browser.turns.cursor + 1):
        raise Refusal(_NO_MATCH)


async def _next_turn_with_match(browser: Browser, step: int, after: int) -> bool:
    history = browser.turns.history
    with browser.busy("Finding"):
        number = history and await find_in_branch(history, browser.transcript.patterns, after, step)
    if not history or not number:
        browser.transcript.stop_finding()
        return False
    browser.transcript.seek = Seek((history.branch.id, number), step)
    browser.focus_pane(browser.transcript)
    browser.turns.move_to(number - 1)
    browser.loader.show_turn()
    return True
