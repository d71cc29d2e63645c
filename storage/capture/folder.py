"""What one snapshot sees of one folder, and what has to be asked about it."""

import os
import stat
from contextlib import suppress

from turnback.storage.capture.stat_cache import Known
from turnback.storage.snapshots.state import LeftOut, is_repository_name


class Folder:
    """`statuses` is None if nothing in it changed. `gap` says why it could not be listed."""

    __slots__ = ("gap", "known", "new_rules", "now", "prefix", "statuses")

    def __init__(self, prefix: str, known: Known, new_rules: bool) -> None:
        self.prefix = prefix
        self.known = self.now = known
        self.new_rules = new_rules
        self.statuses: list[os.stat_result] | None = None
        self.gap: LeftOut | None = None

    def unjudged(self) -> list[str]:
        """Names that git must be asked about: new ones, and those that may be of another kind."""
        known, now = self.known, self.now
        last_seen = {} if self.new_rules else dict(zip(known.names, known.signatures, strict=True))
        was_folder, was_ignored = set(known.folders), set(known.ignored)
        entries = zip(now.names, self.statuses or (), now.signatures, strict=True)
        return [
            name
            for name, status, signature in entries
            if (
                name not in last_seen
                or (
                    last_seen[name] != signature
                    if name in was_ignored
                    else stat.S_ISDIR(status.st_mode) != (name in was_folder)
                )
            )
            and not is_repository_name(name)
        ]


def gitignore_of(known: Known) -> int | None:
    """The signature of a folder's ignore file."""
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
    """git takes an ignore file that it cannot read for an empty one, and would let secrets in."""
    rules = f"{path}/.gitignore"
    if os.path.isfile(rules) and not os.path.islink(rules):
        os.close(os.open(rules, os.O_RDONLY))
