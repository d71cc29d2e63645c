"""Where Claude's files and turnback's own are."""

import os
from pathlib import Path
from typing import NamedTuple

ARCHIVE = "archive.sqlite"
# The plugin's launcher sets this to a JSON list of the cache, data and config folders. It must find
# what the hooks recorded, whatever environment `claude` was started in.
FIXED_FOLDERS = "TURNBACK_FIXED_FOLDERS"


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


def find_folders() -> Folders:
    claude = claude_folder()
    if fixed := os.environ.get(FIXED_FOLDERS):
        import json

        return Folders(claude, *map(Path, json.loads(fixed)))
    if home := os.environ.get("TURNBACK_HOME"):
        root = _absolute(home)
        return Folders(claude, root / "cache", root / "data", root / "config")
    import platformdirs

    own = platformdirs.PlatformDirs("turnback", appauthor=False)
    return Folders(claude, own.user_cache_path, own.user_data_path, own.user_config_path)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
