"""Which version of Claude Code the user's own `claude` is."""

import re

Version = tuple[int, ...]


def installed_version() -> Version | None:
    import subprocess

    try:
        said = subprocess.run(
            ["claude", "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"^(\d+)\.(\d+)\.(\d+)", said.stdout, re.MULTILINE)
    return tuple(map(int, found.groups())) if found and not said.returncode else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
