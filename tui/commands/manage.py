"""archive, export, import, rename, tag, move and delete."""

import sys
import time
from pathlib import Path

import click

from turnback.engine.managing import deleting, moving, naming, team_store
from turnback.engine.managing.export import (
    Format,
    Kind,
    export_file,
    export_text,
    kind_for,
    masking_told,
)
from turnback.engine.managing.importing import import_bundle
from turnback.engine.sessions import archive
from turnback.engine.sessions.archive_copies import list_copies, restore_copy
from turnback.engine.sessions.history import load_history
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.strings import count
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument, options, yes_option
from turnback.tui.commands.rows import row

_store_options = options(
    click.option(
        "--store", metavar="MODULE:FACTORY", help="A function or class that makes a SessionStore."
    ),
    click.option(
        "--key",
        help="The project key in that store. Default: the project's folder name under Claude.",
    ),
)
_no_mask_option = click.option("--no-mask", is_flag=True, help="Leave likely secrets in.")


@command("archive")
@id_argument()
@click.option("--all", "everything", is_flag=True, help="Archive every session.")
@click.option("--restore", is_flag=True, help="Put an archived session back in Claude's folder.")
@click.option("--copies", is_flag=True, help="List the copies that the archive has of a session.")
@click.option("--copy", type=int, metavar="N", help="Restore copy N, even over Claude's file.")
@_store_options
@_no_mask_option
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
    catalog = console.catalog
    if name and store:
        branch = catalog.find(name)
        key, values, warnings = await team_store.push(branch, store, key, mask=not no_mask)
        console.warn(*warnings)
        pull = f"turnback import {branch.session} --store {store} --key={key} --cwd DIR"
        told = f"Pushed. {masking_told(values, mask=not no_mask)} To pull it: {pull}"
        masking = {"masked": not no_mask, "masked_values": values}
        console.result({"id": branch.session, "key": key} | masking, [told])
    elif name and copies:
        found = list_copies(catalog, catalog.find(name))
        lines = [f"{each.number:>5}  {each.summary}" for each in found]
        hint = f"`turnback archive {name} --copy N` restores one."
        console.result(found, [*lines, hint] if found else ["The archive has no copy of it."])
    elif name and copy is not None:
        console.warn(*archive.origin_notes(catalog, catalog.find(name)))
        branch = await restore_copy(catalog, catalog.find(name), copy)
        console.result(row(branch), [f"Restored copy {copy}. The archive keeps what it replaced."])
    elif name and restore:
        told = "Put back at" if catalog.find(name).archived else "Nothing to do: Claude still has"
        console.warn(*archive.origin_notes(catalog, catalog.find(name)))
        if not catalog.find(name).archived and archive.kept_as(catalog, catalog.find(name)):
            console.warn("If Claude's file is damaged, --copies lists what can replace it.")
        branch = await archive.put_back(catalog, catalog.find(name), from_any_folder=True)
        console.result(row(branch), [f"{told} {branch.file}"])
    else:
        branches = [catalog.find(name)] if name else archive.unkept(catalog)
        if not name and not everything:
            branches = [catalog.find(soon) for soon in archive.expiring(catalog, time.time())]
        kept, warnings = await archive.keep(catalog, branches, console.progress)
        console.warn(*warnings)
        told = f"Archived {count(len(kept), 'session')}."
        if name and branches[0].archived:
            told = "Only the archive has it, so it is kept already. --restore puts it back."
        elif name and len(kept) > 1:
            told += " A fork takes its ancestors along."
        elif not (kept or name or everything):
            told += " None is about to go; --all archives the rest."
        console.result({"archived": kept}, [told])


@command("export")
@id_argument()
@click.option(
    "--format",
    "kind",
    type=click.Choice(["markdown", "json", "bundle"]),
    help="Default: by the ending of --output (.json, .zip), else markdown.",
)
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), help="A new file. Default: print it."
)
@_no_mask_option
async def export_command(
    console: Console, name: str | None, kind: Kind | None, output: Path | None, no_mask: bool
) -> None:
    """Write a session as Markdown, JSON or a bundle for `import`.

    Likely secrets are masked.
    """
    branch = await console.find(name)
    kind = kind or (kind_for(output) if output else "json" if console.as_json else "markdown")
    if kind == "bundle":
        output = output or Path(f"{branch.session[:8]}.zip")
    mask = not no_mask
    about = {"format": kind, "masked": mask}
    if output:
        values = await export_file(console.catalog, branch, output, kind, mask=mask)
        told = [f"Wrote {output}", masking_told(values, mask=mask)]
        console.result({"path": str(output), **about, "masked_values": values}, told)
        return
    document: Format = "json" if kind == "json" else "markdown"
    text, values = export_text(await load_history(console.catalog, branch), document, mask=mask)
    if console.as_json and kind == "markdown":
        console.result({"text": text, **about, "masked_values": values}, [])
    else:
        sys.stdout.write(text)
    console.warn(masking_told(values, mask=mask))


@command("import")
@click.argument("source", metavar="BUNDLE|ID", type=click.Path())
@click.option(
    "--cwd", metavar="DIR", type=click.Path(), help="Where the project is on this machine."
)
@_store_options
async def import_command(
    console: Console, source: str, cwd: str | None, store: str | None, key: str | None
) -> None:
    """Take in a bundle, or pull a session from a store."""
    await console.refresh()
    if store:
        branch = await team_store.pull(console.catalog, source, store, key, cwd)
    else:
        branch = await import_bundle(console.catalog, Path(source), cwd)
    console.result(row(branch), [f"Imported {branch.id}, which runs in {branch.cwd}"])


@command("rename")
@id_argument()
@click.argument("title")
async def rename_command(console: Console, name: str | None, title: str) -> None:
    """Name a session, in Claude's own picker too."""
    await naming.rename(console.catalog, branch := await console.find(name), title)
    console.result(row(console.catalog.find(branch.id)), ["Renamed."])


@command("tag")
@id_argument()
@click.argument("tag", required=False)
async def tag_command(console: Console, name: str | None, tag: str | None) -> None:
    """Tag a session, or with no TAG clear its tag."""
    await naming.tag(console.catalog, branch := await console.find(name), tag or None)
    console.result(row(console.catalog.find(branch.id)), ["Tagged." if tag else "Cleared its tag."])


@command("move")
@id_argument(required=True)
@click.argument("directory", type=click.Path())
async def move_command(console: Console, name: str, directory: str) -> None:
    """Say where a session's project has moved to."""
    old = console.catalog.directory(await console.find(name))
    await moving.move(console.catalog, console.catalog.find(name), directory)
    branch = console.catalog.find(name)
    told = f"That project's sessions are now under {console.catalog.directory(branch)}"
    back = f"If that is wrong, move it again, or back to {old}"
    console.result(row(branch), [told, back])


@command("delete")
@id_argument(required=True)
@yes_option
@click.option("--keep-archive", is_flag=True, help="Archive it, and delete only Claude's files.")
@click.option("--lose-work", is_flag=True, help="Even if its worktree has files never adopted.")
async def delete_command(
    console: Console, name: str, yes: bool, keep_archive: bool, lose_work: bool
) -> None:
    """Delete a session for good.

    Its snapshots, its worktree and its archived copy go too.
    """
    branch = await console.find(name)
    if keep_archive:
        deletion = await deleting.leave_to_archive(console.catalog, branch)
        console.warn(*deletion.warnings)
        back = f"`turnback archive {branch.id[:8]} --restore` puts it back."
        told = [f"Only the archive has it now. {back}", *wording.files_kept(deletion)]
        console.result(deletion, told)
        return
    deletion = deleting.plan_deletion(console.catalog, branch)
    lines = wording.deletion_lines(deletion)
    other_way = ["--keep-archive would leave it in the archive."] if deletion.archived else []
    if deletion.loses_work and not lose_work and (yes or not sys.stdin.isatty()):
        console.warn(*lines)
        raise Refusal(
            "Its worktree has work that was never adopted, so nothing was deleted. Adopt it first, "
            "or add --yes --lose-work. `turnback worktree remove` would keep it."
        )
    console.confirm([*lines, *other_way], f"{wording.deletion_choice(deletion)}?", yes)
    deletion = await deleting.delete(console.catalog, deletion)
    console.warn(*deletion.warnings)
    commits = wording.commits_kept(deletion.git_branches)
    console.result(deletion, [*(lines if yes else ()), "Deleted.", *commits])
