"""Whether lines that a plan would take out of the files have been committed."""

from collections.abc import Collection, Iterable

from turnback.storage.git.repository import git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import ANY_MODE, Change, State, same
from turnback.storage.text.hunks import hunks_made
from turnback.storage.workspace.directory import Workspace


def committed_since(
    workspace: Workspace, time: float, changes: Iterable[Change], own_commits: Collection[str] = ()
) -> list[str]:
    """The paths whose change has been committed, in whole or part, since that time.

    To take it out of the files would leave it in HEAD, so the person is warned. The commits in
    `own_commits` do not count.
    """
    touched, scratch = _touched_since(workspace.root, time, own_commits), Scratch(workspace.data)

    def is_committed(change: Change) -> bool:
        """Whether HEAD's version of the file has any hunk of the change."""
        state = as_committed(workspace.root, scratch, "HEAD", change.path)
        return same(state, change.after) or bool(hunks_made(scratch, change, state))

    return [change.path for change in changes if change.path in touched and is_committed(change)]


def as_committed(root: str, scratch: Scratch, commit: str, path: str) -> State | None:
    """A file as git would check it out of a commit, to compare with the disk, or None."""
    shown = git(["cat-file", "--filters", f"{commit}:{path}"], root, check=False, as_user=True)
    return None if shown.returncode else State("file", ANY_MODE, scratch.put(shown.stdout))


def _touched_since(root: str, time: float, own_commits: Collection[str]) -> set[str]:
    """The paths that HEAD's commits since that time have changed, not counting `own_commits`."""
    listing = ["rev-list", f"--since=@{int(time)}", "HEAD", "--"]
    recent = git_says(listing, root) if git_folder(root) else ""
    others = "".join(f"{commit}\n" for commit in recent.split() if commit not in own_commits)
    if not others:
        return set()
    asked = ["diff-tree", "--stdin", "--root", "--no-commit-id", "--name-only", "-r", "-z"]
    listed = git(asked, root, others.encode()).stdout.decode(errors="surrogateescape")
    return set(listed.split("\0"))
