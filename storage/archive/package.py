"""A session with all that belongs to it, as named parts that can be stored or carried."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.storage.errors import Refusal
from turnback.storage.files import is_plain_name, write_private
from turnback.storage.transcripts.subagents import flat_subagent_files

TRANSCRIPT = "transcript.jsonl"
_PROJECT = re.compile(r"[\w@-][\w@.-]{0,254}")


class Package(NamedTuple):
    project: str  # the name of its folder under `projects`
    session: str
    # TRANSCRIPT, session/…, beside/agent-….jsonl, checkpoints/…, tasks/… and plans/….md
    parts: dict[str, bytes]
    left_out: tuple[str, ...] = ()  # paths in its folders that are links, or have unusual names


def gather(file: Path) -> Package:
    """Read a session from Claude's folder. What cannot be read is an error, never left out."""
    claude, session = file.parents[2], file.stem
    parts, left_out = {TRANSCRIPT: file.read_bytes()}, []
    parts |= {f"beside/{path.name}": path.read_bytes() for path in flat_subagent_files(file)}
    for kind, folder in _folders(claude, file.parent.name, session).items():
        for path in _files_in(folder) if kind != "beside" and folder.is_dir() else ():
            name = f"{kind}/{path.relative_to(folder)}"
            if path.is_file() and not path.is_symlink() and is_part_name(name):
                parts[name] = path.read_bytes()
            elif not path.name.startswith("."):  # those are locks, counters and temporary files
                left_out.append(str(path))
    return Package(file.parent.name, session, parts, tuple(left_out))


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield from _files_in(path) if path.is_dir() and not path.is_symlink() else [path]


def is_part_name(name: str) -> bool:
    kind, *steps = name.split("/")
    if name == TRANSCRIPT or not steps or not all(map(is_plain_name, steps)):
        return name == TRANSCRIPT
    if kind == "beside":
        return len(steps) == 1 and steps[0].startswith("agent-") and steps[0].endswith(".jsonl")
    if kind == "plans":
        return len(steps) == 1 and steps[0].endswith(".md")
    return kind == "session" or (kind in ("checkpoints", "tasks") and len(steps) == 1)


def require_safe(package: Package) -> None:
    """Nothing in a package may lead out of the places that belong to its own session."""
    if not is_plain_name(package.session) or not _PROJECT.fullmatch(package.project):
        raise Refusal("The session's id or project is not a plain name. Nothing was written.")
    folders = {name[:at] for name in package.parts for at, c in enumerate(name) if c == "/"}
    for name in package.parts:
        if not is_part_name(name) or name in folders:
            raise Refusal(
                f"The path {name!r} has no place in a session's folders. Nothing was written."
            )
    if TRANSCRIPT not in package.parts:
        raise Refusal("It holds no transcript. Nothing was written.")


def lay_out(package: Package, claude: Path, *, durable: bool = True) -> Path:
    """Write a package the way Claude keeps it. No byte that is there is replaced.

    The transcript comes last, so that the session never shows without its parts.
    """
    require_safe(package)
    file = claude / "projects" / package.project / f"{package.session}.jsonl"
    for name in sorted(package.parts, key=lambda name: name == TRANSCRIPT):
        path, data = place_of(name, file), package.parts[name]
        # Such as an empty file that Claude left, or a part from an older, unfinished import.
        is_start = (
            not name.startswith("plans/")  # one of that name may be another session's
            and path.is_file()
            and path.stat().st_size < len(data)
            and data.startswith(path.read_bytes())
        )
        with suppress(FileExistsError):
            write_private(path, data, replace=is_start, durable=durable or name == TRANSCRIPT)
    return file


def place_of(part: str, file: Path) -> Path:
    """Where a part belongs, for the session whose transcript is `file`."""
    kind, _, rest = part.partition("/")
    if kind == "plans":  # a folder that all sessions share
        return file.parents[2] / part
    return _folders(file.parents[2], file.parent.name, file.stem)[kind] / rest if rest else file


def paths_of(file: Path) -> list[Path]:
    """Everything on disk that belongs to a session."""
    folders = _folders(file.parents[2], file.parent.name, file.stem)
    own = [folder for kind, folder in folders.items() if kind != "beside" and os.path.isdir(folder)]
    return [file, *flat_subagent_files(file), *own]


def remove_paths(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _folders(claude: Path, project: str, session: str) -> dict[str, Path]:
    return {
        "beside": claude / "projects" / project,
        "session": claude / "projects" / project / session,
        "checkpoints": claude / "file-history" / session,
        "tasks": claude / "tasks" / session,
    }
