"""The history of a workspace: the turns of all its sessions, in the order that they ran."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from turnback.engine.files.branch_files import BranchFiles, OwnedTurn
from turnback.engine.files.index.logs import LogIndex
from turnback.engine.files.index.whose_logs import sessions_changing
from turnback.engine.files.now import catch_up
from turnback.engine.files.records.path_mapper import branches_in, workspace_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace


class ProjectHistory:
    """The turns of some sessions in one workspace.

    Its parts read the disk when they are first asked for, so ask in a thread.
    """

    def __init__(
        self, catalog: Catalog, workspace: Workspace, files: Sequence[BranchFiles], logs: LogIndex
    ) -> None:
        """Gathers the files of some branches of a workspace, with the index that they all share."""
        self.catalog, self.workspace = catalog, workspace
        self.sessions = [one.history for one in files]
        self._files = sorted(files, key=lambda one: one.branch.started)
        self._logs = logs

    @cached_property
    def turns(self) -> list[OwnedTurn]:
        """The turns that ran in this workspace, oldest first, each once however often copied."""
        return _each_once(OwnedTurn(t, files) for files in self._files for t in files.history.own)

    def turns_changing(self, path: str) -> list[OwnedTurn]:
        """The turns whose agent changed a path, with hooks or without, oldest first.

        `path` is relative to the workspace.
        """
        suspects = self.suspects(path)
        return [one for one in suspects if one.files.by_path.has_changed(one.turn, path)]

    def suspects(self, path: str) -> list[OwnedTurn]:
        """The turns during which anyone changed a path and perhaps a few more, oldest first.

        The index finds them without their records, which makes this the cheap first step.
        """
        with self._logs.saving_once():
            return _each_once(
                OwnedTurn(turn, files)
                for files in self._files
                for turn in files.by_path.suspects(path)
                if not turn.inherited
            )


class ProjectReader:
    """Reads histories of workspaces. It reads each session and the index once for all of them."""

    def __init__(self, catalog: Catalog) -> None:
        """Starts with no session loaded, and with one index of turn logs for all of them."""
        self._catalog, self._logs = catalog, LogIndex(catalog)
        self._files: dict[str, BranchFiles] = {}
        self._roots: dict[str, str] = {}

    async def of_branches(self, workspace: Workspace, branches: Sequence[Branch]) -> ProjectHistory:
        """The history of a workspace, made of the turns of only these branches.

        Each branch is loaded once, however many histories it is asked for.
        """
        catalog = self._catalog
        new = [await load_history(catalog, b) for b in branches if b.id not in self._files]
        self._files |= await reading(
            lambda: {one.branch.id: BranchFiles(catalog, one, (), self._logs) for one in new}
        )
        return ProjectHistory(catalog, workspace, [self._files[b.id] for b in branches], self._logs)

    async def of_path(self, workspace: Workspace, path: str) -> ProjectHistory:
        """The history of a workspace, with only the sessions that may have changed one path.

        The index names those, so the other sessions cost nothing.
        """
        sessions = await sessions_changing(self._catalog, self._logs, path)
        found = [branch for branch in self._catalog.branches.values() if branch.session in sessions]
        here = await reading(lambda: [b for b in found if self._root_of(b) == workspace.root])
        return await self.of_branches(workspace, here)

    def _root_of(self, branch: Branch) -> str:
        """The root of a branch's workspace, looked up on disk once for each directory."""
        if branch.cwd not in self._roots:
            self._roots[branch.cwd] = workspace_of(self._catalog, branch).root
        return self._roots[branch.cwd]


async def read_project(catalog: Catalog, workspace: Workspace, since: float = 0) -> ProjectHistory:
    """Reads the history of a workspace, from the sessions that run or were active from `since` on.

    The records of stopped turns are completed first.
    """
    await writing(catch_up, catalog, workspace)
    branches = await reading(branches_in, catalog, workspace, since)
    return await ProjectReader(catalog).of_branches(workspace, branches)


def _each_once(turns: Iterable[OwnedTurn]) -> list[OwnedTurn]:
    """Keeps one copy of each turn that ran in its branch's workspace, oldest first.

    Forks hold copies of their parent's turns, and the one nearest to the original is kept. So if a
    turn's session is gone, its first fork stands in.
    """
    found: dict[str, OwnedTurn] = {}
    for owned in turns:
        if not owned.files.ran_here(owned.turn):
            continue
        known = found.get(owned.turn.key)
        if known is None or len(owned.turn.copies) < len(known.turn.copies):
            found[owned.turn.key] = owned
    return sorted(found.values(), key=lambda owned: owned.turn.started)
