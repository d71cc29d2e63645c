"""Telling a project that its agent removed from one that has moved."""

import os

from turnback.engine.files.branch_files import open_files
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch


async def was_removed_by_agent(catalog: Catalog, branch: Branch) -> bool:
    """Whether one of the branch's calls was seen to end with its folder gone."""
    if not branch.cwd or branch.worktree or os.path.lexists(branch.cwd):
        return False
    files = await open_files(catalog, branch)

    def emptied() -> bool:
        records = (files.record(turn) for turn in reversed(files.history.own))
        last = next((record for record in records if record.changes), None)
        after = last and last.stretches[-1].after
        return bool(after and after.snapshot and not after.listing())

    return await reading(emptied)
