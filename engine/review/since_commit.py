"""What differs between a commit and the disk, as git sees it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from turnback.storage.git.checkout import checked_out, trusts_modes, with_converted_ends
from turnback.storage.git.commits import paths_changed
from turnback.storage.git.entries import contents_of
from turnback.storage.git.listing import read_tracked
from turnback.storage.git.state import LINK, SUBMODULE, entries_of
from turnback.storage.git.status import read_status
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, is_folder
from turnback.storage.text.lines import MAX_TEXT_BYTES
from turnback.storage.text.moves import find_moves, with_moves_joined
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.directory import Workspace

_LF, _CRLF = b"\n", b"\r\n"
_EXECUTABLE = 0o100


class Uncommitted(NamedTuple):
    """The changes that a review shows, and the commit that they start from."""

    base: str  # a commit; empty before the first, and outside a repository
    changes: list[Change]  # a moved file is one change, from what its old path held
    sources: dict[str, str]  # the old paths of moved files, by their new ones


def changes_since(workspace: Workspace, store: Scratch, base: str, head: str) -> Uncommitted:
    """Finds the files that differ between the commit `base` and the disk, sorted by path.

    Submodules, and paths that git is told to pass over, are left out. `base` and `head` are empty
    before a repository's first commit.
    """
    root = workspace.root
    status = read_status(root)
    paths = status.paths | _paths_committed_since(root, base, head)
    if not paths:
        return Uncommitted(base, [], {})
    tracked = read_tracked(root)
    paths = {path for path in paths if not tracked.passes_over(path)}
    entries = entries_of(root, base, paths)
    submodules = {path for path, entry in entries.items() if entry.startswith(SUBMODULE)}

    def now(path: str) -> State | None:
        """Reads a path from the disk as git would see it. None if git counts it as deleted."""
        if path in tracked.paths:  # after `mv a A` on a disk that ignores case, git still says `a`
            return file_on_disk(workspace, store, workspace.respell(path))
        # A file that was taken out of git and is ignored counts as deleted.
        return file_on_disk(workspace, store, path) if path in status.untracked else None

    after = {path: now(path) for path in sorted(paths - submodules)}
    return _changes_from(root, store, base, entries, after)


def _paths_committed_since(root: str, base: str, head: str) -> set[str]:
    """Returns the paths that differ between `base` and HEAD, which `git status` does not list."""
    if base == head:
        return set()
    return paths_changed(root, base, head) if head else set(entries_of(root, base))


def _changes_from(
    root: str,
    store: Scratch,
    base: str,
    entries: Mapping[str, str],
    after: Mapping[str, State | None],
) -> Uncommitted:
    """Works out a review's changes from the commit `base` to the disk, with a move as one change.

    `entries` has git's entry in that commit for each path that may differ, and `after` has what
    those paths hold on disk.
    """
    before = _committed_files(root, store, {p: entries[p] for p in after if p in entries}, after)
    if sources := find_moves(store, changes_between(before, after, after)):
        # A moved file's old side takes its line ends and mode from the file at its new path.
        moved = {source: after[target] for target, source in sources.items()}
        before |= _committed_files(root, store, {path: entries[path] for path in moved}, moved)
    changes = changes_between(before, after, after)
    return Uncommitted(base, with_moves_joined(changes, sources), sources)


def changes_between(
    before: Mapping[str, State | None], after: Mapping[str, State | None], paths: Iterable[str]
) -> list[Change]:
    """Lists a change for each of these paths whose state differs between two sets of files."""
    changes = (Change(path, before.get(path), after.get(path)) for path in paths)
    return [change for change in changes if change.before != change.after]


def fetch_committed(root: str, store: Scratch, names: Iterable[str]) -> None:
    """Copies the named files from git into `store`, each with both kinds of line end.

    `names` are as git takes them, such as `COMMIT:PATH`. A review mark knows the version whose
    lines it counts by the hash of its text on disk, which may have had either kind of line end.
    """
    for content in contents_of(root, [name for name in names if name.isprintable()]):
        store.put(content)
        store.put(_with_other_ends(content))


def file_on_disk(workspace: Workspace, store: Scratch, path: str) -> State | None:
    """Reads the file or link at a path into `store`. None if nothing or a folder is there."""
    stop_if_abandoned()
    state = workspace.look(path, store, MAX_TEXT_BYTES)
    return None if is_folder(state) else state


def _committed_files(
    root: str, store: Scratch, entries: Mapping[str, str], on_disk: Mapping[str, State | None]
) -> dict[str, State]:
    """Reads a commit's versions of some files into `store`, as the old side of a review's diffs.

    `entries` has git's entry (mode and object name) for each path. Each file gets the line ends and
    permissions of its counterpart in `on_disk`, where git sees no change in those.
    """
    return as_files(root, store, entries, checked_out(root, entries), on_disk)


def as_files(
    root: str,
    store: Scratch,
    entries: Mapping[str, str],
    contents: dict[str, bytes],
    on_disk: Mapping[str, State | None],
) -> dict[str, State]:
    """Stores committed files as states that can be compared with those `on_disk`.

    By path, `entries` has git's mode and object name, and `contents` the bytes. Where git sees no
    change in line ends or permissions, each gets those of its file on disk, so that the review
    shows no change there either.
    """
    links = {path for path, entry in entries.items() if entry.startswith(LINK)}
    files = {}
    for path in entries.keys() - links:
        if (now := on_disk[path]) and now.kind == "file":
            files[path] = now
    converted = _with_ends_on_disk(root, store, entries, contents, files)
    modes = _modes(root, entries, files)
    states = {}
    for path, content in (contents | converted).items():
        blob = store.put(content)
        states[path] = State("link", 0, blob) if path in links else State("file", modes[path], blob)
    return states


def _with_ends_on_disk(
    root: str,
    store: Scratch,
    entries: Mapping[str, str],
    contents: Mapping[str, bytes],
    files: Mapping[str, State],
) -> dict[str, bytes]:
    """Converts committed texts to the line ends on disk, where git takes those for no change.

    Only the converted texts are returned. Without this, every line of them would show as changed.
    """
    differing = {
        path: entries[path]
        for path, file in files.items()
        if (_CRLF in contents[path]) != (_CRLF in store.get(file.blob))
    }
    return {path: _with_other_ends(contents[path]) for path in with_converted_ends(root, differing)}


def _with_other_ends(content: bytes) -> bytes:
    """Converts a text's line ends from CRLF to LF, or if it has no CRLF, from LF to CRLF."""
    return content.replace(_CRLF, _LF) if _CRLF in content else content.replace(_LF, _CRLF)


def _modes(root: str, entries: Mapping[str, str], files: Mapping[str, State]) -> dict[str, int]:
    """Returns the permissions to give each committed file, for comparing with the disk.

    git only knows whether a file can be run. Unless git sees that as changed, the mode is the
    disk's.
    """
    modes = {path: int(entry.partition(" ")[0], 8) & 0o777 for path, entry in entries.items()}
    flipped = {path for path, file in files.items() if (file.mode ^ modes[path]) & _EXECUTABLE}
    changed = flipped if flipped and trusts_modes(root) else set()
    return modes | {path: file.mode for path, file in files.items() if path not in changed}
