"""What is remembered of a project's checks."""

from contextlib import suppress
from pathlib import Path

from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.files import write_private
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace

_USUAL_COMMANDS = {"package.json": "npm test", "pyproject.toml": "pytest -q"}


def project_of(catalog: Catalog, branch: Branch) -> Workspace:
    """The original workspace, which all of its worktree forks have in common."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return workspace_of(catalog, branch)
    return Workspace(catalog.folders.data, worktree.origin)


def remembered_command(catalog: Catalog, branch: Branch) -> str:
    """The command that was last given for the branch's project, or ""."""
    with suppress(OSError):
        return _command_file(catalog, branch).read_bytes().decode(errors="surrogateescape")
    return ""


def offered_command(catalog: Catalog, branch: Branch) -> str:
    """The remembered one, or a guess from the project's files. Show it before it runs."""
    root = Path(project_of(catalog, branch).root)
    guesses = (command for name, command in _USUAL_COMMANDS.items() if (root / name).is_file())
    return remembered_command(catalog, branch) or next(guesses, "")


def remember_command(catalog: Catalog, branch: Branch, command: str) -> None:
    if command != remembered_command(catalog, branch):
        text = command.encode(errors="surrogateescape")
        write_private(_command_file(catalog, branch), text, durable=False)


def _command_file(catalog: Catalog, branch: Branch) -> Path:
    return project_of(catalog, branch).check_command
