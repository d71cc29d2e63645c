"""Naming, handing off, archiving, moving and deleting sessions."""

import asyncio
import os
from pathlib import Path

from turnback.engine.forking.worktrees import bring_back
from turnback.engine.keeping import manage, transfer
from turnback.engine.keeping.handoff import has_saved, make_handoff, restore_handoff, save_handoff
from turnback.engine.recording.installing import hook_status, install_hooks, uninstall_hooks
from turnback.engine.sessions import archive as archiving
from turnback.storage.text import count, one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.chores import after_refresh
from turnback.tui.browser.screen import Browser
from turnback.tui.keys import BY_ID, reached_by
from turnback.tui.screens.dialogs import Ask, Menu

_STORE = "The SDK SessionStore, as module:factory"
_EXPORTS: dict[str, tuple[transfer.Kind, str, bool]] = {
    "Markdown, likely secrets masked": ("markdown", "md", True),
    "JSON, likely secrets masked": ("json", "json", True),
    "Markdown, not masked": ("markdown", "md", False),
    "JSON, not masked": ("json", "json", False),
    "A bundle for import elsewhere, not masked": ("bundle", "zip", False),
}


async def located(browser: Browser, branch: Branch) -> Branch | None:
    """The branch, with a directory that exists. If its project has moved, asks where to."""
    await bring_back(browser.catalog, branch)
    if os.path.isdir(branch.cwd) or branch.worktree:
        return browser.catalog.branches.get(branch.id, branch)
    return await _ask_new_place(browser, branch, f"{branch.cwd} is gone.")


async def move(browser: Browser) -> None:
    await _ask_new_place(
        browser, browser.branch, f"It was in {browser.catalog.project(browser.branch)}."
    )


async def rename(browser: Browser) -> None:
    branch = browser.branch
    if title := await browser.ask(Ask("Name this session", branch.title)):
        with browser.busy("Renaming", cancellable=False):
            await manage.rename(browser.catalog, branch, title)
        await browser.follower.show_catalog()


async def tag(browser: Browser) -> None:
    branch = browser.branch
    name = await browser.ask(Ask("Tag this session; empty clears the tag", branch.tag))
    if name is not None:
        with browser.busy("Tagging", cancellable=False):
            await manage.tag(browser.catalog, branch, name or None)
        await browser.follower.show_catalog()


async def handoff(browser: Browser) -> None:
    branch, catalog = browser.branch, browser.catalog
    with browser.busy("Reading"):
        made = await make_handoff(catalog, branch)
    saved = has_saved(catalog, branch)
    choices = ["Save it"]
    if saved:
        choices = [
            "Give the saved one to a fresh session",
            "Give the saved one to this session",
            "Replace the saved one, which was never restored",
        ]
    chosen = await browser.ask(Menu("Handoff", choices, made.text.split("\n")[2:]))
    if chosen == len(choices) - 1:
        browser.say(f"Saved in {save_handoff(catalog, branch, made)}")
    elif chosen is not None:
        with browser.busy("Restoring", cancellable=False):
            restored = await restore_handoff(catalog, branch, branch if chosen else None)
        await browser.follower.go_to(restored.id)
        browser.say(*wording.restored_lines(restored))


async def archive(browser: Browser) -> None:
    await _keep(browser, [browser.branch])


async def archive_expiring(browser: Browser) -> None:
    await _keep(browser, [browser.catalog.find(name) for name in browser.sessions.expiry])


async def put_back(browser: Browser) -> None:
    with browser.busy("Putting it back", cancellable=False):
        branch = await archiving.put_back(browser.catalog, browser.branch)
    await browser.follower.show_catalog()
    await after_refresh(browser, set(browser.catalog.problems))
    browser.say(f"Claude has “{one_line(branch.title, 40)}” again, and the archive keeps its copy.")


async def export(browser: Browser) -> None:
    branch = browser.branch
    if (chosen := await browser.ask(Menu("Export", list(_EXPORTS)))) is None:
        return
    kind, ending, mask = list(_EXPORTS.values())[chosen]
    told = [transfer.UNMASKED] if kind == "bundle" else []
    if path := await browser.ask(Ask("Write it to", f"{branch.id[:8]}.{ending}", told)):
        with browser.busy("Exporting", cancellable=False):
            await transfer.export_file(browser.catalog, branch, _path(path), kind, mask=mask)
        browser.say(f"Wrote {_path(path)}")


async def import_bundle(browser: Browser) -> None:
    path = await browser.ask(Ask("The bundle's path"))
    if path and (cwd := await _ask_directory(browser)):
        with browser.busy("Importing", cancellable=False):
            branch = await transfer.import_bundle(browser.catalog, _path(path), cwd)
        await browser.follower.go_to(branch.id)


async def push(browser: Browser) -> None:
    branch = browser.branch
    if store := await browser.ask(Ask(_STORE)):
        with browser.busy("Pushing"):
            key = await transfer.push(branch, store, None)
        told = ["To pull it, give these:", f"id   {branch.session}", f"key  {key}"]
        await browser.ask(Menu("Pushed", ["Close"], told))


async def pull(browser: Browser) -> None:
    answers = []
    for question in (_STORE, "The session's whole id", "The key that the push gave"):
        if not (answer := await browser.ask(Ask(question))):
            return
        answers.append(answer)
    if cwd := await _ask_directory(browser):
        store, session, key = answers
        with browser.busy("Pulling"):
            branch = await transfer.pull(browser.catalog, session, store, key, cwd)
        await browser.follower.go_to(branch.id)


async def delete(browser: Browser) -> None:
    branch = browser.branch
    deletion = await asyncio.to_thread(manage.plan_deletion, browser.catalog, branch)
    choices = ["Keep it", "Delete it for good"]
    if branch.file and not branch.archived:
        choices.append("Take it from Claude, but keep it in the archive")
    title = f"Delete “{one_line(branch.title, 50)}”?"
    chosen = await browser.ask(Menu(title, choices, wording.deletion_lines(deletion)))
    if chosen == 2:
        with browser.busy("Archiving", cancellable=False):
            await manage.leave_to_archive(browser.catalog, branch)
        await browser.follower.show_catalog()
        browser.say(f"Only the archive has it now. {reached_by(BY_ID['put_back'])} puts it back.")
    elif chosen == 1:
        with browser.busy("Deleting", cancellable=False):
            await manage.delete(browser.catalog, deletion)
        await browser.follower.show_catalog()
        browser.say("Deleted.")


async def hooks(browser: Browser) -> None:
    folders = browser.catalog.folders
    status = await asyncio.to_thread(hook_status, folders)
    told = [
        f"Hooks in {status.settings} snapshot the workspace around each turn and each tool call "
        "that can write, so undo covers shell commands and subagents in plain claude too.",
        status.version_note,
    ]
    label = "Take the hooks out" if status.current else "Install the hooks"
    if await browser.ask(Menu("Record turns run in plain claude", [label, "Cancel"], told)) != 0:
        return
    if status.current:
        await asyncio.to_thread(uninstall_hooks, folders)
        browser.say("Taken out.")
    else:
        warnings = wording.hooks_disabled(await asyncio.to_thread(install_hooks, folders))
        recorded = "Sessions that start from now on are recorded."
        browser.say(f"Installed. {status.version_note if status.too_old else recorded}", *warnings)


def _path(typed: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(typed)))


async def _ask_directory(browser: Browser) -> str | None:
    typed = await browser.ask(Ask("Where its project is on this machine", os.getcwd()))
    return str(_path(typed)) if typed else None


async def _ask_new_place(browser: Browser, branch: Branch, why: str) -> Branch | None:
    directory = await browser.ask(
        Ask("Where is this project now?", "", [why, "turnback will remember the new place."])
    )
    if not directory:
        return None
    await manage.move(browser.catalog, branch, directory)
    await browser.follower.show_catalog()
    return browser.catalog.find(branch.id)


async def _keep(browser: Browser, branches: list[Branch]) -> None:
    with browser.busy("Archiving") as progress:
        kept = await archiving.keep(browser.catalog, branches, progress)
    await after_refresh(browser, set(browser.catalog.problems))
    told = f"Archived {count(len(kept), 'session')}, with subagents and checkpoints."
    browser.say(f"{told} A fork takes its ancestors along." if len(kept) > len(branches) else told)
