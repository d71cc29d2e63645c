"""What a worktree gets beyond its recorded files, so that the project runs there."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import msgspec

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.capture.walk import Progress
from turnback.storage.dependencies.copying import clone
from turnback.storage.dependencies.environment import variables_for
from turnback.storage.dependencies.finding import find_pieces, without_pieces
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.dependencies.repointing import renaming_for, repoint
from turnback.storage.dependencies.shell import run_shell
from turnback.storage.errors import Failure, explain
from turnback.storage.files import write_private
from turnback.storage.git.repository import shared_git_folder
from turnback.storage.notices import Kind, Notice, Stored, from_stored, to_stored
from turnback.storage.snapshots.state import State
from turnback.storage.text import one_line
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.directories import fill, remove_tree

_TOLD = "furnished.json"


class Furnishing:
    """`write` while the worktree is being built, and `set_up` once it is at its path."""

    def __init__(
        self,
        catalog: Catalog,
        worktree: Workspace,
        roots: tuple[str, ...],  # where dependencies come from; the original is last
        listing: Mapping[str, State],
        progress: Progress,
    ) -> None:
        self.config, self.worktree, self.progress = catalog.config, worktree, progress
        self.origin, roots = roots[-1], tuple(dict.fromkeys(roots))
        sources = [Workspace(worktree.data, root) for root in roots]
        self.pieces = find_pieces(sources, listing, self.config.worktree.copy)
        self.files = without_pieces(listing, self.pieces)
        self.renaming = renaming_for(roots, self.pieces, worktree.root)
        self.notices: list[Notice] = []

    def write(self, directory: str) -> None:
        fill(self.worktree.store, self.files, directory, self.progress)
        for done, piece in enumerate(self.pieces):
            target = os.path.join(directory, piece.path)
            try:
                if piece.source:
                    clone(piece.source, target, partial(self.progress, done, len(self.pieces)))
                self.notices += repoint(piece, directory, self.renaming)
            except (OSError, Failure) as error:  # the fork is of use without it
                if not piece.source:
                    raise
                remove_tree(target)
                self.notices.append(Kind.NOT_COPIED.about(piece.path, why=explain(error)))
        # They are the project's own files, so here they stay as they were recorded.
        links = (path for path, state in self.files.items() if state.kind == "link")
        targets = {
            link: os.fsdecode(self.worktree.store.get(self.files[link].blob)) for link in links
        }
        held = tuple(f"{piece.path}/" for piece in self.pieces)
        back = [link for link, to in targets.items() if self.renaming.text(to) != to]
        if back := [link for link in back if not link.startswith(held)]:
            self.notices.append(Kind.NAMES_ORIGINAL.about(*back))

    def set_up(self) -> None:
        """A setup command that fails leaves the worktree as it is, with a notice."""
        variables, reaching = variables_for(self.renaming, self.worktree.folder / "finders")
        self.notices += reaching
        if (shared := shared_git_folder(self.origin)) and (shared / "git-crypt").is_dir():
            why = "git-crypt has no key for it until you run `git-crypt unlock` there"
            self.notices.append(Kind.GIT_FAILS.about(why=why))
        if setup := self.config.worktree.setup:
            variables["TURNBACK_ORIGINAL"] = self.origin
            pulse = partial(self.progress, 0, 1)
            ran = run_shell(setup, self.worktree.root, variables, self.config.check.timeout, pulse)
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
    return variables_for(
        renaming, Workspace(catalog.folders.data, worktree.path).folder / "finders"
    )[0]
