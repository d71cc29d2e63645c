"""Where Claude's files and turnback's own are."""

import os
from pathlib import Path
from typing import NamedTuple

ARCHIVE = "archive.sqlite"


class Folders(NamedTuple):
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
    return _absolute(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


_stand_ins: dict[Folders, Folders] = {}


def find_folders() -> Folders:
    named = _named_by_environment()
    return _stand_ins.get(named, named)


def use_folders(cache: Path, data: Path, config: Path) -> None:
    """Has this process use these, in place of those that its environment names now.

    A process that moves to another environment, as the demo does, leaves them behind.
    """
    named = _named_by_environment()
    _stand_ins[named] = Folders(named.claude, cache, data, config)


def _named_by_environment() -> Folders:
    claude = claude_folder()
    if home := os.environ.get("TURNBACK_HOME"):
        root = _absolute(home)
        return Folders(claude, root / "cache", root / "data", root / "config")
    import platformdirs

    own = platformdirs.PlatformDirs("turnback", appauthor=False)
    return Folders(claude, own.user_cache_path, own.user_data_path, own.user_config_path)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
