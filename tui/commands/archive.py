"""The `archive` command, which keeps sessions past Claude's cleanup and puts them back."""

import time
from collections.abc import Sequence

import click

from turnback.engine.managing import team_store
from turnback.engine.managing.export import (
    masking_told,
)
from turnback.engine.sessions import archive
from turnback.engine.sessions.archive_copies import list_copies, restore_copy
from turnback.storage.errors import BadRequest
from turnback.storage.strings import count
from turnback.storage.transcripts.model import Branch
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.rows import row
from turnback.tui.commands.transfer import no_mask_option, store_options


@command("archive")
@id_argument()
@click.option("--all", "everything", is_flag=True, help="Archive every session.")
@click.option("--restore", is_flag=True, help="Put an archived session back in Claude's folder.")
@click.option("--copies", is_flag=True, help="List the copies that the archive has of a session.")
@click.option("--copy", type=int, metavar="N", help="Restore copy N, even over Claude's file.")
@store_options
@no_mask_option
async def archive_command(
    console: Console,
    name: str | None,
    everything: bool,
    restore: bool,
    copies: bool,
    copy: int | None,
    store: str | None,
    key: str | None,
    no_mask: bool,
) -> None:
    """Keep sessions past Claude's cleanup, or --restore one.

    With no ID it archives those that Claude will delete within a week. With --store it pushes one,
    with likely secrets masked.
    """
    if (restore or store or copies or copy is not None) and not name:
        raise BadRequest("--restore, --copies, --copy and --store need an ID.")
    await console.refresh()
    if not name:
        await (_archive_all(console) if everything else _archive_expiring(console))
        return
    branch = console.catalog.find(name)
    if store:
        await _push(console, branch, store, key, mask=not no_mask)
    elif copies:
        _print_copies(console, branch, name)
    elif copy is not None:
        await _restore_copy(console, branch, copy)
    elif restore:
        await _put_back(console, branch)
    else:
        await _archive_one(console, branch)


async def _archive_all(console: Console) -> None:
    """Archive every session of which the archive has no copy, or an older one."""
    kept = await _keep(console, archive.unkept(console.catalog))
    console.result({"archived": kept}, [_archived_sentence(kept)])


async def _archive_expiring(console: Console) -> None:
    """Archive the sessions that Claude will delete within a week, as a bare `archive` does."""
    catalog = console.catalog
    expiring = [catalog.find(name) for name in archive.expiring(catalog, time.time())]
    kept = await _keep(console, expiring)
    message = _archived_sentence(kept)
    if not kept:
        message += " The archive has all that Claude will soon delete; --all adds the rest."
    console.result({"archived": kept}, [message])


async def _archive_one(console: Console, branch: Branch) -> None:
    """Archive the session that was named, with its ancestors if it is a fork, and report that."""
    kept = await _keep(console, [branch])
    message = _archived_sentence(kept)
    if branch.archived:
        message = "It is already archived, and Claude no longer has it. --restore puts it back."
    elif len(kept) > 1:
        message += " That includes the sessions that it was forked from."
    console.result({"archived": kept}, [message])


async def _keep(console: Console, branches: Sequence[Branch]) -> Sequence[str]:
    """Copy sessions into the archive, print any warnings, and return the ids that were copied."""
    kept, warnings = await archive.keep(console.catalog, branches, console.progress)
    console.warn(*warnings)
    return kept


def _archived_sentence(kept: Sequence[str]) -> str:
    return f"Archived {count(len(kept), 'session')}."


async def _push(
    console: Console, branch: Branch, store: str, key: str | None, *, mask: bool
) -> None:
    """Push a session to a team's store, and print the command that pulls it on another machine."""
    used_key, values, warnings = await team_store.push(branch, store, key, mask=mask)
    console.warn(*warnings)
    pull = f"turnback import {branch.session} --store {store} --key={used_key} --cwd DIR"
    console.result(
        {"id": branch.session, "key": used_key, "masked": mask, "masked_values": values},
        [f"Pushed. {masking_told(values, mask=mask)} To pull it: {pull}"],
    )


def _print_copies(console: Console, branch: Branch, typed_id: str) -> None:
    """List the archive's copies of a session, with the numbers that `--copy N` takes."""
    copies = list_copies(console.catalog, branch)
    lines = [f"{copy.number:>5}  {copy.summary}" for copy in copies]
    hint = f"`turnback archive {typed_id} --copy N` restores one."
    console.result(copies, [*lines, hint] if copies else ["The archive has no copy of it."])


async def _restore_copy(console: Console, branch: Branch, number: int) -> None:
    """Put one of the archive's copies of a session in Claude's folder, even over Claude's file."""
    console.warn(*archive.origin_notes(console.catalog, branch))
    restored = await restore_copy(console.catalog, branch, number)
    console.result(row(restored), [f"Restored copy {number}. The archive keeps what it replaced."])


async def _put_back(console: Console, branch: Branch) -> None:
    """Put an archived session back in Claude's folder, unless Claude still has its own file."""
    catalog = console.catalog
    outcome = "Put back at" if branch.archived else "Nothing to do: Claude still has"
    console.warn(*archive.origin_notes(catalog, branch))
    if not branch.archived and archive.kept_as(catalog, branch):
        console.warn("If Claude's file is damaged, --copies lists what can replace it.")
    restored = await archive.put_back(catalog, branch, from_any_folder=True)
    console.result(row(restored), [f"{outcome} {restored.file}"])
