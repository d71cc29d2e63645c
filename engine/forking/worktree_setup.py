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

_TOLD = "furnished.json"


class WorktreeSetup:
    """`write` while the worktree is being built, and `finish` once it is at its path."""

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
        _, self.notices = write_copy(
            directory, self.contents, self.renaming, self.progress, Written()
        )

    def finish(self, inside: str) -> None:
        """`inside` is the session's directory, from the top of the project.

        A setup command that fails leaves the worktree as it is, with a notice.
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
            told = msgspec.json.encode(to_stored(self.notices))
            write_private(self.worktree.folder / _TOLD, told, durable=False)


def renew_rules(catalog: Catalog, worktree: Workspace, origin: str, inside: str) -> None:
    """Bring the rules for plain `claude` up to date, unless that would be a change to adopt."""
    is_new = not worktree.has(LOCAL_SETTINGS) and git_folder(worktree.root)
    if is_new or ignored_now(worktree, [LOCAL_SETTINGS]):
        _give_rules(catalog.folders.claude, worktree.root, origin, inside)


def _give_rules(claude: Path, path: str, origin: str, inside: str) -> list[Notice]:
    """Make the project's `deny` and `ask` rules hold for a `claude` that turnback did not start."""
    at_home, in_copy = (os.path.normpath(os.path.join(top, inside)) for top in (origin, path))
    rules = rules_lacking_in_copy(claude, at_home, in_copy, _places(path, origin))
    if not carry_rules(path, rules):
        return [Kind.RULES_NOT_CARRIED.about(LOCAL_SETTINGS)]
    if any(rules.values()):
        keep_from_git(path, LOCAL_SETTINGS)
    return []


def _places(path: str, origin: str) -> dict[str, str]:
    """From the project and its neighbours, to the worktree and its own."""
    neighbours = beside(path, origin).items()
    return {origin: path} | {real: own for own, real in neighbours if not os.path.islink(own)}


def worktree_notices(catalog: Catalog, branch: Branch) -> list[Notice]:
    """What was found, as its worktree was made, that may keep the project from running there."""
    if worktree := catalog.worktree(branch):
        with suppress(OSError, msgspec.DecodeError):
            told = (Workspace(catalog.folders.data, worktree.path).folder / _TOLD).read_bytes()
            return from_stored(msgspec.json.decode(told, type=Stored))
    return []


def worktree_variables(catalog: Catalog, branch: Branch) -> dict[str, str]:
    """What to add to the environment of an agent, so that it runs its worktree's code."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return {}
    renaming = Renaming(
        _places(worktree.path, worktree.origin) | dict.fromkeys(worktree.guarded, worktree.path)
    )
    finders = Workspace(catalog.folders.data, worktree.path).folder / "finders"
    return variables_for(worktree.path, renaming, finders)[0]


def worktree_settings(catalog: Catalog, branch: Branch) -> dict[str, Any]:
    """What to add to Claude's settings, so that the project's rules and memory hold there."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return {}
    at_home = worktree.origin + branch.cwd.removeprefix(worktree.path)
    places = _places(worktree.path, worktree.origin)
    return settings_for_copy(catalog.folders.claude, worktree.origin, at_home, places)
