"""Which branches are ranked together."""

from msgspec import Struct

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.forks import Attempt
from turnback.storage.transcripts.model import Branch


class Siblings(Struct, frozen=True):
    ids: tuple[str, ...]  # oldest first
    shared_turns: int


def attempt_of(catalog: Catalog, branch: Branch) -> Attempt | None:
    fork = catalog.forks.get(branch.id)
    return fork.attempt if fork else None


def siblings_of(catalog: Catalog, branch: Branch, turn: int | None = None) -> Siblings:
    """The branches that leave after `turn`, else those that the branch is one of.

    An attempt is one of those that were started with it. Any other fork is one of all that leave
    its parent where it does, and of the parent too if that went on.
    """
    points = {child.shared_turns for child in _forks_of(catalog, branch)}
    if turn in points:
        return _leaving(catalog, branch, turn or 0)
    if attempt := attempt_of(catalog, branch):
        batch = [
            f for f in catalog.forks.values() if f.attempt and f.attempt.batch == attempt.batch
        ]
        batch.sort(key=lambda fork: fork.created)
        return Siblings(
            tuple(f.id for f in batch if f.id in catalog.branches), batch[0].shared_turns
        )
    if parent := catalog.branches.get(branch.parent or ""):
        if _came_back(catalog, branch):
            return siblings_of(catalog, parent)
        return _leaving(catalog, parent, branch.shared_turns)
    if not points:
        raise Refusal("This session has no forks or attempts to rank.")
    return _leaving(catalog, branch, max(points))


def _came_back(catalog: Catalog, branch: Branch) -> bool:
    parent = catalog.branches.get(branch.parent or "")
    return (
        bool(parent and parent.worktree and catalog.worktrees_left(branch)) and not branch.worktree
    )


def _forks_of(catalog: Catalog, parent: Branch) -> list[Branch]:
    return [child for child in catalog.children(parent) if not _came_back(catalog, child)]


def _leaving(catalog: Catalog, parent: Branch, after: int) -> Siblings:
    forks = [child for child in _forks_of(catalog, parent) if child.shared_turns == after]
    forks.sort(key=lambda fork: fork.started)
    members = [parent, *forks] if parent.turns > after else forks
    return Siblings(tuple(member.id for member in members), after)
