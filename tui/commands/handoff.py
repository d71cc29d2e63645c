"""The `handoff` command, which carries a session's unfinished work over to another session."""

import click
import msgspec

from turnback.engine.managing.handoff import (
    Handoff,
    has_saved,
    make_handoff,
    restore_handoff,
    save_handoff,
)
from turnback.storage.errors import BadRequest
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument, yes_option


@command("handoff")
@id_argument()
@click.option("--save", is_flag=True, help="Save the handoff, for --restore.")
@click.option(
    "--restore", is_flag=True, help="Give the saved handoff to a fresh session, then clear it."
)
@click.option("--into", metavar="ID", help="With --restore: give it to this session instead.")
@yes_option
async def handoff_command(
    console: Console, name: str | None, save: bool, restore: bool, into: str | None, yes: bool
) -> None:
    """Show what restarting a session would leave behind. Calls no model."""
    if (save and restore) or (into and not restore):
        raise BadRequest("Choose --save or --restore. --into goes with --restore.")
    branch = await console.find(name)
    if restore:
        await _restore(console, branch, into)
    elif save:
        await _save(console, branch, yes=yes)
    else:
        handoff = await make_handoff(console.catalog, branch)
        console.result(_fields(handoff), [handoff.text])


async def _restore(console: Console, branch: Branch, into: str | None) -> None:
    """Give a session's saved handoff to the session `into`, or else to a fresh one."""
    catalog = console.catalog
    restored = await restore_handoff(catalog, branch, catalog.find(into) if into else None)
    console.result(restored, [f"Session {restored.id}", *wording.restored_lines(restored)])


async def _save(console: Console, branch: Branch, *, yes: bool) -> None:
    """Save and print a session's handoff. Ask before replacing one that was never restored."""
    handoff = await make_handoff(console.catalog, branch)
    if has_saved(console.catalog, branch):
        console.confirm(["A saved handoff has not been restored yet."], "Replace it?", yes=yes)
    path = str(save_handoff(console.catalog, branch, handoff))
    console.result(_fields(handoff) | {"saved": path}, [handoff.text, "", f"Saved in {path}"])


def _fields(handoff: Handoff) -> dict[str, object]:
    """Describe a handoff for `handoff --json`, without the fields that only its file needs."""
    fields = msgspec.structs.asdict(handoff)
    del fields["task_files"], fields["version"]
    return fields
