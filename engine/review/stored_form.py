"""Converting files between their form on disk and git's stored form, without writing to git."""

from collections.abc import Mapping

from turnback.storage.git.checkout import checked_out
from turnback.storage.git.commit_range import WholeCommit
from turnback.storage.git.entries import is_file, mode_of
from turnback.storage.git.state import LINK, SUBMODULE, entries_of
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.plan import Commits
from turnback.storage.workspace.replaying import Sides, Step, Version
from turnback.storage.workspace.restaging import Blobs, NewEntry


def as_steps(root: str, commits: Commits) -> list[Step]:
    """Turns the commits that a plan is yet to make into the form that `Replay` works on.

    A fold can then be tried out before git is given anything. The contents are only as near to
    git's stored form as can be told without running its filters.
    """
    paths = {path for commit in commits.series for path in commit.files}
    in_head = entries_of(root, commits.head.commit, paths)
    blobs, versions = Blobs(root, in_head.values()), dict[str, Version](in_head)
    steps = []
    for commit in commits.series:
        changes = {}
        for path, state in commit.files.items():
            like = blobs[in_head.get(path, "")]
            new = _as_stored(state, commits.store.get(state.blob), like) if state else ""
            changes[path], versions[path] = Sides(versions.get(path, ""), new), new
        unmade = WholeCommit("", (), "", "", "", "", commit.message, {}, {})
        steps.append(Step(unmade, commit.message, changes))
    return steps


def _as_stored(state: State, content: bytes, like: bytes) -> NewEntry:
    """Makes the entry that git would store for a file or link on disk.

    `like` is the file in HEAD. If that has only LF line ends, a text's CRLF is taken to be
    converted.
    """
    if state.kind == "link":
        return NewEntry(LINK, content)
    is_converted = b"\n" in like and b"\r\n" not in like and b"\0" not in content
    mode = "100755" if state.mode & 0o100 else "100644"
    return NewEntry(mode, content.replace(b"\r\n", b"\n") if is_converted else content)


def in_the_files(workspace: Workspace, changes: Mapping[str, Sides]) -> list[Change]:
    """Turns changes between git's entries into changes to the working files, less submodules.

    Dropping a commit needs this, to take the commit's lines out of the files as well.
    """
    files = {p: sides for p, sides in changes.items() if SUBMODULE not in map(_mode, sides)}
    old = _checked_out(workspace, {path: sides.old for path, sides in files.items()})
    new = _checked_out(workspace, {path: sides.new for path, sides in files.items()})
    return [_on_disk(workspace, path, files[path], old[path], new[path]) for path in files]


def _mode(version: Version) -> str:
    """Returns git's mode, such as "100644", for one of git's entries or for merged content."""
    return version.mode if isinstance(version, NewEntry) else mode_of(version)


def _checked_out(workspace: Workspace, versions: Mapping[str, Version]) -> dict[str, bytes]:
    """Returns the bytes that a checkout would write for each version, and b"" for a missing file.

    `versions` has, by path, one of git's entries or a text that was merged to drop a commit. A
    merged text is used as it is. No filter applies to such a file, so at most its line ends are
    off.
    """
    entries = {path: v for path, v in versions.items() if v and isinstance(v, str)}
    merged = {path: v.content for path, v in versions.items() if isinstance(v, NewEntry)}
    return dict.fromkeys(versions, b"") | checked_out(workspace.root, entries) | merged


def _on_disk(workspace: Workspace, path: str, sides: Sides, old: bytes, new: bytes) -> Change:
    """Makes the change to one working file out of a change between two of git's entries.

    `old` and `new` are their contents. Both get the line ends of the file on disk. The file keeps
    its permissions unless git's mode changes, since git only knows whether a file can be run.
    """
    now, store = workspace.observe(path), workspace.store
    held = store.get(now.blob) if now and now.kind == "file" else None

    def state_of(version: Version, content: bytes) -> State | None:
        """Stores one side of the change as a working file, or returns None if it has none."""
        if not version:
            return None
        if not is_file(mode := _mode(version)):
            return State("link", 0, store.put(content))
        blob = store.put(content if held is None else _with_ends_of(held, content))
        is_same_mode = held is not None and _mode(sides.old) == _mode(sides.new or sides.old)
        return State("file", ANY_MODE if is_same_mode else int(mode, 8) & 0o777, blob)

    return Change(path, state_of(sides.old, old), state_of(sides.new, new))


def _with_ends_of(model: bytes, content: bytes) -> bytes:
    """Converts a text's line ends to those of `model`, LF or CRLF. Binary content stays as is."""
    if b"\0" in content or b"\n" not in model or (b"\r\n" in model) == (b"\r\n" in content):
        return content
    plain = content.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if b"\r\n" in model else plain
