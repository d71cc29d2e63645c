"""Opening one file's versions, and what follows from there."""

import os
import tempfile
from functools import partial
from pathlib import Path

from turnback.engine.files.branch_files import OwnedTurn, open_files
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.files.versions.paths import deleted_paths, paths_on_disk
from turnback.engine.files.versions.reading import FileVersions, versions_of
from turnback.engine.files.versions.version import Version
from turnback.engine.operations.flow import Option
from turnback.engine.operations.restore import plan_restore
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.state import is_folder, is_in_repository_store
from turnback.storage.strings import from_home
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.context import Context
from turnback.tui.screens.ask_path import AskPath, Paths
from turnback.tui.screens.versions import Position, Versions
from turnback.tui.terminal import edit_file


async def of_file_at_hand(context: Context) -> None:
    """Shows the versions of the file under the cursor in Changes, or else asks for a file."""
    if path := context.file_at_hand:
        context.enqueue(partial(_browse, context, context.branch, path), "blame")
    else:
        await of_any_file(context)


async def of_any_file(context: Context) -> None:
    """Asks for a file of the project, deleted ones included, and shows its versions."""
    branch, catalog = context.branch, context.catalog
    workspace = workspace_of(catalog, branch)

    async def on_disk() -> Paths:
        return dict.fromkeys(await reading(paths_on_disk, workspace.root), "")

    async def deleted() -> Paths:
        files = await open_files(catalog, branch)
        return dict.fromkeys(await reading(deleted_paths, files), "deleted")

    async def browse(typed: str) -> None:
        named = workspace.absolute(os.path.expanduser(typed) if typed.startswith("~/") else typed)
        await _browse(context, branch, await reading(workspace.locate, named))

    def begin(typed: str | None) -> None:
        if typed:
            context.enqueue(partial(browse, typed), "blame")

    title = f"Versions of which file in {from_home(workspace.root)}?"
    context.app.clear_notifications()
    await context.app.push_screen(AskPath(title, [on_disk, deleted]), begin)


async def _browse(context: Context, branch: Branch, path: str) -> None:
    """Shows a file's versions, and does what the person chooses there.

    The screen opens again after the editor, and after a rewind that was not made.
    """
    position = None
    while True:
        file = await _read(context, branch, path)
        existing = max(at for at, version in enumerate(file.versions) if version.state)
        screen = Versions(
            context.catalog, file, branch.id, context.clock(), position or Position(existing)
        )
        wish = await context.ask(screen)
        if wish is None:
            return
        if isinstance(wish, OwnedTurn):
            await context.go_to(wish.branch.id, wish.turn.number)
            context.read()
            return
        position = wish.position
        if wish.to == "restore":
            make = partial(plan_restore, context.catalog, branch, path, wish.version)
            option = Option(
                "", make, "The whole file is replaced. What it holds now is saved first."
            )
            if await operate(context, branch, f"Rewind {path} to this version", option):
                return
        elif wish.version is file.now:
            await edit_file(context.app, file.workspace.absolute(path))
            position = position._replace(version=len(file.versions))  # the edit, if there is one
        else:
            await _open_copy(context, file, wish.version)


async def _read(context: Context, branch: Branch, path: str) -> FileVersions:
    """Reads a file's versions, and refuses a path that has none to show."""
    if is_in_repository_store(path):
        raise Refusal(f"{path} belongs to version control, which turnback does not record.")
    with context.busy("Reading its versions"):
        file = await versions_of(context.catalog, workspace_of(context.catalog, branch), path)
    if not file.ever_existed:
        raise Refusal(f"There is no file {path}, and no recorded turn changed one of that name.")
    if all(is_folder(version.state) for version in file.versions if version.state):
        raise Refusal(f"{path} is a folder. Choose one file.")
    return file


async def _open_copy(context: Context, file: FileVersions, version: Version) -> None:
    """Opens an old version in $EDITOR as a read-only copy, under the file's own name."""
    assert version.state
    with tempfile.TemporaryDirectory(prefix="turnback-old-version-") as folder:
        copy = Path(folder, os.path.basename(version.path))
        await reading(copy.write_bytes, await reading(file.store.get, version.state.blob))
        copy.chmod(0o400)
        await edit_file(context.app, str(copy))
