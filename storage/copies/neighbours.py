"""What a project reaches above its own top, such as `../common`, and a copy needs there too."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice

from turnback.storage.dependencies.copying import small_text
from turnback.storage.files import is_within
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State, parents_of

LEVEL = "_"  # stands for a folder above the project, when a neighbour lies higher still
_MANIFEST = re.compile(
    r"(^|/)(package\.json|composer\.json|deno\.jsonc?|[jt]sconfig[^/]*\.json|go\.(mod|work)"
    r"|[^/]*requirements[^/]*\.(txt|in)|setup\.(py|cfg)|tox\.ini|Pipfile|Gemfile|Podfile|pom\.xml"
    r"|mix\.exs|Package\.swift|CMakeLists\.txt|(GNUm|M)akefile|[Jj]ustfile|cabal\.project"
    r"|(pubspec|pnpm-workspace|stack|environment|(docker-)?compose)\.ya?ml"
    r"|[^/]+\.(toml|gradle|gradle\.kts|sln|[cf]sproj|bazel|zon))$"
)
_UPWARD = re.compile(r"(?<![\w.])(?:\.\./)+[\w@+.-][\w@+./-]*")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md")  # Claude reads those of every folder above


def folder_name(origin: str) -> str:
    """The name of a copy's folder: the project's own, less characters that could break a build."""
    return re.sub(r"[^\w.-]|^\.", "-", os.path.basename(origin))


def find_neighbours(store: ObjectStore, files: Mapping[str, State], roots: list[str]) -> list[str]:
    """The paths above a project's top that it needs, such as "../common". None is in another.

    They are what its links and manifests name, what those neighbours name in their turn, and
    Claude's instructions. `roots` are the workspaces that the files may name, the original last.
    """
    origin = roots[-1]
    ahead = {*_instructions_above(origin), *_named_by_project(store, files, roots)}
    found: set[str] = set()
    while ahead:
        name = ahead.pop()
        if name not in found and os.path.exists(os.path.join(origin, name)):
            found.add(name)
            ahead.update(_named_by_neighbour(origin, name))
    return sorted(name for name in found if found.isdisjoint(parents_of(name)))


def _named_by_project(
    store: ObjectStore, files: Mapping[str, State], roots: list[str]
) -> Iterator[str]:
    """The paths above a project's top that its stored links and manifests name."""
    for path, state in files.items():
        if state.kind == "link":
            target = os.fsdecode(store.get(state.blob))
            for root in roots:
                yield from _linked_from(root, path, target)
        elif state.kind == "file" and _MANIFEST.search(path):
            yield from _named_in(roots[-1], path, os.fsdecode(store.get(state.blob)))


def _linked_from(origin: str, path: str, target: str) -> list[str]:
    """The neighbour that the link at `path` leads to, as a list of one, or of none.

    An absolute target counts only if it lies within the folder that holds the project.
    """
    if os.path.isabs(target):
        real = os.path.realpath(target)
        is_nearby = is_within(real, os.path.dirname(origin))
        name = os.path.relpath(real, origin) if is_nearby else ""
    else:
        name = os.path.normpath(os.path.join(os.path.dirname(path), target))
    return [name] if name.startswith("../") and not _is_above(origin, name) else []


def _named_in(origin: str, path: str, manifest: str) -> Iterator[str]:
    """The neighbours that a manifest such as `package.json` names by paths that start with `../`.

    A file may need others beside it, so `../common/lib/a.js` gives all of `../common`.
    """
    for written in _UPWARD.findall(manifest):
        name = os.path.normpath(os.path.join(os.path.dirname(path), written))
        if name.startswith("../"):
            steps = (*parents_of(name), name)
            yield from islice((step for step in steps if not _is_above(origin, step)), 1)


def _named_by_neighbour(origin: str, name: str) -> Iterator[str]:
    """The further neighbours that one names, in manifests and links of its top two levels."""
    top = os.path.join(origin, name)
    if is_within(os.path.realpath(top), origin):
        return
    for inner in (*glob.glob("*", root_dir=top), *glob.glob("*/*", root_dir=top)):
        path, file = f"{name}/{inner}", os.path.join(top, inner)
        if os.path.islink(file):
            yield from _linked_from(origin, path, os.readlink(file))
        elif _MANIFEST.search(path):
            yield from _named_in(origin, path, small_text(file))


def path_in(yard: str, origin: str, neighbours: list[str]) -> str:
    """The path for a copy inside its yard, deep enough that its neighbours fit in the yard too.

    With the neighbour `../../lib`, a copy of `shop` lies at `YARD/_/shop`.
    """
    height = max((name.split("/").count("..") for name in neighbours), default=1)
    return os.path.join(yard, *[LEVEL] * (height - 1), folder_name(origin))


def places_of(copy: str, origin: str, neighbours: list[str]) -> dict[str, str]:
    """Where a copy has its own version of each neighbour, by the named and the real path."""
    places = {}
    for name in neighbours:
        named = os.path.normpath(f"{origin}/{name}")
        if not is_within(real := os.path.realpath(named), origin):
            places[real] = places[named] = os.path.normpath(f"{copy}/{name}")
    return places


def _is_above(origin: str, name: str) -> bool:
    """Whether a path from the project's top leads to a folder that holds the project itself."""
    real = os.path.realpath(os.path.join(origin, name))
    return real != origin and is_within(origin, real)


def _instructions_above(origin: str) -> Iterator[str]:
    """The paths that `CLAUDE.md` files would have in the folders above a project, as "../NAME".

    The home folder and those above it are left out, since they lie above the copy too.
    """
    home = os.path.realpath(os.path.expanduser("~"))
    for height, folder in enumerate(reversed(parents_of(origin)), 1):
        if not is_within(home, folder):
            yield from ("../" * height + name for name in _INSTRUCTIONS)
