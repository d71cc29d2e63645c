"""How much a snapshot takes on."""

from typing import NamedTuple


class Limits(NamedTuple):
    max_file_mb: float = 20  # a larger file is left out
    max_files: int = 100_000  # with more files, or more bytes, there is no snapshot
    max_total_mb: int = 2000
