"""The `export` and `import` commands, which take a session off this machine or onto it."""

import sys
from pathlib import Path

import click

from turnback.engine.managing import team_store
from turnback.engine.managing.export import (
    Format,
    Kind,
    export_file,
    export_text,
    kind_for,
    masking_told,
)
from turnback.engine.managing.importing import import_bundle
from turnback.engine.sessions.history import load_history
from turnback.storage.transcripts.model import Branch
from turnback.tui.commands.frame import Console, command, id_argument, options
from turnback.tui.commands.rows import row

store_options = options(
    click.option(
        "--store", metavar="MODULE:FACTORY", help="A function or class that makes a SessionStore."
    ),
    click.option(
        "--key",
        help="The project key in that store. Default: the project's folder name under Claude.",
    ),
)
no_mask_option = click.option("--no-mask", is_flag=True, help="Leave likely secrets in.")


@command("export")
@id_argument()
@click.option(
    "--format",
    "kind",
    type=click.Choice(["markdown", "json", "bundle"]),
    help="The format. Default: by the ending of --output (.json, .zip), else markdown.",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="The new file to write. Default: print it.",
)
@no_mask_option
async def export_command(
    console: Console, name: str | None, kind: Kind | None, output: Path | None, no_mask: bool
) -> None:
    """Write a session as Markdown, JSON or a bundle for `import`.

    Likely secrets are masked.
    """
    branch = await console.find(name)
    kind = kind or _default_kind(console, output)
    if kind == "bundle":
        output = output or Path(f"{branch.session[:8]}.zip")
    if output:
        await _export_to_file(console, branch, kind, output, mask=not no_mask)
    else:
        await _export_to_stdout(console, branch, kind, mask=not no_mask)


def _default_kind(console: Console, output: Path | None) -> Kind:
    """Choose an export's format where --format is not given: by the file's ending, or by --json."""
    if output:
        return kind_for(output)
    return "json" if console.as_json else "markdown"


async def _export_to_file(
    console: Console, branch: Branch, kind: Kind, output: Path, *, mask: bool
) -> None:
    """Write a session to a new file, and report how many likely secrets were masked."""
    values = await export_file(console.catalog, branch, output, kind, mask=mask)
    fields = {"path": str(output), "format": kind, "masked": mask, "masked_values": values}
    console.result(fields, [f"Wrote {output}", masking_told(values, mask=mask)])


async def _export_to_stdout(console: Console, branch: Branch, kind: Kind, *, mask: bool) -> None:
    """Print a session as Markdown or JSON. With --json, Markdown is wrapped in a JSON object."""
    document: Format = "json" if kind == "json" else "markdown"
    text, values = export_text(await load_history(console.catalog, branch), document, mask=mask)
    if console.as_json and kind == "markdown":
        console.result({"text": text, "format": kind, "masked": mask, "masked_values": values}, [])
    else:
        sys.stdout.write(text)
    console.warn(masking_told(values, mask=mask))


@command("import")
@click.argument("source", metavar="BUNDLE|ID", type=click.Path())
@click.option(
    "--cwd", metavar="DIR", type=click.Path(), help="Where the project is on this machine."
)
@store_options
async def import_command(
    console: Console, source: str, cwd: str | None, store: str | None, key: str | None
) -> None:
    """Import a bundle, or pull a session from a store."""
    await console.refresh()
    if store:
        branch = await team_store.pull(console.catalog, source, store, key, cwd)
    else:
        branch = await import_bundle(console.catalog, Path(source), cwd)
    console.result(row(branch), [f"Imported {branch.id}, which runs in {branch.cwd}"])
