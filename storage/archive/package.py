"""A session with all that belongs to it, as named parts that can be stored or carried."""

import os
import re
import shutil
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
    # TRANSCRIPT, session/…, beside/agent-….jsonl, checkpoints/… and tasks/…
    parts: dict[str, bytes]


def gather(file: Path) -> Package:
    claude, session = file.parents[2], file.stem
    parts = {TRANSCRIPT: file.read_bytes()}
    parts |= {f"beside/{path.name}": path.read_bytes() for path in flat_subagent_files(file)}
    for kind, folder in _folders(claude, file.parent.name, session).items():
        for path in sorted(folder.rglob("*")) if kind != "beside" else ():
            name = f"{kind}/{path.relative_to(folder)}"
            if path.is_file() and not path.is_symlink() and is_part_name(name):
                parts[name] = path.read_bytes()
    return Package(file.parent.name, session, parts)


def is_part_name(name: str) -> bool:
    kind, *steps = name.split("/")
    if name == TRANSCRIPT or not steps or not all(map(is_plain_name, steps)):
        return name == TRANSCRIPT
    if kind == "beside":
        return len(steps) == 1 and steps[0].startswith("agent-") and steps[0].endswith(".jsonl")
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


def lay_out(package: Package, claude: Path) -> Path:
    """Write a package the way Claude keeps it, never over a file that is there."""
    require_safe(package)
    folders = _folders(claude, package.project, package.session)
    for name, data in package.parts.items():
        kind, _, rest = name.partition("/")
        if name != TRANSCRIPT:
            with suppress(FileExistsError):
                write_private(folders[kind] / rest, data, replace=False, durable=False)
    file = folders["beside"] / f"{package.session}.jsonl"
    if file.exists() and not file.stat().st_size:  # Claude leaves empty files behind
        file.unlink()
    with suppress(FileExistsError):  # last, so that the session never shows without its parts
        write_private(file, package.parts[TRANSCRIPT], replace=False)
    return file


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
