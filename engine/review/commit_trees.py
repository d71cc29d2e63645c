"""The files of a commit, made or not, as a tree that a check can copy. `.git` is only read."""

from collections.abc import Mapping

from turnback.engine.files.now import snapshot_now
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.git.checkout import checked_out
from turnback.storage.git.entries import mode_of, object_of
from turnback.storage.git.listing import read_tracked
from turnback.storage.git.state import LINK, SUBMODULE
from turnback.storage.snapshots.state import LeftOut, State, parents_of, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.replaying import Version
from turnback.storage.workspace.restaging import NewEntry

_NOT_TO_BE_STORED = (LeftOut.TOO_LARGE, LeftOut.NEVER)


class CommitTrees:
    """Builds trees from git's entries, so that nothing uncommitted or untracked is in them.

    Three things are as on the disk: submodules, files that snapshots may not hold, and the gaps of
    a sparse checkout. Make it and call it in a thread.
    """

    def __init__(self, catalog: Catalog, workspace: Workspace) -> None:
        """Takes a snapshot of the disk, which each tree is then described as differing from."""
        self._root, self._store = workspace.root, workspace.store
        self._now = Tree(Trees(workspace.store), snapshot_now(catalog, workspace))
        self._on_disk = self._now.listing()
        self._tracked = read_tracked(workspace.root)
        self._fetched: dict[tuple[str, str], State] = {}  # by path and entry

    def files_of(self, versions: Mapping[str, Version]) -> dict[str, State]:
        """Returns the files that a checkout of these versions would write, without folders.

        `versions` has, by path, an entry that git holds, or new content that a planned fold or drop
        would give the file.
        """
        entries: dict[str, str] = {}
        new_entries: dict[str, NewEntry] = {}
        submodules: set[str] = set()
        for path, version in versions.items():
            if not version or self._is_outside_checkout(path):
                continue
            if isinstance(version, NewEntry):
                new_entries[path] = version
            elif mode_of(version) == SUBMODULE:
                submodules.add(path)
            else:
                entries[path] = version
        files = self._files_from_git(entries)
        files |= {path: self._stored(new.mode, new.content) for path, new in new_entries.items()}
        return files | self._files_in_submodules(submodules)

    def tree_of(self, files: Mapping[str, State], head: str) -> Tree:
        """Makes a tree of exactly these files, for a check to copy. The copy's HEAD is `head`."""
        folders = {folder for path in files for folder in parents_of(path)}
        wanted = dict.fromkeys(folders, State("folder", 0o755)) | dict(files)
        differing = {path: s for path, s in wanted.items() if s != self._on_disk.get(path)}
        gone = dict.fromkeys(self._on_disk.keys() - wanted.keys())
        return Tree(self._now.trees, self._now.snapshot, gone | differing, commit=head)

    def _is_outside_checkout(self, path: str) -> bool:
        """Whether a path is missing on purpose, as in a sparse checkout. Copies lack it too."""
        return path not in self._on_disk and self._tracked.passes_over(path)

    def _files_in_submodules(self, submodules: set[str]) -> dict[str, State]:
        """Returns all that the disk has in these submodules, which a check takes as they are."""
        prefixes = tuple(f"{path}/" for path in submodules)
        return {p: state for p, state in self._on_disk.items() if f"{p}/".startswith(prefixes)}

    def _files_from_git(self, entries: Mapping[str, str]) -> dict[str, State]:
        """Returns the files for git's entries, as a checkout would write them.

        git is asked only for those that neither the snapshot nor an earlier commit has. `entries`
        has git's mode and object name for each path.
        """
        known = {path: self._known_state(path, entry) for path, entry in entries.items()}
        missing = {path: entries[path] for path, state in known.items() if not state}
        for path, content in checked_out(self._root, missing).items():
            stop_if_abandoned()
            self._fetched[path, missing[path]] = self._stored(mode_of(missing[path]), content)
        return {path: state or self._fetched[path, entries[path]] for path, state in known.items()}

    def _known_state(self, path: str, entry: str) -> State | None:
        """Returns the file for an entry if that needs no call of git, and otherwise None.

        A file that snapshots may not hold, such as a very large one, stays as it is on the disk.
        """
        on_disk = self._on_disk.get(path)
        if unknown_reason(on_disk) in _NOT_TO_BE_STORED:
            return on_disk
        if on_disk and on_disk.blob == object_of(entry):  # the store names bytes as git does
            return _state_of(mode_of(entry), on_disk.blob)
        return self._fetched.get((path, entry))

    def _stored(self, mode: str, content: bytes) -> State:
        """Puts a file's or link's content into the store, and returns its state for git's mode."""
        return _state_of(mode, self._store.put(content))


def _state_of(mode: str, blob: str) -> State:
    """Makes the state of a link or a file from git's mode, such as "100755", and a stored blob."""
    return State("link", 0, blob) if mode == LINK else State("file", int(mode, 8) & 0o777, blob)
