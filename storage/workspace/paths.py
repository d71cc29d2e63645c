"""Which paths a plan may write, and the folders that have to come and go with them."""

import os
from collections.abc import Collection, Iterator

from turnback.storage.errors import explain
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    State,
    is_folder,
    parents_of,
    unknown_reason,
)
from turnback.storage.workspace.directory import Workspace

Wanted = dict[str, State | None]


class Disk:
    """A workspace as one plan sees it: each path is looked at once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._seen: Wanted = {}

    def __getitem__(self, path: str) -> State | None:
        if path not in self._seen:
            self._seen[path] = self.workspace.observe(path)
        return self._seen[path]

    def objection_to(self, change: Change) -> Notice | None:
        """Why this change cannot be made, whatever the file holds."""
        path = change.path
        if {"", ".", "..", ".git"} & set(path.lower().removeprefix("/").split("/")):
            return Kind.NEVER_WRITTEN.about(path)
        if unknown_reason(change.after):
            return Kind.TARGET_UNKNOWN.about(path)
        try:
            on_disk = self[path]
        except OSError as error:
            return Kind.NOT_SAVED.about(path, why=explain(error))
        if unknown_reason(on_disk):
            return Kind.NOT_ORDINARY_NOW.about(path)
        from_checkpoint = any(s and s.mode == ANY_MODE for s in (change.before, change.after))
        if from_checkpoint and on_disk and on_disk.kind == "link":
            return Kind.LINK_NOT_COVERED.about(path)
        return None

    def make_writable(self, final: Wanted, asked: Collection[str]) -> list[Notice]:
        """Change `final` into something that the disk can hold. `asked` are all paths in play."""
        return [*self._give_parents(final, asked), *self._spare_full_folders(final, asked)]

    def _give_parents(self, final: Wanted, asked: Collection[str]) -> Iterator[Notice]:
        """Everything that will exist needs real folders above it."""
        for path in sorted(asked):
            above = {p: final.get(p, self[p]) for p in parents_of(path)}
            obstacle = next(
                (p for p, state in above.items() if state and not is_folder(state)), None
            )
            if obstacle is None:
                missing = [parent for parent, state in above.items() if state is None]
                for parent in missing if final.get(path) else ():
                    was_folder = is_folder(self[parent])
                    final[parent] = self[parent] if was_folder else State("folder", 0o755)
            elif final.get(path) or obstacle not in final:
                yield Kind.NO_FOLDER_ABOVE.about(path, obstacle=obstacle)
                final.pop(path, None)

    def _spare_full_folders(self, final: Wanted, asked: Collection[str]) -> Iterator[Notice]:
        for path in sorted(final, reverse=True):
            if is_folder(self[path]) and not is_folder(final[path]):
                inside = [f"{path}/{name}" for name in os.listdir(self.workspace.absolute(path))]
                if staying := [p for p in inside if final.get(p, True) is not None]:
                    if final.pop(path) is not None:
                        yield Kind.FOLDER_IN_THE_WAY.about(path)
                    elif not all(p in asked for p in staying):  # those are named anyway
                        yield Kind.FOLDER_STAYS.about(path)
