"""Running a command on a throwaway copy of one side's files."""

import asyncio
import os
import signal
import tempfile
import time
from contextlib import suppress

from msgspec import Struct

from turnback.engine.files.compare import Side
from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.moments import listing_of
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import private_folder
from turnback.storage.workspace.spelling import true_path
from turnback.storage.worktrees import directories as worktrees

_KEPT_OUTPUT = 200_000  # bytes, from the end


class Checked(Struct, frozen=True):
    exit_code: int
    seconds: float
    output: str


async def check(catalog: Catalog, side: Side, command: str) -> Checked:
    branch = side.history.branch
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
        worktrees.fill(workspace.store, listing_of(side.files, side.result), copy)
        origin = worktree.origin if worktree else workspace.root
        worktrees.bring_along(catalog.config.worktree.copy, origin, copy)
        os.makedirs(cwd, exist_ok=True)

    filling = asyncio.ensure_future(asyncio.to_thread(fill))
    try:
        await asyncio.shield(filling)
        return await _run(command, cwd, scratch)
    finally:
        await asyncio.wait([filling])
        await asyncio.to_thread(worktrees.remove_tree, scratch)


async def _run(command: str, cwd: str, ceiling: str) -> Checked:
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
            code = await process.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        output.seek(max(0, os.fstat(output.fileno()).st_size - _KEPT_OUTPUT))
        return Checked(
            code, round(time.monotonic() - began, 3), output.read().decode(errors="replace")
        )
