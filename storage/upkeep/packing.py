"""Putting needed objects in a pack, and deleting the files that are then of no use."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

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
    """Have git index each unreadable pack again, as after a kill between writing pack and index."""
    store.packs.refresh()
    if not has_git():
        return
    temporary = Path(store.packs.folder, "tmp_mended.idx")
    for pack in store.packs.unreadable:
        temporary.unlink(missing_ok=True)
        arguments = ["-c", "pack.writeReverseIndex=false", "index-pack", "-o", str(temporary), pack]
        if not git([f"--git-dir={store.git_dir}", *arguments], "/", check=False).returncode:
            temporary.chmod(0o600)
            sync_all([temporary])
            temporary.replace(Path(pack).with_suffix(".idx"))


class _PackUse(NamedTuple):
    """How many bytes a pack takes, and how many of them are in objects that nothing needs."""

    path: str
    size: int
    waste: int

    def is_worth_rewriting(self, *, thorough: bool) -> bool:
        """Whether the pack is small enough to merge anyway, or wastes too much to stay."""
        tolerated = 0 if thorough else _TOLERATED_WASTE
        return self.size < _SMALL_PACK or self.waste > tolerated * self.size


class Inventory:
    """The objects in the store at one moment, with their size on disk. Later ones are let be."""

    def __init__(self, store: ObjectStore) -> None:
        """List the store's loose objects, its packed ones, and its temporary files."""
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
        self._replaced: list[str] = []  # the packs that `sweep` is to delete

    @property
    def size(self) -> int:
        """The bytes that all copies of the listed objects take on disk."""
        return sum(sum(sizes.values()) for sizes in (self.loose, *self.packs.values()))

    def repack(self, held: ReferenceCounts, *, thorough: bool) -> None:
        """Write one new pack of the needed objects that are loose or in small or wasteful packs.

        This deletes nothing, so hooks can go on recording meanwhile. `sweep` does the deleting.
        """
        uses = [self._use_of(path, held) for path in self.packs]
        self._replaced = [use.path for use in uses if use.waste == use.size]
        merged = [use for use in uses if use.is_worth_rewriting(thorough=thorough)]
        loose = self.loose.keys() & held.counts.keys()
        if has_git() and _would_gain(loose, merged):
            self._merge(loose, [use.path for use in merged], held)

    def _use_of(self, pack: str, held: ReferenceCounts) -> _PackUse:
        """The size of a pack, and how much of it no held object takes."""
        sizes = self.packs[pack]
        waste = sum(size for name, size in sizes.items() if name not in held)
        return _PackUse(pack, sum(sizes.values()), waste)

    def _merge(self, loose: set[str], packs: list[str], held: ReferenceCounts) -> None:
        """Pack loose objects together with the held ones of `packs`. Damaged ones are left out."""
        names = loose.union(*(self.packs[path].keys() & held.counts.keys() for path in packs))
        # git checks what it copies from a pack, but not that a loose object has the right bytes.
        self.note_unsound(loose)
        try:
            self._pack(names - self.unsound, held)
        except Failure:
            self.note_unsound(names)
            self._pack(names - self.unsound, held)
        self._replaced = packs

    def note_unsound(self, names: Iterable[str]) -> None:
        """Read each of these objects whole, and add the damaged ones to `unsound`."""
        self.unsound |= {name for name in names if not self.store.is_sound(name)}

    def sweep(self, held: ReferenceCounts) -> None:
        """Delete what is not held or is packed anew. Call it while nothing else writes."""
        for path in self._replaced:
            with suppress(LostObject):  # a pack stays if it has a needed object that is damaged
                self._delete_pack(path, held)
        self.store.packs.refresh()
        for name in self.loose:
            if name not in held or name in self._packed:
                self.store.discard(name)
        self._delete_leftovers()

    def _delete_pack(self, path: str, held: ReferenceCounts) -> None:
        """Delete a replaced pack, after saving what came to be needed of it since the packing."""
        for name in (self.packs[path].keys() & held.counts.keys()) - self._packed:
            self.store.loosen(name)
        os.unlink(path)
        for beside in Path(path).parent.glob(f"{Path(path).stem}.*"):
            beside.unlink()

    def _delete_leftovers(self) -> None:
        """Delete the temporary files of killed processes, and empty folders of loose objects."""
        for file in self._temporary:
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    file.unlink()
        for folder in self._objects.glob("??"):
            with suppress(OSError):  # unless it is empty
                folder.rmdir()

    def _pack(self, names: set[str], held: ReferenceCounts) -> None:
        """Have git write these objects into a new pack, sync it, and note what it holds."""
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


def _would_gain(loose: set[str], merged: list[_PackUse]) -> bool:
    """Whether a new pack would be any better than these loose objects and packs as they are."""
    return bool(loose) or len(merged) > 1 or any(use.waste for use in merged)
