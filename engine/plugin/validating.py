"""Asking the user's own `claude` whether it still takes the plugin.

The plugin API moves, and Claude drops a module that it cannot read without a word.
"""

import subprocess
from contextlib import suppress
from pathlib import Path

from turnback.storage.claude.version import Version, dotted
from turnback.storage.files import write_private


def is_refused(plugin: Path, version: Version, cache: Path) -> bool:
    """Whether Claude's validator rejects the installed plugin. If it cannot be run, it does not.

    A pass is remembered for this version and these files, so that the validator seldom runs.
    """
    changed = max(path.lstat().st_mtime_ns for path in plugin.rglob("*"))
    note, asked = cache / "plugin-passed", f"{dotted(version)} {changed}".encode()
    with suppress(OSError):
        if note.read_bytes() == asked:
            return False
    try:
        command = ["claude", "plugin", "validate", str(plugin)]
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    if ran.returncode == 0:
        write_private(note, asked, durable=False)
    return ran.returncode != 0
