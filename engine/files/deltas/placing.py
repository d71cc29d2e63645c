"""Mapping the paths that a turn recorded into a branch's own workspace."""

import os

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import Copy, NumberedTurn
from turnback.storage.files import is_within
from turnback.storage.forks import moved
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root

_NOWHERE = os.path.join(os.devnull, "unrecorded")  # for a session that names no directory


def workspace_of(catalog: Catalog, branch: Branch) -> Workspace:
    return Workspace(catalog.folders.data, workspace_root(branch.cwd or _NOWHERE))


class Placer:
    def __init__(self, catalog: Catalog, branch: Branch) -> None:
        self.catalog, self.branch = catalog, branch
        self.cwd = os.path.realpath(branch.cwd or _NOWHERE)
        self.workspace = workspace_of(catalog, branch)
        self._claude = os.path.realpath(catalog.folders.claude)
        self._roots: dict[str, str] = {}

    def ran_here(self, turn: NumberedTurn) -> bool:
        return self._root_of(turn.original.home) == self.workspace.root

    def is_claudes(self, path: str) -> bool:
        """Plans and memory in Claude's own folder are part of the conversation, not of the work."""
        return is_within(path, self._claude)

    def place(self, path: str, copy: Copy) -> str:
        """A recorded path, relative to this workspace if it has a place there."""
        moves = self.catalog.moves
        home = moved(moves, copy.home)
        path = os.path.normpath(moved(moves, os.path.join(copy.turn.cwd or copy.home, path)))
        if home and is_within(path, home):
            path = os.path.realpath(home) + path[len(home) :]
        root = self.workspace.root
        if home and not is_within(path, root) and self._root_of(copy.home) != root:
            mapped = os.path.normpath(
                os.path.join(self.cwd, os.path.relpath(path, os.path.realpath(home)))
            )
            path = mapped if is_within(mapped, root) else path
        if not is_within(path, root):  # show where an outside path really leads
            path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return self.workspace.relative(path)

    def _root_of(self, directory: str) -> str:
        if directory not in self._roots:
            self._roots[directory] = workspace_root(moved(self.catalog.moves, directory))
        return self._roots[directory]
