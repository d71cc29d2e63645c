"""What one snapshot sees of one folder, and what has to be asked about it."""

import os
import stat
from contextlib import suppress

from turnback.storage.capture.stat_cache import Known
from turnback.storage.snapshots.state import LeftOut, is_repository_name


class Folder:
    """One folder while a snapshot is taken: what the last snapshot saw, and what this one sees."""

    __slots__ = ("gap", "known", "new_rules", "now", "prefix", "statuses")

    def __init__(self, prefix: str, known: Known, new_rules: bool) -> None:
        self.prefix = prefix  # its path with a final "/", or "" for the top
        self.known = known  # from the last snapshot
        self.now = known
        self.new_rules = new_rules  # the ignore rules that hold in it have changed
        self.statuses: list[os.stat_result] | None = None  # of `now.names`; None if none changed
        self.gap: LeftOut | None = None  # why it could not be listed

    def unjudged(self) -> list[str]:
        """The names for which git must be asked whether they are ignored.

        Those are new names, and names that may have turned from a file into a folder or back,
        since a rule such as `build/` matches only one. With new rules, they are all names.
        """
        known, now = self.known, self.now
        last_seen = {} if self.new_rules else dict(zip(known.names, known.signatures, strict=True))
        was_folder, was_ignored = set(known.folders), set(known.ignored)
        names = []
        for name, status, signature in zip(
            now.names, self.statuses or (), now.signatures, strict=True
        ):
            if name not in last_seen:
                must_ask = True
            elif name in was_ignored:  # its kind is not remembered, so any change counts
                must_ask = last_seen[name] != signature
            else:
                must_ask = stat.S_ISDIR(status.st_mode) != (name in was_folder)
            if must_ask and not is_repository_name(name):
                names.append(name)
        return names


def gitignore_of(known: Known) -> int | None:
    """The signature of a folder's `.gitignore`, by which new rules show. None if it has none."""
    has_one = ".gitignore" in known.names
    return known.signatures[known.names.index(".gitignore")] if has_one else None


def statuses_in(descriptor: int, names: list[str]) -> tuple[list[str], list[os.stat_result]]:
    """The names that are still in an open folder, and their statuses."""
    lstat = os.lstat
    with suppress(FileNotFoundError):
        return names, [lstat(name, dir_fd=descriptor) for name in names]
    found = {}
    for name in names:
        with suppress(FileNotFoundError):
            found[name] = lstat(name, dir_fd=descriptor)
    return list(found), list(found.values())


def require_readable_rules(path: str) -> None:
    """Raise OSError if a folder has a `.gitignore` that cannot be read.

    git takes such a file for an empty one, which would let secrets into the snapshot.
    """
    rules = f"{path}/.gitignore"
    if os.path.isfile(rules) and not os.path.islink(rules):
        os.close(os.open(rules, os.O_RDONLY))
