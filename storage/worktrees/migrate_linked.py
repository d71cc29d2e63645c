"""Migrating a worktree that an earlier release made: a linked one, of the user's repository."""

import os
import shutil
from pathlib import Path

from turnback.storage.copies.refs import catch_up
from turnback.storage.copies.repository import give_repository
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.git.repository import shared_git_folder
from turnback.storage.git.running import git_says
from turnback.storage.removing import remove_tree
from turnback.storage.worktrees.location import partial_path

_OF_THE_LINK = ("gitdir", "commondir", "locked", "reftable", "config.worktree")


def unlink_worktree(path: str, origin: str) -> str:
    """Give it a repository of its own, and remove its entry from the user's. A kill loses nothing.

    Returns the directory that holds the repository: `path`, unless the worktree is gone.
    """
    staging, marker = staging_path(path), Path(path, ".git")
    for entry in _entries(path, origin):
        if not marker.is_dir() and not os.path.isdir(staging):
            remove_tree(building := f"{staging}.new")
            os.makedirs(building)
            _take_over(building, entry, origin, Renaming({origin: path}))
            os.rename(building, staging)
        if os.path.isdir(path) and not marker.is_dir():
            marker.unlink(missing_ok=True)
            os.rename(f"{staging}/.git", marker)
        for name in sorted(os.listdir(entry), key=lambda name: name == "gitdir"):
            remove_tree(str(entry / name))  # `gitdir` last, since it says whose entry this is
        entry.rmdir()
    if not marker.is_dir():
        return staging if os.path.isdir(staging) else path
    remove_tree(staging)
    return path


def staging_path(path: str) -> str:
    return f"{path}.unlinked"


def _take_over(directory: str, entry: Path, origin: str, renaming: Renaming) -> None:
    """The entry holds HEAD, the index, the reflog and any merge under way, as a `.git` does."""
    own, inside = Path(directory, ".git"), f"--git-dir={entry}"
    give_repository(directory, origin, "", renaming)
    catch_up(directory, origin)
    if not git_says([inside, "rev-parse", "--git-dir"], origin):
        return  # git was killed while making it, so nothing was committed there
    is_reftable = (entry / "reftable").is_dir()  # which only git can read
    skipped = shutil.ignore_patterns(*_OF_THE_LINK, *["refs"] * is_reftable)
    shutil.copytree(entry, own, ignore=skipped, dirs_exist_ok=True)
    if is_reftable:
        branch = git_says([inside, "symbolic-ref", "-q", "HEAD"], origin)
        head = f"ref: {branch}" if branch else git_says([inside, "rev-parse", "HEAD"], origin)
        (own / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
        visited = git_says([inside, "rev-list", "-g", "HEAD"], origin).split()[::-1]
        (own / "logs").mkdir(exist_ok=True)
        (own / "logs/HEAD").write_text("".join(f"{c} {c} <> 1 +0000\n" for c in visited))


def _entries(path: str, origin: str) -> list[Path]:
    shared = shared_git_folder(origin)
    entries = sorted(Path(os.path.realpath(shared), "worktrees").glob("*")) if shared else []
    return [entry for entry in entries if _worktree_named_by(entry) in (path, partial_path(path))]


def _worktree_named_by(entry: Path) -> str:
    try:
        marker = os.fsdecode((entry / "gitdir").read_bytes()).rstrip("\n")
    except OSError:
        return ""
    return marker and os.path.dirname(os.path.normpath(entry / marker))
