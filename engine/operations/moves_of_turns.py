"""From the hunks of a moved file to changes of its two paths, which is how a turn records it."""

from collections.abc import Iterator, Mapping, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.diff import FileDiff
from turnback.engine.files.moved_files import with_moves
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, parents_of
from turnback.storage.text.hunks import move_hunk, without_hunks
from turnback.storage.text.merge import merge
from turnback.storage.text.moves import Move, find_moves


def moves_in(files: BranchFiles, turn: NumberedTurn) -> list[FileDiff]:
    """The diff of each file that a turn moved, so that hunks picked from it can be found by id.

    A record holds a move as a deletion and a new file, whose hunks have other ids.
    """
    changes = files.record(turn).changes
    sources = find_moves(files.store, changes.values())
    halves = [changes[path] for pair in sources.items() for path in pair]
    diffs = [FileDiff(change, files.ledger.rest(turn, change.path)) for change in halves]
    return [diff for diff in with_moves(files.store, diffs) if diff.moved_from]


def moves_named(
    files: BranchFiles, turns: Sequence[NumberedTurn], ids: frozenset[str]
) -> Iterator[Move]:
    """Yield the file moves of these turns that the person picked, by each move's hunk id."""
    for turn in turns:
        sources = find_moves(files.store, files.record(turn).changes.values())
        moves = (Move(source, target) for target, source in sources.items())
        yield from (move for move in moves if move_hunk(*move).id in ids)


def parts_of_move(
    store: ObjectStore, changes: Mapping[str, Change], moved: FileDiff, ids: set[str]
) -> list[Change]:
    """The parts of a turn's `changes` that have to go to undo these hunks of a file that it moved.

    A record holds a move as a deletion and a new file. `ids` name the hunks, and one of them may
    stand for the move itself. The file then goes back to its old path, with those of its edits that
    are not undone.
    """
    at_source, at_target = changes[moved.moved_from], changes[moved.path]
    move = move_hunk(at_source.path, at_target.path).id
    left = without_hunks(store, moved.change, ids - {move})
    if move not in ids:
        require_not_moved_back(moved)
        return [at_target._replace(before=left)]
    staying = merge(store, moved.rest, moved.change.after, left).state
    if moved.is_moved_back and staying != at_source.before:
        require_not_moved_back(moved)
    folders = [
        path for half in (at_source, at_target) for path in parents_of(half.path) if path in changes
    ]
    return [at_source._replace(before=staying), at_target, *(changes[path] for path in folders)]


def require_not_moved_back(moved: FileDiff) -> None:
    """Refuse to undo single edits of a moved file whose move has been undone already."""
    if moved.is_moved_back:
        raise Refusal(
            f"{moved.moved_from} has been moved back, so its edits can only be undone all at once."
        )
