"""The store's folder as a git repository: its format, its config and its refs.

Invariant: whatever was handed to the store is reachable from a ref, so `git gc` drops none of it.
Storing something adds a pin, a ref of its own. Upkeep folds the pins into the one ref `KEPT`.
"""

import os
from contextlib import suppress
from pathlib import Path

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import private_folder, write_private

FORMAT = 2  # 1 had no refs and no packs
PINS = "refs/turnback/pins"
KEPT = "refs/turnback/kept"
FORMAT_FILE = "turnback-format"
TAKEN_OVER = "turnback-taken-over"  # written when a store of format 1 became this one
GROWTH = "turnback-growth"  # a byte long for each block that was written since the last upkeep
UPKEEP = "turnback-upkeep"  # written by the last upkeep: the growth that calls for the next
BLOCK = 4096
LEAST_GROWTH = 2**20

# Snapshots keep every permission bit and mark a nested `.git`, and a project's own `.gitmodules`
# may hold anything. None of that is damage.
_NOT_DAMAGE = "badFilemode hasDotgit gitmodulesBlob gitmodulesLarge gitmodulesMissing \
gitmodulesName gitmodulesParse gitmodulesPath gitmodulesSymlink gitmodulesUrl"
_CONFIG = (
    "[core]\n\trepositoryformatversion = 0\n\tbigFileThreshold = 32m\n"
    "\tpackedGitWindowSize = 64m\n\tpackedGitLimit = 256m\n"
    "[gc]\n\tauto = 0\n"
    "[repack]\n\twriteBitmaps = false\n"
    "[fsck]\n" + "".join(f"\t{check} = ignore\n" for check in _NOT_DAMAGE.split())
)
_PRECIOUS = "[extensions]\n\tpreciousObjects = true\n"  # git then deletes nothing


def read_format(git_dir: Path) -> int:
    """The store's format, or 0 if there is no store yet. Refuses a format that is too new."""
    marker = git_dir / FORMAT_FILE
    try:
        found = int(marker.read_bytes())
    except FileNotFoundError:
        return 0
    except ValueError as error:
        raise Failure(f"{marker} is damaged. Delete it, and it is written again.") from error
    require_version(found, FORMAT, git_dir)
    return found


def prepare(git_dir: Path) -> None:
    """Make the store, or take over an older one. No object is moved or rewritten."""
    if read_format(git_dir) == FORMAT:
        return
    # An older store's objects have no refs until the first upkeep, which is due at once.
    has_objects = any((git_dir / "objects").glob("*"))
    private_folder(git_dir / "objects")
    private_folder(git_dir / "refs")
    write_config(git_dir, precious=has_objects)
    write_private(git_dir / "HEAD", b"ref: refs/heads/none\n")
    if has_objects:
        write_private(git_dir / TAKEN_OVER, b"")
    else:
        write_private(git_dir / UPKEEP, b"%d\n" % LEAST_GROWTH, durable=False)
    write_private(git_dir / FORMAT_FILE, b"%d\n" % FORMAT)


def write_config(git_dir: Path, *, precious: bool) -> None:
    """Write the store's git config. `precious` forbids git to delete any object."""
    write_private(git_dir / "config", (_CONFIG + (_PRECIOUS if precious else "")).encode())


def pin(git_dir: Path, name: str) -> bool:
    """Keep an object from `git gc` by a ref of its own. Returns whether the ref is new.

    The time of the ref's file tells upkeep when the object was last used.
    """
    path = f"{git_dir}/{PINS}/{name}"
    try:
        os.utime(path)
    except FileNotFoundError:
        # git takes no file with a leading dot for a ref, so it never sees half of one.
        write_private(Path(path), f"{name}\n".encode(), durable=False)
        return True
    return False


def pins(git_dir: Path) -> dict[str, int]:
    """Each pinned object, with the time of its last use in nanoseconds."""
    found = {}
    with suppress(FileNotFoundError):
        for entry in os.scandir(git_dir / PINS):
            with suppress(FileNotFoundError):
                found[entry.name] = entry.stat().st_mtime_ns
    return found


def note_growth(git_dir: Path, blocks: int) -> None:
    """Add to the count of disk blocks written since the last upkeep, which makes the next due.

    The count is a file's length, so hooks can add to it at once with no lock.
    """
    descriptor = os.open(f"{git_dir}/{GROWTH}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        os.write(descriptor, b"." * blocks)
    finally:
        os.close(descriptor)
