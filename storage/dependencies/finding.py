"""Which things that no snapshot holds a copy of a project needs."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from turnback.storage.capture.ignoring import IgnoreRules
from turnback.storage.dependencies.copying import small_text
from turnback.storage.dependencies.python import hooks_in, site_folders
from turnback.storage.files import is_within
from turnback.storage.git.repository import hooks_folder
from turnback.storage.git.running import git
from turnback.storage.snapshots.rebuildable import BYTECODE, dependency_kind
from turnback.storage.snapshots.state import (
    LeftOut,
    State,
    is_in_repository_store,
    parents_of,
    unknown_reason,
)
from turnback.storage.workspace.directory import Workspace

Listing = Mapping[str, State]
COMPILED = (".so", ".pyd", ".dylib")
_MAKE_THEIR_OWN = (".tox", ".nox")  # these install the project again, wherever they run
_CLAUDES = re.compile(r"(^|/)(CLAUDE(\.local)?\.md|AGENTS\.md|\.mcp\.json|\.claude(/.*)?)$")
# Often ignored only by a person's global file, and of no moment in particular.
_PERSONAL = ("CLAUDE.local.md", ".claude/settings.local.json")
_MOST_FOR_LARGE_FILES = 2 * 10**9


class Piece(NamedTuple):
    path: str  # relative to the project
    source: str  # where it is copied from; "" if it is not ignored, so the listing holds it
    kind: Literal["python", "node", "built", "included", "plain"]  # the last is of a neighbour


def find_pieces(
    sources: Sequence[Workspace], listing: Listing, patterns: Iterable[str]
) -> list[Piece]:
    """Each comes from the first source that has it. None lies inside another."""
    folders = {"", *(path.rpartition("/")[0] for path in listing)}
    folders |= {path for path, state in listing.items() if state.kind == "folder"}
    found: dict[str, Piece] = {}
    for source in sources:
        root = source.root
        dependencies, others = _survey(root, listing, folders)
        settings = list(_globbed(root, [*patterns, *_PERSONAL]))
        wanted = dict.fromkeys(_built(root, dependencies, others), "built")
        wanted |= dict.fromkeys(_named_by_include_file(source, dependencies), "included")
        wanted |= dict.fromkeys(_for_claude_and_git(root, others), "included")
        wanted |= dict.fromkeys(_named_by_path(root, settings), "included")
        # Only what is ignored: any other file that the listing lacks is another moment's.
        ignored = _ignored(source, [path for path in wanted if _has_room(listing, path)])
        named = [path for path in settings if _has_room(listing, path)]
        recorded = [path for path in settings if path in listing and listing[path].kind == "file"]
        built = [path for path in ignored if wanted[path] == "built"]
        for piece in (
            *dependencies,
            *(Piece(path, _real(root, path), "built") for path in built),
            *(Piece(path, _real(root, path), "included") for path in (*ignored, *named)),
            *(Piece(path, "", "included") for path in recorded),
            *(Piece(path, _real(root, path), "included") for path in _large(root, listing)),
        ):
            found.setdefault(piece.path, piece)
    return [found[path] for path in sorted(found) if found.keys().isdisjoint(parents_of(path))]


def without_pieces(listing: Listing, pieces: Sequence[Piece]) -> dict[str, State]:
    """What is left to write from snapshots."""
    copied = tuple(f"{piece.path}/" for piece in pieces if piece.source)
    return {
        path: state
        for path, state in listing.items()
        if state.kind != "unknown" and not f"{path}/".startswith(copied)
    }


def _survey(root: str, listing: Listing, folders: set[str]) -> tuple[list[Piece], list[str]]:
    """The dependency folders, and whatever else lies beside the listing's files."""
    dependencies, others, ahead = [], [], [""]
    while ahead:
        folder = ahead.pop()
        for entry in _entries(os.path.join(root, folder)):
            path = f"{folder}/{entry.name}" if folder else entry.name
            if not entry.is_dir():
                others += [] if _is_written(listing, path) else [path]
            elif is_in_repository_store(entry.name) or entry.name == BYTECODE:
                continue
            elif kind := dependency_kind(entry.path):
                # An environment that ignores itself is listed as a folder with nothing known in it.
                held = path in folders and (
                    kind == "node" or _is_written(listing, f"{path}/pyvenv.cfg")
                )
                dependencies.append(Piece(path, "" if held else os.path.realpath(entry.path), kind))
            elif path in folders and not entry.is_symlink():
                ahead.append(path)
            elif not _is_written(listing, path):
                others.append(path)
                dependencies += _environments_in(entry, path)
    return dependencies, others


def _environments_in(folder: os.DirEntry[str], path: str) -> Iterator[Piece]:
    """Such as `.direnv/python-3.12`."""
    if folder.name not in _MAKE_THEIR_OWN and not folder.is_symlink():
        for entry in _entries(folder.path):
            if entry.is_dir() and dependency_kind(entry.path) == "python":
                yield Piece(f"{path}/{entry.name}", os.path.realpath(entry.path), "python")


def _built(root: str, dependencies: list[Piece], others: list[str]) -> Iterator[str]:
    """What installing a project in place leaves among its sources, and the folders it names."""
    for path in others:
        package = os.path.join(root, os.path.dirname(path), "__init__.py")
        if path.endswith((*COMPILED, ".egg-info")) or (
            path.endswith(".py") and os.path.exists(package)
        ):
            yield path
    named = re.compile(re.escape(os.fsencode(root)) + rb"/([^'\"\r\n]+)")
    for piece in dependencies:
        for site in site_folders(os.path.join(root, piece.path)):
            for hook in hooks_in(site):
                with suppress(OSError):
                    for path in map(os.fsdecode, named.findall(Path(hook).read_bytes())):
                        if any(is_within(path, other) for other in others):
                            yield from _existing(root, path)


def _named_by_include_file(source: Workspace, dependencies: list[Piece]) -> list[str]:
    rules = source.absolute(".worktreeinclude")
    if not os.path.isfile(rules):
        return []
    source.store.prepare()
    arguments = [f"--git-dir={source.store.git_dir}", f"--work-tree={source.root}", "ls-files"]
    arguments += ["-z", "--others", "--ignored", f"--exclude-from={rules}"]
    answer = git(arguments, source.root, index=source.folder / "no-index").stdout
    brought = tuple(f"{piece.path}/" for piece in dependencies)
    names = os.fsdecode(answer).split("\0")[:-1]
    return [name.rstrip("/") for name in names if not name.startswith(brought)]


def _for_claude_and_git(root: str, others: list[str]) -> Iterator[str]:
    """Claude's instructions and settings, without its worktrees, and git's hooks."""
    hooks = hooks_folder(root)
    for path in others:
        if os.path.basename(path) == ".claude":
            inside = (f"{path}/{entry.name}" for entry in _entries(os.path.join(root, path)))
            yield from _for_claude_and_git(root, list(inside))
        elif _CLAUDES.search(path) and ".claude/worktrees" not in path:
            yield from _existing(root, path)
        elif hooks and (is_within(path, hooks) or is_within(hooks, path)):
            yield from _existing(root, max(path, hooks, key=len))


def _named_by_path(root: str, settings: list[str]) -> Iterator[str]:
    """Files, such as a key or a database, that a variable or a settings file names in full."""
    texts = [*os.environ.values(), *(small_text(_real(root, path)) for path in settings)]
    names = re.findall(re.escape(root) + r"/([^\s'\";:?,]+)", "\n".join(texts))
    return (path for name in names for path in _existing(root, name) if _is_small(root, path))


def _is_small(root: str, path: str) -> bool:
    file = os.path.join(root, path)
    return os.path.isfile(file) and os.path.getsize(file) <= _MOST_FOR_LARGE_FILES


def _large(root: str, listing: Listing) -> Iterator[str]:
    """Files that are too large for snapshots, smallest first, as many as there is room for."""
    large = (path for path, state in listing.items() if unknown_reason(state) == LeftOut.TOO_LARGE)
    sizes = {p: os.path.getsize(os.path.join(root, p)) for p in large if _is_small(root, p)}
    room = _MOST_FOR_LARGE_FILES
    for path in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[path]) >= 0:
            yield path


def _real(root: str, path: str) -> str:
    """A link is copied as what it leads to, or a write to the copy would go there too."""
    return os.path.realpath(os.path.join(root, path))


def _globbed(root: str, patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True):
            yield from _existing(root, name)


def _existing(root: str, name: str) -> Iterator[str]:
    path = os.path.normpath(name)
    if path.split("/")[0] not in ("", ".", "..") and os.path.exists(os.path.join(root, path)):
        yield path


def _ignored(source: Workspace, paths: list[str]) -> set[str]:
    return IgnoreRules(source, None).ignored_among(paths, rules_changed=False) if paths else set()


def _has_room(listing: Listing, path: str) -> bool:
    """Whether it can be put there without replacing a file or writing through a link."""
    above = (listing[parent].kind for parent in parents_of(path) if parent in listing)
    is_blocked = any(kind in ("file", "link") for kind in above)
    return not (is_blocked or _is_written(listing, path) or is_in_repository_store(path))


def _is_written(listing: Listing, path: str) -> bool:
    return path in listing and listing[path].kind != "unknown"


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
