"""Which directories a branch must stay out of, and what its model is told about that."""

from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.guard import Guard
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.model import Branch


def guard_for(catalog: Catalog, branch: Branch) -> Guard | None:
    """Returns the guard that keeps a branch's agent out of directories that it has left.

    A worktree fork stays out of the original project. A conversation that came back stays out of
    its worktrees, and its guard also carries the person's note. Any other branch needs none.
    """
    left = catalog.worktrees_left(branch)
    if worktree := catalog.worktree(branch):
        guarded = (worktree.origin, *worktree.guarded, *left)
        return Guard(worktree.path, tuple(dict.fromkeys(guarded)))
    note = _undelivered_note(catalog, branch)
    if not (left or note):
        return None
    root = workspace_of(catalog, branch).root
    paragraphs = []
    if left:
        paragraphs.append(
            f"This session is back in the real project, {root}. Earlier messages use a copy of it, "
            f"{' and '.join(left)}: do not read or change anything there. Use the same relative "
            "paths under the real project, and read a file again before you edit it."
        )
    if note:
        paragraphs.append(f"A note from the user:\n{note}")
    return Guard(root, left, "\n\n".join(paragraphs))


def _undelivered_note(catalog: Catalog, branch: Branch) -> str:
    """Returns the note that was left for a winner's model, until its fork has had a prompt."""
    fork = catalog.forks.get(branch.session)
    return fork.back.note if fork and fork.back and branch.turns <= branch.shared_turns else ""
