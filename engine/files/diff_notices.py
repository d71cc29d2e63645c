"""What a diff says of the changes that it cannot show."""

from collections.abc import Iterable, Iterator, Sequence

from turnback.engine.files.records.calls import may_have_written
from turnback.engine.files.records.left_out import LEFT_OUT
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.tree import Tree
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import some
from turnback.storage.transcripts.tool_names import EDITING

_WORDED_FOR_CHECKOUT = (Kind.NO_SNAPSHOT, Kind.PIECED_TOGETHER)
_WORDED_FOR_UNDO = (*LEFT_OUT.values(), Kind.LOST)
_WHY_NO_SNAPSHOTS = (Kind.SNAPSHOTS_FAILED, Kind.PRUNED, Kind.UNKNOWN_CHECKPOINT)


def notices_of_turn(record: TurnRecord, shown: Iterable[Change]) -> list[Notice]:
    """Says what the diff of one turn lacks. `shown` are the changes that it has.

    Without snapshots, the record's many notices for an undo come down to three: commands' changes
    may be missing, some files are not exact, and why there are no snapshots.
    """
    if record.coverage == "workspace":
        return list(_reworded_for_diff(record.notices))
    why = [notice for notice in record.notices if notice.kind in _WHY_NO_SNAPSHOTS]
    return [*_may_be_missing([record]), *_not_exact(shown), *why]


def notices_of_span(
    records: Sequence[TurnRecord], end: Tree, shown: Iterable[Change]
) -> list[Notice]:
    """Says what a diff over several turns lacks. `end` is its later tree, `shown` its changes.

    What a turn's snapshots left out is named under that turn's number. The turns that have no
    snapshots share one notice.
    """
    notices = [
        notice
        for notice in end.notices
        if notice.kind.weight != "uncovered" and notice.kind not in _WORDED_FOR_CHECKOUT
    ]
    without_snapshots = []
    for record in records:
        if record.coverage == "workspace":
            heading = f"Turn {record.turn.number}"
            notices += [notice.under(heading) for notice in _reworded_for_diff(record.uncovered)]
        elif record.uncovered:
            without_snapshots.append(record)
    return [*notices, *_may_be_missing(without_snapshots), *_not_exact(shown)]


def _reworded_for_diff(notices: Iterable[Notice]) -> Iterator[Notice]:
    """Replaces each notice that undo cannot restore some paths by one that they are not recorded.

    A record's notices are worded for an undo, and those words would be out of place in a diff.
    """
    for notice in notices:
        yield Kind.NOT_RECORDED.about(*notice.paths) if notice.kind in _WORDED_FOR_UNDO else notice


def _may_be_missing(records: Sequence[TurnRecord]) -> list[Notice]:
    """Warns that a diff may lack changes, if one of these turns without snapshots ran a command.

    A transcript tells what edit tools did, and at best a part of what any other call wrote.
    """
    numbers = [
        str(record.turn.number)
        for record in records
        if any(c.name not in EDITING and may_have_written(c, record.turn) for c in record.steps)
    ]
    if not numbers:
        return []
    noun = "turns" if len(numbers) > 1 else "turn"
    return [Kind.MAY_BE_MISSING.about(turns=f"{noun} {some(numbers)}")]


def _not_exact(shown: Iterable[Change]) -> list[Notice]:
    """Names the files of a diff that are known only from the transcript's inexact patches."""
    paths = [change.path for change in shown if not change.is_recorded]
    return [Kind.ONLY_TOLD.about(*paths)] if paths else []
