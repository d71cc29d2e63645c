"""Which version of Claude Code the user's own `claude` is."""

import re
import subprocess

Version = tuple[int, ...]


def installed_version() -> Version | None:
    """The version that the `claude` on PATH reports, or None if there is none or it fails."""
    try:
        said = subprocess.run(
            ["claude", "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^(\d+)\.(\d+)\.(\d+)", said.stdout, re.MULTILINE)
    return tuple(map(int, found.groups())) if found and not said.returncode else None


def dotted(version: Version) -> str:
    """A version as text, such as "2.1.0"."""
    return ".".join(map(str, version))
