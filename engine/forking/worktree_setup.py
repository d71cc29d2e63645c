"""What a worktree gets beyond its recorded files, so that the project runs there."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from turnback.engine.files.ignored import ignored_now
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.carried_rules import LOCAL_SETTINGS, carry_rules
from turnback.storage.claude.in_copy import rules_lacking_in_copy, settings_for_copy
from turnback.storage.copies.contents import Contents
from turnback.storage.copies.placing import Placing
from turnback.storage.copies.repository import keep_from_git
from turnback.storage.copies.writing import Written, write_copy
from turnback.storage.dependencies.environment import variables_for
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import renaming_for
from turnback.storage.dependencies.shell import run_shell
from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder
from turnback.storage.notices import Kind, Notice, Stored, from_stored, to_stored
from turnback.storage.progress import Doing, Progress
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.location import beside, yard_of

_NOTICES_FILE = "furnished.json"


class WorktreeSetup:
    """Fills a new or restored worktree, and collects notices of what may not work there.

    Call `write` while the worktree is being built, and `finish` once it is at its path.
    """

    def __init__(
        self, catalog: Catalog, worktree: Workspace, contents: Contents, progress: Progress
    ) -> None:
        self.claude = catalog.folders.claude
        self.config, self.worktree, self.progress = catalog.config, worktree, progress
        self.contents = contents
        neighbours = contents.neighbours_of(worktree.root)
        self.renaming = renaming_for(contents.roots, contents.pieces, worktree.root, neighbours)
        self.notices: list[Notice] = []

    def write(self, directory: str) -> None:
        """Writes the worktree's files and dependencies into the directory that it is built in."""
        _, self.notices = write_copy(
            directory, self.contents, self.renaming, self.progress, Written()
        )

    def finish(self, inside: str) -> None:
        """Adds the neighbours and Claude's rules, runs the setup command, and saves the notices.

        `inside` is the session's directory, from the top of the project. A setup command that fails
        leaves the worktree as it is, with a notice.
        """
        path, origin = self.worktree.root, self.contents.origin
        pulse = partial(self.progress, Doing("setting up"))
        if yard := yard_of(path):
            placing = Placing(path, yard, origin, self.renaming, pulse)
            self.notices += placing.add_missing(self.contents.neighbours)
        self.notices += _give_rules(self.claude, path, origin, inside)
        variables, reaching = variables_for(path, self.renaming, self.worktree.folder / "finders")
        self.notices += reaching
        if setup := self.config.worktree.setup:
            variables["TURNBACK_ORIGINAL"] = origin
            ran = run_shell(setup, path, variables, self.config.check.timeout, pulse)
            if ran.exit_code:
                how = "out of time" if ran.timed_out else f"exit {ran.exit_code}"
                last = one_line(ran.output.strip().rpartition("\n")[2], 200)
                self.notices.append(Kind.SETUP_FAILED.about(why=f"{how}: {last}".rstrip(": ")))
        with suppress(UnicodeError):
            stored = msgspec.json.encode(to_stored(self.notices))
            write_private(self.worktree.folder / _NOTICES_FILE, stored, durable=False)


def renew_rules(catalog: Catalog, worktree: Workspace, origin: str, inside: str) -> None:
    """Brings a worktree's copy of the project's `deny` and `ask` rules up to date.

    It does so only where git will not see the settings file, since otherwise that would be a change
    to adopt.
    """
    is_new = not worktree.has(LOCAL_SETTINGS) and git_folder(worktree.root)
    if is_new or ignored_now(worktree, [LOCAL_SETTINGS]):
        _give_rules(catalog.folders.claude, worktree.root, origin, inside)


def _give_rules(claude: Path, path: str, origin: str, inside: str) -> list[Notice]:
    """Writes the project's `deny` and `ask` rules into the settings of the worktree at `path`.

    They then hold for a `claude` that turnback did not start. Returns a notice if that failed.
    """
    at_home, in_copy = (os.path.normpath(os.path.join(top, inside)) for top in (origin, path))
    rules = rules_lacking_in_copy(claude, at_home, in_copy, _places(path, origin))
    if not carry_rules(path, rules):
        return [Kind.RULES_NOT_CARRIED.about(LOCAL_SETTINGS)]
    if any(rules.values()):
        keep_from_git(path, LOCAL_SETTINGS)
    return []


def _places(path: str, origin: str) -> dict[str, str]:
    """Maps the project and its neighbour folders to their copies, in and beside the worktree."""
    neighbours = beside(path, origin).items()
    return {origin: path} | {real: own for own, real in neighbours if not os.path.islink(own)}


def worktree_notices(catalog: Catalog, branch: Branch) -> list[Notice]:
    """Returns what may keep the project from running in a fork's worktree, as found at setup."""
    if worktree := catalog.worktree(branch):
        with suppress(OSError, msgspec.DecodeError):
            stored = (
                Workspace(catalog.folders.data, worktree.path).folder / _NOTICES_FILE
            ).read_bytes()
            return from_stored(msgspec.json.decode(stored, type=Stored))
    return []


def worktree_variables(catalog: Catalog, branch: Branch) -> dict[str, str]:
    """Returns what to add to an agent's environment, so that it runs its worktree's code."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return {}
    renaming = Renaming(
        _places(worktree.path, worktree.origin) | dict.fromkeys(worktree.guarded, worktree.path)
    )
    finders = Workspace(catalog.folders.data, worktree.path).folder / "finders"
    variables, _ = variables_for(worktree.path, renaming, finders)
    return variables


def worktree_settings(catalog: Catalog, branch: Branch) -> dict[str, Any]:
    """Returns the Claude settings that give a worktree its project's rules and memory."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return {}
    at_home = worktree.origin + branch.cwd.removeprefix(worktree.path)
    places = _places(worktree.path, worktree.origin)
    return settings_for_copy(catalog.folders.claude, worktree.origin, at_home, places)
