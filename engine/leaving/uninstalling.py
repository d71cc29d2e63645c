"""Taking turnback out of Claude's folder and, if asked, removing all that it stored.

Whatever can refuse comes first, then what only turnback holds is saved, and only then does
anything go. A removal that is cut short can be run again.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from turnback.engine.leaving import only_here
from turnback.engine.leaving.own_files import contents, is_private, own_folders
from turnback.engine.plugin.installing import is_plugin_installed, plugin_folder, uninstall_plugin
from turnback.engine.recording.install_hooks import has_our_hooks, uninstall_hooks
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.idle import open_sessions
from turnback.storage.claude.whereabouts import whereabouts
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within, locked
from turnback.storage.folders import Folders
from turnback.storage.forks import Worktree
from turnback.storage.removing import remove_tree
from turnback.storage.strings import count
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.lifecycle import destroy
from turnback.storage.worktrees.location import worktrees_folder

_TRY_AGAIN = "Nothing was removed. Try again when it has ended."


class Leaving(NamedTuple):
    """What an uninstall would do or has done, in words."""

    removed: list[str]
    saved: list[str]
    left: list[str]  # paths in turnback's folders that are links, or are not known to be its own


def plan_leaving(catalog: Catalog, *, with_data: bool) -> Leaving:
    """Lists what an uninstall would remove, save and leave, and refuses what `leave` would refuse.

    With `with_data`, refresh the catalog first.
    """
    folders = catalog.folders
    _require_at_rest(folders)
    removed = list(_in_claudes_folder(folders))
    if not with_data:
        return Leaving(removed, [], [])
    if unfinished := catalog.unfinished_operations():
        raise Refusal(
            "\n".join(
                [*unfinished, "Nothing was removed, since the rollback needs turnback's data."]
            )
        )
    only_here.require_no_work_in_worktrees(catalog)
    worktrees = [one.path for one in _own_worktrees(catalog)]
    removed += [f"the worktree {path}" for path in worktrees if os.path.isdir(path)]
    removed += _stored(folders)
    return Leaving(removed, _to_be_saved(catalog, worktrees), _to_be_left(folders, worktrees))


def leave(catalog: Catalog, *, with_data: bool) -> Leaving:
    """Removes the plugin and the hooks. With `with_data`, also removes all that turnback stored.

    It checks everything again first, since time has passed while the person was asked.
    """
    folders, planned = catalog.folders, plan_leaving(catalog, with_data=with_data)
    saved = _save(catalog) if with_data else []
    uninstall_plugin(folders)  # first, so that the hooks can take Claude's folder along
    uninstall_hooks(folders)
    if not with_data:
        return planned
    for worktree in _own_worktrees(catalog):
        destroy(Workspace(folders.data, worktree.path), worktree.origin)
    _remove_stored(folders)
    return Leaving(planned.removed, saved, [str(found.path) for found in contents(folders)])


def _to_be_saved(catalog: Catalog, worktrees: list[str]) -> list[str]:
    """Describes what an uninstall will save before it removes the data."""
    saved = []
    if sessions := only_here.sessions_only_archived(catalog):
        how_many = count(len(sessions), "archived session")
        saved.append(f"{how_many}, in a new folder in {Path.home()}")
    if worktrees:
        saved.append("any commits that only a worktree has, as git branches of its project")
    return saved


def _to_be_left(folders: Folders, worktrees: list[str]) -> list[str]:
    """Lists the paths in turnback's folders that an uninstall leaves, as they are not its own."""
    others = (str(found.path) for found in contents(folders) if not found.is_own)
    return [other for other in others if not any(is_within(path, other) for path in worktrees)]


def _in_claudes_folder(folders: Folders) -> Iterator[str]:
    """Describes what turnback has installed in Claude's folder: its hooks and its plugin."""
    if has_our_hooks(folders):
        yield f"the hooks in {folders.claude / 'settings.json'}"
    if is_plugin_installed(folders):
        yield f"the plugin {plugin_folder(folders)}"


def _stored(folders: Folders) -> Iterator[str]:
    """Describes each kind of data that turnback has stored, for an uninstall's list."""
    own = [str(found.path) for found in contents(folders) if found.is_own]
    kinds = (
        ("the cache", folders.cache),
        ("the snapshots, undo history, comments, handoffs and archive", folders.data),
        ("the config", folders.config / "config.toml"),
    )
    for kind, place in kinds:
        if any(is_within(path, str(place)) for path in own):
            yield f"{kind} in {place}"


def _own_worktrees(catalog: Catalog) -> list[Worktree]:
    """Returns the worktrees that really lie in turnback's folder, which alone an uninstall removes.

    A record can name one that lies elsewhere, as after the data folder was copied.
    """
    folder = worktrees_folder(catalog.folders.data)
    if folder.is_symlink() or folder.parent.is_symlink():
        return []
    inside = os.path.realpath(folder)
    worktrees = only_here.worktrees_of(catalog)
    above = {one: os.path.realpath(os.path.dirname(one.path)) for one in worktrees}
    return [one for one in worktrees if is_within(above[one], inside)]


def _save(catalog: Catalog) -> list[str]:
    """Saves the sessions and commits that only turnback holds, and returns where each went."""
    saved, folder = [], only_here.folder_for_sessions()
    if sessions := only_here.sessions_only_archived(catalog):
        for kept in sessions:
            only_here.save_session(catalog, kept, folder)
        saved.append(f"{count(len(sessions), 'archived session')} in {folder}")
    for worktree, branch in only_here.worktrees_of(catalog).items():
        saved += only_here.save_commits(worktree, branch)
    return saved


def _remove_stored(folders: Folders) -> None:
    """Removes turnback's own files, and then those of its folders that this leaves empty."""
    with locked(folders.data / "gc.lock"):  # alone, so no operation or snapshot begins meanwhile
        own = [found.path for found in contents(folders) if found.is_own]
        for path in sorted(own, key=lambda path: path.name == "gc.lock"):
            remove_tree(str(path))
    emptied = own_folders(folders)
    if not (worktrees := worktrees_folder(folders.data)).is_relative_to(folders.data):
        emptied += [worktrees, worktrees.parent]
    for folder in emptied:
        with suppress(OSError):  # it is gone, or holds something else
            if is_private(folder):
                folder.rmdir()


def _require_at_rest(folders: Folders) -> None:
    """Refuses while an agent is amid a turn, or another turnback is at work."""
    for session, process in open_sessions(folders).items():
        if process.is_amid_turn:
            place = whereabouts(process).text
            raise Refusal(f"The session {session[:8]} is running ({place}). {_TRY_AGAIN}")
    locks = {
        "A run": folders.data.glob("conversations/*.lock"),
        "An operation or a snapshot": folders.data.glob("gc.lock"),
        "Making or removing a fork": folders.data.glob("unfinished/*.lock"),
        "Upkeep of the snapshots": folders.data.glob("upkeep.lock"),
        "A check": folders.cache.glob("checks/*/"),
    }
    for what, paths in locks.items():
        if any(map(_is_held, paths)):
            raise Refusal(f"{what} is under way. {_TRY_AGAIN}")


def _is_held(lock: Path) -> bool:
    """Whether some process holds a lock file right now. It never waits, and creates no file."""
    try:
        descriptor = os.open(lock, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
