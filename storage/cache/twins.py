"""One session in several project folders, as when a project's folder was copied or linked."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from turnback.storage.transcripts.lines import open_transcript, read_records
from turnback.storage.transcripts.outline import is_filed_under
from turnback.storage.transcripts.records import details_of

_COMPARED = 2**14  # bytes, at each end of the shorter file
_FIRST_RECORDS = 20


def redundant(sizes: dict[str, int]) -> Iterator[str]:
    """Of the files of one session, with their sizes, yield those that another holds in full.

    Files that went separate ways are both needed. Of equal ones, the one that Claude would use
    stays.
    """
    kept: list[str] = []
    for path in sorted(sizes, key=lambda path: (-sizes[path], not _is_at_home(path), path)):
        if any(_begins_with(longer, path, sizes[path]) for longer in kept):
            yield path
        else:
            kept.append(path)


def _begins_with(longer: str, shorter: str, size: int) -> bool:
    """Whether one transcript begins with all `size` bytes of another, judged by their two ends.

    Records carry random ids, so files that parted cannot agree again further on.
    """
    length = min(size, _COMPARED)
    with suppress(OSError), open(longer, "rb") as one, open(shorter, "rb") as other:
        return all(
            os.pread(one.fileno(), length, at) == os.pread(other.fileno(), length, at)
            for at in (0, size - length)
        )
    return False


def _is_at_home(path: str) -> bool:
    """Whether a transcript lies in the project folder of the directory where its session began."""
    with suppress(OSError), open_transcript(path) as file:
        for *_, data in islice(read_records(file), _FIRST_RECORDS):
            if cwd := details_of(data).cwd:
                return is_filed_under(cwd, path)
    return False
