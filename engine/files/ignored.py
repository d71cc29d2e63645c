"""Which files git ignores. What they hold stays out of commits and patches."""

import os
from collections.abc import Collection, Iterator, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.capture.ignoring import IgnoreRules
from turnback.storage.git.repository import git_folder
from turnback.storage.git.running import has_git
from turnback.storage.git.state import index_entries
from turnback.storage.snapshots.state import LeftOut, unknown_reason
from turnback.storage.workspace.directory import Workspace


def ignored_now(workspace: Workspace, paths: Collection[str]) -> set[str]:
    """Those of the paths that git ignores today: its rules match them, and it does not track them.

    They need not exist.
    """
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
    """Those of the paths that git ignores now, or ignored while one of these turns changed them.

    A patch leaves them out, since they may hold secrets. A path that git has come to track does not
    count. For a worktree that is gone, the rules are those of its original.
    """
    workspace, worktree = files.workspace, files.catalog.worktree(files.branch)
    if worktree and not os.path.isdir(workspace.root):
        workspace = Workspace(workspace.data, worktree.origin)
    inside = {path for path in paths if not os.path.isabs(path)}
    is_repository = has_git() and git_folder(workspace.root)
    untracked = inside - index_entries(workspace.root).keys() if is_repository else inside
    ignored = ignored_now(workspace, untracked)
    if untracked - ignored:
        for record in map(files.record, turns):
            ignored.update(_ignored_during(record, untracked))
    return ignored


def _ignored_during(record: TurnRecord, paths: set[str]) -> Iterator[str]:
    """Yields those of the paths that a turn changed and that git ignored as it started or ended."""
    snapshotted = [tree for tree in (record.start, record.end) if tree and tree.snapshot]
    for path in paths.intersection(record.paths):
        if any(unknown_reason(tree.get(path)) == LeftOut.IGNORED for tree in snapshotted):
            yield path
