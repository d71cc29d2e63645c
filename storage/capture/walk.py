"""Recording a whole workspace. A lasting stat cache means only changed files are read."""

import os
import stat
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from turnback.storage.capture.folder import (
    Folder,
    gitignore_of,
    require_readable_rules,
    statuses_in,
)
from turnback.storage.capture.ignored_files import Aim, IgnoredFiles
from turnback.storage.capture.ignoring import IgnoreRules
from turnback.storage.capture.reading import Reader, left_out_for_now, reason_for
from turnback.storage.capture.stat_cache import (
    IGNORED_CACHE,
    STAT_CACHE,
    TICK_NS,
    UNTRUSTED,
    Known,
    StatCache,
    identity,
    signature_of,
)
from turnback.storage.capture.stat_index import touched_folders, write_index
from turnback.storage.errors import Failure, explain
from turnback.storage.files import is_within
from turnback.storage.git.running import has_git
from turnback.storage.progress import Progress, unwatched
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.state import LeftOut, is_repository_name
from turnback.storage.snapshots.trees import write_tree
from turnback.storage.workspace.directory import Workspace

__all__ = ["NoSnapshot", "take_snapshot", "take_snapshots"]

_RULES = 5  # raise it when what is left out changes, so that stat caches start over
_REFUSAL_LASTS = 600  # seconds; counting a huge tree again for every tool call would be slow
_DEEPEST = 100  # folders below this many levels are left out; each level costs a run of git
_WORTH_INDEXING = 2000  # unchanged files that had to be looked at one by one


class NoSnapshot(Failure):
    """The workspace cannot be recorded. The message says why, as the end of a sentence."""


def take_snapshot(
    workspace: Workspace,
    limits: Limits,
    private: Collection[str] = (),
    progress: Progress = unwatched,
) -> str:
    """Record a workspace, and return the snapshot's id. Call it holding the "snapshot" lock.

    Every path is either recorded or marked as left out, so none is taken for absent. `private`
    names folders besides the data folder that are never recorded.
    """
    return take_snapshots(workspace, limits, private, progress, None)[0]


def take_snapshots(
    workspace: Workspace,
    limits: Limits,
    private: Collection[str],
    progress: Progress,
    aim: Aim | None,
) -> tuple[str, str]:
    """Record a workspace, and return the ids of two trees: without ignored files, and with them.

    With no `aim`, ignored files are not read, and the two are the same. Raises `NoSnapshot`.
    """
    data = os.path.realpath(workspace.data)
    _require_recordable(workspace.root, data)
    left_out = {workspace.relative(os.path.realpath(folder)) for folder in (data, *private)}
    try:
        with workspace.store.without_pins():
            try:
                trees = _write_trees(workspace, limits, left_out, progress, aim)
            except LostObject:  # the last snapshot is damaged, and reading every file mends it
                _forget_last_snapshot(workspace)
                trees = _write_trees(workspace, limits, left_out, progress, aim)
        for tree in {*trees}:
            workspace.store.pin(tree)
    except NoSnapshot:
        raise
    except (OSError, Failure) as error:
        _forget_last_snapshot(workspace)
        raise NoSnapshot(explain(error)) from error
    return trees


def _require_recordable(root: str, data: str) -> None:
    """Raise `NoSnapshot` for the root or home folder, turnback's own store, or a missing git."""
    if root in ("/", os.path.realpath(os.path.expanduser("~"))):
        raise NoSnapshot(f"{root} is the {'root' if root == '/' else 'home'} folder")
    if is_within(root, data) and not root.startswith(f"{data}/worktrees/"):
        raise NoSnapshot(f"{root} is turnback's own store")
    if not has_git():
        raise NoSnapshot("git is not installed")


def _write_trees(
    workspace: Workspace, limits: Limits, left_out: set[str], progress: Progress, aim: Aim | None
) -> tuple[str, str]:
    """Walk a workspace once, and store its tree without the ignored files and the one with them."""
    if aim and not os.path.lexists(workspace.root):  # a command has removed the whole project
        nothing = write_tree(workspace.store, {})
        return nothing, nothing
    folders = _Walk(workspace, limits, left_out, progress).run()
    tree = folders[""].tree
    if not aim:
        return tree, tree
    return tree, IgnoredFiles(workspace, limits, left_out, aim).added_to(folders)


def _forget_last_snapshot(workspace: Workspace) -> None:
    """Delete a workspace's caches, so that its next snapshot reads every file."""
    for name in (STAT_CACHE, IGNORED_CACHE):
        (workspace.folder / name).unlink(missing_ok=True)


class _Walk:
    """One snapshot being taken: down the folders to see what changed, then up to store the trees.

    If only `a/b/x` has changed, only that file is read, and only the trees of `a/b`, `a` and the
    top are written. Every other folder keeps the tree that the stat cache has for it.
    """

    def __init__(
        self, workspace: Workspace, limits: Limits, left_out: set[str], progress: Progress
    ) -> None:
        """Load the stat cache and ignore rules. Raises if the workspace was too large just now."""
        self.workspace = workspace
        self.limits = limits
        self.left_out = left_out
        self.reader = Reader(workspace, limits, left_out, progress)
        self.trusted_before = time.time_ns() - TICK_NS
        self.cache_path = workspace.folder / STAT_CACHE
        settings = (_RULES, sys.hexversion, *limits, sorted(left_out))
        cache = StatCache.load(self.cache_path)
        if cache.settings != settings:
            cache = StatCache(settings)
        if cache.refusal:
            refused_at, reason = cache.refusal
            if 0 <= time.time() - refused_at < _REFUSAL_LASTS:
                raise NoSnapshot(reason)
        self.cache = cache
        self.rules = IgnoreRules(workspace, cache.ignore_memory)
        self.dirty = self.rules.memory != cache.ignore_memory  # the cache must be saved
        self.touched = touched_folders(workspace, cache.stat_index)
        self.looked_at = 0  # unchanged files that were checked one by one
        self.vouched: dict[str, int] = {}  # signatures, so that no folder is looked at twice

    def run(self) -> dict[str, Known]:
        """Take the snapshot. Returns what was seen of each folder, by its path with a final "/"."""
        folders = self._survey()
        self.reader.files_to_read = sum(len(folder.statuses or ()) for folder in folders)
        gaps = {folder.prefix: folder.gap for folder in folders if folder.gap}
        self.reader.trees.listing(self.cache.tree)  # fails if the store lost what the cache needs
        recorded: dict[str, Known] = {}
        for folder in reversed(folders):  # so that a folder follows all that is in it
            subtrees = [recorded[f"{folder.prefix}{name}/"].tree for name in folder.now.folders]
            if folder.statuses is not None or subtrees != folder.now.subtrees:
                self._write_tree_of(folder, subtrees, gaps)
            recorded[folder.prefix] = folder.now
        self._save_cache(recorded)
        return recorded

    def _write_tree_of(self, folder: Folder, subtrees: list[str], gaps: dict[str, LeftOut]) -> None:
        """Read a changed folder's files and store its tree. `gaps` are the unreadable folders."""
        listing = self.reader.listing(folder, subtrees)
        if folder.statuses is not None:
            trusted = list(map(self._trusted, folder.statuses))
            folder.now = folder.now._replace(signatures=trusted)
        if gaps:
            for name in folder.now.folders:
                if gap := gaps.get(f"{folder.prefix}{name}/"):
                    listing[name] = left_out_for_now(folder, gap, UNTRUSTED)
        tree = write_tree(self.workspace.store, listing)
        folder.now = folder.now._replace(subtrees=subtrees, tree=tree)
        self.dirty = True

    def _save_cache(self, recorded: dict[str, Known]) -> None:
        """Save the stat cache if it changed, with a new stat index if many files were looked at."""
        if self.looked_at > _WORTH_INDEXING:
            index = self._index(recorded)
        elif self.dirty:
            index = self.cache.stat_index
        else:
            return
        memory: Any = tuple(self.rules.memory)
        folders = {prefix: tuple(known) for prefix, known in recorded.items()}
        StatCache(self.cache.settings, memory, None, index, folders).save(self.cache_path)

    def _index(self, recorded: dict[str, Known]) -> str:
        """Write a stat index of the files that are still as recorded, and return its name.

        git checks those quicker in the next snapshot. Each folder notes the entries that it lacks.
        """
        files = {}
        for prefix, known in recorded.items():
            unindexed = []
            for at, name in enumerate(known.names):
                with suppress(OSError):
                    status = os.lstat(self.workspace.absolute(prefix + name))
                    is_as_recorded = signature_of(status) == known.signatures[at]
                    if is_as_recorded and stat.S_ISREG(status.st_mode):
                        files[prefix + name] = status
                        continue
                unindexed.append(at)
            recorded[prefix] = known._replace(unindexed=unindexed)
        return write_index(self.workspace, files)

    def _survey(self) -> list[Folder]:
        """Look at every folder that is not ignored, outermost first, and refuse too large a tree.

        This goes level by level, so that git is asked only once a level what is ignored.
        """
        seen: list[Folder] = []
        level = [("", self.rules.changed)]
        entries = size = 0
        while level:
            folders = []
            for prefix, new_rules in level:
                folders.append(folder := self._look_at(prefix, new_rules))
                entries += len(folder.now.names)
                if entries > self.limits.max_files:
                    self._refuse(f"has more than {self.limits.max_files:,} files")
            self._judge([folder for folder in folders if folder.statuses is not None])
            size += sum(folder.now.size for folder in folders)
            if size > self.limits.max_total_mb * 10**6:
                self._refuse(f"holds more than {self.limits.max_total_mb:,} MB")
            seen += folders
            level = [(f"{f.prefix}{name}/", f.new_rules) for f in folders for name in f.now.folders]
        return seen

    def _refuse(self, problem: str) -> None:
        """Raise `NoSnapshot` for too large a workspace, and cache that to save counting again."""
        reason = f"the workspace {problem} (see [snapshots] in the config)"
        StatCache(self.cache.settings, refusal=(time.time(), reason)).save(self.cache_path)
        raise NoSnapshot(reason)

    def _look_at(self, prefix: str, new_rules: bool) -> Folder:
        """See whether one folder has changed. A subfolder that cannot be listed gets a `gap`."""
        cached = self.cache.folders.get(prefix)
        known = Known._make(cached) if cached else Known()
        folder = Folder(prefix, known, new_rules)
        path = f"{self.workspace.root}/{prefix}".rstrip("/")
        try:
            if new_rules or not self._is_vouched_for(prefix, path, known):
                self._list(folder, path)
        except OSError as error:
            if not prefix:
                raise
            folder.now, folder.statuses, folder.gap = Known(), None, reason_for(error)
        return folder

    def _list(self, folder: Folder, path: str) -> None:
        """Get the status of each entry of a folder, and note them in `folder` if any has changed.

        The names are listed again only if the folder's own status has changed.
        """
        known = folder.known
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            own = os.fstat(descriptor)
            names = known.names
            if signature_of(own) != known.signature:
                names = sorted(
                    name for name in os.listdir(descriptor) if folder.prefix or name != ".git"
                )
            names, statuses = statuses_in(descriptor, names)
        finally:
            os.close(descriptor)
        signatures = list(map(hash, map(identity, statuses)))
        if not folder.new_rules and names is known.names and signatures == known.signatures:
            self.looked_at += len(names) - len(known.folders)
            return
        if ".gitignore" in names:
            require_readable_rules(path)
        folder.statuses = statuses
        folder.now = known._replace(
            signature=self._trusted(own), names=names, signatures=signatures, unindexed=None
        )
        folder.new_rules |= gitignore_of(folder.now) != gitignore_of(known)

    def _is_vouched_for(self, prefix: str, path: str, known: Known) -> bool:
        """Whether git found a folder's indexed files unchanged, and the rest of it is too."""
        if self.touched is None or known.unindexed is None or prefix in self.touched:
            return False
        try:
            if (self.vouched.get(path) or signature_of(os.lstat(path))) != known.signature:
                return False
            for at in known.unindexed:
                inner = f"{path}/{known.names[at]}"
                self.vouched[inner] = signature = signature_of(os.lstat(inner))
                if signature != known.signatures[at]:
                    return False
        except OSError:
            return False
        return True

    def _trusted(self, status: os.stat_result) -> int:
        """The signature to cache for a file, or UNTRUSTED if it is too fresh to rely on."""
        return signature_of(status) if status.st_ctime_ns < self.trusted_before else UNTRUSTED

    def _judge(self, folders: list[Folder]) -> None:
        """Settle which entries of these changed folders are ignored, with one question to git."""
        unjudged = {folder.prefix: folder.unjudged() for folder in folders}
        paths = [prefix + name for prefix, names in unjudged.items() for name in names]
        rules_changed = any(folder.new_rules for folder in folders)
        ignored = self.left_out | self.rules.ignored_among(paths, rules_changed=rules_changed)
        for folder in folders:
            still_ignored = set(folder.known.ignored).difference(unjudged[folder.prefix])
            self._sort_entries(folder, still_ignored, ignored)

    def _sort_entries(self, folder: Folder, names: set[str], paths: set[str]) -> None:
        """Note which entries of a folder are left out, which are entered, and its files' size.

        An entry is ignored if its name is in `names` or its path is in `paths`.
        """
        largest = self.limits.max_file_mb * 10**6
        left_out, subfolders, size = [], [], 0
        for name, status in zip(folder.now.names, folder.statuses or (), strict=True):
            path = folder.prefix + name
            is_ignored = name in names or path in paths or self.limits.forbids(path)
            if is_ignored or is_repository_name(name):
                left_out.append(name)
            elif stat.S_ISDIR(status.st_mode):
                if folder.prefix.count("/") < _DEEPEST:
                    subfolders.append(name)
            elif status.st_size <= largest:
                size += status.st_size
        folder.now = folder.now._replace(ignored=left_out, folders=subfolders, size=size)
