"""Directories for forks: git worktrees, or plain copies where there is no repository."""

import glob
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.capture.walk import Progress
from turnback.storage.errors import require_version
from turnback.storage.files import is_within, write_private
from turnback.storage.git.running import git, git_says
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, State, parents_of
from turnback.storage.workspace.directory import WORKTREE_NOTE

FORMAT = 1


class Note(Struct, frozen=True):
    """Lies beside a worktree, and outlives it."""

    commit: str  # checked out when it was made or removed; "" for a plain copy
    base: str = ""  # its first snapshot
    removed: str = ""  # its last snapshot, while it is removed
    version: int = FORMAT


def read_note(path: str) -> Note:
    note = msgspec.json.decode(Path(path + WORKTREE_NOTE).read_bytes(), type=Note)
    require_version(note.version, FORMAT, path + WORKTREE_NOTE)
    return note


def write_note(path: str, note: Note) -> None:
    write_private(Path(path + WORKTREE_NOTE), msgspec.json.encode(note))


def all_notes(data: Path) -> list[Note]:
    notes = (data / "worktrees").glob(f"*{WORKTREE_NOTE}")
    return [read_note(str(path).removesuffix(WORKTREE_NOTE)) for path in notes]


def make_directory(path: str, origin: str, commit: str) -> None:
    """An empty worktree on a detached HEAD. The files come from a snapshot, past every filter."""
    if commit:
        git(["worktree", "add", "--force", "--detach", "--no-checkout", path, commit], origin)
        git(["read-tree", "HEAD"], path)
    else:
        os.mkdir(path)


def stay_sparse(path: str, origin: str) -> None:
    """What a sparse checkout leaves out is absent from its worktree too, and not deleted."""
    if git_says(["config", "--bool", "core.sparseCheckout"], origin) != "true":
        return
    flagged = git_says(["ls-files", "-z", "-t"], origin).split("\0")
    sparse = {entry[2:] for entry in flagged if entry.startswith("S ")}
    absent = sparse.intersection(git_says(["ls-files", "-z", "--deleted"], path).split("\0"))
    names = b"".join(os.fsencode(name) + b"\0" for name in absent)
    git(["update-index", "--skip-worktree", "-z", "--stdin"], path, names)


def remove_directory(path: str, origin: str) -> None:
    is_worktree = os.path.isfile(os.path.join(path, ".git"))
    remove_tree(path)
    if is_worktree and os.path.isdir(origin):
        git(["worktree", "remove", "--force", path], origin, check=False)


def remove_tree(path: str) -> None:
    for folder, names, _ in os.walk(path):
        for inner in (os.path.join(folder, name) for name in names):
            if not os.path.islink(inner):
                os.chmod(inner, 0o700)
    shutil.rmtree(path)


def keep_commits(path: str, name: str) -> str:
    """Put commits that no branch holds on a new branch. Returns its name, if one was needed."""
    holders = ["for-each-ref", "--contains", "HEAD", "--count=1", "refs/heads", "refs/remotes"]
    if git_says(holders, path):
        return ""
    while git_says(["rev-parse", "--verify", "--quiet", f"refs/heads/{name}"], path):
        name += "+"
    git(["branch", name, "HEAD"], path)
    return name


def fill(
    store: ObjectStore, files: Mapping[str, State], into: str, progress: Progress | None = None
) -> None:
    """Write files into a directory that turnback has just made."""
    for number, (path, state) in enumerate(sorted(files.items())):
        if progress:
            progress(number, len(files))
        under_link = any(p in files and files[p].kind != "folder" for p in parents_of(path))
        if (
            state.kind == "unknown"
            or under_link
            or {"", "..", ".git"} & set(path.lower().split("/"))
        ):
            continue
        target = os.path.join(into, path)
        os.makedirs(target if state.kind == "folder" else os.path.dirname(target), exist_ok=True)
        if state.kind == "link":
            os.symlink(store.get(state.blob), os.fsencode(target))
        elif state.kind == "file":
            with open(target, "xb") as file:
                file.writelines(store.stream(state.blob))
            os.chmod(target, 0o644 if state.mode == ANY_MODE else state.mode)
    for path, state in sorted(files.items(), reverse=True):
        target = os.path.join(into, path)
        if (
            state.kind == "folder"
            and is_within(os.path.realpath(target), into)
            and os.path.isdir(target)
        ):
            os.chmod(target, stat.S_IMODE(state.mode))


def bring_along(patterns: Iterable[str], origin: str, into: str) -> None:
    """Copy ignored files, such as `.env`, that a project needs in order to run."""
    for pattern in patterns:
        for name in glob.glob(pattern, root_dir=origin, recursive=True, include_hidden=True):
            source, target = os.path.join(origin, name), os.path.join(into, name).rstrip("/")
            inside = is_within(os.path.realpath(os.path.dirname(target)), into)
            if os.path.lexists(target) or not inside or ".git" in Path(name).parts:
                continue
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.isdir(source) and not os.path.islink(source):
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
