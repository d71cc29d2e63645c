"""Moving around, help and quitting."""

from turnback.storage.text import count
from turnback.tui import keys
from turnback.tui.commands.launch import WANTS_DEMO
from turnback.tui.screens.browser import Browser
from turnback.tui.screens.dialogs import Menu, Reading
from turnback.tui.screens.help import help_lines
from turnback.tui.themes import palette_of


async def next_pane(browser: Browser) -> None:
    browser.focus_pane(browser.panes[(browser.panes.index(browser.pane) + 1) % len(browser.panes)])


async def previous_pane(browser: Browser) -> None:
    browser.focus_pane(browser.panes[browser.panes.index(browser.pane) - 1])


async def next_turn(browser: Browser) -> None:
    browser.turns.step(1)


async def previous_turn(browser: Browser) -> None:
    browser.turns.step(-1)


async def zoom(browser: Browser) -> None:
    browser.zoomed = not browser.zoomed
    browser.fit_panes()


async def only_stopped(browser: Browser) -> None:
    browser.follower.only_stopped = not browser.follower.only_stopped
    await browser.follower.show_catalog()


async def escape(browser: Browser) -> None:
    runs, branch = browser.follower.runs, browser.sessions.branch
    answering = browser.focused not in browser.panes and runs.waiting
    run = runs.waiting[0].run if answering else runs.by_branch.get(branch.id) if branch else None
    browser.app.clear_notifications()
    if browser.cancellable:
        browser.cancellable.cancel()
    elif browser.transcript.patterns:
        browser.transcript.patterns = []
        browser.transcript.redraw()
        browser.key_bar.refresh()
    elif run:
        run.stop.set()
        run.report("stopping")
    elif browser.zoomed:
        await zoom(browser)
    else:
        browser.focus_pane(browser.panes[max(0, browser.panes.index(browser.pane) - 1)])


async def more(browser: Browser) -> None:
    usable = [key for key in keys.MORE if not browser.why_not(key)]
    chosen = await browser.ask(Menu("More", [key.help for key in usable]))
    if chosen is not None:
        await browser.perform(usable[chosen])


async def show_help(browser: Browser) -> None:
    custom = keys.checked_keymap(browser.catalog.config.keys)[0]
    lines = help_lines(custom, palette_of(browser.app))
    await browser.app.push_screen(Reading("Keys and symbols", lambda _: lines))


async def demo(browser: Browser) -> None:
    browser.app.exit(WANTS_DEMO)


async def leave(browser: Browser) -> None:
    runs = browser.follower.runs

    async def confirm_then_leave() -> None:
        title = f"{count(len(runs.by_branch), 'run')} still going"
        if await browser.ask(Menu(title, ["Interrupt and quit", "Stay"], start=1)) == 0:
            with browser.busy("Interrupting"):
                await runs.stop_all()
            browser.app.exit()

    if runs.by_branch:
        browser.run_worker(confirm_then_leave(), group="leave", exclusive=True)
    else:
        browser.app.exit()
