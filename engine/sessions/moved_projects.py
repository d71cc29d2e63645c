"""Where each branch's directory is today, given the projects that have moved."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from turnback.storage.forks import Fork
from turnback.storage.moved_paths import ProjectMove, follow
from turnback.storage.transcripts.model import Branch


def follow_moves(
    branches: Sequence[Branch], forks: Mapping[str, Fork], moves: Sequence[ProjectMove]
) -> tuple[list[Branch], dict[str, list[ProjectMove]]]:
    """Returns the branches with today's directories, and by id the moves that took them there."""
    by_id = {branch.id: branch for branch in branches}
    placed, moves_of = [], {}
    for branch in branches:
        first = _first_in_directory(branch, by_id)
        named = fork.created if (fork := forks.get(first.session)) else first.started
        cwd, taken = follow(moves, branch.cwd, named)
        placed.append(replace(branch, cwd=cwd) if taken else branch)
        if taken:
            moves_of[branch.id] = taken
    return placed, moves_of


def _first_in_directory(branch: Branch, by_id: Mapping[str, Branch]) -> Branch:
    """Returns the earliest ancestor from which a branch has its directory, or the branch itself.

    A fork copies its parent's directory, so every move since that ancestor began applies to it.
    """
    seen = {branch.id}
    while (parent := by_id.get(branch.parent or "")) and parent.cwd == branch.cwd:
        if parent.id in seen:
            break
        seen.add(parent.id)
        branch = parent
    return branch
