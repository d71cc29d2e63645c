"""Folders that a package manager or a tool fills, and that hold nobody's work."""

import os
from typing import Literal

from turnback.storage.snapshots.state import parents_of

BYTECODE = "__pycache__"


def dependency_kind(folder: str) -> Literal["python", "node"] | None:
    if os.path.basename(folder) == "node_modules" and os.path.isdir(folder):
        return "node"
    return "python" if os.path.isfile(os.path.join(folder, "pyvenv.cfg")) else None


def is_rebuildable(root: str, path: str) -> bool:
    """Whether a path is, or lies in, a dependency folder or a cache."""
    return any(
        dependency_kind(folder := os.path.join(root, part))
        or part.endswith((BYTECODE, ".egg-info"))
        or os.path.isfile(os.path.join(folder, "CACHEDIR.TAG"))  # how a cache says that it is one
        for part in (*parents_of(path), path)
    )
