"""The files at the end of a turn that has no snapshot, pieced together from the turns around it.

Each file is as the nearest record has it. The turn itself comes first, then the next turn that knew
the file, and last an earlier one. A later turn goes before an earlier one because it also saw what
a person had edited in between.

    turn 1 left    a = A1, b = B1, c = C1
    turn 2 left    a = A2
    turn 3 found   a = A3, b = B3
    after turn 2   a = A2, b = B3, c = C1, and any other file is unknown
"""

from collections.abc import Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.record import TurnRecord, known
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind
from turnback.storage.snapshots.state import LeftOut, unknown
from turnback.storage.workspace.paths import States

_UNRECORDED = unknown(LeftOut.UNREPLAYABLE)  # after or before an edit whose bytes are not known


def pieced_together(files: BranchFiles, number: int) -> Tree:
    """Works out the files after a turn that has no snapshot, from the records around it.

    A file that the turn changed is as it left it. Any other is as the next turn found it, or else
    as an earlier one left it. The rest are unknown, and the tree's notices say so. 0 is the start.
    """
    earlier = files.history.turns[:number]
    later = _records_after(files, earlier)
    left = _as_left_by(files, earlier)
    changed_last = files.record(earlier[-1]).changes if earlier else {}
    states = known(left) | known(_as_found_by(later))
    states |= known({path: left[path] for path in changed_last})

    when = f"the end of turn {number}" if number else "the start"
    kind = Kind.PIECED_TOGETHER if states else Kind.NO_SNAPSHOT
    notices = [kind.about(*sorted(states), when=when)]
    for record in reversed(later):
        heading = f"Later, in “{record.turn.prompt[:40]}”"
        notices += [notice.under(heading) for notice in record.uncovered]
    return Tree(files.trees, None, states).with_notices(*notices)


def _records_after(files: BranchFiles, earlier: Sequence[NumberedTurn]) -> list[TurnRecord]:
    """The records of the turns, relatives' too, that ran after a branch's `earlier` turns.

    They show how files stood after those turns, where no snapshot does.
    """
    keys = {turn.key for turn in earlier}
    since = earlier[-1].started if earlier else 0
    return [files.record(t) for t in files.turns if t.key not in keys and t.started >= since]


def _as_left_by(files: BranchFiles, turns: Sequence[NumberedTurn]) -> States:
    """The state in which some turns, given oldest first, left each file that they changed.

    Files that are known as the last turn began, as from Claude's backups, are included too. A file
    is unknown if its last edit left no exact record.
    """
    states: States = {}
    for record in map(files.record, turns):
        if record.turn is turns[-1]:
            states |= record.start.overlay
        states |= {path: change.after for path, change in record.changes.items()}
        states |= dict.fromkeys(record.inexact, _UNRECORDED)
    return states


def _as_found_by(records: Sequence[TurnRecord]) -> States:
    """The state in which some turns, given oldest first, first found each file that they changed.

    Files that are known as the first turn began, as from Claude's backups, are included too. A file
    is unknown if its first edit left no exact record.
    """
    states: States = {}
    for record in reversed(records):
        states |= dict.fromkeys(record.inexact, _UNRECORDED)
        states |= {path: change.before for path, change in record.changes.items()}
    if records:
        states |= records[0].start.overlay
    return states
