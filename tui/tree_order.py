"""Branches in the order that a tree shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from turnback.storage.transcripts.model import Branch


class TreeRow(Struct, frozen=True, gc=False):
    branch: Branch
    guide: str = ""  # the lines that lead to it


def by_project(
    branches: Iterable[Branch], project_of: Callable[[Branch], str]
) -> dict[str, list[TreeRow]]:
    """Groups branches by project, with forks below their session. Newest first stays so."""
    by_id = {branch.id: branch for branch in branches}
    children: dict[str, list[Branch]] = {}
    roots: dict[str, Branch] = {}
    for branch in by_id.values():
        if branch.parent in by_id:
            children.setdefault(branch.parent, []).append(branch)
            while branch.parent in by_id:
                branch = by_id[branch.parent]
        roots[branch.id] = branch
    projects: defaultdict[str, list[TreeRow]] = defaultdict(list)
    for name, root in roots.items():
        tree_rows = projects[project_of(root)]
        tree_rows.append(TreeRow(root))
        if name in children:
            tree_rows += _descendants(root, children)
    return projects


def _descendants(root: Branch, children: dict[str, list[Branch]]) -> Iterator[TreeRow]:
    """Yields all forks below a session, depth first, each with the tree's lines that lead to it."""
    stack = [(root, "", "")]
    while stack:
        branch, guide, below = stack.pop()
        if branch is not root:
            yield TreeRow(branch, guide)
        forks = sorted(children.get(branch.id, ()), key=attrgetter("shared_turns", "started"))
        for fork in reversed(forks):
            corner, stem = ("└─", "  ") if fork is forks[-1] else ("├─", "│ ")
            stack.append((fork, below + corner, below + stem))
