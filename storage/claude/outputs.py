"""Long tool outputs, which Claude keeps in `SESSION/tool-results/`.

A transcript holds only the path. A fork copies that path, so it needs its parent's file.
"""

import mmap
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from turnback.storage.files import is_plain_name
from turnback.storage.strings import size
from turnback.storage.transcripts.entries import Entry, ToolCall

FOLDER = "tool-results"
_NAME = re.compile(rb"/tool-results/(\w[\w.@-]*\w|\w)")
_LONGEST_ID = 200
_POINTER = re.compile(
    r"(?:<persisted-output>|Error: result \()[^\n]*\n?[^\n]*?saved to:? [^\n]*"
    r"[/\\]([\w-]+)[/\\]tool-results[/\\](\w[\w.@-]*\w)"
)
_MOST_READ = 16 * 10**6


def with_outputs(entries: list[Entry], transcript: str) -> list[Entry]:
    """The entries, with each long output in place of its preview if Claude still has it."""
    whole = list(entries)
    for at, entry in enumerate(entries):
        if isinstance(entry, ToolCall) and (pointer := _POINTER.match(entry.result[:2000])):
            session, name = pointer.groups()
            whole[at] = _with_output(entry, Path(transcript), session, name)
    return whole


def find_output(transcript: Path, session: str, name: str) -> Path | None:
    """The file in which Claude keeps a long tool output of a session, or None if it is gone.

    The path in a transcript is input, so only its last names count, and no link may lead elsewhere.
    """
    if not is_plain_name(session) or not is_plain_name(name):
        return None
    projects = transcript.parents[1].resolve()
    near = [transcript.parent / owner / FOLDER / name for owner in (session, transcript.stem)]
    for path in chain(near, projects.glob(f"*/{session}/{FOLDER}/{name}")):
        if os.path.isfile(path) and path.resolve().is_relative_to(projects):
            return path
    return None


def _with_output(call: ToolCall, transcript: Path, session: str, name: str) -> ToolCall:
    """A tool call with its saved output as its result, or unchanged if that cannot be read."""
    with suppress(OSError):
        if path := find_output(transcript, session, name):
            with path.open("rb") as file:
                text = file.read(_MOST_READ).decode(errors="replace")
            if (rest := path.stat().st_size - _MOST_READ) > 0:
                text += f"\n… and {size(rest)} more in {path}"
            return replace(call, result=text)
    return call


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
    """The files of a session's long tool outputs, in any project.

    `session` must be a plain name.
    """
    return sorted(projects.glob(f"*/{session}/{FOLDER}/*"))
