"""Telling an agent which files turnback changed behind its back."""

from turnback.storage.snapshots.state import Change, is_folder
from turnback.storage.strings import some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal


def rewound_since(workspace: Workspace, moment: float) -> str:
    """What to tell an agent about files that turnback changed after its last turn."""
    net: dict[str, Change] = {}
    for operation in Journal(workspace).operations:
        for step in operation.steps if operation.time > moment else ():
            net[step.path] = Change(step.path, net.get(step.path, step).before, step.after)
    names = [
        f"{change.path}{'' if change.after else ' (deleted)'}"
        for change in net.values()
        if change.before != change.after and not is_folder(change.after or change.before)
    ]
    if not names:
        return ""
    return (
        "Since your last turn the user rewound or replaced these files, so they no longer hold "
        f"what you last saw. Read them again before relying on them: {some(names, 100)}"
    )
