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
    """Write files into an empty directory, only ever inside folders that this call made."""
    require_distinct((path for path, state in files.items() if state.kind != "unknown"), into)
    made = {""}
    for number, (path, state) in enumerate(sorted(files.items())):
        progress(Doing("writing files", number, len(files)))
        if state.kind == "unknown" or {"", "..", ".git"} & set(path.lower().split("/")):
            continue
        missing, folder = [], path if state.kind == "folder" else os.path.dirname(path)
        while folder not in made:
            missing.append(folder)
            folder = os.path.dirname(folder)
        if any(name in files and files[name].kind != "folder" for name in missing):
            continue
        try:
            for folder in reversed(missing):
                _make_folder(os.path.join(into, folder))
                made.add(folder)
            _write(store, state, os.path.join(into, path))
        except FileExistsError as error:
            raise Refusal(
                f"{path} cannot be written: the disk of turnback's folder takes its name for "
                "another file's, as one that ignores case does. Rename one of the two."
            ) from error
    for path in sorted(made & files.keys(), reverse=True):  # last, since it may be read-only
        os.chmod(os.path.join(into, path), stat.S_IMODE(files[path].mode))


def _make_folder(path: str) -> None:
    try:
        os.mkdir(path)
    except FileExistsError:  # under another spelling, which will do unless it is a link or a file
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            raise


def _write(store: ObjectStore, state: State, target: str) -> None:
    if state.kind == "link":
        os.symlink(store.get(state.blob), target)
    elif state.kind == "file":
        with open(target, "xb") as file:
            file.writelines(store.stream(state.blob))
        os.chmod(target, 0o644 if state.mode == ANY_MODE else state.mode)
