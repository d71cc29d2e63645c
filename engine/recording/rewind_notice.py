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
    """What to tell an agent about files that turnback changed after its last turn."""
    operations = list(filterfalse(_is_agents_commit, Journal(workspace).since(moment)))
    net, in_git = dict[str, Change](), dict[str, tuple[str, str]]()
    for operation in operations:
        for step in operation.steps:
            net[step.path] = Change(step.path, net.get(step.path, step).before, step.after)
        for key, before, after in operation.git:
            in_git[key] = (in_git.get(key, (before,))[0], after)
    names = [
        f"{change.path}{'' if change.after else ' (deleted)'}"
        for change in net.values()
        if change.before != change.after and not is_folder(change.after or change.before)
    ]
    told = [f"{_FILES} {some(names, 100)}"] if names else []
    told += [_GIT] if any(before != after for before, after in in_git.values()) else []
    return "\n".join([*told, *_new_names(operations)])


def _is_agents_commit(operation: Operation) -> bool:
    """That is not the user's doing, and takes nothing from any session."""
    return operation.traits.only_commits and bool(operation.asked_by)


def _new_names(operations: Sequence[Operation]) -> list[str]:
    """What became of the commits that were rewritten, unless that has been taken back."""
    taken_back = {operation.reverses for operation in operations}
    names: dict[str, str] = {}
    for operation in (op for op in operations if op.number not in taken_back):
        names = {old: operation.renamed.get(new, new) for old, new in names.items()}
        names = operation.renamed | names
    pairs = [f"{old[:7]} is {f'now {new[:7]}' if new else 'gone'}" for old, new in names.items()]
    return [f"The user rewrote commits: {some(pairs, 50)}."] if pairs else []
