"""One file as it was at the end of a turn."""

import os

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.moments import After, resolve
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import LeftOut, State, unknown_reason

_WHY_NOT_KEPT = {
    LeftOut.IGNORED: "git ignores it",
    LeftOut.TOO_LARGE: "it is over the size limit",
    LeftOut.SPECIAL: "it is not an ordinary file",
    LeftOut.BUSY: "it kept changing while it was read",
    LeftOut.UNREADABLE: "it could not be read",
    LeftOut.REPOSITORY: "it is version control's own data, such as .git",
    LeftOut.UNREPLAYABLE: "no snapshot or checkpoint holds it",
}


def spellings_in(files: BranchFiles, given: str) -> list[str]:
    """The paths in a branch's records that a person may mean by one that they typed.

    `given` is absolute, or relative to the workspace. Its spelling as typed comes first, and then
    the one that a disk which ignores case has for it today.
    """
    path = os.path.normpath(files.workspace.absolute(given))
    if path == files.workspace.root:
        return ["."]
    if not files.history.turns:
        return [files.workspace.relative(path)]
    last = files.history.turns[-1].original
    return [files.place_exactly(path, last), files.place(path, last)]


def path_after(files: BranchFiles, given: str, number: int) -> str:
    """Spells a typed path as the file was spelled after a turn, or else as the disk does today.

    The two differ if the file has been renamed to another case since. `given` is the path as a
    person typed it.
    """
    tree, spellings = resolve(files, After(number)), spellings_in(files, given)
    known = (path for path in spellings if tree.get(path) and not unknown_reason(tree.get(path)))
    return next(known, spellings[-1])


def file_after(files: BranchFiles, path: str, number: int) -> tuple[State, list[Notice]]:
    """The file or link that a path held after a turn, with a notice if no snapshot vouches for it.

    Refuses if there was none, if it was a folder, or if its bytes are not known. 0 is the start.
    """
    tree = resolve(files, After(number))
    state, when = tree.get(path), f"after turn {number}" if number else "at the start"
    if reason := unknown_reason(state):
        raise Refusal(
            f"What {path} held {when} is not known: {_WHY_NOT_KEPT[reason]}. "
            "`turnback diff` shows what is known of each turn."
        )
    if state is None:
        raise Refusal(f"There was no {path} {when}. Paths are relative to {files.workspace.root}.")
    if state.kind == "folder":
        raise BadRequest(f"{path} was a folder {when}. Name a file in it.")
    return state, [] if tree.snapshot else [Kind.FROM_CHECKPOINTS.about(path)]
