"""What a worktree gets beyond its recorded files, so that the project runs there."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.capture.walk import Progress
from turnback.storage.claude.in_copy import settings_for_copy
from turnback.storage.copies.contents import Contents
from turnback.storage.copies.neighbours import place_neighbours
from turnback.storage.copies.writing import Written, write_copy
from turnback.storage.dependencies.environment import variables_for
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import renaming_for
from turnback.storage.dependencies.shell import run_shell
from turnback.storage.files import write_private
from turnback.storage.notices import Kind, Notice, Stored, from_stored, to_stored
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.location import yard_of

_TOLD = "furnished.json"


class WorktreeSetup:
    """`write` while the worktree is being built, and `finish` once it is at its path."""

    def __init__(
        self, catalog: Catalog, worktree: Workspace, contents: Contents, progress: Progress
    ) -> None:
        self.config, self.worktree, self.progress = catalog.config, worktree, progress
        self.contents = contents
        self.renaming = renaming_for(contents.roots, contents.pieces, worktree.root)
        self.notices: list[Notice] = []

    def write(self, directory: str) -> None:
        def report(activity: str, done: int, total: int) -> None:
            self.progress(done, total)

        _, self.notices = write_copy(directory, self.contents, self.renaming, report, Written())

    def finish(self) -> None:
        """A setup command that fails leaves the worktree as it is, with a notice."""
        path, origin = self.worktree.root, self.contents.origin
        if yard := yard_of(path):
            place_neighbours(path, yard, origin, self.contents.neighbours)
        variables, reaching = variables_for(path, self.renaming, self.worktree.folder / "finders")
        self.notices += reaching
        if setup := self.config.worktree.setup:
            variables["TURNBACK_ORIGINAL"] = origin
            pulse = partial(self.progress, 0, 1)
            ran = run_shell(setup, path, variables, self.config.check.timeout, pulse)
            if ran.exit_code:
                how = "out of time" if ran.timed_out else f"exit {ran.exit_code}"
                last = one_line(ran.output.strip().rpartition("\n")[2], 200)
                self.notices.append(Kind.SETUP_FAILED.about(why=f"{how}: {last}".rstrip(": ")))
        with suppress(UnicodeError):
            told = msgspec.json.encode(to_stored(self.notices))
            write_private(self.worktree.folder / _TOLD, told, durable=False)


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
    renaming = Renaming(dict.fromkeys((worktree.origin, *worktree.guarded), worktree.path))
    finders = Workspace(catalog.folders.data, worktree.path).folder / "finders"
    return variables_for(worktree.path, renaming, finders)[0]


def worktree_settings(catalog: Catalog, branch: Branch) -> dict[str, Any]:
    """What to add to Claude's settings, so that the project's rules and memory hold there."""
    worktree = catalog.worktree(branch)
    if worktree is None:
        return {}
    at_home = worktree.origin + branch.cwd.removeprefix(worktree.path)
    return settings_for_copy(catalog.folders.claude, worktree.origin, at_home, worktree.path)
