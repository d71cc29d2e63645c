"""From where the cursor is to what a rewind takes out: a file or a hunk of a diff, or a step."""

from collections.abc import Iterator, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.diff import FileDiff
from turnback.engine.files.records.calls import DEEPEST
from turnback.engine.operations.pick_hunks import only_paths
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Refusal
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.workspace.plan import Choice


def choice_of_part(
    files: BranchFiles, turns: Sequence[NumberedTurn], file: FileDiff, hunk: str | None
) -> Choice:
    """The choice that narrows an undo of these turns to the file, or the hunk, under the cursor.

    `file` is from the diff of these turns. Refuses if that part is undone already.
    """
    if file.undone == "yes" or file.hunks_out(files.store).get(hunk or "") == "yes":
        raise Refusal(f"That {'hunk of' if hunk else 'change to'} {file.path} is undone already.")
    if hunk:
        return Choice(hunks=frozenset([hunk]))
    if len(turns) == 1:
        return Choice(hunks=frozenset(hunk.id for hunk in file.diff(files.store).hunks))
    # A span's hunks may hold a person's edits too, so the file is chosen by its name.
    changed = {path for turn in turns for path in files.record(turn).changes}
    paths = filter(None, [file.path, file.moved_from])
    return Choice(skip=only_paths(changed, paths, files.workspace.root))


def first_step_from(files: BranchFiles, turn: NumberedTurn, place: Sequence[int]) -> int | None:
    """The number of the step under the transcript's cursor, or of the next one, to rewind from.

    `place` is the entry's index in the turn, followed by its indexes within subagents. Returns None
    if no step follows.
    """

    def calls(entries: list[Entry], start: Sequence[int], depth: int) -> Iterator[str]:
        """Yield the ids of the tool calls from the place `start` on, subagents' calls included."""
        first = start[0] if start else 0
        for index, entry in enumerate(entries[first:], first):
            if isinstance(entry, ToolCall) and depth <= DEEPEST:
                yield entry.id
                within = start[1:] if index == first else ()
                yield from calls(turn.steps_of(entry), within, depth + 1)

    numbers = {call.id: k for k, call in enumerate(files.record(turn).steps, 1)}
    for call in calls(turn.entries(), place, 0):
        if call in numbers:
            return numbers[call]
    return None
