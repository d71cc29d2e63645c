"""What a project reaches above its own top, such as `../common`, and a copy needs there too."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from turnback.storage.dependencies.copying import clone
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
    return re.sub(r"[^\w.-]|^\.", "-", os.path.basename(origin))


def find_neighbours(store: ObjectStore, files: Mapping[str, State], origin: str) -> list[str]:
    """Those that exist, as paths from the project's top. None lies inside another."""
    found = set(_instructions_above(origin))
    for path, state in files.items():
        is_link = state.kind == "link"
        if is_link or (state.kind == "file" and _MANIFEST.search(path)):
            text = os.fsdecode(store.get(state.blob))
            for name in [text] if is_link else _UPWARD.findall(text):
                name = os.path.normpath(os.path.join(os.path.dirname(path), name))
                if name.startswith("../"):
                    # A link needs only its file. A manifest's file may name others beside it.
                    steps = [name] if is_link else [*parents_of(name), name]
                    found.update([s for s in steps if not _is_above(origin, s)][:1])
    there = {name for name in found if os.path.exists(os.path.join(origin, name))}
    return sorted(name for name in there if there.isdisjoint(parents_of(name)))


def path_in(yard: str, origin: str, neighbours: list[str]) -> str:
    """Deep enough in an empty folder for all the neighbours to lie in that folder too."""
    height = max((name.split("/").count("..") for name in neighbours), default=1)
    return os.path.join(yard, *[LEVEL] * (height - 1), folder_name(origin))


def place_neighbours(copy: str, yard: str, origin: str, neighbours: list[str]) -> None:
    """A file is copied. A folder is another project, and is linked. What is there stays."""
    for name in neighbours:
        place, real = os.path.normpath(f"{copy}/{name}"), os.path.realpath(f"{origin}/{name}")
        above = os.path.dirname(place)
        is_free = not os.path.lexists(place) and os.path.realpath(above) == above
        if is_free and is_within(above, yard) and not is_within(place, copy):
            with suppress(OSError):  # then it is missing, as the build will say
                os.makedirs(above, exist_ok=True)
                if is_within(real, origin):
                    os.symlink(copy + real[len(origin) :], place)
                elif os.path.isdir(real):
                    os.symlink(real, place)
                else:
                    clone(real, place, lambda: None)


def _is_above(origin: str, name: str) -> bool:
    real = os.path.realpath(os.path.join(origin, name))
    return real != origin and is_within(origin, real)


def _instructions_above(origin: str) -> Iterator[str]:
    """Those of the home folder and higher lie above the copy too."""
    home = os.path.realpath(os.path.expanduser("~"))
    for height, folder in enumerate(reversed(parents_of(origin)), 1):
        if not is_within(home, folder):
            yield from ("../" * height + name for name in _INSTRUCTIONS)
