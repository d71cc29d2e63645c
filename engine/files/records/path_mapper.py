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


def _absolute(directory: str) -> str:
    """Makes a directory from a transcript safe to look up, by returning it as an absolute path.

    One that is empty, or is another system's, must not be taken from the current directory. It is
    put under a folder that cannot exist.
    """
    return os.path.join(_NOWHERE, directory).rstrip("/") or "/"


def workspace_of(catalog: Catalog, branch: Branch) -> Workspace:
    """The workspace that a branch works in: its directory's git top level, or that directory."""
    return workspace_at(catalog, branch.cwd)


def workspace_at(catalog: Catalog, directory: str) -> Workspace:
    """The workspace that holds a directory which a transcript names."""
    return Workspace(catalog.folders.data, workspace_root(_absolute(directory)))


def branches_in(catalog: Catalog, workspace: Workspace, since: float = 0) -> list[Branch]:
    """The branches that work in a workspace and are running, or were active at or after `since`."""
    recent = [b for b in catalog.branches.values() if b.updated >= since or b.status == "running"]
    directories = {branch.cwd for branch in recent if branch.cwd}
    here = {directory for directory in directories if _belongs_to(workspace, directory)}
    return [branch for branch in recent if branch.cwd in here]


def _belongs_to(workspace: Workspace, directory: str) -> bool:
    """Whether a session's directory is in this workspace, and not in another nested inside it.

    The names are compared first, which spares most directories a look at the disk.
    """
    path = _absolute(directory)
    return is_within(fold(path), fold(workspace.root)) and workspace_root(path) == workspace.root


class PathMapper:
    """Maps the paths that a branch's turns recorded to where those files are in its workspace.

    They differ if the project has moved, if a fork in a worktree inherited the turn, or if a tool
    was given another spelling than the disk's.
    """

    def __init__(self, catalog: Catalog, branch: Branch) -> None:
        """Finds a branch's workspace, into which the paths of its turns will be mapped."""
        self.catalog, self.branch = catalog, branch
        self.cwd = true_path(_absolute(branch.cwd))
        self.workspace = workspace_of(catalog, branch)
        self._claude = os.path.realpath(catalog.folders.claude)
        self._true_path = cache(true_path)
        self._moves_since = cache(lambda since: catalog.places(branch, since))
        self._roots: dict[str, str] = {}

    @cached_property
    def journal(self) -> Journal:
        """The journal of the branch's workspace, read once.

        `place` needs it to spell a file that is gone. `BranchFiles` inherits it, so that its ledger
        and its paths rest on one reading.
        """
        return Journal(self.workspace)

    def ran_here(self, turn: NumberedTurn) -> bool:
        """Whether a turn ran in this branch's workspace, even if the project has moved since.

        An inherited turn may not have, as when the branch is a fork with a worktree of its own.
        """
        return self.current_root_of(turn) == self.workspace.root

    def current_root_of(self, turn: NumberedTurn) -> str:
        """The root of the workspace that a turn ran in. If the project has moved, its new root."""
        return self._root_of(turn.original.home)

    def is_claudes(self, path: str) -> bool:
        """Whether a path lies in Claude's own folder.

        The plans and memory there are part of the conversation and not of the work, so records
        leave them out.
        """
        return is_within(path, self._claude)

    def place(self, path: str, filed: FiledTurn) -> str:
        """Maps a path that a tool was given into this branch's workspace, as the disk spells it.

        `filed` is the turn that gave the path, as a session's transcript holds it. On a disk that
        ignores case, `readme.md` and `README.md` must come out as one path.
        """
        placed = self.workspace.respell(self.place_exactly(path, filed))
        if not self._ignores_case:
            return placed
        # Once undone, the file may be gone, and only the journal knows what it was called.
        root, marked = self.workspace.root, self.journal.marked(filed.turn.key)
        return next((name for name in marked if are_one_name(root, name, placed)), placed)

    @cached_property
    def _ignores_case(self) -> bool:
        """Whether the workspace's disk takes names that differ only in case for one file."""
        return ignores_case(self.workspace.root)

    def place_exactly(self, path: str, filed: FiledTurn) -> str:
        """Maps a path that a turn recorded into this branch's workspace, keeping its spelling.

        It follows the project's moves since the turn. A file of a turn that ran in another
        workspace, such as a fork's parent, becomes the same file here. The result is relative to
        the workspace, or absolute if it has no place there.
        """
        root = self.workspace.root
        session_directory = moved(self._moves_since(0), filed.home)
        recorded = os.path.join(filed.turn.cwd or session_directory, path)
        today = os.path.normpath(moved(self._moves_since(filed.turn.started), recorded))
        if session_directory and is_within(today, session_directory):
            today = self._true_path(session_directory) + today[len(session_directory) :]
        today = self._spelled_from(root, today)
        if session_directory and not is_within(today, root) and self._root_of(filed.home) != root:
            today = self._counterpart_here(today, self._true_path(session_directory))
        if not is_within(today, root):  # show where an outside path really leads
            today = os.path.join(true_path(os.path.dirname(today)), os.path.basename(today))
        return self.workspace.relative(today)

    def _counterpart_here(self, path: str, ran_in: str) -> str:
        """Maps a path of a turn that ran in a directory of another workspace to the same file here.

        If the turn ran in `/app` and this branch works in `/fork`, `/app/a.py` becomes
        `/fork/a.py`. If that leads out of the workspace, the path is returned as it is.
        """
        relative = os.path.relpath(self._spelled_from(ran_in, path), ran_in)
        mapped = os.path.normpath(os.path.join(self.cwd, relative))
        return mapped if is_within(mapped, self.workspace.root) else path

    def _spelled_from(self, folder: str, path: str) -> str:
        """Respells the start of a path as `folder`, if the disk takes the two for one folder.

        Where case is ignored, `/Work/app/a.py` so becomes `/work/app/a.py`, and is seen to lie in
        `/work/app`. Any other path is returned as it is.
        """
        if is_within(path, folder) or not is_within(fold(path), fold(folder)):
            return path
        names, depth = path.split("/"), folder.count("/") + 1
        is_same = self.workspace.respell("/".join(names[:depth])) == folder
        return "/".join([folder, *names[depth:]]) if is_same else path

    def _root_of(self, directory: str) -> str:
        """The root of the workspace that holds a recorded directory today, after any moves."""
        if directory not in self._roots:
            today = moved(self._moves_since(0), directory)
            self._roots[directory] = workspace_root(_absolute(today))
        return self._roots[directory]
