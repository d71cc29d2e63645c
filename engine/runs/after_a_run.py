"""What is written down after a run, so that the next one can go on from it."""

import glob
import time

from msgspec.structs import replace

from turnback.engine.agent.contract import RunSpec
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.conversations import recall, remember
from turnback.storage.forks import Fork, forget_fork, save_fork


def transcript_of(catalog: Catalog, session: str) -> str:
    """Returns the path of a session's transcript, or "" if it has none.

    It also looks on disk, since the catalog does not know a file that holds only slash commands.
    """
    if (branch := catalog.branches.get(session)) and branch.file:
        return branch.file
    return str(next(catalog.folders.projects.glob(f"*/{glob.escape(session)}.jsonl"), ""))


def hold_place(catalog: Catalog, spec: RunSpec, session: str) -> None:
    """Saves a fork record for a session that has no turn yet, so that it is listed.

    After `/clear`, the new session takes over the model, mode and worktree of the one in `spec`.
    """
    data, before = catalog.folders.data, catalog.branches.get(spec.session)
    chosen = recall(data, spec.session)
    remember(data, session, model=chosen.model, mode=chosen.mode)
    fork = Fork(session, "", "", 0, spec.cwd, time.time(), unstarted=True)
    if before and (worktree := catalog.worktree(before)):  # only a fork is kept in its worktree
        fork = replace(fork, parent=before.id, parent_session=before.session, worktree=worktree)
    save_fork(data, fork)


def note_started(catalog: Catalog, session: str) -> None:
    """Updates a session's fork record once it has a transcript, or drops a mere placeholder."""
    fork = catalog.forks.get(session)
    if fork and fork.unstarted and catalog.branches[session].file:
        if fork.parent:
            save_fork(catalog.folders.data, replace(fork, unstarted=False))
        else:
            forget_fork(catalog.folders.data, session)
