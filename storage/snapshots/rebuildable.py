"""What a package manager or a tool makes again, and so holds nobody's work."""

import os
from enum import IntEnum
from typing import Literal

from turnback.storage.snapshots.state import parents_of

BYTECODE = "__pycache__"
_CACHES = {
    *(BYTECODE, ".hypothesis", ".tox", ".nox", ".coverage", "htmlcov", ".nyc_output", ".DS_Store"),
    *(".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".eslintcache", ".gradle"),
}
_CACHE_ENDINGS = (".pyc", ".egg-info", ".tsbuildinfo")
# Such a name may hold anything, unless the tool that fills it has its manifest beside it.
_MADE_BESIDE = {
    "build": ("package.json", "pyproject.toml", "setup.py", "build.gradle", "CMakeLists.txt"),
    "dist": ("package.json", "pyproject.toml", "setup.py"),
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "coverage": ("package.json",),
    "vendor": ("composer.json", "go.mod", "Gemfile"),
    "Pods": ("Podfile",),
}


class MadeBy(IntEnum):
    """The kind of tool that makes a path again. Snapshots store these numbers."""

    CACHE = 1
    BUILD = 2
    NODE = 3
    PYTHON = 4


def dependency_kind(folder: str) -> Literal["python", "node"] | None:
    """Whether a folder is a Python environment or a `node_modules`, or None if neither."""
    if os.path.basename(folder) == "node_modules" and os.path.isdir(folder):
        return "node"
    return "python" if os.path.isfile(os.path.join(folder, "pyvenv.cfg")) else None


def made_by(path: str, *, is_folder: bool = True) -> MadeBy | None:
    """The kind of tool that would make an absolute path again, or None if it may hold work.

    With `is_folder` off, only the name counts, and the disk is not asked.
    """
    above, _, name = path.rpartition("/")
    if name in _CACHES or name.endswith(_CACHE_ENDINGS):
        return MadeBy.CACHE
    if not is_folder:
        return None
    if kind := dependency_kind(path):
        return MadeBy[kind.upper()]
    if os.path.isfile(f"{path}/CACHEDIR.TAG"):  # how a cache says that it is one
        return MadeBy.CACHE
    has_manifest = any(os.path.isfile(f"{above}/{file}") for file in _MADE_BESIDE.get(name, ()))
    return MadeBy.BUILD if has_manifest else None


def is_rebuildable(root: str, path: str) -> bool:
    """Whether a path is, or lies in, a dependency folder or a cache. A build may be a result."""
    kinds = (made_by(os.path.join(root, part)) for part in (*parents_of(path), path))
    return any(kind and kind != MadeBy.BUILD for kind in kinds)
