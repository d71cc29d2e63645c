"""Giving a copy its own neighbours, so that work in it cannot change the real ones.

The yard has a record of when each folder was placed. It lets the next check bring only what
differs, and tells whether a worktree's neighbour has been worked in.
"""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec

from turnback.storage.copies.repository import give_repository
from turnback.storage.dependencies.copying import (
    Pulse,
    clone,
    git_pointers_in,
    mend,
    moment,
    touched_since,
)
from turnback.storage.dependencies.finding import Piece
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import repoint
from turnback.storage.errors import Failure, explain
from turnback.storage.files import is_within, write_private
from turnback.storage.git.repository import read_head
from turnback.storage.notices import Kind, Notice
from turnback.storage.removing import remove_tree
from turnback.storage.snapshots.rebuildable import MadeBy, dependency_kind, is_rebuildable, made_by

RECORD = ".neighbours"
MOST_BYTES = 2 * 10**9  # of one folder


class Placed(msgspec.Struct):
    """When and from where a neighbouring folder was copied beside a copy of the project."""

    source: str
    read_at: int  # the source was read after this moment
    written_at: int  # and its copy was written before this one
    commit: str  # that the copied folder's git was on


def read_placed(yard: str) -> dict[str, Placed]:
    """The record of each folder that was copied into a yard, by its path there."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(Path(yard, RECORD).read_bytes(), type=dict[str, Placed])
    return {}


def was_worked_in(folder: str, placed: Placed) -> bool:
    """Whether a copied neighbour has new commits, or changes beyond dependencies and caches."""
    if read_head(folder).commit != placed.commit:
        return True
    (touched,) = touched_since([(folder, placed.written_at)])
    for path in (name.lstrip("/") for name in touched):
        if is_within(path, ".git") or is_rebuildable(folder, path):
            continue
        # A folder is touched by any cache that appears in it, so its files are what tells.
        if not os.path.isdir(os.path.join(folder, path)):
            return True
    return False


class Placing:
    """Places the neighbours of one copy. `renaming` knows where each of them goes."""

    def __init__(self, copy: str, yard: str, origin: str, renaming: Renaming, pulse: Pulse) -> None:
        self.copy, self.yard, self.origin = copy, yard, origin
        self.renaming, self.pulse = renaming, pulse
        self.placed = read_placed(yard)

    def add_missing(self, neighbours: list[str]) -> list[Notice]:
        """Give a worktree the neighbours that it lacks, and return a notice for each that fails.

        One that is there already may hold work, and stays.
        """
        notices = []
        for name in neighbours:
            if os.path.islink(place := self._place_of(name)) and self._may_write(place):
                os.unlink(place)  # earlier releases linked a folder
            if not os.path.lexists(place):
                notices += self._place(name)
        return notices

    def renew(self, neighbours: list[str]) -> list[Notice]:
        """Bring the neighbours of a check's copy up to date, with a notice for each that fails.

        The yard ends up with the copy, today's neighbours, and nothing else.
        """
        places = {self._place_of(name) for name in neighbours}
        folders = places & {os.path.join(self.yard, path) for path in self.placed}
        _sweep(self.yard, {self.copy, *folders})
        return [notice for name in neighbours for notice in self._place(name)]

    def _place_of(self, name: str) -> str:
        """The absolute path at which a neighbour such as "../common" lies beside the copy."""
        return os.path.normpath(f"{self.copy}/{name}")

    def _may_write(self, place: str) -> bool:
        """Whether a path lies in the yard and outside the copy, with no link on the way to it."""
        above = os.path.dirname(place)
        is_in_yard = os.path.realpath(above) == above and is_within(above, self.yard)
        return is_in_yard and not is_within(place, self.copy)

    def _place(self, name: str) -> list[Notice]:
        """Copy one neighbour beside the copy, whole or not at all. Returns a notice if that fails.

        A neighbour that only leads back into the project becomes a link to the copy.
        """
        place, real = self._place_of(name), os.path.realpath(f"{self.origin}/{name}")
        if not self._may_write(place):
            return []
        is_whole = False
        try:
            os.makedirs(os.path.dirname(place), exist_ok=True)
            if is_within(real, self.origin):
                os.symlink(self.copy + real.removeprefix(self.origin), place)
            elif os.path.isdir(real):
                self._place_folder(real, place)
            else:
                remove_tree(place)
                clone(real, place, self.pulse)
            is_whole = True
        except (OSError, Failure) as error:
            return [Kind.NEIGHBOUR_MISSING.about(name, why=explain(error))]
        finally:
            if not is_whole:
                remove_tree(place)
        return []

    def _place_folder(self, real: str, place: str) -> None:
        """Copy a neighbouring folder, or what differs of it, with its own git, and note when."""
        if is_within(self.yard, real):
            raise Failure("It holds turnback's own copies.")
        names = _worth_copying(real)
        if _size(real, names) > MOST_BYTES:
            raise Failure(f"It is over {MOST_BYTES // 10**9} GB.")
        path, read_at = os.path.relpath(place, self.yard), moment(self.yard)
        earlier = self.placed.pop(path, None)
        if earlier is None or earlier.source != real:
            remove_tree(place)
        os.makedirs(place, exist_ok=True)
        _sweep(place, {os.path.join(place, name) for name in names})
        for name in names:
            self._bring(os.path.join(real, name), place, earlier)
        give_repository(place, real, "", self.renaming)
        self.placed[path] = Placed(real, read_at, moment(self.yard), read_head(place).commit)
        with suppress(UnicodeError):  # with a name that is no UTF-8, it is copied anew each time
            write_private(Path(self.yard, RECORD), msgspec.json.encode(self.placed), durable=False)

    def _bring(self, source: str, folder: str, earlier: Placed | None) -> None:
        """Copy one entry of a neighbour, or what differs of it, and point it at the copies."""
        name = os.path.basename(source)
        target = os.path.join(folder, name)
        self.pulse()
        if earlier and os.path.lexists(target):
            questions = [(source, earlier.read_at), (target, earlier.written_at)]
            in_source, in_copy = touched_since(questions)
            if not (in_source or in_copy):
                return
            mend(source, target, in_source | in_copy, self.pulse)
        else:
            clone(source, target, self.pulse)
        for pointer in git_pointers_in(target):
            os.unlink(pointer)
        repoint(Piece(name, source, dependency_kind(source) or "plain"), folder, self.renaming)


def _worth_copying(folder: str) -> list[str]:
    """The names in a folder, less its repository and its caches."""
    names = set(os.listdir(folder)) - {".git"}
    return sorted(name for name in names if made_by(f"{folder}/{name}") != MadeBy.CACHE)


def _size(folder: str, names: list[str]) -> int:
    """The bytes that these entries of a folder take on disk together, as `du` counts them."""
    said = subprocess.run(["du", "-skc", "--", *names], cwd=folder, capture_output=True).stdout
    total = re.search(rb"(\d+)\t.*\n\Z", said)
    return int(total[1]) * 1024 if names and total else 0


def _sweep(folder: str, kept: set[str]) -> None:
    """Remove all in a folder but these paths and the folders on the way to them."""
    for entry in list(os.scandir(folder)):
        is_on_the_way = any(is_within(path, entry.path) for path in kept)
        if entry.is_symlink() or not is_on_the_way:
            remove_tree(entry.path)
        elif entry.path not in kept and entry.is_dir():
            _sweep(entry.path, kept)
