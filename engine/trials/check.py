"""Running a command on a throwaway copy of one side's files."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, structs

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.compare import Side
from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.moments import listing_of
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import private_folder
from turnback.storage.notices import Notice, as_json
from turnback.storage.workspace.spelling import true_path
from turnback.storage.worktrees import directories as worktrees

_KEPT_OUTPUT = 200_000  # bytes, from the end


class Checked(Struct, frozen=True):
    exit_code: int
    seconds: float
    output: str
    timed_out: bool = False  # no verdict: `exit_code` is only that of the kill
    remembered: bool = False  # an earlier run's result, for the same files and command
    notices: tuple[Notice, ...] = ()

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def as_json(self) -> dict[str, object]:
        return structs.asdict(self) | {"notices": as_json(self.notices)}


async def check(catalog: Catalog, side: Side, command: str) -> Checked:
    return await check_tree(side.files, side.result, command)


async def check_tree(
    files: BranchFiles,
    tree: Tree,
    command: str,
    *,
    progress: Callable[[str], None] | None = None,
    timeout: float | None = None,
    again: bool = False,
) -> Checked:
    """Run a shell command on a copy of `tree`. Cancelling stops it. Several may run at once.

    `progress` gets a short phrase, on the event loop. `timeout` is in seconds, and by default the
    config's. With `again`, the command runs even if its result is remembered.
    """
    catalog, branch = files.catalog, files.branch
    workspace, worktree = workspace_of(catalog, branch), catalog.worktree(branch)
    scratch = os.path.realpath(
        tempfile.mkdtemp(dir=private_folder(catalog.folders.cache / "checks"))
    )
    copy = os.path.join(scratch, os.path.basename(workspace.root))
    cwd = os.path.normpath(
        os.path.join(copy, os.path.relpath(true_path(branch.cwd), workspace.root))
    )

    def fill() -> None:
        os.makedirs(copy)
        worktrees.fill(workspace.store, listing_of(files, tree), copy)
        origin = worktree.origin if worktree else workspace.root
        worktrees.bring_along(catalog.config.worktree.copy, origin, copy)
        os.makedirs(cwd, exist_ok=True)

    filling = asyncio.ensure_future(asyncio.to_thread(fill))
    try:
        await asyncio.shield(filling)
        if progress:
            progress("running")
        return await _run(command, cwd, scratch, timeout)
    finally:
        await asyncio.wait([filling])
        await asyncio.to_thread(worktrees.remove_tree, scratch)


async def _run(command: str, cwd: str, ceiling: str, timeout: float | None) -> Checked:
    began = time.monotonic()
    with tempfile.TemporaryFile(dir=ceiling) as output:
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=cwd,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env=os.environ | {"GIT_CEILING_DIRECTORIES": ceiling, "PWD": cwd},
        )
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), timeout)
            timed_out = process.returncode is None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            code = await process.wait()
        output.seek(max(0, os.fstat(output.fileno()).st_size - _KEPT_OUTPUT))
        return Checked(
            code,
            round(time.monotonic() - began, 3),
            output.read().decode(errors="replace"),
            timed_out,
        )
