"""Searching everywhere, and finding within one branch."""

from functools import partial

from turnback.engine.search.deep import find_in_branch
from turnback.storage.cache.words import term_pattern
from turnback.storage.errors import Refusal
from turnback.tui.screens.browser import Browser
from turnback.tui.screens.dialogs import Ask
from turnback.tui.screens.search import Found, Search
from turnback.tui.widgets.transcript import Seek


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


async def find(browser: Browser) -> None:
    def begin(text: str | None) -> None:
        if text:
            browser.transcript.patterns = [term_pattern(text, inside_words=True)]
            browser.transcript.in_tool_output = True
            browser.start(
                partial(_next_turn_with_match, browser, 1, browser.turn_number - 1), "next_match"
            )

    await browser.app.push_screen(Ask("Find in this branch"), begin)


async def next_match(browser: Browser) -> None:
    await _step(browser, 1)


async def previous_match(browser: Browser) -> None:
    await _step(browser, -1)


async def _step(browser: Browser, step: int) -> None:
    browser.focus_pane(browser.transcript)
    if not browser.transcript.go_to_match(step):
        await _next_turn_with_match(browser, step, browser.turns.cursor + 1)


async def _next_turn_with_match(browser: Browser, step: int, after: int) -> None:
    history = browser.turns.history
    with browser.busy("Finding"):
        number = history and await find_in_branch(history, browser.transcript.patterns, after, step)
    if not history or not number:
        browser.transcript.stop_finding()
        raise Refusal("No match in this branch.")
    browser.transcript.seek = Seek((history.branch.id, number), step)
    browser.focus_pane(browser.transcript)
    browser.turns.move_to(number - 1)
    browser.loader.show_turn()
