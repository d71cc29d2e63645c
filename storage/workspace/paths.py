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

States = dict[str, State | None]  # what each path holds or is to hold; None if it is absent
_TOPS = ("", "/")  # the workspace itself, and the top of the paths outside it


class Disk:
    """A workspace as one plan sees it: each path is looked at once."""

    def __init__(self, workspace: Workspace) -> None:
        """Begin one plan's view of the disk, which remembers each path and database it looks at."""
        self.workspace = workspace
        self._seen: States = {}
        self._user_of = cache(databases.user_of)

    def __getitem__(self, path: str) -> State | None:
        """What a path holds on the disk. The first look saves its bytes, and is remembered."""
        if path not in self._seen:
            self._seen[path] = self.workspace.observe(path)
        return self._seen[path]

    def edited_by(self, change: Change) -> str:
        """The path to which an edit should be made: its own, or the disk's new spelling of it.

        A file whose name has since changed only in case is still the same file.
        """
        is_edit = change.before and change.after and not self.objection_to(change)
        if not is_edit or self[change.path]:
            return change.path
        respelled = self.workspace.respell(change.path)
        return respelled if self.workspace.has(respelled) else change.path

    def objection_to(self, change: Change) -> Notice | None:
        """The notice that says why a plan must leave this change's path alone, or None."""
        path = change.path
        if _is_never_written(path):
            return Kind.NEVER_WRITTEN.about(path)
        if unknown_reason(change.after):
            return Kind.TARGET_UNKNOWN.about(path)
        try:
            on_disk = self[path]
        except OSError as error:
            return Kind.NOT_SAVED.about(path, why=explain(error))
        if unknown_reason(on_disk):
            return Kind.NOT_ORDINARY_NOW.about(path)
        if _is_from_checkpoint(change) and on_disk and on_disk.kind == "link":
            return Kind.LINK_NOT_COVERED.about(path)
        return None if same(on_disk, change.after) else self._in_use(path)

    def _in_use(self, path: str) -> Notice | None:
        """A notice if the path is a database that a program has open, which writing would harm."""
        absolute = self.workspace.absolute(path)
        user = databases.is_database(absolute) and self._user_of(absolute)
        return Kind.DATABASE_IN_USE.about(path, user=user) if user else None

    def is_part_of_database(self, path: str) -> bool:
        """Whether a path is a database's side file, such as `app.db-wal`.

        A plan never writes one by itself. It goes when its database is written.
        """
        main = databases.main_of(path)
        return bool(main) and databases.is_database(self.workspace.absolute(main))

    def make_writable(self, final: States, asked: Collection[str]) -> list[Notice]:
        """Change a plan's `final` states, in place, into something that the disk can hold.

        Missing folders are added, and paths that cannot be written are dropped. The notices
        returned say why. `asked` are all the paths that the plan was given a change for.
        """
        return [
            *self._give_parents(final, asked),
            *self._clear_for_databases(final),
            *self._spare_forbidden(final),
            *self._spare_full_folders(final, asked),
            *self._settle_names(final),
            *self._read_only_folders(final),
        ]

    def _give_parents(self, final: States, asked: Collection[str]) -> Iterator[Notice]:
        """Add to `final` the folders that its files need, and drop a path under a link or a file.

        Nothing is ever written through a link. A notice is yielded for a path that is left alone.
        """
        for path in sorted(asked):
            above = {parent: final.get(parent, self[parent]) for parent in parents_of(path)}
            obstacles = [p for p, state in above.items() if state and not is_folder(state)]
            if not obstacles:
                if final.get(path):
                    final.update(self._folders_for(above))
            elif final.get(path) or obstacles[0] not in final:
                yield Kind.NO_FOLDER_ABOVE.about(path, obstacle=obstacles[0])
                final.pop(path, None)

    def _folders_for(self, above: States) -> States:
        """The folders that a plan must keep or make, so that a file has somewhere to be written.

        `above` has what each of the file's parents would hold after the plan. Each that would be
        absent gets the folder that is there now, or else a new one.
        """
        return {
            parent: self[parent] if is_folder(self[parent]) else State("folder", 0o755)
            for parent, state in above.items()
            if state is None
        }

    def _clear_for_databases(self, final: States) -> Iterator[Notice]:
        """For each database that `final` brings back, add the deletion of its stale side files.

        `final` is what the plan writes, by path. SQLite would otherwise apply the log that a
        deleted database left behind to the restored one. A notice is yielded for each database.
        """
        for path, state in list(final.items()):
            absolute = self.workspace.absolute(path)
            if holds_database(self.workspace.store, state) and not databases.is_database(absolute):
                for ending in databases.side_files(absolute):
                    final.setdefault(path + ending, None)
                yield Kind.DATABASE_BACK.about(path)

    def _spare_forbidden(self, final: States) -> Iterator[Notice]:
        """Drop from `final` the paths in folders that this user cannot write in, and say so.

        A read-only folder does not count if turnback can open it for a moment.
        """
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
        """Whether a folder exists, and this user may not add or remove names in it as it is."""
        if folder in _TOPS:
            exists = os.path.isdir(self.workspace.absolute(folder))
        else:
            exists = is_folder(self[folder])
        return exists and not self.workspace.is_open(folder)

    def _can_open(self, folder: str) -> bool:
        """Whether a chmod would let a plan write in a closed folder.

        Only the owner can do that, and the workspace itself is never opened.
        """
        status = os.lstat(self.workspace.absolute(folder))
        is_own = status.st_uid == os.geteuid() and folder not in _TOPS
        return is_own and status.st_mode & 0o700 != 0o700  # else it is the disk that forbids it

    def _read_only_folders(self, final: States) -> Iterator[Notice]:
        """Yield a doubt for each read-only folder that must open for a moment to write `final`."""
        folders = {os.path.dirname(path) for path, state in final.items() if state != self[path]}
        for folder in sorted(folders - final.keys()):
            if self._is_closed(folder):
                yield Kind.READ_ONLY_FOLDER.about(folder)

    def _spare_full_folders(self, final: States, asked: Collection[str]) -> Iterator[Notice]:
        """Drop from `final` the removal of each folder that would not be empty, and say so.

        Otherwise files that the plan knows nothing of would go with it.
        """
        for path in sorted(final, reverse=True):
            if not is_folder(self[path]) or is_folder(final[path]):
                continue
            try:
                names = os.listdir(self.workspace.absolute(path))
            except OSError as error:
                del final[path]
                yield Kind.NOT_SAVED.about(path, why=explain(error))
                continue
            if staying := self._staying_in(path, names, final):
                replacement = final.pop(path)
                if replacement is not None:
                    yield Kind.FOLDER_IN_THE_WAY.about(path)
                elif not all(p in asked for p in staying):  # those are named anyway
                    yield Kind.FOLDER_STAYS.about(path)

    def _staying_in(self, folder: str, names: list[str], final: States) -> list[str]:
        """The entries of a folder that `final` does not delete, apart from database side files.

        `final` is what a plan writes, by path. The plan can remove the folder only if there are
        none.
        """
        inside = (f"{folder}/{name}" for name in names)
        return [p for p in inside if not (self.is_part_of_database(p) or _deletes(final, p))]

    def _settle_names(self, final: States) -> Iterator[Notice]:
        """Redirect or drop each new path in `final` whose name another spelling holds, and say so.

        This is for disks that ignore case. Undoing `mv Src src` removes `src/a` and makes `Src/a`.
        If `src` has to stay, for an ignored file in it, then `Src` is that folder, and the old
        content goes to `src/a` instead.
        """
        went_to: dict[str, str] = {}
        blocked_by: dict[str, str] = {}
        arrived: dict[str, str] = {}  # by their folded paths
        for path in self._new_paths(final):
            state = final.pop(path)
            parent, name = os.path.split(path)
            if parent in blocked_by:
                blocked_by[path] = blocked_by[parent]
                continue
            target = os.path.join(went_to.get(parent, parent), name)
            holder = self._holder(target, final, arrived)
            if holder is None:
                final[target] = state
                went_to[path] = arrived[fold(target)] = target
            elif is_folder(state) and is_folder(final.get(holder) or self[holder]):
                went_to[path] = holder
                if holder != target:
                    yield Kind.SPELLING_STAYS.about(path, other=holder)
            else:
                blocked_by[path] = holder
        for holder, paths in _by_value(blocked_by).items():
            yield Kind.NAME_TAKEN.about(*paths, other=holder)

    def _new_paths(self, final: States) -> list[str]:
        """The paths that a plan's `final` states create, each folder before what is in it."""
        return sorted(path for path, state in final.items() if state and self[path] is None)

    def _holder(self, path: str, final: States, arrived: dict[str, str]) -> str | None:
        """The path, in whatever spelling, that will already have this name once `final` is written.

        `final` is what a plan writes, by path. None means that the name is free. `arrived` has the
        plan's new paths so far, by `fold`, which is equal for spellings that a disk may take for
        one.
        """
        twin = arrived.get(fold(path))
        if twin and are_one_name(self.workspace.root, path, twin):
            return twin
        respelled = self.workspace.respell(path)
        stays = self.workspace.has(respelled) and not _deletes(final, respelled)
        return respelled if stays else None


def _by_value(mapping: dict[str, str]) -> dict[str, list[str]]:
    """Group a mapping's keys by their value, so that one notice names all that one thing blocks."""
    keys: dict[str, list[str]] = {}
    for key, value in mapping.items():
        keys.setdefault(value, []).append(key)
    return keys


def _deletes(final: States, path: str) -> bool:
    """Whether a plan's final states remove a path. One that they do not mention stays."""
    return path in final and final[path] is None


def _is_never_written(path: str) -> bool:
    """Whether a path is malformed, as with `..`, or lies in `.git` or the like.

    A transcript is input, and can name any path.
    """
    names = path.removeprefix("/").split("/")
    is_malformed = "\0" in path or not {"", ".", ".."}.isdisjoint(names)
    return is_malformed or is_in_repository_store(path)


def _is_from_checkpoint(change: Change) -> bool:
    """Whether a change was read from Claude's checkpoints, which record no modes and no links."""
    return any(state and state.mode == ANY_MODE for state in (change.before, change.after))
