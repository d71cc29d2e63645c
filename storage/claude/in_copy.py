"""The settings that make Claude behave in a copy as it does in the project.

Claude ties some things to the project's path or to its repository, and a copy has neither.
"""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from turnback.storage.claude.settings import settings_in
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.git.repository import main_checkout

Places = Mapping[str, str]  # from the project and each of its neighbours, to the copy of it
Rules = dict[str, list[str]]  # under "deny" and "ask"
_RULE = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_TAKE_A_PATH = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep")


def settings_for_copy(claude: Path, origin: str, cwd: str, places: Places) -> dict[str, Any]:
    """`cwd` is where the session would run in the project, whose top is `origin`."""
    key = re.sub(r"[^a-zA-Z0-9]", "-", main_checkout(origin))
    added: dict[str, Any] = {"autoMemoryDirectory": str(claude / "projects" / key / "memory")}
    if any(settings.auto_memory_directory for _, settings in settings_in(claude, cwd)):
        added.clear()
    return added | {"permissions": _rules_for_copy(claude, cwd, places)}


def rules_lacking_in_copy(claude: Path, cwd: str, cwd_in_copy: str, places: Places) -> Rules:
    """The project's rules, worded for the copy, that Claude would not find there by itself."""
    wanted = _rules_for_copy(claude, cwd, places)
    for path, settings in settings_in(claude, cwd_in_copy):
        if path.name != "settings.local.json":  # which is where the lacking ones are put
            for verdict, present in settings.restrictions.items():
                wanted[verdict] = [rule for rule in wanted[verdict] if rule not in present]
    return wanted


def _rules_for_copy(claude: Path, cwd: str, places: Places) -> Rules:
    rules: Rules = {"deny": [], "ask": []}
    for path, settings in settings_in(claude, cwd):
        top = path.parent if path.parent == claude else path.parents[1]
        for verdict, given in settings.restrictions.items():
            rules[verdict] += [new for rule in given for new in _for_copy(rule, str(top), places)]
    return {verdict: list(dict.fromkeys(found)) for verdict, found in rules.items()}


def _for_copy(rule: str, top: str, places: Places) -> list[str]:
    """In a path, `//` is the root, `~/` is home, and `/` is the `top` of the settings file."""
    parts = _RULE.fullmatch(rule)
    if parts is None:
        return [rule]
    tool, pattern = parts.groups()
    if tool not in _TAKE_A_PATH:
        return [f"{tool}({Renaming(places).command(pattern)})"]
    if not pattern.startswith(("/", "~/")):
        return [rule]
    pattern = pattern[1:] if pattern.startswith("//") else top * (pattern[0] == "/") + pattern
    names = os.path.expanduser(pattern).split("/")
    plain = next((at for at, name in enumerate(names) if re.search(r"[*?[]", name)), len(names))
    # The rule may name the project through a link, and may name a link inside it.
    spellings = (
        os.path.realpath("/".join(names[:at])).split("/") + names[at:] for at in range(2, plain + 1)
    )
    ways = (names, *spellings)
    return [
        f"{tool}(/{_below(copy, rest)})"
        for real, copy in places.items()
        for rest in sorted({rest for way in ways for rest in _past(way, real.split("/"))})
    ]


def _below(place: str, rest: str) -> str:
    """The pattern for what is left of a rule at a place. With nothing left, it covers all."""
    if rest:
        return f"{place}/{rest}"
    return place if os.path.isfile(place) else f"{place}/**"


def _past(pattern: list[str], folders: list[str]) -> list[str]:
    """What may be left of a pattern after these folders: of `a/**/x` and `a/b`, `**/x`."""
    if not folders or not pattern or pattern == [""]:  # a folder's rule covers all that is in it
        return ["/".join(pattern)]
    if pattern[0] == "**":
        return _past(pattern, folders[1:]) + (_past(pattern[1:], folders) if pattern[1:] else [])
    is_match = pattern[0] == folders[0] or fnmatchcase(folders[0], pattern[0])
    return _past(pattern[1:], folders[1:]) if is_match else []
