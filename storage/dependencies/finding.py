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
    """A file or folder that a copy needs besides its snapshot, or in which paths must be mended."""

    path: str  # relative to the project
    source: str  # where it is copied from; "" if it is not ignored, so the listing holds it
    kind: Literal["python", "node", "built", "included", "plain"]  # the last is of a neighbour


class _Survey(NamedTuple):
    """What a workspace has on disk beside the files of a listing."""

    dependencies: list[Piece]  # Python environments and `node_modules`
    others: list[str]  # every other file, and each outermost folder, that the listing lacks


def find_pieces(
    sources: Sequence[Workspace], listing: Listing, patterns: Iterable[str]
) -> list[Piece]:
    """What a copy needs besides the files of `listing`: dependencies, builds and settings.

    Each piece comes from the first source that has it, and none lies inside another. `patterns`
    name the files that the config asks for, such as `.env`.
    """
    folders = {"", *(path.rpartition("/")[0] for path in listing)}
    folders |= {path for path, state in listing.items() if state.kind == "folder"}
    found: dict[str, Piece] = {}
    for source in sources:
        for piece in _pieces_in(source, listing, folders, patterns):
            found.setdefault(piece.path, piece)
    return [found[path] for path in sorted(found) if found.keys().isdisjoint(parents_of(path))]


def _pieces_in(
    source: Workspace, listing: Listing, folders: set[str], patterns: Iterable[str]
) -> Iterator[Piece]:
    """The pieces that one workspace has for a copy. If a path comes twice, the first counts."""
    root = source.root
    survey = _survey(root, listing, folders)
    settings = list(_globbed(root, [*patterns, *_PERSONAL]))
    yield from survey.dependencies
    yield from _ignored_pieces(source, listing, survey, settings)
    for path in settings:
        if _has_room(listing, path):
            yield Piece(path, _real(root, path), "included")
        elif path in listing and listing[path].kind == "file":
            yield Piece(path, "", "included")
    for path in _large(root, listing):
        yield Piece(path, _real(root, path), "included")


def _ignored_pieces(
    source: Workspace, listing: Listing, survey: _Survey, settings: list[str]
) -> Iterator[Piece]:
    """The ignored paths that a copy needs: built files, and those that tools or settings name."""
    root = source.root
    built = list(_built(root, survey.dependencies, survey.others))
    included = {
        *_named_by_include_file(source, survey.dependencies),
        *_for_claude_and_git(root, survey.others),
        *_named_by_path(root, settings),
    }
    # Only what is ignored: any other file that the listing lacks is another moment's.
    for path in _ignored(source, [p for p in {*built, *included} if _has_room(listing, p)]):
        yield Piece(path, _real(root, path), "included" if path in included else "built")


def without_pieces(listing: Listing, pieces: Sequence[Piece]) -> dict[str, State]:
    """The part of a listing to write from snapshots: all that is known and in no copied piece."""
    copied = tuple(f"{piece.path}/" for piece in pieces if piece.source)
    return {
        path: state
        for path, state in listing.items()
        if state.kind != "unknown" and not f"{path}/".startswith(copied)
    }


def _survey(root: str, listing: Listing, folders: set[str]) -> _Survey:
    """Look through the listing's `folders` on disk, for dependencies and for what else it lacks."""
    survey = _Survey([], [])
    ahead = [""]
    while ahead:
        prefix = ahead.pop()
        for entry in _entries(os.path.join(root, prefix)):
            path = prefix + entry.name
            if not entry.is_dir():
                if not _is_written(listing, path):
                    survey.others.append(path)
            elif _is_never_copied(entry.name):
                continue
            elif piece := _dependency_at(entry, path, listing, folders):
                survey.dependencies.append(piece)
            elif path in folders and not entry.is_symlink():
                ahead.append(f"{path}/")
            elif not _is_written(listing, path):
                survey.others.append(path)
                survey.dependencies.extend(_environments_in(entry, path))
    return survey


def _is_never_copied(folder_name: str) -> bool:
    """Whether a folder is a version control store or Python's bytecode, which no copy takes."""
    return is_in_repository_store(folder_name) or folder_name == BYTECODE


def _dependency_at(
    folder: os.DirEntry[str], path: str, listing: Listing, folders: set[str]
) -> Piece | None:
    """The piece for a folder that is a Python environment or a `node_modules`, else None."""
    kind = dependency_kind(folder.path)
    if kind is None:
        return None
    # An environment that ignores itself is listed as a folder with nothing known in it.
    is_listed = path in folders and (kind == "node" or _is_written(listing, f"{path}/pyvenv.cfg"))
    return Piece(path, "" if is_listed else os.path.realpath(folder.path), kind)


def _environments_in(folder: os.DirEntry[str], path: str) -> Iterator[Piece]:
    """The Python environments just inside an unlisted folder, such as `.direnv/python-3.12`."""
    if folder.name not in _MAKE_THEIR_OWN and not folder.is_symlink():
        for entry in _entries(folder.path):
            if entry.is_dir() and dependency_kind(entry.path) == "python":
                yield Piece(f"{path}/{entry.name}", os.path.realpath(entry.path), "python")


def _built(root: str, dependencies: list[Piece], others: list[str]) -> Iterator[str]:
    """Those of the unlisted paths `others` that installing the project in place has made."""
    yield from (path for path in others if _looks_built(root, path))
    for piece in dependencies:
        for path in _named_by_installs(root, piece):
            if any(is_within(path, other) for other in others):
                yield from _existing(root, path)


def _looks_built(root: str, path: str) -> bool:
    """Whether an unlisted path is a compiled module, an egg's metadata, or a generated module."""
    if path.endswith((*COMPILED, ".egg-info")):
        return True
    package = os.path.join(root, os.path.dirname(path), "__init__.py")
    return path.endswith(".py") and os.path.exists(package)


def _named_by_installs(root: str, environment: Piece) -> list[str]:
    """The paths in a project, such as a build folder, that its editable installs refer to."""
    pattern = re.compile(re.escape(os.fsencode(root)) + rb"/([^'\"\r\n]+)")
    named = []
    for site in site_folders(os.path.join(root, environment.path)):
        for hook in hooks_in(site):
            with suppress(OSError):
                named += pattern.findall(Path(hook).read_bytes())
    return list(map(os.fsdecode, named))


def _named_by_include_file(source: Workspace, dependencies: list[Piece]) -> list[str]:
    """The paths that the project's `.worktreeinclude` matches, less those inside dependencies."""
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
    """Of the unlisted paths `others`: Claude's instructions and settings, and git's hooks.

    The worktrees that Claude keeps in `.claude` are left out.
    """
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
    """The project's files, such as a key, whose full path is in a variable or a settings file."""
    texts = [*os.environ.values(), *(small_text(_real(root, path)) for path in settings)]
    names = re.findall(re.escape(root) + r"/([^\s'\";:?,]+)", "\n".join(texts))
    return (
        path for name in names for path in _existing(root, name) if _is_copyable_file(root, path)
    )


def _is_copyable_file(root: str, path: str) -> bool:
    """Whether a path of the project is a file, and no larger than a copy has room for."""
    file = os.path.join(root, path)
    return os.path.isfile(file) and os.path.getsize(file) <= _MOST_FOR_LARGE_FILES


def _large(root: str, listing: Listing) -> Iterator[str]:
    """The files too large for snapshots that a copy still gets: the smallest, up to 2 GB."""
    large = (path for path, state in listing.items() if unknown_reason(state) == LeftOut.TOO_LARGE)
    sizes = {p: os.path.getsize(os.path.join(root, p)) for p in large if _is_copyable_file(root, p)}
    room = _MOST_FOR_LARGE_FILES
    for path in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[path]) >= 0:
            yield path


def _real(root: str, path: str) -> str:
    """The real path to copy a piece from. A copied link would let writes reach the original."""
    return os.path.realpath(os.path.join(root, path))


def _globbed(root: str, patterns: Iterable[str]) -> Iterator[str]:
    """The existing paths inside a project that match these glob patterns."""
    for pattern in patterns:
        for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True):
            yield from _existing(root, name)


def _existing(root: str, name: str) -> Iterator[str]:
    """Yield a relative path in its normal form if it exists inside the project, else nothing."""
    path = os.path.normpath(name)
    if path.split("/")[0] not in ("", ".", "..") and os.path.exists(os.path.join(root, path)):
        yield path


def _ignored(source: Workspace, paths: list[str]) -> set[str]:
    """Those of these paths that git ignores in a workspace."""
    return IgnoreRules(source, None).ignored_among(paths, rules_changed=False) if paths else set()


def _has_room(listing: Listing, path: str) -> bool:
    """Whether a piece can go at a path without replacing a listed file or following a link."""
    above = (listing[parent].kind for parent in parents_of(path) if parent in listing)
    is_blocked = any(kind in ("file", "link") for kind in above)
    return not (is_blocked or _is_written(listing, path) or is_in_repository_store(path))


def _is_written(listing: Listing, path: str) -> bool:
    """Whether a listing has a path's content, so that a copy gets the path from the snapshot."""
    return path in listing and listing[path].kind != "unknown"


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """The entries of a folder, or none if it cannot be listed."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
