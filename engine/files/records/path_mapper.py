"""Mapping the paths that a turn recorded into a branch's own workspace."""

import os
from functools import cache, cached_property

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import FiledTurn, NumberedTurn
from turnback.storage.files import is_within
from turnback.storage.moved_paths import moved
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.spelling import are_one_name, fold, ignores_case, true_path

_NOWHERE = os.path.join(os.devnull, "unrecorded")


def _placed(directory: str) -> str:
    """One that is missing, or is another system's, must not be taken from the current directory."""
    return os.path.join(_NOWHERE, directory).rstrip("/") or "/"


def workspace_of(catalog: Catalog, branch: Branch) -> Workspace:
    return workspace_at(catalog, branch.cwd)


def workspace_at(catalog: Catalog, directory: str) -> Workspace:
    """The one that holds a directory which a transcript names."""
    return Workspace(catalog.folders.data, workspace_root(_placed(directory)))


def branches_in(catalog: Catalog, workspace: Workspace, since: float = 0) -> list[Branch]:
    recent = [b for b in catalog.branches.values() if b.updated >= since or b.status == "running"]
    placed = {cwd: _placed(cwd) for cwd in {branch.cwd for branch in recent} if cwd}
    inside = (cwd for cwd in placed if is_within(fold(placed[cwd]), fold(workspace.root)))
    here = {cwd for cwd in inside if workspace_root(placed[cwd]) == workspace.root}
    return [branch for branch in recent if branch.cwd in here]


class PathMapper:
    def __init__(self, catalog: Catalog, branch: Branch) -> None:
        self.catalog, self.branch = catalog, branch
        self.cwd = true_path(_placed(branch.cwd))
        self.workspace = workspace_of(catalog, branch)
        self._claude = os.path.realpath(catalog.folders.claude)
        self._true_path = cache(true_path)
        self._places = cache(lambda since: catalog.places(branch, since))
        self._roots: dict[str, str] = {}

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.workspace)

    def ran_here(self, turn: NumberedTurn) -> bool:
        return self.root_where(turn) == self.workspace.root

    def root_where(self, turn: NumberedTurn) -> str:
        """The root of the workspace that a turn ran in, wherever that has moved since."""
        return self._root_of(turn.original.home)

    def is_claudes(self, path: str) -> bool:
        """Plans and memory in Claude's own folder are part of the conversation, not of the work."""
        return is_within(path, self._claude)

    def place(self, path: str, copy: FiledTurn) -> str:
        """The path of the file that a tool was given, whose spelling may not be the disk's."""
        placed = self.workspace.respell(self.place_exactly(path, copy))
        if not self._ignores_case:
            return placed
        # Once undone, the file may be gone, and only the journal knows what it was called.
        root, marked = self.workspace.root, self.journal.marked(copy.turn.key)
        return next((name for name in marked if are_one_name(root, name, placed)), placed)

    @cached_property
    def _ignores_case(self) -> bool:
        return ignores_case(self.workspace.root)

    def place_exactly(self, path: str, copy: FiledTurn) -> str:
        """A recorded path, relative to this workspace if it has a place there."""
        home = moved(self._places(0), copy.home)
        path = os.path.join(copy.turn.cwd or home, path)
        path = os.path.normpath(moved(self._places(copy.turn.started), path))
        real_home, root = home and self._true_path(home), self.workspace.root
        if home and is_within(path, home):
            path = real_home + path[len(home) :]
        path = self._spelled_from(root, path)
        if home and not is_within(path, root) and self._root_of(copy.home) != root:
            inside = os.path.relpath(self._spelled_from(real_home, path), real_home)
            mapped = os.path.normpath(os.path.join(self.cwd, inside))
            path = mapped if is_within(mapped, root) else path
        if not is_within(path, root):  # show where an outside path really leads
            path = os.path.join(true_path(os.path.dirname(path)), os.path.basename(path))
        return self.workspace.relative(path)

    def _spelled_from(self, folder: str, path: str) -> str:
        """If a path begins with another spelling of `folder`, the same path beginning with that."""
        if is_within(path, folder) or not is_within(fold(path), fold(folder)):
            return path
        names, depth = path.split("/"), folder.count("/") + 1
        is_same = self.workspace.respell("/".join(names[:depth])) == folder
        return "/".join([folder, *names[depth:]]) if is_same else path

    def _root_of(self, directory: str) -> str:
        if directory not in self._roots:
            self._roots[directory] = workspace_root(_placed(moved(self._places(0), directory)))
        return self._roots[directory]
