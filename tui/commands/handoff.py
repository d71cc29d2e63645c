"""handoff."""

import click
import msgspec

from turnback.engine.managing.handoff import has_saved, make_handoff, restore_handoff, save_handoff
from turnback.storage.errors import BadRequest
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument, yes_option


@command("handoff")
@id_argument()
@click.option("--save", is_flag=True, help="Write it down, for --restore.")
@click.option(
    "--restore", is_flag=True, help="Give the saved one to a fresh session, then clear it."
)
@click.option("--into", metavar="ID", help="With --restore: give it to this session instead.")
@yes_option
async def handoff_command(
    console: Console, name: str | None, save: bool, restore: bool, into: str | None, yes: bool
) -> None:
    """Show what a restart would leave behind. Calls no model."""
    if (save and restore) or (into and not restore):
        raise BadRequest("Choose --save or --restore. --into goes with --restore.")
    branch, catalog = await console.find(name), console.catalog
    if restore:
        restored = await restore_handoff(catalog, branch, catalog.find(into) if into else None)
        console.result(restored, [f"Session {restored.id}", *wording.restored_lines(restored)])
        return
    handoff = await make_handoff(catalog, branch)
    fields = {
        k: v
        for k, v in msgspec.structs.asdict(handoff).items()
        if k not in ("task_files", "version")
    }
    lines = [handoff.text]
    if save:
        if has_saved(catalog, branch):
            console.confirm(["A saved handoff has not been restored yet."], "Replace it?", yes)
        fields["saved"] = str(save_handoff(catalog, branch, handoff))
        lines += ["", f"Saved in {fields['saved']}"]
    console.result(fields, lines)
