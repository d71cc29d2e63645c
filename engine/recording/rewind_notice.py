"""Telling an agent which files turnback changed behind its back."""

from collections.abc import Sequence
from itertools import filterfalse

from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.strings import some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation

_FILES = (
    "Since your last turn the user rewound or replaced these files, so they no longer hold "
    "what you last saw. Read them again before relying on them:"
)
_GIT = (
    "The user also changed git's branches, stash or index, so commits that you made may be gone. "
    "Look at `git status` and `git log` before you use git."
)


def rewound_since(workspace: Workspace, moment: float) -> str:
    """Returns what to tell an agent about turnback's changes to the files and git since `moment`.

    Without it the model would go on from files and commits that are no longer as it left them.
    """
    operations = list(filterfalse(_is_agents_commit, Journal(workspace).since(moment)))
    lines = []
    if files := _changed_files(operations):
        lines.append(f"{_FILES} {some(files, 100)}")
    if _has_changed_git(operations):
        lines.append(_GIT)
    if commits := _rewritten_commits(operations):
        lines.append(f"The user rewrote commits: {some(commits, 50)}.")
    return "\n".join(lines)


def _changed_files(operations: Sequence[Operation]) -> list[str]:
    """Names the files that differ after all the operations. An undo and its redo cancel out."""
    net: dict[str, Change] = {}
    for operation in operations:
        for step in operation.steps:
            net[step.path] = Change(step.path, net.get(step.path, step).before, step.after)
    return [
        change.path if change.after else f"{change.path} (deleted)"
        for change in net.values()
        if change.before != change.after and not is_folder(change.after or change.before)
    ]


def _has_changed_git(operations: Sequence[Operation]) -> bool:
    """Whether git's branches, stash or index differ after all the operations, taken together."""
    at_first: dict[str, str] = {}
    at_last: dict[str, str] = {}
    for operation in operations:
        for write in operation.git:
            at_first.setdefault(write.key, write.before)
            at_last[write.key] = write.after
    return at_first != at_last


def _is_agents_commit(operation: Operation) -> bool:
    """Whether an operation is a commit that an agent asked for, which is no news to tell.

    It is not the user's doing, and takes nothing from any session.
    """
    return operation.traits.only_commits and bool(operation.asked_by)


def _rewritten_commits(operations: Sequence[Operation]) -> list[str]:
    """Says what became of each commit that was rewritten, unless the rewrite was taken back."""
    taken_back = {operation.reverses for operation in operations}
    names: dict[str, str] = {}  # each commit's latest name, which is empty if it was dropped
    for operation in operations:
        if operation.number not in taken_back:
            followed = {old: operation.renamed.get(new, new) for old, new in names.items()}
            names = operation.renamed | followed
    return [
        f"{old[:7]} is now {new[:7]}" if new else f"{old[:7]} is gone" for old, new in names.items()
    ]
