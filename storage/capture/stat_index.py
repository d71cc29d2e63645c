"""Letting git check the status of many files at once, which it does twice as fast as Python.

The index is written here, from the very statuses that a snapshot trusted. One that git made would
hold each file as it is a moment later, and hide a change made in between.
"""

import hashlib
import os
import stat
import struct
from collections.abc import Mapping

from turnback.storage.files import write_private
from turnback.storage.git.running import git
from turnback.storage.workspace.directory import Workspace

_PREFIX = "stat-index-"
# Git takes an entry of size 0 with any other id for one that must be read again.
_EMPTY_BLOB = bytes.fromhex("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")
_pack_entry = struct.Struct(">10I20sH").pack


def write_index(workspace: Workspace, files: Mapping[str, os.stat_result]) -> str:
    """Write these files' statuses as a git index, so that `git diff-files` can check them.

    Returns the new index's file name. Any earlier one is deleted.
    """
    parts = [b"DIRC" + struct.pack(">II", 2, len(files))]
    for path, status in sorted((os.fsencode(path), status) for path, status in files.items()):
        mode = stat.S_IFREG | (0o755 if status.st_mode & 0o100 else 0o644)
        times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
        rest = (status.st_dev, status.st_ino, mode, status.st_uid, status.st_gid, status.st_size)
        entry = _pack_entry(*(n % 2**32 for n in times + rest), _EMPTY_BLOB, min(len(path), 0xFFF))
        parts.append(entry + path + b"\0" * (8 - (len(entry) + len(path)) % 8))
    data = b"".join(parts)
    checksum = hashlib.sha1(data, usedforsecurity=False)
    for old in workspace.folder.glob(f"{_PREFIX}*"):
        old.unlink()
    write_private(workspace.folder / (_PREFIX + checksum.hexdigest()), data + checksum.digest())
    return _PREFIX + checksum.hexdigest()


def touched_folders(workspace: Workspace, index: str) -> set[str] | None:
    """The folders, each ending in "/", that have a file whose status differs from a stat index.

    None if there is no such index or git fails, so that every folder must be looked at.
    """
    if not index or not (workspace.folder / index).is_file():
        return None
    place = [f"--git-dir={workspace.store.git_dir}", f"--work-tree={workspace.root}"]
    arguments = [*place, "diff-files", "--name-only", "-z"]
    done = git(arguments, workspace.root, check=False, index=workspace.folder / index)
    if done.returncode or done.stderr:
        return None
    paths = filter(None, done.stdout.split(b"\0"))
    return {os.fsdecode(path[: path.rfind(b"/") + 1]) for path in paths}
