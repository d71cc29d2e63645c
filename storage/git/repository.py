"""Reading the state of the user's git repository, without ever writing to it."""

import os
from pathlib import Path
from typing import NamedTuple

from turnback.storage.git.running import git_says

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_SEQUENCE_STEPS = {b"pick": "cherry-pick", b"revert": "revert"}


class Head(NamedTuple):
    """Where a checkout stands. Both fields are empty if there is no repository."""

    commit: str = ""
    branch: str = ""  # "HEAD" when detached, as in transcripts

    @property
    def ref(self) -> str:
        """The ref that a new commit would move: the git branch's, or "HEAD" if detached."""
        return "HEAD" if self.branch == "HEAD" else f"refs/heads/{self.branch}"


def git_folder(root: str) -> Path | None:
    """A checkout's own git folder, even if `.git` is a file that names it. None if it has none."""
    marker = Path(root, ".git")
    if marker.is_file():
        return Path(root, os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip())
    return marker if marker.is_dir() else None


def shared_git_folder(root: str) -> Path | None:
    """The git folder that all of a repository's worktrees share, or None if it is no repository."""
    folder = git_folder(root)
    if folder and (folder / "commondir").is_file():
        return folder / (folder / "commondir").read_text().strip()
    return folder


def main_checkout(root: str) -> str:
    """The checkout that a linked worktree belongs to. For any other folder, that is `root`."""
    shared = shared_git_folder(root)
    if shared is None or shared == git_folder(root):
        return root
    return os.path.realpath(shared).removesuffix("/.git")


def read_head(root: str) -> Head:
    """The commit and git branch that a checkout is on, read without starting git if possible."""
    folder, shared = git_folder(root), shared_git_folder(root)
    if folder is None or shared is None or not (folder / "HEAD").is_file():
        return Head()
    content = os.fsdecode((folder / "HEAD").read_bytes()).strip()
    if not content.startswith("ref:"):
        return Head(commit=content, branch="HEAD")
    ref = content.removeprefix("ref:").strip()
    if ref.endswith(".invalid"):  # refs are in a reftable, which only git can read
        ref = git_says(["symbolic-ref", "-q", "HEAD"], root) or "HEAD"
    if ref != "HEAD" and (shared / ref).is_file():
        commit = (shared / ref).read_text().strip()
    else:
        commit = git_says(["rev-parse", "-q", "--verify", "HEAD"], root)
    return Head(commit, ref.removeprefix("refs/heads/"))


def is_linked_worktree(folder: str) -> bool:
    """Whether a folder is a checkout that `git worktree add` made."""
    try:
        return main_checkout(folder) != folder
    except OSError:
        return False


def operation_under_way(root: str) -> str:
    """The word for what git has not finished here: merge, rebase, cherry-pick or revert, or ""."""
    folder = git_folder(root)
    if folder is None:
        return ""
    markers = [name for name in _UNDER_WAY if (folder / name).exists()]
    if not markers and (folder / "reftable").is_dir():  # there, two of them are refs
        asked = ["for-each-ref", "--include-root-refs", "--format=%(refname)", *_UNDER_WAY]
        markers = git_says(asked, root).split()
    return _UNDER_WAY[markers[0]] if markers else _sequence_under_way(folder)


def _sequence_under_way(folder: Path) -> str:
    """The word for an unfinished cherry-pick or revert of several commits, or "".

    Between two of its commits, only its list of steps shows that it is under way.
    """
    try:
        steps = (folder / "sequencer/todo").read_bytes()
    except OSError:
        return ""
    first_word, _, _ = steps.lstrip().partition(b" ")
    return _SEQUENCE_STEPS.get(first_word, "")


def hooks_folder(root: str) -> str:
    """The folder that the repository's own `core.hooksPath` names, relative to `root`, or ""."""
    asked = ["config", "--local", "--includes", "--type=path", "core.hooksPath"]
    named = git_folder(root) and git_says(asked, root)
    return os.path.relpath(os.path.join(root, named), root) if named else ""
