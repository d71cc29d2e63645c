"""Marking and comparing branches, and looking after worktrees."""

from turnback.engine.files.compare import compare as compare_branches
from turnback.engine.forking.worktrees import bring_back, plan_removal, remove_worktree
from turnback.tui import wording
from turnback.tui.browser.actions.undoing import adopt
from turnback.tui.browser.screen import Browser
from turnback.tui.screens.compare import Compare
from turnback.tui.screens.dialogs import Menu


async def mark(browser: Browser) -> None:
    sessions = browser.sessions
    sessions.marked = None if sessions.marked == browser.branch.id else browser.branch.id
    sessions.redraw()
    browser.key_bar.refresh()


async def compare(browser: Browser) -> None:
    branch, catalog, marked = browser.branch, browser.catalog, browser.sessions.marked
    other = catalog.find((marked if marked != branch.id else None) or branch.parent or "")
    with browser.busy("Comparing"):
        comparison = await compare_branches(catalog, other, branch)
    browser.app.clear_notifications()
    if winner := await browser.ask(Compare(catalog, comparison)):
        await browser.follower.go_to(winner.id)
        await adopt(browser, winner)


async def worktree(browser: Browser) -> None:
    branch, catalog = browser.branch, browser.catalog
    with browser.busy("Looking at the worktree", cancellable=False):
        if await bring_back(catalog, branch):
            browser.say(f"Restored {branch.cwd}.")
            return
        removal = await plan_removal(catalog, branch)
    told = [removal.path, "Its files are saved, and resuming the fork brings them back."]
    if removal.unsaved:
        told += ["", "No snapshot holds these, so they go for good:", *removal.unsaved]
    question = Menu("Remove this worktree?", ["Remove it", "Keep it"], told, start=1)
    if await browser.ask(question) == 0:
        with browser.busy("Removing", cancellable=False):
            kept = await remove_worktree(catalog, branch, removal)
        browser.say("Removed the worktree.", *wording.commits_kept(kept))
