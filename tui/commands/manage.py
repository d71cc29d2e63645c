"""The `rename`, `tag`, `move` and `delete` commands."""

import sys

import click

from turnback.engine.managing import deleting, moving, naming
from turnback.storage.errors import Refusal
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, id_argument, yes_option
from turnback.tui.commands.rows import row


@command("rename")
@id_argument()
@click.argument("title")
async def rename_command(console: Console, name: str | None, title: str) -> None:
    """Name a session, in Claude's own picker too."""
    branch = await console.find(name)
    await naming.rename(console.catalog, branch, title)
    console.result(row(console.catalog.find(branch.id)), ["Renamed."])


@command("tag")
@id_argument()
@click.argument("tag", required=False)
async def tag_command(console: Console, name: str | None, tag: str | None) -> None:
    """Tag a session, or with no TAG clear its tag."""
    branch = await console.find(name)
    await naming.tag(console.catalog, branch, tag or None)
    console.result(row(console.catalog.find(branch.id)), ["Tagged." if tag else "Cleared its tag."])


@command("move")
@id_argument(required=True)
@click.argument("directory", type=click.Path())
async def move_command(console: Console, name: str, directory: str) -> None:
    """Say where a session's project has moved to."""
    branch, catalog = await console.find(name), console.catalog
    old_directory = catalog.directory(branch)
    await moving.move(catalog, branch, directory)
    moved = catalog.find(name)
    lines = [
        f"That project's sessions are now under {catalog.directory(moved)}",
        f"If that is wrong, move it again, or back to {old_directory}",
    ]
    console.result(row(moved), lines)


@command("delete")
@id_argument(required=True)
@yes_option
@click.option("--keep-archive", is_flag=True, help="Archive it, and delete only Claude's files.")
@click.option(
    "--lose-work",
    is_flag=True,
    help="Delete it even if its worktree has work that was never adopted.",
)
async def delete_command(
    console: Console, name: str, yes: bool, keep_archive: bool, lose_work: bool
) -> None:
    """Delete a session for good.

    Its snapshots, its worktree and its archived copy go too.
    """
    branch = await console.find(name)
    if keep_archive:
        await _leave_to_archive(console, branch)
    else:
        await _delete_for_good(console, branch, yes=yes, lose_work=lose_work)


async def _leave_to_archive(console: Console, branch: Branch) -> None:
    """Archive a session and delete only Claude's files of it, so that it can be put back."""
    deletion = await deleting.leave_to_archive(console.catalog, branch)
    console.warn(*deletion.warnings)
    way_back = f"`turnback archive {branch.id[:8]} --restore` puts it back."
    lines = [f"Only the archive has it now. {way_back}", *wording.files_kept(deletion)]
    console.result(deletion, lines)


async def _delete_for_good(console: Console, branch: Branch, *, yes: bool, lose_work: bool) -> None:
    """Show what deleting a session would remove, and delete it if the person agrees.

    Work in its worktree that was never adopted goes only if the person is asked, or gave
    --lose-work. A plain --yes is not enough.
    """
    planned = deleting.plan_deletion(console.catalog, branch)
    at_stake = wording.deletion_lines(planned)
    if planned.loses_work and not lose_work and (yes or not sys.stdin.isatty()):
        console.warn(*at_stake)
        raise Refusal(
            "Its worktree has work that was never adopted, so nothing was deleted. Adopt it first, "
            "or add --yes --lose-work. `turnback worktree remove` would keep it."
        )
    other_way = ["--keep-archive would leave it in the archive."] if planned.archived else []
    console.confirm([*at_stake, *other_way], f"{wording.deletion_choice(planned)}?", yes=yes)
    done = await deleting.delete(console.catalog, planned)
    console.warn(*done.warnings)
    not_yet_shown = at_stake if yes else []
    console.result(done, [*not_yet_shown, "Deleted.", *wording.commits_kept(done.git_branches)])
