"""How much of what was adopted from a worktree is still in the original."""

from collections.abc import Iterator
from contextlib import suppress

from turnback.engine.files.ledger.file_ledger import Event, FileLedger
from turnback.engine.files.ledger.turns import on_disk
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure
from turnback.storage.forks import Worktree
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, is_folder
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.merge import merge
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation, read_operation


def adopted_states(
    original: Workspace, journal: Journal, worktree: Worktree
) -> Iterator[tuple[str, State | None]]:
    """The worktree's files, as far as the original has them. They are the next adopt's base."""
    scratch, trees = Scratch(original.data), Trees(original.store)
    events: dict[str, list[Event]] = {}
    for operation in journal.in_force:
        if operation.adoption and operation.adoption.worktree == worktree.path:
            steps = {s.path: Change(s.path, s.before, s.after) for s in operation.steps}
            for path, state in operation.adoption.bases.items():
                last = events[path][-1].change if path in events else None
                change = Change(
                    path, last.after if last else trees.lookup(worktree.base, path), state
                )
                event = Event(operation.time, steps.get(path, change), operation.token, change)
                events.setdefault(path, []).append(event)
    for path, adopts in events.items():
        now = on_disk(original, path, scratch)
        ledger = FileLedger(scratch, adopts, Event(float("inf"), Change(path, now, now)))
        first = state = trees.lookup(worktree.base, path)
        for key, change in ledger.changes.items():
            state = merge(scratch, state, change.before, ledger.rests[key]).state
        if state != first:
            yield path, scratch.save(state)


def is_adopted(catalog: Catalog, journal: Journal, operation: Operation) -> bool:
    """Whether the original still has anything of the worktree that an adopt was from."""
    branch = catalog.branches.get(operation.branches[0])
    worktree = branch and catalog.worktree(branch)
    original = Workspace(catalog.folders.data, operation.root)
    states = adopted_states(original, journal, worktree) if worktree else ()
    return any(not is_folder(state) for _, state in states)


def adopted_branches(catalog: Catalog) -> dict[str, float]:
    """When each adopt in force was. In one directory, a later adopt of a relative ends it."""
    adopted: dict[str, tuple[str, float]] = {}
    for folder in catalog.folders.data.glob("workspaces/*/journal"):
        with suppress(Failure, OSError, ValueError):  # undo names a damaged journal
            root = read_operation(min(folder.glob("[0-9]*.json"))).root
            journal = Journal(Workspace(catalog.folders.data, root))
            for operation in (op for op in journal.in_force if op.traits.brings_forks_work):
                branch, adoption = catalog.branches.get(operation.branches[0]), operation.adoption
                if branch and (not adoption or is_adopted(catalog, journal, operation)):
                    place = adoption.worktree if adoption else catalog.root(branch).id
                    adopted[place] = (branch.id, operation.time)
    return dict(adopted.values())
