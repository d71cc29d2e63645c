"""Writing a snapshot's files into a new directory."""

import os
import stat
from collections.abc import Mapping

from turnback.storage.errors import Refusal
from turnback.storage.progress import Doing, Progress, unwatched
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, State
from turnback.storage.workspace.spelling import require_distinct


def fill(
    store: ObjectStore, files: Mapping[str, State], into: str, progress: Progress = unwatched
) -> None:
    """Write a snapshot's files into an empty directory, with the folders that they need.

    A path is skipped if it would lead outside, into a `.git`, or through a link or a file.
    """
    require_distinct((path for path, state in files.items() if state.kind != "unknown"), into)
    made = {""}
    for number, (path, state) in enumerate(sorted(files.items())):
        progress(Doing("writing files", number, len(files)))
        if state.kind == "unknown" or _is_forbidden(path):
            continue
        missing = _folders_to_make(path, state, made)
        if any(name in files and files[name].kind != "folder" for name in missing):
            continue
        _write_with_folders(store, path, state, into, missing)
        made.update(missing)
    for path in sorted(made & files.keys(), reverse=True):  # last, since it may be read-only
        os.chmod(os.path.join(into, path), stat.S_IMODE(files[path].mode))


def _is_forbidden(path: str) -> bool:
    """Whether a stored path would lead out of the directory that it is written in, or into git."""
    return not {"", "..", ".git"}.isdisjoint(path.lower().split("/"))


def _folders_to_make(path: str, state: State, made: set[str]) -> list[str]:
    """The folders down to a path, itself included if it is one, that are not `made` yet."""
    missing = []
    folder = path if state.kind == "folder" else os.path.dirname(path)
    while folder not in made:
        missing.append(folder)
        folder = os.path.dirname(folder)
    return missing[::-1]


def _write_with_folders(
    store: ObjectStore, path: str, state: State, into: str, folders: list[str]
) -> None:
    """Make `folders`, outermost first, and write one path. Refuses if its name is taken."""
    try:
        for folder in folders:
            _make_folder(os.path.join(into, folder))
        _write(store, state, os.path.join(into, path))
    except FileExistsError as error:
        raise Refusal(
            f"{path} cannot be written: the disk that holds turnback's folder cannot tell its "
            "name from another file's, perhaps since it ignores case. Rename one of the two."
        ) from error


def _make_folder(path: str) -> None:
    """Make a folder, or accept one that is there. Raises if a link or a file has the name."""
    try:
        os.mkdir(path)
    except FileExistsError:  # under another spelling, which will do unless it is a link or a file
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            raise


def _write(store: ObjectStore, state: State, target: str) -> None:
    """Create a file or a link from the store, never over an existing one.

    A folder needs nothing.
    """
    if state.kind == "link":
        os.symlink(store.get(state.blob), target)
    elif state.kind == "file":
        with open(target, "xb") as file:
            file.writelines(store.stream(state.blob))
        os.chmod(target, 0o644 if state.mode == ANY_MODE else state.mode)
