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
    commit: str = ""
    branch: str = ""  # "HEAD" when detached, as in transcripts

    @property
    def ref(self) -> str:
        """What a commit would move."""
        return "HEAD" if self.branch == "HEAD" else f"refs/heads/{self.branch}"


def git_folder(root: str) -> Path | None:
    marker = Path(root, ".git")
    if marker.is_file():
        return Path(root, os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip())
    return marker if marker.is_dir() else None


def shared_git_folder(root: str) -> Path | None:
    """The folder that all of a repository's worktrees have in common."""
    folder = git_folder(root)
    if folder and (folder / "commondir").is_file():
        return folder / (folder / "commondir").read_text().strip()
    return folder


def main_checkout(root: str) -> str:
    """For a linked worktree, the checkout that it belongs to. For anything else, `root`."""
    shared = shared_git_folder(root)
    if shared is None or shared == git_folder(root):
        return root
    return os.path.realpath(shared).removesuffix("/.git")


def read_head(root: str) -> Head:
    folder, shared = git_folder(root), shared_git_folder(root)
    if folder is None or shared is None or not (folder / "HEAD").is_file():
        return Head()
    commit = os.fsdecode((folder / "HEAD").read_bytes()).strip()
    branch = "HEAD"
    if commit.startswith("ref:"):
        ref = commit.removeprefix("ref:").strip()
        if ref.endswith(".invalid"):  # refs are in a reftable, which only git can read
            ref = git_says(["symbolic-ref", "-q", "HEAD"], root) or "HEAD"
        branch = ref.removeprefix("refs/heads/")
        loose = shared / ref
        is_loose = ref != "HEAD" and loose.is_file()
        commit = (
            loose.read_text().strip()
            if is_loose
            else git_says(["rev-parse", "-q", "--verify", "HEAD"], root)
        )
    return Head(commit, branch)


def is_linked_worktree(folder: str) -> bool:
    try:
        return main_checkout(folder) != folder
    except OSError:
        return False


def operation_under_way(root: str) -> str:
    """The merge, rebase, cherry-pick or revert that is not finished, by that word, or ""."""
    folder = git_folder(root)
    if folder is None:
        return ""
    markers = [name for name in _UNDER_WAY if (folder / name).exists()]
    if not markers and (folder / "reftable").is_dir():  # there, two of them are refs
        asked = ["for-each-ref", "--include-root-refs", "--format=%(refname)", *_UNDER_WAY]
        markers = git_says(asked, root).split()
    return _UNDER_WAY[markers[0]] if markers else _sequence_under_way(folder)


def _sequence_under_way(folder: Path) -> str:
    """Between two commits of a cherry-pick or revert of several, only its list of steps is left."""
    try:
        steps = (folder / "sequencer/todo").read_bytes()
    except OSError:
        return ""
    first_word, _, _ = steps.lstrip().partition(b" ")
    return _SEQUENCE_STEPS.get(first_word, "")


def hooks_folder(root: str) -> str:
    """What the repository's own `core.hooksPath` names, from its top, or ""."""
    asked = ["config", "--local", "--includes", "--type=path", "core.hooksPath"]
    named = git_folder(root) and git_says(asked, root)
    return os.path.relpath(os.path.join(root, named), root) if named else ""
