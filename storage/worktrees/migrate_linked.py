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
    """Give a linked worktree of an earlier release a repository of its own.

    Others stay as they are. Its entry is then removed from the user's `.git/worktrees`. A kill
    loses nothing. Returns the directory that holds the repository: `path`, unless the worktree is
    gone.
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
    """Where a linked worktree's own repository is built, and stays if the worktree is gone."""
    return f"{path}.unlinked"


def _take_over(directory: str, entry: Path, origin: str, renaming: Renaming) -> None:
    """Make a repository in `directory` that goes on from an entry of the user's `.git/worktrees`.

    The entry holds HEAD, the index, the reflog and any merge under way, as a `.git` does.
    """
    own, inside = Path(directory, ".git"), f"--git-dir={entry}"
    give_repository(directory, origin, "", renaming)
    catch_up(directory, origin)
    if not git_says([inside, "rev-parse", "--git-dir"], origin):
        return  # git was killed while making it, so nothing was committed there
    is_reftable = (entry / "reftable").is_dir()  # which only git can read
    skipped = (*_OF_THE_LINK, "refs") if is_reftable else _OF_THE_LINK
    shutil.copytree(entry, own, ignore=shutil.ignore_patterns(*skipped), dirs_exist_ok=True)
    if is_reftable:
        _write_head_from_reftable(own, entry, origin)


def _write_head_from_reftable(own: Path, entry: Path, origin: str) -> None:
    """Ask git for a linked worktree's HEAD and reflog, and write both as plain files in `own`."""
    inside = f"--git-dir={entry}"
    branch = git_says([inside, "symbolic-ref", "-q", "HEAD"], origin)
    head = f"ref: {branch}" if branch else git_says([inside, "rev-parse", "HEAD"], origin)
    (own / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    newest_first = git_says([inside, "rev-list", "-g", "HEAD"], origin).split()
    lines = (f"{commit} {commit} <> 1 +0000\n" for commit in reversed(newest_first))
    (own / "logs").mkdir(exist_ok=True)
    (own / "logs/HEAD").write_text("".join(lines))


def _entries(path: str, origin: str) -> list[Path]:
    """The entries of the project's `.git/worktrees` that belong to the worktree at `path`."""
    shared = shared_git_folder(origin)
    entries = sorted(Path(os.path.realpath(shared), "worktrees").glob("*")) if shared else []
    return [entry for entry in entries if _worktree_named_by(entry) in (path, partial_path(path))]


def _worktree_named_by(entry: Path) -> str:
    """The path of the worktree that an entry of `.git/worktrees` is for, or "" if unknown."""
    try:
        marker = os.fsdecode((entry / "gitdir").read_bytes()).rstrip("\n")
    except OSError:
        return ""
    return os.path.dirname(os.path.normpath(entry / marker)) if marker else ""
