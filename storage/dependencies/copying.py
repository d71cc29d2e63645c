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
    if not ((is_folder or status.st_size > 2**20) and _cp(source, target, pulse)):
        remove_tree(target)
        try:
            if is_folder:
                shutil.copytree(source, target, symlinks=True, copy_function=_copy_if_plain)
            else:
                _copy_if_plain(source, target)
        except shutil.Error as error:
            raise Failure(f"Could not copy {source}: {error.args[0][0][2]}") from error
    if is_folder and target.endswith("/node_modules"):
        for cache in _BUILD_CACHES:
            remove_tree(os.path.dirname(target) + cache)


def mend(source: str, target: str, changed: Collection[str], pulse: Pulse) -> None:
    """Make `target` like `source` again, given the paths in either that were touched.

    Those are relative, with a leading slash; "" is the top. A touched file is copied again.
    A touched folder may have been swapped for another, so all that is below it is compared.
    """
    ahead = [p for p in changed if not any(a in changed for a in _above(p))]
    while ahead:
        pulse()
        path = ahead.pop()
        old, new = _status(target + path), _status(source + path)
        if (target + path).endswith(_BUILD_CACHES):
            new = None
        if old and new and stat.S_ISDIR(old.st_mode) and old.st_mode == new.st_mode:
            names = {*os.listdir(source + path), *os.listdir(target + path)} - {BYTECODE}
            ahead += [f"{path}/{name}" for name in names]
        elif path in changed or _looks(old) != _looks(new):
            remove_tree(target + path)
            forget_bytecode(target + path)
            if new:
                clone(source + path, target + path, pulse)


def touched_since(questions: Sequence[tuple[str, int]]) -> list[set[str]]:
    """For each path and `moment()`, what was touched there since, in the form that `mend` takes.

    Python's bytecode does not count: it is checked against its source whenever it is loaded.
    """
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda question: _touched(*question), questions))


def moment(folder: str) -> int:
    """A time on the disk's clock: no earlier change is after it, and every later one is."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        now = os.fstat(probe.fileno()).st_ctime_ns
        while os.fstat(probe.fileno()).st_ctime_ns == now:
            time.sleep(0.0005)
            os.utime(probe.fileno())
    return now


def links_in(top: str) -> list[str]:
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
    """Empty for a link, a folder, a program or anything large."""
    with suppress(OSError):
        is_plain = os.path.isfile(path) and not os.path.islink(path)
        if is_plain and os.path.getsize(path) <= _LARGEST_TEXT:
            data = Path(path).read_bytes()
            return "" if b"\0" in data else os.fsdecode(data)
    return ""


def forget_bytecode(path: str) -> None:
    """Bytecode is trusted while its source has the same size and was written in the same second."""
    if path.endswith(".py"):
        folder, name = map(glob.escape, os.path.split(path))
        if not os.path.islink(os.path.join(os.path.dirname(path), BYTECODE)):
            for compiled in glob.glob(f"{folder}/{BYTECODE}/{name[:-3]}.*.pyc"):
                os.unlink(compiled)


def _touched(top: str, since: int) -> set[str]:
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
    done = subprocess.run(["find", top, *test, "-print0"], capture_output=True)
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def _cp(source: str, target: str, pulse: Pulse) -> bool:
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
    if os.path.islink(source) or os.path.isfile(source):  # not a socket or a pipe
        shutil.copy2(source, target, follow_symlinks=False)


def _above(path: str) -> list[str]:
    return ["", *parents_of(path)] if path else []


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _looks(status: os.stat_result | None) -> tuple[int, int, int] | None:
    return (status.st_mode, status.st_size, status.st_mtime_ns) if status else None
