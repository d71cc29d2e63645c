"""Between files as they are on the disk and as git stores them, without writing to git."""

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
    """The commits that a plan is yet to make, as near as can be told without giving them to git."""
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
    """With the line ends that git has for that file."""
    if state.kind == "link":
        return NewEntry(LINK, content)
    is_converted = b"\n" in like and b"\r\n" not in like and b"\0" not in content
    mode = "100755" if state.mode & 0o100 else "100644"
    return NewEntry(mode, content.replace(b"\r\n", b"\n") if is_converted else content)


def in_the_files(workspace: Workspace, changes: Mapping[str, Sides]) -> list[Change]:
    """A change to what is committed, as a change to the working files."""
    files = {p: sides for p, sides in changes.items() if SUBMODULE not in map(_mode, sides)}
    old = _checked_out(workspace, {path: sides.old for path, sides in files.items()})
    new = _checked_out(workspace, {path: sides.new for path, sides in files.items()})
    return [_on_disk(workspace, path, files[path], old[path], new[path]) for path in files]


def _mode(version: Version) -> str:
    return version.mode if isinstance(version, NewEntry) else mode_of(version)


def _checked_out(workspace: Workspace, versions: Mapping[str, Version]) -> dict[str, bytes]:
    """A merged text is of a file that no filter has, so at most its line ends are off."""
    entries = {path: v for path, v in versions.items() if v and isinstance(v, str)}
    merged = {path: v.content for path, v in versions.items() if isinstance(v, NewEntry)}
    return dict.fromkeys(versions, b"") | checked_out(workspace.root, entries) | merged


def _on_disk(workspace: Workspace, path: str, sides: Sides, old: bytes, new: bytes) -> Change:
    """git knows only whether a file can be run, and may store other line ends than the disk has."""
    now, store = workspace.observe(path), workspace.store
    held = store.get(now.blob) if now and now.kind == "file" else None

    def state_of(version: Version, content: bytes) -> State | None:
        if not version:
            return None
        if not is_file(mode := _mode(version)):
            return State("link", 0, store.put(content))
        blob = store.put(content if held is None else _with_ends_of(held, content))
        is_same_mode = held is not None and _mode(sides.old) == _mode(sides.new or sides.old)
        return State("file", ANY_MODE if is_same_mode else int(mode, 8) & 0o777, blob)

    return Change(path, state_of(sides.old, old), state_of(sides.new, new))


def _with_ends_of(model: bytes, content: bytes) -> bytes:
    if b"\0" in content or b"\n" not in model or (b"\r\n" in model) == (b"\r\n" in content):
        return content
    plain = content.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if b"\r\n" in model else plain
