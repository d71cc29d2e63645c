"""The choice that narrows a rewind to one file or one hunk of a diff."""

from collections.abc import Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.diff import FileDiff
from turnback.engine.operations.picking import ids_in, only_paths
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import Refusal
from turnback.storage.workspace.plan import Choice


def choice_of_part(
    files: BranchFiles, turns: Sequence[NumberedTurn], file: FileDiff, hunk: str | None
) -> Choice:
    """`file` is from the diff of these turns. With no `hunk`, all of its change is meant."""
    if file.undone == "yes" or file.hunks_out(files.store).get(hunk or "") == "yes":
        raise Refusal(f"That {'hunk of' if hunk else 'change to'} {file.path} is undone already.")
    if hunk:
        return Choice(hunks=frozenset([hunk]))
    if len(turns) == 1:
        return Choice(hunks=frozenset(ids_in(files.store, [file.change])))
    # A span's hunks may hold a person's edits too, so the file is chosen by its name.
    changed = {path for turn in turns for path in files.changes(turn)}
    return Choice(skip=only_paths(changed, [file.path], files.workspace.root))
