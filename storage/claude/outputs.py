"""Long tool outputs, which Claude keeps in `SESSION/tool-results/`.

A transcript holds only the path. A fork copies that path, so it needs its parent's file.
"""

import mmap
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

FOLDER = "tool-results"
_NAME = re.compile(rb"/tool-results/(\w[\w.@-]*\w|\w)")
_LONGEST_ID = 200


def outputs_named_in(transcripts: Iterable[str]) -> set[tuple[str, str]]:
    """The session and the file's name, for each output that the transcripts point at."""
    found = set()
    for transcript in transcripts:
        with (
            suppress(FileNotFoundError, ValueError),  # an empty file cannot be mapped
            open(transcript, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            for start, name in [(match.start(), match[1]) for match in _NAME.finditer(data)]:
                session = data[max(0, start - _LONGEST_ID) : start].rpartition(b"/")[2]
                found.add((session.decode(errors="replace"), name.decode()))
    return found


def outputs_of(projects: Path, session: str) -> list[Path]:
    """`session` must be a plain name."""
    return sorted(projects.glob(f"*/{session}/{FOLDER}/*"))
