"""Which files git ignores. What they hold stays out of commits and patches."""

import os
from collections.abc import Collection, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.capture.ignoring import IgnoreRules
from turnback.storage.git.repository import git_folder
from turnback.storage.git.running import has_git
from turnback.storage.git.state import index_entries
from turnback.storage.snapshots.state import LeftOut, unknown_reason
from turnback.storage.workspace.directory import Workspace


def ignored_now(workspace: Workspace, paths: Collection[str]) -> set[str]:
    """Those that today's rules match and git does not track. They need not exist."""
    if not (paths and has_git() and os.path.isdir(workspace.root)):
        return set()
    # git refuses to judge a path beyond a link, so the link stands for it.
    asked = {path: workspace.obstacle(path) or path for path in paths}
    rules = IgnoreRules(workspace, None)
    ignored = rules.ignored_among(sorted(set(asked.values())), rules_changed=False)
    return {path for path in paths if asked[path] in ignored}


def ignored_in_turns(
    files: BranchFiles, turns: Sequence[NumberedTurn], paths: Collection[str]
) -> set[str]:
    """Those that are ignored now, or were during these turns and have not been added to git."""
    workspace, worktree = files.workspace, files.catalog.worktree(files.branch)
    if worktree and not os.path.isdir(workspace.root):
        workspace = Workspace(workspace.data, worktree.origin)
    inside = {path for path in paths if not os.path.isabs(path)}
    is_repository = has_git() and git_folder(workspace.root)
    untracked = inside - index_entries(workspace.root).keys() if is_repository else inside
    ignored = ignored_now(workspace, untracked)
    for record in map(files.record, turns if untracked - ignored else ()):
        snapshots = [tree.snapshot for tree in (record.start, record.end) if tree and tree.snapshot]
        ignored.update(
            path
            for path in untracked.intersection(record.paths)
            for snapshot in snapshots
            if unknown_reason(files.trees.lookup(snapshot, path)) == LeftOut.IGNORED
        )
    return ignored
