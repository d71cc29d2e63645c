"""Ending a fork, a deletion or a worktree change: one way after success, an error or a kill."""

import os
from contextlib import AbstractContextManager

from turnback.storage import conversations
from turnback.storage.archive.database import Archive
from turnback.storage.cache.database import Database
from turnback.storage.claude.inherited import inherited_folder
from turnback.storage.errors import Failure, explain
from turnback.storage.folders import Folders
from turnback.storage.forks import forget_fork, record_path
from turnback.storage.removing import remove_tree
from turnback.storage.unfinished import Action, Deleting, Forking, end_abandoned, under_way
from turnback.storage.upkeep.erasing import erase_records
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees import lifecycle
from turnback.storage.worktrees.project_move import carry_along


def journalled(
    folders: Folders, database: Database, action: Action
) -> AbstractContextManager[None]:
    """Returns a context that notes an action on disk, and finishes or takes it back at the exit.

    If the process is killed inside, the next turnback finds the note and does the same.
    """
    return under_way(folders.data, action, lambda: end(folders, database, action))


def end_all(folders: Folders, database: Database, *, moving: bool) -> list[str]:
    """Finishes or takes back what killed processes left. Returns a warning for each that fails.

    With `moving`, it also carries the journals of moved projects to their new places.
    """
    problems = end_abandoned(folders.data, lambda action: end(folders, database, action))
    try:
        if moving:
            carry_along(folders.data)
    except (Failure, OSError) as error:
        problems.append(
            f"The undo history of a project that moved has not followed it yet. {explain(error)}"
        )
    return problems


def end(folders: Folders, database: Database, action: Action) -> None:
    """Finishes an action or takes it back, by how far it got. Doing so twice does no harm.

    A fork without its transcript is taken back, a deletion whose transcript is gone is finished,
    and a half-changed worktree is settled.
    """
    if isinstance(action, Forking):
        if not os.path.exists(action.transcript or record_path(folders.data, action.session)):
            forget_fork(folders.data, action.session)
            remove_tree(action.tasks)
            _destroy_worktree(folders, action)
    elif isinstance(action, Deleting):
        if not os.path.lexists(action.transcript):
            _finish_deleting(folders, database, action)
    else:
        with lifecycle.changing_lock(Workspace(folders.data, action.worktree)):
            lifecycle.settle(action.worktree)


def _finish_deleting(folders: Folders, database: Database, action: Deleting) -> None:
    """Removes the rest of a session whose transcript is gone: its records, files and worktree."""
    if action.for_good:  # first, or the archive's copy would show in the session's place
        archive = Archive(folders.archive)
        for kept in archive.sessions():
            if kept.session == action.session:
                archive.delete(kept.project, kept.session)
        forget_fork(folders.data, action.session)
        conversations.forget(folders.data, action.session)
        remove_tree(str(inherited_folder(folders.data, action.session)))
        erase_records(folders, action.session, action.prompt_ids, action.operations)
        database.discard_all()  # the search index cannot forget words one by one
    for path in action.paths:
        remove_tree(path)
    _destroy_worktree(folders, action)


def _destroy_worktree(folders: Folders, action: Action) -> None:
    if action.worktree:
        lifecycle.destroy(Workspace(folders.data, action.worktree), action.origin)
