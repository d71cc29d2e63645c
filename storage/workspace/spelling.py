"""How a disk spells a name. A Mac's disk finds `README.md` when it is asked for `readme.md`."""

import os
import sys
import time
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from turnback.storage.errors import Refusal

_TICK_NS = 2 * 10**9  # a folder this fresh can change again and keep its times


def fold(path: str) -> str:
    """A key that is equal for spellings that a disk may take for one, by case or Unicode form."""
    if path.isascii():
        return path.lower()
    return _decomposed(_decomposed(path).casefold())


def _decomposed(text: str) -> str:
    """A name with its accents as separate characters, so that both Unicode forms compare equal."""
    return unicodedata.normalize("NFD", text)


def true_path(path: str) -> str:
    """The one name that identifies a place: links resolved, and spelled as on the disk."""
    return Speller().respell("/", os.path.realpath(path))


class _Listing(NamedTuple):
    identity: tuple[int, ...]  # the folder's inode and times, which change with its names
    spellings: dict[str, list[str]]  # its names, by their folded form


class Speller:
    """Finds how the disk spells paths. It remembers a folder's listing until the folder changes."""

    def __init__(self) -> None:
        """Begin with an empty cache of the folder listings that tell how names are spelled."""
        self._listings: dict[str, _Listing] = {}

    def respell(self, root: str, path: str) -> str:
        """Spell the existing part of a path as the disk does, which matters where it ignores case.

        The path is relative to `root`, or absolute.
        """
        folder = "" if path.startswith("/") else root.rstrip("/")
        names = path.split("/")
        for at, name in enumerate(names):
            if name:
                names[at] = self._name_in(folder, name)
                folder = f"{folder}/{names[at]}"
        return "/".join(names)

    def _name_in(self, folder: str, name: str) -> str:
        """The spelling under which a folder holds a name, or the name itself if it holds none."""
        # Where case counts, one failed look-up settles it, and no folder is listed.
        if name.isascii() and not _exists(f"{folder}/{name.swapcase()}"):
            return name
        if not _exists(f"{folder}/{name}"):
            return name
        try:
            spellings = self._listing(folder or "/").get(fold(name), [name])
        except OSError:
            return name
        return name if name in spellings else spellings[0]

    def _listing(self, folder: str) -> dict[str, list[str]]:
        """A folder's names, grouped by `fold`, to look up how the disk spells one.

        The answer is cached, unless the folder is so fresh that another change could keep its
        times.
        """
        status = os.stat(folder)
        identity = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        known = self._listings.get(folder)
        if known and known.identity == identity:
            return known.spellings
        is_settled = status.st_ctime_ns < time.time_ns() - _TICK_NS
        listing: dict[str, list[str]] = {}
        for name in os.listdir(folder):
            listing.setdefault(fold(name), []).append(name)
        if is_settled:
            self._listings[folder] = _Listing(identity, listing)
        return listing


def _exists(path: str) -> bool:
    """Whether the disk finds anything by this name, in any spelling. A broken link counts."""
    try:
        return os.access(path, os.F_OK, follow_symlinks=False)
    except ValueError:  # a transcript can name a path that no disk could hold
        return False


def are_one_name(root: str, first: str, second: str) -> bool:
    """Whether the disk of `root` takes two paths for one. Neither has to exist."""
    if fold(first) != fold(second):
        return False
    if first == second or (sys.platform == "darwin" and _decomposed(first) == _decomposed(second)):
        return True
    return ignores_case(os.path.dirname(os.path.join(root, first)))


def ignores_case(folder: str) -> bool:
    """Whether the disk that holds a folder ignores case.

    It finds that out without writing, by asking for the nearest existing name in the other case.
    """
    while True:
        try:
            names = set(os.listdir(folder))
        except OSError:
            names = set()
        for name in names:
            if name.isascii() and name.swapcase() != name:
                return name.swapcase() not in names and _exists(f"{folder}/{name.swapcase()}")
        if os.path.ismount(folder) or folder == os.path.dirname(folder):
            return False
        folder = os.path.dirname(folder)


def require_distinct(paths: Iterable[str], folder: str) -> None:
    """Refuse to check out two spellings where they would be one file, or a link and its folder."""
    spellings: dict[str, str] = {}
    for path in sorted(paths):
        first = spellings.setdefault(fold(path), path)
        if first != path and are_one_name(folder, first, path):
            raise Refusal(
                f"{first} and {path} are one name on the disk that holds {folder}, so both cannot "
                "be checked out there. Keep turnback's data on a disk that tells them apart."
            )
