"""Which version of Claude Code the user's own `claude` is."""

import re
import shutil
from pathlib import Path

Version = tuple[int, ...]


def find_claude(claude: Path) -> str | None:
    """The program on the PATH, else the one that Claude's older installer hid behind an alias."""
    return shutil.which("claude") or shutil.which(claude / "local" / "claude")


def version_of(program: str) -> Version | None:
    import subprocess

    try:
        said = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^(\d+)\.(\d+)\.(\d+)", said.stdout, re.MULTILINE)
    return tuple(map(int, found.groups())) if found and not said.returncode else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
