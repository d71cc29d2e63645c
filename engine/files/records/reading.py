"""A turn's record, from the best that there is: snapshots, a checkpoint, or the transcript."""

from turnback.engine.files.records.from_checkpoint import CheckpointRecord, Later
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import Kind
from turnback.storage.snapshots.pruned import why_pruned
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import read_logs


def read_record(
    mapper: PathMapper, turn: NumberedTurn, trees: Trees, later: Later | None = None
) -> TurnRecord:
    """Builds a turn's record from its snapshots, or else from Claude's checkpoint and transcript.

    If the snapshots failed or were pruned, the record's notices say so. `later` gives later states
    of files, to which a record without snapshots fits the patches of shell commands.
    """
    data, prompt_ids = mapper.workspace.data, turn.as_run.prompt_ids
    why_no_snapshots = []
    if observations := read_logs(data, prompt_ids):
        try:
            return SnapshotRecord(mapper, turn, trees, observations)
        except Failure as error:
            why_no_snapshots = [Kind.SNAPSHOTS_FAILED.about(why=explain(error).rstrip("."))]
    if reason := why_pruned(data, prompt_ids):
        why_no_snapshots = [Kind.PRUNED.about(why=reason.because)]
    return CheckpointRecord(mapper, turn, trees, why_no_snapshots, later)
