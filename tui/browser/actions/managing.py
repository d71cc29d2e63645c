"""Naming, handing off, exporting, moving and deleting sessions."""

import os
from pathlib import Path
from typing import NamedTuple

from turnback.engine.forking.worktrees import bring_back
from turnback.engine.managing import deleting, importing, moving, naming, team_store
from turnback.engine.managing.export import Kind, export_file, masking_told
from turnback.engine.managing.handoff import has_saved, make_handoff, restore_handoff, save_handoff
from turnback.storage.strings import one_line
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.browser.context import Context
from turnback.tui.keys import way_to
from turnback.tui.screens.dialogs import Ask, Menu

_STORE = "The SDK SessionStore, as module:factory"


class _Format(NamedTuple):
    kind: Kind
    ending: str  # of the file's name
    mask: bool


_EXPORTS = {
    "Markdown, likely secrets masked": _Format("markdown", "md", mask=True),
    "JSON, likely secrets masked": _Format("json", "json", mask=True),
    "Markdown, not masked": _Format("markdown", "md", mask=False),
    "JSON, not masked": _Format("json", "json", mask=False),
    "A bundle for import elsewhere, likely secrets masked": _Format("bundle", "zip", mask=True),
    "A bundle for import elsewhere, not masked": _Format("bundle", "zip", mask=False),
}


async def located(context: Context, branch: Branch) -> Branch | None:
    """Returns the branch once its directory exists, or None if the person gives up.

    It brings back a removed worktree, and asks where a project that is gone has moved to.
    """
    await bring_back(context.catalog, branch)
    if os.path.isdir(branch.cwd) or branch.worktree:
        return context.catalog.branches.get(branch.id, branch)
    return await _ask_new_place(context, branch, f"{branch.cwd} is gone.")


async def move(context: Context) -> None:
    await _ask_new_place(
        context, context.branch, f"It was in {context.catalog.directory(context.branch)}."
    )


async def rename(context: Context) -> None:
    branch = context.branch

    async def save(title: str) -> None:
        if title:
            with context.busy("Renaming", cancellable=False):
                await naming.rename(context.catalog, branch, title)
            await context.show_outcome()

    await context.ask_at_once(Ask("Name this session", branch.own_title), save)


async def tag(context: Context) -> None:
    branch = context.branch

    async def save(name: str) -> None:
        with context.busy("Tagging", cancellable=False):
            await naming.tag(context.catalog, branch, name or None)
        await context.show_outcome()

    await context.ask_at_once(Ask("Tag this session; empty clears the tag", branch.tag), save)


async def handoff(context: Context) -> None:
    """Shows what a restart would leave behind, to save. A saved one can be given to a session."""
    branch, catalog = context.branch, context.catalog
    with context.busy("Reading"):
        made = await make_handoff(catalog, branch)
    saved = has_saved(catalog, branch)
    choices = ["Save this handoff"]
    if saved:
        choices = [
            "Give the saved handoff to a fresh session",
            "Give the saved handoff to this session",
            "Replace the saved handoff, which was never restored",
        ]
    chosen = await context.ask(Menu("Handoff", choices, made.text.split("\n")[2:]))
    if chosen == len(choices) - 1:
        context.say(f"Saved in {await writing(save_handoff, catalog, branch, made)}")
    elif chosen is not None:
        with context.busy("Restoring", cancellable=False):
            restored = await restore_handoff(catalog, branch, branch if chosen else None)
        await context.go_to(restored.id)
        context.say(*wording.restored_lines(restored))


async def export(context: Context) -> None:
    branch = context.branch
    if (chosen := await context.ask(Menu("Export", list(_EXPORTS)))) is None:
        return
    kind, ending, mask = list(_EXPORTS.values())[chosen]
    if path := await context.ask(Ask("Write it to", f"{branch.id[:8]}.{ending}")):
        with context.busy("Exporting", cancellable=False):
            values = await export_file(context.catalog, branch, _absolute(path), kind, mask=mask)
        context.say(f"Wrote {_absolute(path)}", masking_told(values, mask=mask))


async def import_bundle(context: Context) -> None:
    path = await context.ask(Ask("The bundle's path"))
    if path and (cwd := await _ask_directory(context)):
        with context.busy("Importing", cancellable=False):
            branch = await importing.import_bundle(context.catalog, _absolute(path), cwd)
        await context.go_to(branch.id)


async def push(context: Context) -> None:
    """Asks for a team's store, pushes the session there, and shows what is needed to pull it."""
    branch = context.branch
    if store := await context.ask(Ask(_STORE)):
        with context.busy("Pushing"):
            key, values, warnings = await team_store.push(branch, store, None, mask=True)
        told = ["To pull it, give these:", f"id   {branch.session}", f"key  {key}"]
        await context.ask(
            Menu("Pushed", ["Close"], [masking_told(values, mask=True), *warnings, *told])
        )


async def pull(context: Context) -> None:
    answers = []
    for question in (_STORE, "The session's whole id", "The key that the push printed"):
        if not (answer := await context.ask(Ask(question))):
            return
        answers.append(answer)
    if cwd := await _ask_directory(context):
        store, session, key = answers
        with context.busy("Pulling"):
            branch = await team_store.pull(context.catalog, session, store, key, cwd)
        await context.go_to(branch.id)


async def delete(context: Context) -> None:
    """Shows what deleting the session would take, and deletes it or leaves it to the archive."""
    branch = context.branch
    with context.busy("Looking at what would be deleted"):
        deletion = await reading(deleting.plan_deletion, context.catalog, branch)
    choices = ["Keep it", wording.deletion_choice(deletion)]
    if branch.file and not branch.archived:
        choices.append("Remove it from Claude, but keep it in the archive")
    title = f"Delete “{one_line(branch.title, 50)}”?"
    told = wording.deletion_lines(deletion)
    chosen = await context.ask(Menu(title, choices, told, destructive=1))
    if chosen == 2:
        with context.busy("Archiving", cancellable=False):
            deletion = await deleting.leave_to_archive(context.catalog, branch)
        await context.show_outcome()
        context.say(f"Only the archive has it now. {way_to('put_back')} puts it back.")
    elif chosen == 1:
        with context.busy("Deleting", cancellable=False):
            deletion = await deleting.delete(context.catalog, deletion)
        await context.show_outcome()
        context.say("Deleted.", *wording.commits_kept(deletion.git_branches))
    if chosen and deletion.warnings:
        context.say(*deletion.warnings, severity="warning")


def _absolute(typed: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(typed)))


async def _ask_directory(context: Context) -> str | None:
    """Asks which directory an imported session's project is in. None if the person cancels."""
    typed = await context.ask(Ask("Where its project is on this machine", os.getcwd()))
    return str(_absolute(typed)) if typed else None


async def _ask_new_place(context: Context, branch: Branch, why: str) -> Branch | None:
    """Asks where a session's project is now, and moves it there. None if the person cancels."""
    directory = await context.ask(
        Ask("Where is this project now?", "", [why, "turnback will remember the new place."])
    )
    if not directory:
        return None
    await moving.move(context.catalog, branch, directory)
    await context.show_outcome()
    return context.catalog.find(branch.id)
