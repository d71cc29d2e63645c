"""Copying large folders, and keeping a copy the same as its source.

`cp` and `find` do the walking, since they are several times quicker at it than Python.
Nothing is hard-linked: a write to such a copy would change the original.
"""

import glob
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from turnback.storage.errors import Failure
from turnback.storage.removing import remove_tree
from turnback.storage.snapshots.rebuildable import BYTECODE
from turnback.storage.snapshots.state import parents_of

Pulse = Callable[[], None]  # called often during long work, which it can stop by raising
_CLONE = ["cp", "-ac"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]
# What bundlers and test runners keep there was made from the original's code.
_BUILD_CACHES = tuple(f"/node_modules/{name}" for name in (".cache", ".vite", ".vitest", ".tmp"))
_COARSEST_TICK_NS = 2 * 10**9
_LARGEST_TEXT = 2**20


def clone(source: str, target: str, pulse: Pulse) -> None:
    """Copy a file, link or folder to a free name, by copy-on-write where the disk has it."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    status = os.lstat(source)
    is_folder = stat.S_ISDIR(status.st_mode)
    is_worth_a_process = is_folder or status.st_size > 2**20
    if not (is_worth_a_process and _cp(source, target, pulse)):
        _copy_in_python(source, target, is_folder=is_folder)
    if is_folder and target.endswith("/node_modules"):
        for cache in _BUILD_CACHES:
            remove_tree(os.path.dirname(target) + cache)


def _copy_in_python(source: str, target: str, *, is_folder: bool) -> None:
    """Copy a small file, or whatever `cp` failed on, over anything that `cp` left behind."""
    remove_tree(target)
    try:
        if is_folder:
            shutil.copytree(source, target, symlinks=True, copy_function=_copy_if_plain)
        else:
            _copy_if_plain(source, target)
    except shutil.Error as error:
        (_, _, reason), *_ = error.args[0]  # a source, a target and a reason for each failure
        raise Failure(f"Could not copy {source}: {reason}") from error


def mend(source: str, target: str, changed: Collection[str], pulse: Pulse) -> None:
    """Make `target` like `source` again, given the paths in either that were touched.

    Those are relative, with a leading slash; "" is the top. A touched file is copied again.
    A touched folder may have been swapped for another, so all that is below it is compared.
    """
    ahead = _outermost(changed)
    while ahead:
        pulse()
        path = ahead.pop()
        old, new = _status(target + path), _status(source + path)
        if (target + path).endswith(_BUILD_CACHES):
            new = None
        if _are_like_folders(old, new):
            names = {*os.listdir(source + path), *os.listdir(target + path)} - {BYTECODE}
            ahead += [f"{path}/{name}" for name in names]
        elif path in changed or _looks(old) != _looks(new):
            remove_tree(target + path)
            forget_bytecode(target + path)
            if new:
                clone(source + path, target + path, pulse)


def touched_since(questions: Sequence[tuple[str, int]]) -> list[set[str]]:
    """For each pair of a path and a `moment()`, what has been touched at or below the path since.

    Each answer is a set of relative paths, as `mend` takes them. Python's bytecode does not count:
    it is checked against its source whenever it is loaded.
    """
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda question: _touched(*question), questions))


def moment(folder: str) -> int:
    """The time now by the clock of a folder's disk, to compare with files' change times.

    This waits for that clock to tick, so no earlier change is after the time, and every later one
    is.
    """
    with tempfile.TemporaryFile(dir=folder) as probe:
        now = os.fstat(probe.fileno()).st_ctime_ns
        while os.fstat(probe.fileno()).st_ctime_ns == now:
            time.sleep(0.0005)
            os.utime(probe.fileno())
    return now


def links_in(top: str) -> list[str]:
    """Every symlink at or below a path."""
    if not os.path.isdir(top) or os.path.islink(top):
        return [top] if os.path.islink(top) else []
    found = _find(top, "-type", "l")
    if found is None:
        raise Failure(f"Could not look through {top} with `find`.")
    return found


def git_pointers_in(top: str) -> list[str]:
    """The `.git` files of submodules and linked worktrees, whose repositories lie elsewhere."""
    found = _find(top, "-name", ".git", "!", "-type", "d") if os.path.isdir(top) else []
    if found is None:
        raise Failure(f"Could not look through {top} with `find`.")
    return found


def small_text(path: str) -> str:
    """The text of a small regular file. It is "" for a link, a folder, a binary or a large file."""
    with suppress(OSError):
        is_plain = os.path.isfile(path) and not os.path.islink(path)
        if is_plain and os.path.getsize(path) <= _LARGEST_TEXT:
            data = Path(path).read_bytes()
            return "" if b"\0" in data else os.fsdecode(data)
    return ""


def forget_bytecode(path: str) -> None:
    """Delete the cached bytecode of a Python file that turnback has just replaced.

    Python would go on using it if the new file has the same size and is from the same second.
    """
    if path.endswith(".py"):
        folder, name = map(glob.escape, os.path.split(path))
        if not os.path.islink(os.path.join(os.path.dirname(path), BYTECODE)):
            for compiled in glob.glob(f"{folder}/{BYTECODE}/{name[:-3]}.*.pyc"):
                os.unlink(compiled)


def _touched(top: str, since: int) -> set[str]:
    """The paths at or below `top` whose change time is after `since`, as "/a/b" or "" for `top`.

    If that cannot be found out, `top` itself counts as touched.
    """
    status = _status(top)
    if status and status.st_ctime_ns % 10**9 == 0:  # this disk's clock counts whole seconds
        since -= _COARSEST_TICK_NS
    if status is None or not stat.S_ISDIR(status.st_mode):
        return set() if status and status.st_ctime_ns <= since else {""}
    with tempfile.NamedTemporaryFile() as mark:
        os.utime(mark.name, ns=(since, since))
        found = _find(top, "-cnewer", mark.name)
    if found is None:
        return {""}
    return {path.removeprefix(top) for path in found if f"/{BYTECODE}/" not in f"{path}/"}


def _find(top: str, *test: str) -> list[str] | None:
    """The paths that `find` lists below `top` for a test, or None if it fails."""
    done = subprocess.run(["find", top, *test, "-print0"], capture_output=True)
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _cp(source: str, target: str, pulse: Pulse) -> bool:
    """Copy with the `cp` program, calling `pulse` meanwhile. Returns whether it succeeded."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*_CLONE, source, target], stdin=quiet, stderr=quiet) as copier:
        try:
            while copier.returncode is None:
                pulse()
                with suppress(subprocess.TimeoutExpired):
                    copier.wait(0.05)
        finally:
            copier.kill()
    return copier.returncode == 0


def _copy_if_plain(source: str, target: str) -> None:
    """Copy a file or a link with its mode and times, and skip a socket or a pipe."""
    if os.path.islink(source) or os.path.isfile(source):
        shutil.copy2(source, target, follow_symlinks=False)


def _outermost(paths: Collection[str]) -> list[str]:
    """Those of these paths that lie in none of the others. "" is the top, and holds them all."""
    if "" in paths:
        return [""]
    return [path for path in paths if not any(parent in paths for parent in parents_of(path))]


def _are_like_folders(old: os.stat_result | None, new: os.stat_result | None) -> bool:
    """Whether both statuses are of folders with one mode, so that only their entries can differ."""
    return bool(old and new and stat.S_ISDIR(old.st_mode) and old.st_mode == new.st_mode)


def _status(path: str) -> os.stat_result | None:
    """A path's own status, with no link followed, or None if it does not exist."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _looks(status: os.stat_result | None) -> tuple[int, int, int] | None:
    """A file's mode, size and time, which a faithful copy shares with its source."""
    return (status.st_mode, status.st_size, status.st_mtime_ns) if status else None
