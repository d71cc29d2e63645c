"""Telling an agent which files turnback changed behind its back."""

from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.strings import some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal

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
    net, in_git = dict[str, Change](), dict[str, tuple[str, str]]()
    for operation in (op for op in Journal(workspace).operations if op.time > moment):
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
    return "\n".join(told + [_GIT] * any(before != after for before, after in in_git.values()))
