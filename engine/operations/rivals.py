"""Which earlier adopts give way to a new one."""

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.tree import Tree
from turnback.storage.workspace.journal import Operation


def started_together(files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
    """The adopts of the attempts that were started with this one."""

    def batch_of(branch_id: str) -> str:
        fork = files.catalog.forks.get(branch_id)
        return fork.attempt.batch if fork and fork.attempt else ""

    batch = batch_of(files.branch.id)
    return [op for op in adoptions if batch and batch_of(op.branches[0]) == batch]


def not_built_on(files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
    """All but the adopts that the branch started from, such as an earlier round's winner."""
    catalog, branch = files.catalog, files.branch
    shared = files.history.turns[: branch.shared_turns]
    # A retry of an ancestor's first turn has nothing of that ancestor.
    ancestors = {
        ancestor.id
        for ancestor in catalog.ancestors(branch)
        if len(shared) >= min(ancestor.turns, ancestor.shared_turns + 1)
    }
    parted = shared[-1].started if shared else 0
    worktree = catalog.worktree(branch)

    def is_built_on(operation: Operation) -> bool:
        if operation.branches[0] in ancestors or operation.time < parted:
            return True
        if worktree is None or operation.time > catalog.forks[branch.session].created:
            return False
        base = Tree(files.trees, worktree.base)
        brought = operation.adoption.bases if operation.adoption else {}
        return any(base.get(path) == state for path, state in brought.items())

    return [operation for operation in adoptions if not is_built_on(operation)]
