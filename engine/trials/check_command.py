"""The command that a project is checked with, which is remembered from one check to the next."""

from contextlib import suppress
from pathlib import Path

from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import write_private
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace

_USUAL_COMMANDS = {"package.json": "npm test", "pyproject.toml": "pytest -q"}


def project_of(catalog: Catalog, place: Branch | Workspace) -> Workspace:
    """Returns the original workspace, which all of a project's worktree forks have in common."""
    if isinstance(place, Workspace):
        return place
    if worktree := catalog.worktree(place):
        return Workspace(catalog.folders.data, worktree.origin)
    return workspace_of(catalog, place)


def remembered_command(catalog: Catalog, place: Branch | Workspace) -> str:
    """Returns the check that last passed in a project, else the first that ran there, or ""."""
    with suppress(OSError):
        stored = project_of(catalog, place).check_command.read_bytes()
        return stored.decode(errors="surrogateescape")
    return ""


def offered_command(catalog: Catalog, place: Branch | Workspace) -> str:
    """Returns the check to suggest: the remembered one, or a guess from the project's files.

    Show it to the person before it runs.
    """
    root = Path(project_of(catalog, place).root)
    guesses = (command for name, command in _USUAL_COMMANDS.items() if (root / name).is_file())
    return remembered_command(catalog, place) or next(guesses, "")


def remember_command(catalog: Catalog, place: Branch | Workspace, command: str) -> None:
    """Saves a command as the project's check, which is offered next time."""
    if command != remembered_command(catalog, place):
        text = command.encode(errors="surrogateescape")
        write_private(project_of(catalog, place).check_command, text, durable=False)
