"""How much a snapshot takes on."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Limits(NamedTuple):
    max_file_mb: float = 20  # a larger file is left out
    max_files: int = 100_000  # with more files, or more bytes, there is no snapshot
    max_total_mb: int = 2000
    ignored_mb: float = 100  # for all the files that git ignores
    never: tuple[str, ...] = ()

    def forbids(self, path: str) -> bool:
        """Whether the config's `never` list bars a path from being stored.

        A pattern with no slash inside matches a name in any folder.
        """
        name = path.rpartition("/")[2]
        return any(
            fnmatchcase(path if "/" in pattern.rstrip("/") else name, pattern.strip("/"))
            for pattern in self.never
        )
