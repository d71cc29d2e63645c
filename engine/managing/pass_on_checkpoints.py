"""Giving a session's forks the checkpoints of the turns they share, before it is deleted."""

from turnback.engine.files.records.from_checkpoint import checkpoint_of
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History
from turnback.storage.claude.backups import Checkpoint
from turnback.storage.claude.inherited import inherit


def pass_checkpoints_on(catalog: Catalog, session: str, fork: History) -> None:
    """Copies to a fork Claude's checkpoints of the turns that it shares with `session`.

    That session is about to be deleted, and without them the fork could not undo those turns.
    """
    mapper = PathMapper(catalog, fork.branch)
    for turn in fork.turns:
        is_shared = any(copy.session == session for copy in turn.copies)
        # A checkpoint that an earlier turn made cannot be read without that turn's own records.
        is_earlier = any(copy.checkpointed_with for copy in turn.copies)
        if is_shared and not is_earlier and not turn.as_filed.checkpoints:
            checkpoint = checkpoint_of(mapper, turn)
            if isinstance(checkpoint, Checkpoint):
                inherit(catalog.folders.data, fork.branch.session, turn.key, checkpoint)
