"""A worktree's note, and writing and removing its files."""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.capture.walk import Progress
from turnback.storage.errors import Failure, Refusal, explain, require_version
from turnback.storage.files import write_private
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, State
from turnback.storage.workspace.directory import WORKTREE_NOTE
from turnback.storage.workspace.spelling import require_distinct

FORMAT = 1
_OBJECT_NAME = re.compile(r"([0-9a-f]{40}|[0-9a-f]{64})?")


class DamagedNote(Failure):
    pass


class Note(Struct, frozen=True):
    """Lies beside a worktree, and outlives it."""

    commit: str  # checked out when it was made or removed; "" for a plain copy
    base: str = ""  # its first snapshot
    removed: str = ""  # its last snapshot, while it is removed
    version: int = FORMAT
    changing: bool = False  # a removal or a restore has begun, and not ended


def read_note(path: str) -> Note:
    file = path + WORKTREE_NOTE
    try:
        note = msgspec.json.decode(Path(file).read_bytes(), type=Note)
        require_version(note.version, FORMAT, file)
        if not all(map(_OBJECT_NAME.fullmatch, (note.commit, note.base, note.removed))):
            raise ValueError("it holds something that is no object's name")
    except (FileNotFoundError, ValueError, msgspec.DecodeError) as error:
        fault = "missing" if isinstance(error, OSError) else f"damaged ({error})"
        advice = (
            "`turnback worktree restore ID`, with its fork's id, writes it again."
            if os.path.isdir(path)
            else "Put it back from a backup, or give up the worktree with `turnback delete ID`."
        )
        raise DamagedNote(f"The worktree note {file} is {fault}. {advice}") from error
    return note


def write_note(path: str, note: Note) -> None:
    write_private(Path(path + WORKTREE_NOTE), msgspec.json.encode(note))


def partial_path(path: str) -> str:
    """Where a worktree is while it is being built or taken apart."""
    return os.path.join(os.path.dirname(path), ".partial", os.path.basename(path))


def remove_tree(path: str) -> None:
    """Remove a file, or a folder however deep or read-only it is. Links are never followed.

    One folder is open at a time and names are relative to it, so neither the stack, the number of
    open files nor the longest path sets a limit.
    """
    if not os.path.lexists(path):
        return
    above, top = os.path.split(os.path.normpath(path))
    here = os.open(above or ".", os.O_RDONLY | os.O_DIRECTORY)
    waiting = [[top]]  # for each level, the names left there; the last of each is being removed

    def enter(name: str) -> int:
        inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
        os.close(here)
        return inner

    try:
        while waiting[0]:
            if not waiting[-1]:
                waiting.pop()
                here = enter("..")
                os.rmdir(waiting[-1].pop(), dir_fd=here)
            elif stat.S_ISDIR(mode := os.lstat(waiting[-1][-1], dir_fd=here).st_mode):
                if mode & 0o700 != 0o700:
                    os.chmod(waiting[-1][-1], 0o700, dir_fd=here)
                here = enter(waiting[-1][-1])
                waiting.append(os.listdir(here))
            else:
                os.unlink(waiting[-1][-1], dir_fd=here)
                waiting[-1].pop()
    except OSError as error:
        raise Failure(
            f"Could not remove all of {path} ({explain(error)}). Remove it by hand."
        ) from error
    finally:
        os.close(here)


def fill(
    store: ObjectStore, files: Mapping[str, State], into: str, progress: Progress | None = None
) -> None:
    """Write files into an empty directory, only ever inside folders that this call made."""
    require_distinct((path for path, state in files.items() if state.kind != "unknown"), into)
    made = {""}
    for number, (path, state) in enumerate(sorted(files.items())):
        if progress:
            progress(number, len(files))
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
