"""Recording a whole workspace. A lasting stat cache means only changed files are read."""

import marshal
import os
import stat
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from turnback.storage.errors import Failure, explain
from turnback.storage.files import is_within, write_private
from turnback.storage.git import has_git
from turnback.storage.workspace.ignoring import IgnoreRules, Memory
from turnback.storage.workspace.limits import Limits
from turnback.storage.workspace.objects import ChangedWhileRead
from turnback.storage.workspace.state import IGNORED, SPECIAL, TOO_LARGE, State, unknown
from turnback.storage.workspace.trees import Trees, write_tree
from turnback.storage.workspace.workspace import Workspace

Progress = Callable[[int, int], None]  # files read, and files to read; it may raise to cancel

STAT_CACHE = "stat-cache"
# A file can change twice within one tick of the file system's clock and keep its status. So the
# status of a file this fresh is not trusted next time. The coarsest common tick is two seconds.
_TICK_NS = 2 * 10**9
_UNTRUSTED = 0
_REFUSAL_LASTS = 600  # seconds; counting a huge tree again for every tool call would be slow
_identity = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class NoSnapshot(Failure):
    pass


class _Known(NamedTuple):
    """What the last snapshot saw of one folder."""

    signature: int
    names: list[str]
    signatures: list[int]
    ignored: list[str]
    folders: list[str]  # the subfolders that are entered
    subtrees: list[str]
    tree: str
    size: int


_NEW = _Known(_UNTRUSTED, [], [], [], [], [], "", 0)


class _Folder:
    """What this snapshot sees of one folder. `statuses` is None if nothing in it changed."""

    __slots__ = ("known", "new_rules", "now", "prefix", "statuses")

    def __init__(self, prefix: str, known: _Known, new_rules: bool) -> None:
        self.prefix = prefix
        self.known = self.now = known
        self.new_rules = new_rules
        self.statuses: list[os.stat_result] | None = None


def take_snapshot(
    workspace: Workspace,
    limits: Limits,
    private: Collection[str] = (),
    progress: Progress | None = None,
) -> str:
    """The id of a complete snapshot. Call it holding the workspace's "snapshot" lock.

    `private` names folders besides the data folder that are never recorded.
    """
    root = workspace.root
    if root in ("/", os.path.realpath(os.path.expanduser("~"))):
        raise NoSnapshot(f"{root} is the {'root' if root == '/' else 'home'} folder")
    data = os.path.realpath(workspace.data)
    if is_within(root, data) and not root.startswith(f"{data}/worktrees/"):
        raise NoSnapshot(f"{root} is turnback's own store")
    if not has_git():
        raise NoSnapshot("git is not installed")
    left_out = {workspace.relative(os.path.realpath(folder)) for folder in (data, *private)}
    for last_try in (False, False, True):
        try:
            return _Walk(workspace, limits, left_out, progress).run()
        except (ChangedWhileRead, FileNotFoundError, NotADirectoryError) as error:
            if last_try:
                raise NoSnapshot(explain(error)) from error
        except NoSnapshot:
            raise
        except (OSError, Failure) as error:
            (workspace.folder / STAT_CACHE).unlink(missing_ok=True)
            raise NoSnapshot(explain(error)) from error
    raise AssertionError


def cached_tree(path: str) -> str:
    """The snapshot that a stat cache relies on."""
    folders = _load(path)[3]
    return _Known(*folders[""]).tree if folders else ""


def _load(path: str) -> tuple[Any, Memory | None, tuple[float, str] | None, dict[str, Any]]:
    with suppress(OSError, EOFError, ValueError, TypeError), open(path, "rb") as file:
        settings, memory, refusal, folders = marshal.loads(file.read())
        return settings, memory, refusal, folders
    return None, None, None, {}


class _Walk:
    def __init__(
        self, workspace: Workspace, limits: Limits, left_out: set[str], progress: Progress | None
    ) -> None:
        self.workspace = workspace
        self.limits = limits
        self.left_out = left_out
        self.progress = progress
        self.trusted_before = time.time_ns() - _TICK_NS
        self.cache_path = workspace.folder / STAT_CACHE
        self.settings = (sys.hexversion, *limits, sorted(left_out))
        settings, memory, refusal, self.cache = _load(str(self.cache_path))
        if settings != self.settings:
            memory, refusal, self.cache = None, None, {}
        if refusal and 0 <= time.time() - refusal[0] < _REFUSAL_LASTS:
            raise NoSnapshot(refusal[1])
        self.rules = IgnoreRules(workspace, memory)
        self.dirty = self.rules.memory != memory
        self.files_read = self.files_to_read = 0

    def run(self) -> str:
        seen = self._survey()
        self.files_to_read = sum(len(folder.statuses or ()) for folder in seen)
        recorded: dict[str, _Known] = {}
        trees = Trees(self.workspace.store)
        for folder in reversed(seen):
            subtrees = [recorded[f"{folder.prefix}{name}/"].tree for name in folder.now.folders]
            if folder.statuses is not None or subtrees != folder.known.subtrees:
                tree = write_tree(self.workspace.store, self._listing(folder, subtrees, trees))
                folder.now = folder.now._replace(subtrees=subtrees, tree=tree)
                self.dirty = True
            recorded[folder.prefix] = folder.now
        if self.dirty:
            self._save(None, {prefix: tuple(known) for prefix, known in recorded.items()})
        return recorded[""].tree

    def _save(self, refusal: tuple[float, str] | None, folders: dict[str, Any]) -> None:
        data = marshal.dumps((self.settings, self.rules.memory, refusal, folders))
        write_private(self.cache_path, data, durable=False)

    def _survey(self) -> list[_Folder]:
        """Every folder, level by level, so that git is asked once a level what is ignored."""
        seen: list[_Folder] = []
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
        reason = f"the workspace {problem} (see [snapshots] in the config)"
        self._save((time.time(), reason), {})
        raise NoSnapshot(reason)

    def _look_at(self, prefix: str, new_rules: bool) -> _Folder:
        cached = self.cache.get(prefix)
        known = _Known._make(cached) if cached else _NEW
        folder = _Folder(prefix, known, new_rules)
        path = f"{self.workspace.root}/{prefix}".rstrip("/")
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            own = os.fstat(descriptor)
            names = known.names
            if hash(_identity(own)) != known.signature:
                names = sorted(name for name in os.listdir(descriptor) if name != ".git")
            lstat = os.lstat
            statuses = [lstat(name, dir_fd=descriptor) for name in names]
        finally:
            os.close(descriptor)
        signatures = list(map(hash, map(_identity, statuses)))
        if cached and not new_rules and names is known.names and signatures == known.signatures:
            return folder
        folder.statuses = statuses
        folder.now = known._replace(
            signature=self._trusted(own), names=names, signatures=signatures
        )
        folder.new_rules |= _gitignore_of(folder.now) != _gitignore_of(known)
        return folder

    def _trusted(self, status: os.stat_result) -> int:
        return hash(_identity(status)) if status.st_ctime_ns < self.trusted_before else _UNTRUSTED

    def _judge(self, folders: list[_Folder]) -> None:
        """Settle which entries are ignored and which folders are entered."""
        unjudged = {folder.prefix: _unjudged(folder) for folder in folders}
        ignored = self.left_out | self.rules.ignored_among(
            [prefix + name for prefix, names in unjudged.items() for name in names],
            rules_changed=any(folder.new_rules for folder in folders),
        )
        largest = self.limits.max_file_mb * 10**6
        for folder in folders:
            as_before = set(folder.known.ignored).difference(unjudged[folder.prefix])
            left_out, subfolders, size = [], [], 0
            for name, status in zip(folder.now.names, folder.statuses or (), strict=True):
                if name in as_before or folder.prefix + name in ignored:
                    left_out.append(name)
                elif stat.S_ISDIR(status.st_mode):
                    subfolders.append(name)
                elif status.st_size <= largest:
                    size += status.st_size
            folder.now = folder.now._replace(ignored=left_out, folders=subfolders, size=size)

    def _listing(self, folder: _Folder, subtrees: list[str], trees: Trees) -> dict[str, State]:
        known, now = folder.known, folder.now
        before = trees.listing(known.tree)
        inside = dict(zip(now.folders, subtrees, strict=True))
        if folder.statuses is None:
            return {**before, **{n: before[n]._replace(blob=tree) for n, tree in inside.items()}}
        last_seen = dict(zip(known.names, known.signatures, strict=True))
        ignored = set(now.ignored)
        listing = {}
        for name, status, signature in zip(now.names, folder.statuses, now.signatures, strict=True):
            if name in inside:
                listing[name] = State("folder", stat.S_IMODE(status.st_mode), inside[name])
            elif name in ignored:
                own = folder.prefix + name in self.left_out
                listing[name] = unknown(IGNORED, 0 if own else signature)
            elif last_seen.get(name) == signature and before[name].kind != "unknown":
                listing[name] = before[name]
            else:
                listing[name] = self._read(folder.prefix + name, status, signature)
            self.files_read += 1
        folder.now = now._replace(signatures=[self._trusted(status) for status in folder.statuses])
        return listing

    def _read(self, path: str, status: os.stat_result, signature: int) -> State:
        if self.progress:
            self.progress(self.files_read, self.files_to_read)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return unknown(SPECIAL)
        if status.st_size > self.limits.max_file_mb * 10**6:
            return unknown(TOO_LARGE, signature)
        state = self.workspace.read_state(self.workspace.absolute(path))
        if state is None or state.kind == "folder":
            raise ChangedWhileRead(0, "The file kept changing while it was read", path)
        return state


def _gitignore_of(known: _Known) -> int | None:
    return (
        known.signatures[known.names.index(".gitignore")] if ".gitignore" in known.names else None
    )


def _unjudged(folder: _Folder) -> list[str]:
    """Names that git must be asked about: new ones, and those that may have changed their kind."""
    if folder.new_rules:
        return folder.now.names
    known = folder.known
    last_seen = dict(zip(known.names, known.signatures, strict=True))
    was_folder, was_ignored = set(known.folders), set(known.ignored)
    return [
        name
        for name, status, signature in zip(
            folder.now.names, folder.statuses or (), folder.now.signatures, strict=True
        )
        if name not in last_seen
        or (
            last_seen[name] != signature
            if name in was_ignored
            else stat.S_ISDIR(status.st_mode) != (name in was_folder)
        )
    ]
