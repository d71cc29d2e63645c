"""Which branches are adopted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Failure
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation, read_operation


def adoptions_of_relatives(catalog: Catalog, branch: Branch, journal: Journal) -> list[Operation]:
    """The adopts in force from the family's other worktrees, newest first."""
    family, own = {member.id for member in catalog.family(branch)}, catalog.worktree(branch)
    return [
        operation
        for operation in reversed(journal.in_force)
        if operation.adoption
        and operation.branches[0] in family
        and operation.adoption.worktree != (own and own.path)
    ]


def taken_back(catalog: Catalog, trees: Trees, adoptions: Sequence[Operation]) -> Iterator[Change]:
    """What takes out again all that these adopts brought. They come newest first."""
    seen: set[tuple[str, str]] = set()
    for operation in adoptions:
        worktree = catalog.worktree(catalog.find(operation.branches[0]))
        for path, state in operation.adoption.bases.items() if operation.adoption else ():
            if worktree and (worktree.path, path) not in seen:
                seen.add((worktree.path, path))
                yield Change(path, state, trees.lookup(worktree.base, path))


def adopted_branches(catalog: Catalog) -> dict[str, float]:
    """When each adopt in force was. In one directory, a later adopt of a relative ends it."""
    adopted: dict[str, tuple[str, float]] = {}
    for first in catalog.folders.data.glob("workspaces/*/journal/00000001.json"):
        with suppress(Failure, OSError):  # undo names a damaged journal
            journal = Journal(Workspace(catalog.folders.data, read_operation(first).root))
            for operation in (op for op in journal.in_force if op.kind == "adopt"):
                if branch := catalog.branches.get(operation.branches[0]):
                    adoption = operation.adoption
                    place = adoption.worktree if adoption else catalog.root(branch).id
                    adopted[place] = (branch.id, operation.time)
    return dict(adopted.values())
