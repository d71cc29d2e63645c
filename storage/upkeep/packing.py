"""Putting needed objects in a pack, and deleting the files that are then of no use."""

import os
import time
from contextlib import suppress
from glob import glob
from pathlib import Path

from turnback.storage.errors import Failure
from turnback.storage.files import private_folder, sync_all
from turnback.storage.git.running import git, has_git
from turnback.storage.snapshots.objects import LostObject, ObjectStore, is_name
from turnback.storage.upkeep.reference_counts import ReferenceCounts

_SMALL_PACK = 64 * 2**20  # these are merged each time, so that versions of a file meet in one
_TOLERATED_WASTE = 1 / 10  # of a larger pack, unless the upkeep is thorough
_ABANDONED_AFTER = 3600  # seconds; a temporary file this old is from a process that was killed
# Deltas are reused from pack to pack, which makes longer chains than packing all at once. At git's
# default depth of 50, a file would be stored whole twice as often.
_PACK_OBJECTS = (
    *("pack-objects", "-q", "--delta-base-offset", "--depth=150"),
    *("--threads=1", "--window-memory=256m"),
)


def disk_use(path: Path) -> int:
    """The bytes that a file or a whole folder takes on disk, as `du` counts them."""
    total, ahead = 0, [str(path)]
    while ahead:
        with suppress(OSError):
            total += os.lstat(here := ahead.pop()).st_blocks * 512
            if not os.path.islink(here):
                ahead += [entry.path for entry in os.scandir(here)]
    return total


def mend_indexes(store: ObjectStore) -> None:
    """A pack's index can be made again from the pack, as after a kill between writing the two."""
    store.packs.refresh()
    temporary = Path(store.packs.folder, "tmp_mended.idx")
    for pack in store.packs.unreadable if has_git() else ():
        temporary.unlink(missing_ok=True)
        arguments = ["-c", "pack.writeReverseIndex=false", "index-pack", "-o", str(temporary), pack]
        if not git([f"--git-dir={store.git_dir}", *arguments], "/", check=False).returncode:
            temporary.chmod(0o600)
            sync_all([temporary])
            temporary.replace(Path(pack).with_suffix(".idx"))


class Inventory:
    """The objects in the store at one moment, with their size on disk. Later ones are let be."""

    def __init__(self, store: ObjectStore) -> None:
        self.store = store
        self._objects = store.git_dir / "objects"
        self.loose: dict[str, int] = {}
        self._temporary = list(self._objects.glob("pack/tmp_*"))
        # Unlike `Path.glob`, this passes over a folder that a running upkeep has just removed.
        for path in (self._objects / name for name in glob("??/*", root_dir=self._objects)):
            if not is_name(name := path.parent.name + path.name):
                self._temporary.append(path)
                continue
            with suppress(FileNotFoundError):
                self.loose[name] = path.stat().st_blocks * 512
        store.packs.refresh()
        self.packs = {path: pack.sizes() for path, pack in store.packs.opened.items()}
        self.sizes = dict(self.loose)
        for sizes in self.packs.values():
            self.sizes |= sizes
        self.unsound: set[str] = set()
        self._packed: set[str] = set()  # what the new pack holds
        self._replaced: list[str] = []  # the packs that it takes the place of

    @property
    def size(self) -> int:
        return sum(sum(sizes.values()) for sizes in (self.loose, *self.packs.values()))

    def repack(self, held: ReferenceCounts, *, thorough: bool) -> None:
        """Add one pack. This deletes nothing, so hooks can go on recording meanwhile."""
        waste = {
            path: sum(size for name, size in sizes.items() if name not in held)
            for path, sizes in self.packs.items()
        }
        totals = {path: sum(sizes.values()) for path, sizes in self.packs.items()}
        self._replaced = [path for path in waste if waste[path] == totals[path]]
        tolerated = 0 if thorough else _TOLERATED_WASTE
        merged = [
            p for p, size in totals.items() if size < _SMALL_PACK or waste[p] > tolerated * size
        ]
        loose = self.loose.keys() & held.counts.keys()
        if not has_git() or not (loose or len(merged) > 1 or any(waste[p] for p in merged)):
            return
        names = loose.union(*(self.packs[path].keys() & held.counts.keys() for path in merged))
        # git checks what it copies from a pack, but not that a loose object has the right bytes.
        self.unsound |= {name for name in loose if not self.store.is_sound(name)}
        try:
            self._pack(names - self.unsound, held)
        except Failure:
            self.unsound |= {name for name in names if not self.store.is_sound(name)}
            self._pack(names - self.unsound, held)
        self._replaced = merged

    def sweep(self, held: ReferenceCounts) -> None:
        """Delete what is not held or is packed anew. Call it while nothing else writes."""
        for path in self._replaced:
            # These came to be needed after the packing. A pack with a damaged one stays.
            with suppress(LostObject):
                for name in (self.packs[path].keys() & held.counts.keys()) - self._packed:
                    self.store.loosen(name)
                os.unlink(path)
                for beside in Path(path).parent.glob(f"{Path(path).stem}.*"):
                    beside.unlink()
        self.store.packs.refresh()
        for name in self.loose:
            if name not in held or name in self._packed:
                self.store.discard(name)
        for file in self._temporary:
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    file.unlink()
        for folder in self._objects.glob("??"):
            with suppress(OSError):  # unless it is empty
                folder.rmdir()

    def _pack(self, names: set[str], held: ReferenceCounts) -> None:
        if not names:
            return
        folder = private_folder(self._objects / "pack")
        lines = b"".join(
            b"%s %s\n" % (name.encode(), path.replace(b"\n", b" "))
            for name, path in held.paths.items()
            if name in names
        )
        # git names a pack by its content, and would keep a damaged file that has that name already.
        prefix = f"pack-{os.urandom(4).hex()}"
        arguments = [f"--git-dir={self.store.git_dir}", *_PACK_OBJECTS, f"{folder}/{prefix}"]
        stem = f"{prefix}-{git(arguments, self.store.git_dir, lines).stdout.decode().strip()}"
        files = list(folder.glob(f"{stem}.*"))
        for file in files:
            file.chmod(0o600)
        sync_all([*files, folder, self._objects])
        self.store.packs.refresh()
        if not (pack := self.store.packs.opened.get(f"{folder}/{stem}.pack")):
            raise Failure(f"git wrote no pack that can be read in {folder}.")
        self._packed = set(pack.sizes())
