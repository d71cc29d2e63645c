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
    """Returns the branches to rank: those that fork after `turn`, else the branch and its peers.

    An attempt's peers are those that were started with it. Any other fork's are all that leave its
    parent where it does. A session that is no fork is ranked with those of its latest fork point.
    """
    fork_points = {child.shared_turns for child in _forks_of(catalog, branch)}
    if turn is not None and turn in fork_points:
        return _forked_after(catalog, branch, turn)
    if attempt := attempt_of(catalog, branch):
        return _started_with(catalog, attempt)
    if parent := catalog.branches.get(branch.parent or ""):
        if _came_back(catalog, branch):
            return siblings_of(catalog, parent)
        return _forked_after(catalog, parent, branch.shared_turns)
    if not fork_points:
        raise Refusal("This session has no forks or attempts to rank.")
    return _forked_after(catalog, branch, max(fork_points))


def _started_with(catalog: Catalog, attempt: Attempt) -> Siblings:
    """Returns the attempts of the same batch that still exist, this one included."""
    forks = catalog.forks.values()
    batch = [fork for fork in forks if fork.attempt and fork.attempt.batch == attempt.batch]
    batch.sort(key=lambda fork: fork.created)
    ids = tuple(fork.id for fork in batch if fork.id in catalog.branches)
    return Siblings(ids, batch[0].shared_turns)


def _came_back(catalog: Catalog, branch: Branch) -> bool:
    """Whether a branch carries on its parent's worktree conversation in the real project.

    That is what picking a winner makes, so it is no rival to rank.
    """
    parent = catalog.branches.get(branch.parent or "")
    if parent is None or not parent.worktree or branch.worktree:
        return False
    return bool(catalog.worktrees_left(branch))


def _forks_of(catalog: Catalog, parent: Branch) -> list[Branch]:
    """Returns a branch's forks, less those that only carry it on in the real project."""
    return [child for child in catalog.children(parent) if not _came_back(catalog, child)]


def _forked_after(catalog: Catalog, parent: Branch, after: int) -> Siblings:
    """Returns the forks that leave a branch after one turn, and the branch too if it went on."""
    forks = [child for child in _forks_of(catalog, parent) if child.shared_turns == after]
    forks.sort(key=lambda fork: fork.started)
    members = [parent, *forks] if parent.turns > after else forks
    return Siblings(tuple(member.id for member in members), after)
