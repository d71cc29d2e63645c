"""The settings that make Claude behave in a copy as it does in the project.

Claude ties some things to the project's path or to its repository, and a copy has neither.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from turnback.storage.claude.settings import settings_in
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.git.repository import main_checkout

_RULE = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_TAKE_A_PATH = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep")


def settings_for_copy(claude: Path, origin: str, cwd: str, copy: str) -> dict[str, Any]:
    """`cwd` is where the session would run in the project, whose top is `origin`."""
    rules: dict[str, dict[str, None]] = {"deny": {}, "ask": {}}
    key = re.sub(r"[^a-zA-Z0-9]", "-", main_checkout(origin))
    added: dict[str, Any] = {"autoMemoryDirectory": str(claude / "projects" / key / "memory")}
    for path, settings in settings_in(claude, cwd):
        top = path.parent if path.parent == claude else path.parents[1]
        for verdict, given in settings.restrictions.items():
            for rule in given:
                rules[verdict] |= dict.fromkeys(_for_copy(rule, str(top), origin, copy))
        if settings.auto_memory_directory:
            added.clear()
    return added | {"permissions": {verdict: list(found) for verdict, found in rules.items()}}


def _for_copy(rule: str, top: str, origin: str, copy: str) -> list[str]:
    """In a path, `//` is the root, `~/` is home, and `/` is the `top` of the settings file."""
    parts = _RULE.fullmatch(rule)
    if parts is None:
        return [rule]
    tool, pattern = parts.groups()
    if tool not in _TAKE_A_PATH:
        return [f"{tool}({Renaming({origin: copy}).command(pattern)})"]
    if not pattern.startswith(("/", "~/")):
        return [rule]
    pattern = pattern[1:] if pattern.startswith("//") else top * (pattern[0] == "/") + pattern
    names = os.path.expanduser(pattern).split("/")
    plain = next((at for at, name in enumerate(names) if re.search(r"[*?[]", name)), len(names))
    # The rule may name the project through a link, and may name a link inside it.
    spellings = (
        os.path.realpath("/".join(names[:at])).split("/") + names[at:] for at in range(2, plain + 1)
    )
    rests = {rest for way in (names, *spellings) for rest in _past(way, origin.split("/"))}
    return [f"{tool}(/{copy}/{rest or '**'})" for rest in sorted(rests)]


def _past(pattern: list[str], folders: list[str]) -> list[str]:
    """What may be left of a pattern after these folders: of `a/**/x` and `a/b`, `**/x`."""
    if not folders or not pattern or pattern == [""]:  # a folder's rule covers all that is in it
        return ["/".join(pattern)]
    if pattern[0] == "**":
        return _past(pattern, folders[1:]) + (_past(pattern[1:], folders) if pattern[1:] else [])
    is_match = pattern[0] == folders[0] or fnmatchcase(folders[0], pattern[0])
    return _past(pattern[1:], folders[1:]) if is_match else []
