"""A project that is gone: did its agent remove it, and is it worth asking where it went?"""

import os

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import Refusal
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.tool_names import EDITING


async def was_removed_by_agent(catalog: Catalog, branch: Branch) -> bool:
    """Whether a session's directory is gone because its own agent removed it.

    An undo can then bring it back, so the person need not be asked where it went.
    """
    if not branch.cwd or branch.worktree or os.path.lexists(branch.cwd):
        return False
    files = await open_files(catalog, branch)

    def emptied() -> bool:
        """Whether the branch's last turn that changed files ended with a snapshot of nothing."""
        records = (files.record(turn) for turn in reversed(files.history.own))
        last = next((record for record in records if record.changes), None)
        after = last and last.stretches[-1].after
        return bool(after and after.snapshot and not after.listing())

    return await reading(emptied)


async def require_hope_of_undo(catalog: Catalog, branch: Branch) -> None:
    """Refuse an undo in a project that is gone, if no turn has a record that could be undone.

    Nobody should be asked where a project went, only to hear then that nothing can be undone.
    """
    if branch.worktree or os.path.lexists(branch.cwd):
        return
    files = await open_files(catalog, branch)

    def has_record(record: TurnRecord) -> bool:
        """Whether a turn has recorded changes, or a command's edits that its transcript tells."""
        told = (edit for edits in record.edit_calls.values() for edit in edits)
        return bool(record.changes) or any(edit.name not in EDITING for edit in told)

    if not await reading(lambda: any(has_record(files.record(t)) for t in files.history.turns)):
        raise Refusal(
            "Nothing can be undone: this session's project is gone, and there is no "
            "snapshot or checkpoint of any file that it changed."
        )
