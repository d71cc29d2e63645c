"""Which directories a branch must stay out of, and what its model is told about that."""

from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.guard import Guard
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.model import Branch


def guard_for(catalog: Catalog, branch: Branch) -> Guard | None:
    left = catalog.worktrees_left(branch)
    if worktree := catalog.worktree(branch):
        guarded = (worktree.origin, *worktree.guarded, *left)
        return Guard(worktree.path, tuple(dict.fromkeys(guarded)))
    fork = catalog.forks.get(branch.session)
    note = fork.back.note if fork and fork.back and branch.turns <= branch.shared_turns else ""
    if not (left or note):
        return None
    root = workspace_of(catalog, branch).root
    told = [
        left
        and f"This session is back in the real project, {root}. Earlier messages use a copy of it, "
        f"{' and '.join(left)}: do not read or change anything there. Use the same relative paths "
        "under the real project, and read a file again before you edit it.",
        note and f"A note from the user:\n{note}",
    ]
    return Guard(root, left, "\n\n".join(text for text in told if text))
