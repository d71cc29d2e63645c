"""Which paths a plan may write, and the folders that have to come and go with them."""

import os
from collections.abc import Collection, Iterator
from functools import cache

from turnback.storage import databases
from turnback.storage.errors import explain
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    State,
    is_folder,
    is_in_repository_store,
    parents_of,
    same,
    unknown_reason,
)
from turnback.storage.snapshots.stored_databases import holds_database
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.spelling import are_one_name, fold

Wanted = dict[str, State | None]


class Disk:
    """A workspace as one plan sees it: each path is looked at once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._seen: Wanted = {}
        self._user_of = cache(databases.user_of)

    def __getitem__(self, path: str) -> State | None:
        if path not in self._seen:
            self._seen[path] = self.workspace.observe(path)
        return self._seen[path]

    def edited_by(self, change: Change) -> str:
        """The path that an edit is about: a file whose name changed only in case is still it."""
        is_edit = change.before and change.after and not self.objection_to(change)
        if not is_edit or self[change.path]:
            return change.path
        respelled = self.workspace.respell(change.path)
        return respelled if self.workspace.has(respelled) else change.path

    def objection_to(self, change: Change) -> Notice | None:
        """Why this change cannot be made, whatever the file holds."""
        path = change.path
        is_malformed = "\0" in path or {"", ".", ".."} & set(path.removeprefix("/").split("/"))
        if is_malformed or is_in_repository_store(path):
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
        return None if same(on_disk, change.after) else self._in_use(path)

    def _in_use(self, path: str) -> Notice | None:
        absolute = self.workspace.absolute(path)
        user = databases.is_database(absolute) and self._user_of(absolute)
        return Kind.DATABASE_IN_USE.about(path, user=user) if user else None

    def is_part_of_database(self, path: str) -> bool:
        """Such a path is never written by itself. It goes when its database is written."""
        main = databases.main_of(path)
        return bool(main) and databases.is_database(self.workspace.absolute(main))

    def make_writable(self, final: Wanted, asked: Collection[str]) -> list[Notice]:
        """Change `final` into something that the disk can hold. `asked` are all paths in play."""
        return [
            *self._give_parents(final, asked),
            *self._clear_for_databases(final),
            *self._spare_forbidden(final),
            *self._spare_full_folders(final, asked),
            *self._settle_names(final),
            *self._read_only_folders(final),
        ]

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

    def _clear_for_databases(self, final: Wanted) -> Iterator[Notice]:
        """A database that comes back must not find the log that a deleted one left behind."""
        for path, state in list(final.items()):
            absolute = self.workspace.absolute(path)
            if holds_database(self.workspace.store, state) and not databases.is_database(absolute):
                for ending in databases.side_files(absolute):
                    final.setdefault(path + ending, None)
                yield Kind.DATABASE_BACK.about(path)

    def _spare_forbidden(self, final: Wanted) -> Iterator[Notice]:
        """Only its owner can open a read-only folder, and the workspace itself is never opened."""
        blocked_by: dict[str, str] = {}
        for path in sorted(final):
            folder = os.path.dirname(path)
            if folder in blocked_by and not is_folder(self[folder]):
                blocked_by[path] = blocked_by[folder]
            elif self._is_closed(folder) and not self._can_open(folder):
                blocked_by[path] = folder
        for folder, paths in _by_value(blocked_by).items():
            yield Kind.NO_PERMISSION.about(*paths, folder=folder or self.workspace.root)
        for path in blocked_by:
            del final[path]

    def _is_closed(self, folder: str) -> bool:
        is_top = folder in ("", "/")
        exists = (
            os.path.isdir(self.workspace.absolute(folder)) if is_top else is_folder(self[folder])
        )
        return exists and not self.workspace.is_open(folder)

    def _can_open(self, folder: str) -> bool:
        status = os.lstat(self.workspace.absolute(folder))
        is_own = status.st_uid == os.geteuid() and folder not in ("", "/")
        return is_own and status.st_mode & 0o700 != 0o700  # else it is the disk that forbids it

    def _read_only_folders(self, final: Wanted) -> Iterator[Notice]:
        folders = {os.path.dirname(path) for path, state in final.items() if state != self[path]}
        for folder in sorted(folders - final.keys()):
            if self._is_closed(folder):
                yield Kind.READ_ONLY_FOLDER.about(folder)

    def _spare_full_folders(self, final: Wanted, asked: Collection[str]) -> Iterator[Notice]:
        for path in sorted(final, reverse=True):
            if is_folder(self[path]) and not is_folder(final[path]):
                try:
                    names = os.listdir(self.workspace.absolute(path))
                except OSError as error:
                    del final[path]
                    yield Kind.NOT_SAVED.about(path, why=explain(error))
                    continue
                inside = [f"{path}/{name}" for name in names]
                inside = [p for p in inside if not self.is_part_of_database(p)]
                if staying := [p for p in inside if final.get(p, True) is not None]:
                    if final.pop(path) is not None:
                        yield Kind.FOLDER_IN_THE_WAY.about(path)
                    elif not all(p in asked for p in staying):  # those are named anyway
                        yield Kind.FOLDER_STAYS.about(path)

    def _settle_names(self, final: Wanted) -> Iterator[Notice]:
        """Afterwards no new path has a name that another spelling holds, or is about to.

        Undoing `mv Src src` removes `src/a` and makes `Src/a`. If `src` has to stay, for an ignored
        file in it, then `Src` is that folder, and the old content goes to `src/a` instead.
        """
        arriving = [path for path, state in final.items() if state and self[path] is None]
        went_to: dict[str, str] = {}
        blocked_by: dict[str, str] = {}
        arrived: dict[str, str] = {}  # by their folded paths
        for path in sorted(arriving):
            state, (parent, name) = final.pop(path), os.path.split(path)
            if parent in blocked_by:
                blocked_by[path] = blocked_by[parent]
                continue
            target = os.path.join(went_to.get(parent, parent), name)
            holder = self._holder(target, final, arrived)
            if holder is None:
                final[target], went_to[path], arrived[fold(target)] = state, target, target
            elif is_folder(state) and is_folder(final.get(holder) or self[holder]):
                went_to[path] = holder
                if holder != target:
                    yield Kind.SPELLING_STAYS.about(path, other=holder)
            else:
                blocked_by[path] = holder
        for holder, paths in _by_value(blocked_by).items():
            yield Kind.NAME_TAKEN.about(*paths, other=holder)

    def _holder(self, path: str, final: Wanted, arrived: dict[str, str]) -> str | None:
        """The path that will have this name once the plan is applied, in whatever spelling."""
        twin = arrived.get(fold(path))
        if twin and are_one_name(self.workspace.root, path, twin):
            return twin
        respelled = self.workspace.respell(path)
        stays = self.workspace.has(respelled) and final.get(respelled, True) is not None
        return respelled if stays else None


def _by_value(mapping: dict[str, str]) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for key, value in mapping.items():
        keys.setdefault(value, []).append(key)
    return keys
