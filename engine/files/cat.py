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
    LeftOut.SPECIAL: "it is no ordinary file",
    LeftOut.BUSY: "it kept changing while it was read",
    LeftOut.UNREADABLE: "it could not be read",
    LeftOut.REPOSITORY: "it belongs to a repository's own store",
    LeftOut.UNREPLAYABLE: "no snapshot or checkpoint holds it",
}


def path_in(files: BranchFiles, given: str) -> str:
    """A path that a person typed: absolute, or relative to the workspace."""
    path = os.path.normpath(files.workspace.absolute(given))
    if path == files.workspace.root:
        return "."
    turns = files.history.turns
    return files.place(path, turns[-1].original) if turns else files.workspace.relative(path)


def file_after(files: BranchFiles, path: str, number: int) -> tuple[State, list[Notice]]:
    """A file or a link. Refuses if there was none, or if its bytes are not known."""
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
