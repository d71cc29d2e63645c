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
    base: str  # a commit; empty before the first, and outside a repository
    changes: list[Change]  # a moved file is one, from what its old path held
    sources: dict[str, str]  # the old paths of those, by their new ones


def changes_since(workspace: Workspace, store: Scratch, base: str, head: str) -> Uncommitted:
    """By path. Submodules, and paths that git is told to pass over, are left out.

    `base` and `head` are commits, and empty before the first.
    """
    root = workspace.root
    status = read_status(root)
    paths = status.paths
    if base != head:
        paths |= paths_changed(root, base, head) if head else set(entries_of(root, base))
    if not paths:
        return Uncommitted(base, [], {})
    tracked = read_tracked(root)
    paths = {path for path in paths if not tracked.passes_over(path)}
    entries = entries_of(root, base, paths)
    submodules = {path for path, entry in entries.items() if entry.startswith(SUBMODULE)}

    def now(path: str) -> State | None:
        if path in tracked.paths:  # after `mv a A` on a disk that ignores case, git still says `a`
            return file_on_disk(workspace, store, workspace.respell(path))
        # A file that was taken out of git and is ignored counts as deleted.
        return file_on_disk(workspace, store, path) if path in status.untracked else None

    after = {path: now(path) for path in sorted(paths - submodules)}
    before = _committed(root, store, {p: entries[p] for p in after if p in entries}, after)

    def changes() -> list[Change]:
        found = (Change(path, before.get(path), state) for path, state in after.items())
        return [change for change in found if change.before != change.after]

    if sources := find_moves(store, changes()):  # these have a file on disk to be like after all
        moved = {source: after[target] for target, source in sources.items()}
        before |= _committed(root, store, {path: entries[path] for path in moved}, moved)
    return Uncommitted(base, with_moves_joined(changes(), sources), sources)


def fetch_committed(root: str, store: Scratch, names: Iterable[str]) -> None:
    """Puts those of these files that git has into `store`, with either kind of line end."""
    for content in contents_of(root, [name for name in names if name.isprintable()]):
        store.put(content)
        store.put(_with_other_ends(content))


def file_on_disk(workspace: Workspace, store: Scratch, path: str) -> State | None:
    """The file or link at a path. A folder counts as nothing."""
    stop_if_abandoned()
    state = workspace.look(path, store, MAX_TEXT_BYTES)
    return None if is_folder(state) else state


def _committed(
    root: str, store: Scratch, entries: Mapping[str, str], on_disk: Mapping[str, State | None]
) -> dict[str, State]:
    return as_files(root, store, entries, checked_out(root, entries), on_disk)


def as_files(
    root: str,
    store: Scratch,
    entries: Mapping[str, str],
    contents: dict[str, bytes],
    on_disk: Mapping[str, State | None],
) -> dict[str, State]:
    """The entries as files. In all that git takes for no change, each is like the one on disk."""
    links = {path for path, entry in entries.items() if entry.startswith(LINK)}
    files = {p: now for p in entries.keys() - links if (now := on_disk[p]) and now.kind == "file"}
    contents = contents | _with_ends_on_disk(root, store, entries, contents, files)
    modes = _modes(root, entries, files)
    return {
        path: State("link", 0, store.put(content))
        if path in links
        else State("file", modes[path], store.put(content))
        for path, content in contents.items()
    }


def _with_ends_on_disk(
    root: str,
    store: Scratch,
    entries: Mapping[str, str],
    contents: Mapping[str, bytes],
    files: Mapping[str, State],
) -> dict[str, bytes]:
    """New contents for the files whose line ends on disk are not a checkout's, yet no change."""
    differing = {
        path: entries[path]
        for path, file in files.items()
        if (_CRLF in contents[path]) != (_CRLF in store.get(file.blob))
    }
    return {path: _with_other_ends(contents[path]) for path in with_converted_ends(root, differing)}


def _with_other_ends(content: bytes) -> bytes:
    return content.replace(_CRLF, _LF) if _CRLF in content else content.replace(_LF, _CRLF)


def _modes(root: str, entries: Mapping[str, str], files: Mapping[str, State]) -> dict[str, int]:
    """git knows only whether a file can be run. Unless that changed, the mode is the disk's."""
    modes = {path: int(entry.partition(" ")[0], 8) & 0o777 for path, entry in entries.items()}
    flipped = {path for path, file in files.items() if (file.mode ^ modes[path]) & _EXECUTABLE}
    changed = flipped if flipped and trusts_modes(root) else set()
    return modes | {path: file.mode for path, file in files.items() if path not in changed}
