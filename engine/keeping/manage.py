"""Naming, tagging, moving and deleting sessions."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from turnback.engine.agent.loading import load_sdk
from turnback.engine.keeping.handoff import handoff_folder
from turnback.engine.runs.resume import require_closed
from turnback.engine.sessions.archive import archive_of, keep, put_back
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.package import paths_of, remove_paths
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.files import append_private
from turnback.storage.forks import forget_fork, save_move
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import WORKTREE_NOTE, workspace_root


class Deletion(Struct, frozen=True):
    id: str
    paths: tuple[str, ...]
    archived: bool  # whether a copy in the archive goes too
    abandoned_branches: int
    forks: tuple[str, ...]  # they stay, and hold copies of the turns they share


async def rename(catalog: Catalog, branch: Branch, title: str) -> None:
    await load_sdk()
    from turnback.engine.agent.sessions import rename_session

    await _annotate(catalog, branch, lambda: rename_session(branch.session, title))


async def tag(catalog: Catalog, branch: Branch, name: str | None) -> None:
    await load_sdk()
    from turnback.engine.agent.sessions import tag_session

    await _annotate(catalog, branch, lambda: tag_session(branch.session, name))


async def move(catalog: Catalog, branch: Branch, directory: str) -> None:
    """Remember where a project went, for all of its sessions."""
    new = os.path.realpath(os.path.expanduser(directory))
    if not os.path.isdir(new):
        raise Refusal(f"There is no directory {new}. Name the one that holds the project now.")
    worktree = catalog.worktree(branch)
    old = worktree.origin if worktree else branch.cwd
    if not old:
        raise Refusal("This session recorded no directory, so there is nothing to move.")
    # A session that ran in a subfolder tells where its whole repository went.
    top = workspace_root(new)
    while new != top and os.path.basename(old) == os.path.basename(new):
        old, new = os.path.dirname(old), os.path.dirname(new)
    save_move(catalog.folders.data, old, new)
    await catalog.refresh()


def plan_deletion(catalog: Catalog, branch: Branch) -> Deletion:
    _require_session(branch, "deleted")
    require_closed(catalog, branch)
    worktree = catalog.worktree(branch)
    users = [b for b in catalog.branches.values() if b.worktree and catalog.worktree(b) == worktree]
    own_worktree = worktree if {b.session for b in users} == {branch.session} else None
    if own_worktree and os.path.isdir(own_worktree.path):
        command = f"turnback worktree remove {branch.id[:8]}"
        raise Refusal(f"This fork has a worktree. Remove that first, under More or by `{command}`.")
    members = [b for b in catalog.branches.values() if b.session == branch.session]
    files = {member.file for member in members if member.file and not member.archived}
    paths = [path for file in sorted(files) for path in paths_of(Path(file))]
    paths += [folder for b in members if (folder := handoff_folder(catalog, b)).exists()]
    if own_worktree and (note := Path(own_worktree.path + WORKTREE_NOTE)).exists():
        paths.append(note)  # which would keep its files from `gc` for ever
    forks = [
        c.id for member in members for c in catalog.children(member) if c.session != branch.session
    ]
    archived = any(kept.session == branch.session for kept in archive_of(catalog).sessions())
    return Deletion(branch.id, tuple(map(str, paths)), archived, len(members) - 1, tuple(forks))


async def delete(catalog: Catalog, deletion: Deletion) -> None:
    await load_sdk()
    from turnback.engine.agent.sessions import delete_session

    def remove() -> None:
        with suppress(FileNotFoundError, ValueError):  # only the archive has it, or it has no uuid
            delete_session(deletion.id)
        remove_paths([Path(path) for path in deletion.paths])
        archive = archive_of(catalog)
        for kept in archive.sessions():
            if kept.session == deletion.id:
                archive.delete(kept.project, kept.session)
        forget_fork(catalog.folders.data, deletion.id)
        catalog.database.discard_all()  # the search index cannot forget words one by one

    await asyncio.to_thread(remove)
    await catalog.refresh()


async def leave_to_archive(catalog: Catalog, branch: Branch) -> Deletion:
    """Archive a session as it is now, and then take it out of Claude's folder."""
    _require_session(branch, "moved")
    require_closed(catalog, branch)
    if not branch.file or branch.archived:
        raise Refusal("Claude has no file of this session, so there is nothing to take from it.")
    await keep(catalog, [branch])
    paths = paths_of(Path(branch.file))
    await asyncio.to_thread(remove_paths, paths)
    await catalog.refresh()
    return Deletion(branch.id, tuple(map(str, paths)), False, 0, ())


def _require_session(branch: Branch, verb: str) -> None:
    if branch.abandoned:
        raise Refusal(
            f"An abandoned branch cannot be {verb} by itself: it lies inside its session's file, "
            "whose lines are never rewritten."
        )


async def _annotate(catalog: Catalog, branch: Branch, write: Callable[[], None]) -> None:
    _require_session(branch, "named")
    if not branch.file:
        raise Refusal("This fork has no file until its first prompt. Send one first.")
    was_archived, branch = branch.archived, await put_back(catalog, branch)

    def append() -> None:
        with open(branch.file, "rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # or the SDK would glue its record to the last one
                append_private(Path(branch.file), b"\n")
        write()

    try:
        await asyncio.to_thread(append)
    except ValueError as error:
        raise BadRequest(f"The SDK turned that down: {error}.") from error
    await catalog.refresh()
    if was_archived:
        await keep(catalog, [catalog.find(branch.id)])
