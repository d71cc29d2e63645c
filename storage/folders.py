"""Where Claude's files and turnback's own are."""

import os
from pathlib import Path
from typing import NamedTuple

ARCHIVE = "archive.sqlite"


class Folders(NamedTuple):
    """Claude's folder, and turnback's own three."""

    claude: Path
    cache: Path
    data: Path
    config: Path

    @property
    def projects(self) -> Path:
        return self.claude / "projects"

    @property
    def archive(self) -> Path:
        return self.data / ARCHIVE

    @property
    def archived_copies(self) -> Path:
        """Archived sessions that Claude no longer has, laid out like Claude's own folder."""
        return self.cache / "archived"


def claude_folder() -> Path:
    """The folder in which Claude Code keeps its sessions and settings."""
    return _absolute(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


_stand_ins: dict[Folders, Folders] = {}


def find_folders() -> Folders:
    """The folders to use: those that the environment names, unless `use_folders` set others."""
    named = _named_by_environment()
    return _stand_ins.get(named, named)


def use_folders(cache: Path, data: Path, config: Path) -> None:
    """Make this process use these folders, in place of those that its environment names now.

    If its environment later names others, as when the demo starts, those count again.
    """
    named = _named_by_environment()
    _stand_ins[named] = Folders(named.claude, cache, data, config)


def _named_by_environment() -> Folders:
    """Claude's folder, and turnback's three: under `TURNBACK_HOME`, or else the platform's."""
    claude = claude_folder()
    if home := os.environ.get("TURNBACK_HOME"):
        root = _absolute(home)
        return Folders(claude, root / "cache", root / "data", root / "config")
    import platformdirs

    own = platformdirs.PlatformDirs("turnback", appauthor=False)
    return Folders(claude, own.user_cache_path, own.user_data_path, own.user_config_path)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
