"""Lists of changed files with their numbers of lines, as shown for a turn or for a command."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.diff import FileDiff, agents_diffs, diff_from_transcript, diffs_by_path
from turnback.engine.files.ledger.turns import Undone
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.text.diff import count_lines
from turnback.storage.text.moves import find_moves, with_moves_joined
from turnback.storage.transcripts.model import FileChange
from turnback.storage.transcripts.tool_names import EDITING

MOST_COUNTED = 500  # files of one list whose lines are counted


class Summary(NamedTuple):
    """What a turn's row shows."""

    coverage: Coverage
    files: list[FileChange]
    undone: Undone


def summary_of(files: BranchFiles, turn: NumberedTurn) -> Summary:
    """What a turn's row shows: how well it is recorded, its files, and whether it is undone."""
    record = files.record(turn)
    return Summary(record.coverage, agents_files(record), files.ledger.undone(turn))


def summary_with_moves(files: BranchFiles, turn: NumberedTurn) -> Summary:
    """What a turn's row shows, where a moved file counts once and with only its changed lines."""
    record = files.record(turn)
    diffs = agents_diffs(record)
    changes = [diffs[path].change for path in sorted(diffs)]
    joined = with_moves_joined(changes, find_moves(files.store, changes))
    entries = (diffs[change.path]._replace(change=change) for change in joined)
    return Summary(record.coverage, counted(files.store, entries), files.ledger.undone(turn))


def agents_files(record: TurnRecord) -> list[FileChange]:
    """The files that a turn's agent changed, sorted, each with its numbers of lines."""
    diffs = agents_diffs(record)
    return counted(record.store, [diffs[path] for path in sorted(diffs)])


def counted(store: ObjectStore, diffs: Iterable[FileDiff]) -> list[FileChange]:
    """Lists each diff's path with its numbers of added and removed lines.

    To keep a huge turn quick, files beyond the first `MOST_COUNTED` get zeros.
    """
    files = []
    for index, diff in enumerate(diffs):
        if index >= MOST_COUNTED:
            added, removed = 0, 0
        elif diff.change.is_recorded:
            added, removed = count_lines(store, diff.change)
        else:
            added, removed = diff.diff(store).counts
        files.append(FileChange(diff.path, added, removed))
    return files


def counted_by_command(record: TurnRecord) -> dict[str, Sequence[FileChange]]:
    """The files that each of a turn's commands changed, with line counts, by the call's id.

    The conversation shows them under the call. Edit tools are left out: they show their patches.
    Without snapshots, only the patches that Claude wrote for commands are counted.
    """
    if record.coverage != "workspace":
        from_transcript = _transcript_diffs_by_command(record)
        return {call: counted(record.store, diffs) for call, diffs in from_transcript.items()}
    by_call: dict[str, Sequence[FileChange]] = {}
    for call in record.steps:
        if call.name not in EDITING:
            changes = record.net(record.by_steps([call])).values()
            by_call[call.id] = counted(record.store, diffs_by_path(changes).values())
    return by_call


def _transcript_diffs_by_command(record: TurnRecord) -> dict[str, list[FileDiff]]:
    """The diffs that Claude wrote into the transcript for a turn's commands, by the call's id."""
    by_call: dict[str, list[FileDiff]] = {}
    for path, edits in sorted(record.edit_calls.items()):
        for edit in edits:
            if edit.name not in EDITING:
                by_call.setdefault(edit.id, []).append(diff_from_transcript(path, [edit]))
    return by_call
