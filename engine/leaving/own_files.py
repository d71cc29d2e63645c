"""Telling what turnback stored from whatever else lies in its folders.

`TURNBACK_HOME` can name any folder, and a `data` or a `cache` there may be someone else's too. So
its own is only what has a name that it gives, and is closed to other users as all its files are.
Add each new kind of file here, and to the manual.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from turnback.storage.config import load_config
from turnback.storage.folders import Folders

_ID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # of a session or a prompt
_HASH = "[0-9a-f]{16,64}"
_TEMPORARY = r"\.[0-9a-f]{12}(\.tmp)?"
_SQLITE = "(-wal|-shm|-journal)?"


class _Layout(NamedTuple):
    """Patterns for the names in one of turnback's folders. What matches is its own, whole."""

    names: tuple[str, ...]
    inside: dict[str, str]  # by folder, for the names in that


_DATA = _Layout(
    names=(
        r"snapshots\.git",
        rf"archive\.sqlite{_SQLITE}",
        r"(gc|upkeep|attempts|settings|plugin)\.lock",
        r"moves\.json|hooks\.log(\.old)?|recent-edits(\.old)?|welcomed|plugin-offered",
    ),
    inside={
        "turns": rf"{_ID}\.jsonl|pruned",
        "workspaces": _HASH,
        "moving": _HASH,
        "check-commands": _HASH,
        "inherited": _HASH,
        "forks": rf"{_ID}\.(json|attempts)",
        "conversations": rf"{_ID}\.(json|lock)",
        "handoffs": rf"{_ID}(\+.+)?",
        "idle": r"\d+\.json",
        "unfinished": r"[0-9a-f]{12}\.(json|lock)",
        "settings-backups": r"settings-[\d-]{24}\.json|no-folder",
        "outbox": r"bells|pulses|lock|letters\.json",
        "worktrees": r"\.partial",  # those of forks are removed one by one, by their records
    },
)
_CACHE = _Layout(
    names=(
        rf"index-\d+-[0-9a-f]{{8}}\.(sqlite|new|renumbered){_SQLITE}",
        r"[0-9a-f]{8}\.(projects|read|(nul\.)?changes)",
        r"(index|checks|archived)\.lock|limits|plugin-passed",
    ),
    inside={
        "archived": "projects|file-history|tasks|plans",
        "told": _ID,
        "checks": rf"{_HASH}-\d+",
        "results": _HASH,
    },
)
_CONFIG = _Layout(names=(r"config\.toml",), inside={})


class Found(NamedTuple):
    path: Path
    is_own: bool


def contents(folders: Folders) -> list[Found]:
    """Lists all that lies in turnback's folders, and whether each path is turnback's to remove.

    A link is never its own, and is not followed.
    """
    layouts = ((folders.cache, _CACHE), (folders.data, _DATA), (folders.config, _CONFIG))
    own: dict[Path, bool] = {}
    for folder, layout in layouts:  # on a Mac, the last two are one folder
        for path, is_own in _found_in(folder, layout):
            own[path] = own.get(path, False) or is_own
    holders = {path.parent for path in own} | set(own_folders(folders))
    return [
        Found(path, own[path]) for path in sorted(own) if path not in holders or path.is_symlink()
    ]


def own_folders(folders: Folders) -> list[Path]:
    """Returns the folders that turnback makes to hold its files, the inner ones first."""
    inner = [folders.cache / name for name in _CACHE.inside]
    inner += [folders.data / name for name in _DATA.inside]
    reachable = [folder for folder in inner if not folder.parent.is_symlink()]
    return [*reachable, folders.cache, folders.data, folders.config]


def _found_in(folder: Path, layout: _Layout) -> Iterator[Found]:
    """Yields each path in one of turnback's folders, with whether `layout` makes it ours."""
    if folder.is_symlink() or folder.is_file():
        yield Found(folder, False)
    elif folder.is_dir():
        for path in folder.iterdir():
            if path.name in layout.inside:
                yield from _found_in(path, _Layout((layout.inside[path.name],), {}))
            else:
                yield Found(path, _is_own(path, layout))


def _is_own(path: Path, layout: _Layout) -> bool:
    """Whether turnback stored a path: it has a name in `layout`, is private, and is no link."""
    is_named = any(re.fullmatch(pattern, path.name) for pattern in (*layout.names, _TEMPORARY))
    if path.is_symlink() or not is_named:
        return False
    if path.name == "config.toml":  # which a person may have written, for any program
        _, mistakes = load_config(path.parent)
        return not mistakes
    return is_private(path)


def is_private(path: Path) -> bool:
    """Whether only its owner may use a path, as is true of all that turnback writes."""
    return path.lstat().st_mode & 0o077 == 0
