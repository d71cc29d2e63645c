"""What one path holds at one moment. None stands for a path that does not exist."""

from enum import IntEnum
from typing import Literal, NamedTuple

ANY_MODE = -1  # a checkpoint says nothing of permissions
# Where git, Jujutsu, Mercurial, Sapling, Subversion, Bazaar, Darcs, Pijul, Fossil and Monotone
# keep a checkout's history and state. In lower case, since many disks ignore case.
_REPOSITORY_NAMES = frozenset(
    (".git", ".jj", ".hg", ".sl", ".svn", ".bzr", "_darcs", ".pijul", "_mtn")
) | {name + side for name in (".fslckout", "_fossil_") for side in ("", "-journal", "-wal", "-shm")}


class State(NamedTuple):
    kind: Literal["file", "link", "folder", "unknown"]
    mode: int = 0
    blob: str = ""  # the file's bytes or the link's target; for "unknown", see `unknown`


class Change(NamedTuple):
    path: str  # relative to the workspace, or absolute if it lies outside
    before: State | None
    after: State | None

    @property
    def is_of_a_file(self) -> bool:
        """Whether this is more than a folder that comes, goes or changes its mode."""
        return any(state and not is_folder(state) for state in (self.before, self.after))

    @property
    def is_recorded(self) -> bool:
        """Whether both sides are known, so that the change can be shown and undone."""
        return not (unknown_reason(self.before) or unknown_reason(self.after))

    def inverted(self) -> "Change":
        """The change that takes this one back."""
        return Change(self.path, self.after, self.before)


class LeftOut(IntEnum):
    """Why a path that exists was not recorded. Snapshots store these numbers."""

    IGNORED = 1
    TOO_LARGE = 2
    SPECIAL = 3  # a socket, pipe or device
    UNREPLAYABLE = 4  # neither a snapshot nor a checkpoint tells what it held
    BUSY = 5  # it kept changing while it was read
    UNREADABLE = 6
    REPOSITORY = 7  # a version control system's own store, such as a nested `.git`
    WORKTREE = 8  # a git worktree that a turn checked out
    REBUILDABLE = 9  # dependencies, build output or a cache; the signature says which
    NEVER = 10  # the config forbids storing it
    GROWING = 11  # a log that is being written


def unknown(reason: LeftOut, signature: int = 0) -> State:
    """The state of a path that exists but was not recorded.

    The reason and a signature of the path's status stand where a blob's id would. So two snapshots
    show that the path changed, though neither has its content.
    """
    return State("unknown", 0, f"{reason:02x}{signature % 2**64:038x}")


def unknown_reason(state: State | None) -> LeftOut | None:
    """Why a path was left out of a snapshot, or None if it was recorded or is absent."""
    return LeftOut(int(state.blob[:2], 16)) if state and state.kind == "unknown" else None


def signature_in(state: State) -> int:
    """The signature that `unknown` put in the state of a path that was left out."""
    return int(state.blob[2:], 16)


def is_repository_name(name: str) -> bool:
    """Whether a file or folder of this name is a version control system's own store."""
    return name.lower() in _REPOSITORY_NAMES


def is_in_repository_store(path: str) -> bool:
    """Whether a path is `.git` or the like, or lies inside one. Snapshots and plans skip those."""
    return any(map(is_repository_name, path.split("/")))


def is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "folder"


def same(first: State | None, second: State | None) -> bool:
    """Whether two states have the same kind, content and mode. `ANY_MODE` matches every mode."""
    if first is None or second is None:
        return first is second
    modes_agree = first.mode == second.mode or ANY_MODE in (first.mode, second.mode)
    return (first.kind, first.blob) == (second.kind, second.blob) and modes_agree


def parents_of(path: str) -> list[str]:
    """The folders above a path, outermost first."""
    return [path[:at] for at, character in enumerate(path) if character == "/" and at]
