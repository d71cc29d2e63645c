"""The transcripts on disk. Every start does this for every file, so it does little for each."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from stat import S_ISREG
from zlib import crc32

from msgspec import Struct

from turnback.storage.errors import explain
from turnback.storage.folders import Folders


class OnDisk(Struct, frozen=True, gc=False):
    """A transcript's file."""

    path: str
    size: int
    modified: float
    archived: bool  # only the archive has it


# Files by their stamp, which changes whenever the file or turnback's fork record for it does,
# and what could not be listed.
Listing = tuple[dict[int, OnDisk], list[str]]


def list_transcripts(folders: Folders) -> Listing:
    """List the sessions' transcripts: Claude's, and the archive's copies of those Claude lacks."""
    lister = _Lister(_fork_stamps(folders))
    found = lister.list_root(str(folders.projects), archived=False)
    if copies := lister.list_root(f"{folders.archived_copies}/projects", archived=True):
        with_claude = set(map(_name_of, found.values()))
        found |= {
            stamp: copy for stamp, copy in copies.items() if _name_of(copy) not in with_claude
        }
    return found, lister.problems


def newest_first(on_disk: Mapping[int, OnDisk]) -> list[int]:
    """Sort the stamps of listed files so that the file which was modified last comes first."""
    return sorted(on_disk, key=lambda stamp: on_disk[stamp].modified, reverse=True)


def _name_of(file: OnDisk) -> str:
    """A listed file's name without its folder, which is the same for every copy of a session."""
    return os.path.basename(file.path)


class _Lister:
    """Lists folders of transcripts, and collects a sentence about each thing that it skips."""

    def __init__(self, fork_stamps: dict[str, int]) -> None:
        self.fork_stamps = fork_stamps
        self.problems: list[str] = []

    def list_root(self, root: str, *, archived: bool) -> dict[int, OnDisk]:
        """List by stamp the transcripts in all the project folders under `root`, each once."""
        found: dict[int, OnDisk] = {}
        seen, repeated = set[str](), set[str]()
        with _opened(root, self.problems) as (_, projects):
            folders = [f"{root}/{project}" for project in projects]
        for folder in folders:
            with _opened(folder, self.problems) as (descriptor, names):
                repeated |= seen.intersection(names)
                seen.update(names)
                found |= self._list_folder(folder, descriptor, names, archived=archived)
        repeated = {name for name in repeated if name.endswith(".jsonl")}
        return _without_twins(found, repeated) if repeated else found

    def _list_folder(
        self, folder: str, descriptor: int, names: list[str], *, archived: bool
    ) -> dict[int, OnDisk]:
        """List by stamp the sessions' transcripts in one project folder, leaving out empty ones.

        A stamp changes whenever the file or its fork record does, so the cache can tell what to
        read again without opening anything.
        """
        found, fork_stamps = {}, self.fork_stamps
        for name in names:
            if not name.endswith(".jsonl") or name.startswith(("agent-", "._")):
                continue
            path = f"{folder}/{name}"
            try:
                status, path_number = os.stat(name, dir_fd=descriptor), crc32(path.encode())
            except (OSError, UnicodeError) as error:
                self.problems.append(f"Skipped a transcript in {folder}. {explain(error)}")
                continue
            if (size := status.st_size) and S_ISREG(status.st_mode):
                fork = fork_stamps.get(name, 0)
                stamp = hash((path_number, status.st_ino, size, status.st_mtime_ns, fork))
                found[stamp] = OnDisk(path, size, status.st_mtime, archived)
        return found


def _without_twins(found: dict[int, OnDisk], repeated: set[str]) -> dict[int, OnDisk]:
    """Drop each file that adds nothing to a file of the same session in another project folder.

    `repeated` holds the file names that were seen in more than one folder.
    """
    from turnback.storage.cache.twins import redundant  # slow to import, and seldom needed

    sizes_by_name: dict[str, dict[str, int]] = {}
    stamps = {}
    for stamp, file in found.items():
        if (name := _name_of(file)) in repeated:
            sizes_by_name.setdefault(name, {})[file.path] = file.size
            stamps[file.path] = stamp
    kept = dict(found)
    for sizes in sizes_by_name.values():
        if len(sizes) > 1:
            for path in redundant(sizes):
                del kept[stamps[path]]
    return kept


@contextmanager
def _opened(folder: str, problems: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Open a folder, and give its descriptor and the names in it. A missing folder is empty.

    Its files are quicker to reach by the descriptor than by path. Other errors go in `problems`.
    """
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
    """Stamp each of turnback's fork records, under the name of the transcript that it is about.

    A fork's branches depend on its record, so this is part of the transcript's own stamp.
    """
    stamps = {}
    with _opened(f"{folders.data}/forks", []) as (descriptor, names):
        for name in names:
            with suppress(OSError):
                status = os.stat(name, dir_fd=descriptor)
                transcript = f"{name.removesuffix('.json')}.jsonl"
                stamps[transcript] = hash((status.st_ino, status.st_mtime_ns))
    return stamps
