"""Which earlier adopts give way to a new one, and what takes them back."""

from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.adopts import is_adopted
from turnback.engine.files.tree import Tree
from turnback.engine.operations.committed_lines import committed_since
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.text.merge import merge
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.workspace.planner import Planner


class Replacing(NamedTuple):
    """What the person said about the forks that were adopted before. See `plan_adopt`."""

    instead: bool | None
    as_winner: bool

    def among(self, files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
        """Choose the earlier adopts of relatives that come out when this branch is adopted.

        They are all or none of `adoptions` if the person said so. Otherwise a winner replaces all
        that it does not build on, and any other fork replaces the attempts that were started with
        it.
        """
        if self.instead is not None:
            return adoptions if self.instead else []
        if self.as_winner:
            return _not_built_on(files, adoptions)
        return _started_together(files, adoptions)


def adopted_relatives(files: BranchFiles, journal: Journal) -> list[Operation]:
    """The adopts from the family's other worktrees that are still in the files, newest first."""
    catalog, own = files.catalog, files.catalog.worktree(files.branch)
    family = {member.id for member in catalog.family(files.branch)}
    return [
        operation
        for operation in reversed(journal.in_force)
        if operation.adoption
        and operation.branches[0] in family
        and operation.adoption.worktree != (own and own.path)
        and is_adopted(catalog, journal, operation)
    ]


def take_back(planner: Planner, adoptions: list[Operation]) -> None:
    """Add to a plan the changes that take out what these earlier adopts wrote.

    `adoptions` come newest first. The plan gets a doubt for any whose lines have been committed
    since.
    """
    for operation in adoptions:
        written = written_by(planner, operation)
        for change in written:
            planner.add(change.inverted())
        planner.notices += adopt_committed(planner.workspace, operation, written)


def adopt_committed(workspace: Workspace, adopt: Operation, written: list[Change]) -> list[Notice]:
    """A doubt about taking an adopt back, if what it wrote has been committed since."""
    paths = committed_since(workspace, adopt.time, written)
    return [Kind.ADOPT_COMMITTED.about(*paths)] if paths else []


def written_by(planner: Planner, adopt: Operation) -> list[Change]:
    """The changes by which an adopt brought its own fork's work into the files.

    Its writes may also have taken out earlier adopts that it replaced. That part is left out, so
    that reversing these changes does not bring those adopts back.
    """
    changes = {step.path: step.change for step in adopt.steps}
    replaced = [op for op in reversed(planner.journal.operations) if op.number in adopt.replaces]
    for earlier in replaced:
        for path, before, after in written_by(planner, earlier):
            if path in changes:
                rest = merge(planner.workspace.store, changes[path].before, after, before, "lines")
                changes[path] = changes[path]._replace(before=rest.state)
    return [change for change in changes.values() if change.before != change.after]


def _started_together(files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
    """The adopts of attempts from the same batch as this branch, which are rivals for one task."""

    def batch_of(branch_id: str) -> str:
        """The batch of attempts that a branch was started in, or "" if it is no attempt."""
        fork = files.catalog.forks.get(branch_id)
        return fork.attempt.batch if fork and fork.attempt else ""

    batch = batch_of(files.branch.id)
    return [op for op in adoptions if batch and batch_of(op.branches[0]) == batch]


def _not_built_on(files: BranchFiles, adoptions: list[Operation]) -> list[Operation]:
    """The earlier adopts that come out when this branch is adopted as a ranking's winner.

    They are all but those whose work the branch started from. An earlier round's winner, for
    example, stays.
    """
    catalog, branch = files.catalog, files.branch
    shared = files.history.turns[: branch.shared_turns]
    # A retry of an ancestor's first turn has nothing of that ancestor.
    ancestors = {
        ancestor.id
        for ancestor in catalog.ancestors(branch)
        if len(shared) >= min(ancestor.turns, ancestor.shared_turns + 1)
    }
    parted_at = shared[-1].started if shared else 0
    worktree = catalog.worktree(branch)

    def is_built_on(operation: Operation) -> bool:
        """Whether the branch began with that adopt's work already in its files."""
        if operation.branches[0] in ancestors or operation.time < parted_at:
            return True
        if worktree is None or operation.time > catalog.forks[branch.session].created:
            return False
        base = Tree(files.trees, worktree.base)
        brought = operation.adoption.bases if operation.adoption else {}
        return any(base.get(path) == state for path, state in brought.items())

    return [operation for operation in adoptions if not is_built_on(operation)]
