"""Moving around, help and quitting."""

from turnback.storage.text import count
from turnback.tui import keys
from turnback.tui.browser.availability import why_not
from turnback.tui.browser.screen import Browser
from turnback.tui.commands.launch import WANTS_DEMO
from turnback.tui.screens.dialogs import Menu
from turnback.tui.screens.help import help_screen
from turnback.tui.themes import palette_of


async def next_pane(browser: Browser) -> None:
    _step_pane(browser, 1)


def _step_pane(browser: Browser, step: int) -> None:
    """From a request, this only goes back to the pane that had the focus."""
    index = browser.panes.index(browser.pane) + (step if browser.focused in browser.panes else 0)
    browser.focus_pane(browser.panes[index % len(browser.panes)])


async def previous_pane(browser: Browser) -> None:
    _step_pane(browser, -1)


async def next_turn(browser: Browser) -> None:
    browser.turns.step(1)


async def previous_turn(browser: Browser) -> None:
    browser.turns.step(-1)


async def zoom(browser: Browser) -> None:
    browser.zoomed = not browser.zoomed
    browser.fit_panes()


async def only_stopped(browser: Browser) -> None:
    browser.focus_pane(browser.sessions)
    await browser.follower.toggle_only_stopped()


async def escape(browser: Browser) -> None:
    browser.app.clear_notifications()
    if browser.cancellable:
        browser.cancellable.cancel()
    elif browser.transcript.patterns:
        browser.transcript.stop_finding()
        browser.key_bar.refresh()
    elif browser.zoomed:
        await zoom(browser)
    elif browser.follower.only_stopped and browser.pane is browser.sessions:
        await only_stopped(browser)
    else:
        browser.focus_pane(browser.sessions)


async def more(browser: Browser) -> None:
    """All are listed, so that each keeps its place."""

    async def act(chosen: int | None) -> None:
        if chosen is not None:
            await browser.action_do(keys.MORE[chosen].id)

    idle = {index for index, key in enumerate(keys.MORE) if why_not(browser, key)}
    labels, letters = [key.help for key in keys.MORE], "".join(key.letter for key in keys.MORE)
    browser.app.clear_notifications()
    await browser.app.push_screen(Menu("More", labels, idle=idle, shortcuts=letters), act)


async def show_help(browser: Browser) -> None:
    browser.app.clear_notifications()
    await browser.app.push_screen(help_screen(palette_of(browser.app)))


async def demo(browser: Browser) -> None:
    browser.app.exit(WANTS_DEMO)


async def leave(browser: Browser) -> None:
    runs = browser.runs

    async def confirm_then_leave() -> None:
        title = f"{count(len(runs.by_branch), 'run')} still going"
        if await browser.ask(Menu(title, ["Interrupt and quit", "Stay"], start=1)) == 0:
            with browser.busy("Interrupting"):
                await runs.stop_all()
            browser.app.exit()

    if runs.by_branch:
        browser.background(confirm_then_leave, "leave", alone=True)
    else:
        browser.app.exit()
