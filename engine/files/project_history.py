"""The history of a workspace: the turns of all its sessions, in the order that they ran."""

from collections.abc import Sequence
from functools import cached_property

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.now import catch_up
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.files.versions.edits import OwnedTurn
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.directory import Workspace


class ProjectHistory:
    """Its parts read the disk when they are first asked for, so ask in a thread."""

    def __init__(self, catalog: Catalog, workspace: Workspace, sessions: Sequence[History]) -> None:
        self.catalog, self.workspace, self.sessions = catalog, workspace, sessions

    @cached_property
    def turns(self) -> list[OwnedTurn]:
        """Those that ran in this workspace, oldest first. Each is there once, whoever copied it."""
        found: dict[str, OwnedTurn] = {}
        for session in sorted(self.sessions, key=lambda history: history.branch.started):
            files = BranchFiles(self.catalog, session, ())
            for turn in filter(files.ran_here, session.own):
                known = found.get(turn.key)
                if known is None or len(turn.copies) < len(known.turn.copies):
                    found[turn.key] = OwnedTurn(turn, files)
        return sorted(found.values(), key=lambda owned: owned.turn.started)


async def read_project(catalog: Catalog, workspace: Workspace, since: float = 0) -> ProjectHistory:
    """Sessions that have been idle since that time are left out."""
    await writing(catch_up, catalog, workspace)
    branches = await reading(branches_in, catalog, workspace, since)
    sessions = [await load_history(catalog, branch) for branch in branches]
    return ProjectHistory(catalog, workspace, sessions)
