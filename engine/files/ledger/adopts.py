"""How much of what was adopted from a worktree is still in the original."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from turnback.engine.files.ledger.file_ledger import Event, FileLedger
from turnback.engine.files.ledger.turns import on_disk, writes_by_path
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure
from turnback.storage.forks import Worktree
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, is_folder
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.merge import merge
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation, read_operation


def adopted_states(
    project: Workspace, journal: Journal, worktree: Worktree
) -> Iterator[tuple[str, State | None]]:
    """Yields each file that was adopted from a worktree, with as much of that as `project` keeps.

    `project` is the workspace that the adopts wrote to. A state is the file as the worktree began
    with it, plus what is left of each adopt, and a file with nothing left is skipped. The next
    adopt merges from these, so that it brings again what git threw away.
    """
    scratch, trees = Scratch(project.data), Trees(project.store)
    for path, adopts in _adopts_by_path(journal, worktree, trees).items():
        now = on_disk(project, path, scratch)
        last_look = Event(float("inf"), Change(path, now, now))  # later than every adopt
        ledger = FileLedger(scratch, adopts, last_look)
        base = state = trees.lookup(worktree.base, path)
        for key, change in ledger.changes.items():
            state = merge(scratch, state, change.before, ledger.rests[key]).state
        if state != base:
            yield path, scratch.save(state)


def _adopts_by_path(journal: Journal, worktree: Worktree, trees: Trees) -> dict[str, list[Event]]:
    """Lists the adopts from a worktree that are in force, as events for each file's ledger.

    An event's `change` is what the worktree did to the file since the adopt before. Its `seen` is
    what the adopt wrote to the project, which differs if it had to merge.
    """
    events: dict[str, list[Event]] = {}
    for operation in journal.in_force:
        if not operation.adoption or operation.adoption.worktree != worktree.path:
            continue
        writes = writes_by_path(operation)
        for path, state in operation.adoption.bases.items():
            last = events[path][-1].change if path in events else None
            before = last.after if last else trees.lookup(worktree.base, path)
            change = Change(path, before, state)
            event = Event(operation.time, writes.get(path, change), operation.token, change)
            events.setdefault(path, []).append(event)
    return events


def is_adopted(catalog: Catalog, journal: Journal, operation: Operation) -> bool:
    """Whether the project still holds anything from the worktree that an adopt brought files from.

    False once git or the person has thrown all of that away, and for a fork that has no worktree.
    """
    branch = catalog.branches.get(operation.branches[0])
    worktree = catalog.worktree(branch) if branch else None
    if not worktree:
        return False
    project = Workspace(catalog.folders.data, operation.root)
    return any(not is_folder(state) for _, state in adopted_states(project, journal, worktree))


def adopted_branches(catalog: Catalog) -> dict[str, float]:
    """Finds the branches that stand adopted in any workspace, each by id with the time of that.

    Of the forks that share a directory or a worktree, only the one that was adopted last counts.
    """
    latest: dict[str, tuple[str, float]] = {}  # by the worktree, or else the family's root
    for folder in catalog.folders.data.glob("workspaces/*/journal"):
        with suppress(Failure, OSError, ValueError):  # undo names a damaged journal
            for branch, operation in _standing_adopts(catalog, folder):
                adoption = operation.adoption
                place = adoption.worktree if adoption else catalog.root(branch).id
                latest[place] = (branch.id, operation.time)
    return dict(latest.values())


def _standing_adopts(catalog: Catalog, folder: Path) -> Iterator[tuple[Branch, Operation]]:
    """Yields the adopts in one journal's folder that still stand, oldest first, with their forks.

    An adopt does not if it was reversed, if its fork is gone, or if it was from a worktree and the
    files have lost all that it brought.
    """
    root = read_operation(min(folder.glob("[0-9]*.json"))).root
    journal = Journal(Workspace(catalog.folders.data, root))
    for operation in journal.in_force:
        if operation.traits.brings_forks_work:
            branch = catalog.branches.get(operation.branches[0])
            if branch and (not operation.adoption or is_adopted(catalog, journal, operation)):
                yield branch, operation
