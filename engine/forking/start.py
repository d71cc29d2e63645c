"""Starting a fork with its own files: working out what they are, then making it."""

import asyncio

from msgspec.structs import replace

from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.states import Files, every_file, files_after
from turnback.engine.forking.worktrees import bring_back, make_worktree_fork
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.directory import require_directory
from turnback.engine.sessions.fork import require_fork_point
from turnback.engine.sessions.history import load_history
from turnback.storage.capture.walk import Progress
from turnback.storage.snapshots.state import LeftOut, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text import some
from turnback.storage.transcripts.model import Branch


async def files_for_worktree(catalog: Catalog, branch: Branch, after: int) -> Files:
    """What a worktree would hold. Its `gaps` are for the person to see before it is made."""
    require_fork_point(branch, after)
    await bring_back(catalog, branch)
    require_directory(branch)
    files = await files_after(catalog, await load_history(catalog, branch), after)
    trees = Trees(workspace_of(catalog, branch).store)
    listing = await asyncio.to_thread(trees.flatten, files.tree)
    if large := [
        path for path, state in listing.items() if unknown_reason(state) == LeftOut.TOO_LARGE
    ]:
        told = f"Over the size limit, so left out: {some(large)}. List them under [worktree] copy."
        return replace(files, gaps=(*files.gaps, told))
    return files


async def fork_into_worktree(
    catalog: Catalog, branch: Branch, after: int, files: Files, progress: Progress | None = None
) -> Branch:
    source = workspace_of(catalog, branch)
    listing = await asyncio.to_thread(every_file, catalog, source, files, progress)
    return await make_worktree_fork(catalog, branch, after, listing, files.commit, progress)
