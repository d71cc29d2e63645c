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
    """A session's transcript and other files in memory, each under a name that says its place."""

    project: str  # the name of its folder under `projects`
    session: str
    # TRANSCRIPT, session/…, beside/agent-….jsonl, checkpoints/…, tasks/… and plans/….md
    parts: dict[str, bytes]
    left_out: tuple[str, ...] = ()  # paths in its folders that are links, or have unusual names


def gather(file: Path) -> Package:
    """Read a session and all its files from Claude's folder, given the path of its transcript.

    A file that cannot be read is an error, and is never left out.
    """
    parts, left_out = {TRANSCRIPT: file.read_bytes()}, []
    parts |= {f"beside/{path.name}": path.read_bytes() for path in flat_subagent_files(file)}
    for kind, folder in _folders(file).items():
        if kind == "beside" or not folder.is_dir():
            continue
        for path in _files_in(folder):
            name = f"{kind}/{path.relative_to(folder)}"
            if path.is_file() and not path.is_symlink() and is_part_name(name):
                parts[name] = path.read_bytes()
            elif not path.name.startswith("."):  # those are locks, counters and temporary files
                left_out.append(str(path))
    return Package(file.parent.name, file.stem, parts, tuple(left_out))


def _files_in(folder: Path) -> Iterator[Path]:
    """Everything below a folder but its subfolders, in order. Links are not followed."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink():
            yield from _files_in(path)
        else:
            yield path


def is_part_name(name: str) -> bool:
    """Whether a name is one that a session's part may have, and so is safe to write to."""
    if name == TRANSCRIPT:
        return True
    kind, *steps = name.split("/")
    if not all(map(is_plain_name, steps)):
        return False
    match kind, steps:
        case "beside", [file]:
            return file.startswith("agent-") and file.endswith(".jsonl")
        case "plans", [file]:
            return file.endswith(".md")
        case "checkpoints" | "tasks", [_]:
            return True
        case "session", [_, *_]:
            return True
    return False


def require_safe(package: Package) -> None:
    """Refuse a package with no transcript, or with a name that leads out of its own places."""
    if not is_plain_name(package.session) or not _PROJECT.fullmatch(package.project):
        raise Refusal("The session's id or project is not a plain name. Nothing was written.")
    folders = {name[:at] for name in package.parts for at, c in enumerate(name) if c == "/"}
    for name in package.parts:
        if not is_part_name(name) or name in folders:
            raise Refusal(
                f"The path {name!r} does not belong in a session's folders. Nothing was written."
            )
    if TRANSCRIPT not in package.parts:
        raise Refusal("The session has no transcript. Nothing was written.")


def lay_out(package: Package, claude: Path, *, durable: bool = True) -> Path:
    """Write a session into a Claude folder, and return its transcript's path.

    No byte that is there is replaced. The transcript comes last, so that the session never shows
    without its parts.
    """
    require_safe(package)
    file = claude / "projects" / package.project / f"{package.session}.jsonl"
    for name in sorted(package.parts, key=lambda name: name == TRANSCRIPT):
        path, data = place_of(name, file), package.parts[name]
        is_plan = name.startswith("plans/")  # a plan of that name may be another session's
        may_replace = not is_plan and _holds_only_the_start(path, data)
        with suppress(FileExistsError):
            write_private(path, data, replace=may_replace, durable=durable or name == TRANSCRIPT)
    return file


def _holds_only_the_start(path: Path, data: bytes) -> bool:
    """Whether a file has a first part of `data`, as an empty file or an older import does."""
    return path.is_file() and path.stat().st_size < len(data) and data.startswith(path.read_bytes())


def place_of(part: str, file: Path) -> Path:
    """Where a part belongs, for the session whose transcript is `file`."""
    kind, _, rest = part.partition("/")
    if kind == "plans":  # a folder that all sessions share
        return file.parents[2] / part
    return _folders(file)[kind] / rest if rest else file


def paths_of(file: Path) -> list[Path]:
    """The files and folders that belong to the session whose transcript is `file`."""
    folders = _folders(file)
    own = [folder for kind, folder in folders.items() if kind != "beside" and os.path.isdir(folder)]
    return [file, *flat_subagent_files(file), *own]


def remove_paths(paths: list[Path]) -> None:
    """Delete these files, and these folders with all that is in them. Links are not followed."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _folders(file: Path) -> dict[str, Path]:
    """The folder for each kind of part, for the session whose transcript is `file`."""
    claude, project, session = file.parents[2], file.parent.name, file.stem
    return {
        "beside": claude / "projects" / project,
        "session": claude / "projects" / project / session,
        "checkpoints": claude / "file-history" / session,
        "tasks": claude / "tasks" / session,
    }
