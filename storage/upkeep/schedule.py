"""When upkeep is due. The hook asks at the end of each turn, so asking costs two small files."""

import time
from pathlib import Path

from turnback.storage.files import write_private
from turnback.storage.snapshots.git_dir import BLOCK, FORMAT_FILE, GROWTH, LEAST_GROWTH, UPKEEP
from turnback.storage.snapshots.objects import ObjectStore

_A_DAY = 86400


def is_due(data: Path) -> bool:
    """Whether upkeep should run: the store has grown enough, a day has passed, or it never ran."""
    git_dir = ObjectStore(data).git_dir
    try:
        allowed = int((git_dir / UPKEEP).read_bytes())
        if abs(time.time() - (git_dir / UPKEEP).stat().st_mtime) > _A_DAY:
            return True
    except (OSError, ValueError):
        return (git_dir / FORMAT_FILE).exists()
    try:
        return (git_dir / GROWTH).stat().st_size * BLOCK >= allowed
    except OSError:
        return False


def postpone(data: Path, growth: float = 0) -> None:
    """Make upkeep next due in a day, or once the store has grown by `growth` more bytes."""
    git_dir = ObjectStore(data).git_dir
    write_private(git_dir / UPKEEP, b"%d\n" % max(growth, LEAST_GROWTH), durable=False)
    (git_dir / GROWTH).unlink(missing_ok=True)
