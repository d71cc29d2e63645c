"""The transcripts on disk. Every start does this for every file, so it does little for each."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from stat import S_ISREG
from zlib import crc32

from turnback.storage.errors import explain
from turnback.storage.folders import Folders
from turnback.storage.second_core import Ahead

OnDisk = tuple[str, int, float, bool]  # path, size, time modified, and if only the archive has it
# Files by their stamp, which changes whenever the file or turnback's fork record for it does,
# and what could not be listed.
Listing = tuple[dict[int, OnDisk], list[str]]

_begun: dict[Folders, Ahead[Listing]] = {}


def list_ahead(folders: Folders) -> None:
    """For a program whose first step will be to ask for the listing."""
    _begun[folders] = Ahead(lambda: list_transcripts(folders))


def list_transcripts(folders: Folders) -> Listing:
    if (begun := _begun.pop(folders, None)) and (listing := begun.result()):
        return listing
    fork_stamps, problems = _fork_stamps(folders), list[str]()
    found = _list_root(str(folders.projects), False, fork_stamps, problems)
    if copies := _list_root(f"{folders.archived_copies}/projects", True, fork_stamps, problems):
        with_claude = {os.path.basename(file[0]) for file in found.values()}
        found |= {s: f for s, f in copies.items() if os.path.basename(f[0]) not in with_claude}
    return found, problems


def _list_root(
    root: str, archived: bool, fork_stamps: dict[str, int], problems: list[str]
) -> dict[int, OnDisk]:
    found, seen, repeated = {}, set[str](), set[str]()
    with _opened(root, problems) as (_, projects):
        folders = [f"{root}/{project}" for project in projects]
    for folder in folders:
        with _opened(folder, problems) as (descriptor, names):
            repeated |= seen.intersection(names)
            seen.update(names)
            for name in names:
                if not name.endswith(".jsonl") or name.startswith(("agent-", "._")):
                    continue
                path = f"{folder}/{name}"
                try:
                    status, number = os.stat(name, dir_fd=descriptor), crc32(path.encode())
                except (OSError, UnicodeError) as error:
                    problems.append(f"Skipped a transcript in {folder}. {explain(error)}")
                    continue
                if (size := status.st_size) and S_ISREG(status.st_mode):
                    fork = fork_stamps.get(name, 0)
                    stamp = hash((number, status.st_ino, size, status.st_mtime_ns, fork))
                    found[stamp] = (path, size, status.st_mtime, archived)
    repeated = {name for name in repeated if name.endswith(".jsonl")}
    return _each_once(found, repeated) if repeated else found


def _each_once(found: dict[int, OnDisk], repeated: set[str]) -> dict[int, OnDisk]:
    from turnback.storage.cache.twins import redundant  # slow to import, and seldom needed

    sizes: dict[str, dict[str, int]] = {}
    for path, size, _, _ in found.values():
        if (name := path.rpartition("/")[2]) in repeated:
            sizes.setdefault(name, {})[path] = size
    extra = {path for twins in sizes.values() if len(twins) > 1 for path in redundant(twins)}
    return {stamp: file for stamp, file in found.items() if file[0] not in extra}


@contextmanager
def _opened(folder: str, problems: list[str]) -> Iterator[tuple[int, list[str]]]:
    """A folder's descriptor, by which its files are quicker to reach, and the names in it."""
    descriptor, names = -1, []
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        names = os.listdir(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        problems.append(f"Skipped a folder. {explain(error)}")
    try:
        yield descriptor, names
    finally:
        if descriptor >= 0:
            os.close(descriptor)


def _fork_stamps(folders: Folders) -> dict[str, int]:
    """By the name of each fork's transcript."""
    stamps = {}
    with _opened(f"{folders.data}/forks", []) as (descriptor, names):
        for name in names:
            with suppress(OSError):
                status = os.stat(name, dir_fd=descriptor)
                transcript = f"{name.removesuffix('.json')}.jsonl"
                stamps[transcript] = hash((status.st_ino, status.st_mtime_ns))
    return stamps
