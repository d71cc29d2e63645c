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
    """The settings that give Claude in a copy the project's memory folder and permission rules.

    `cwd` is where the session would run in the project, whose top is `origin`.
    """
    key = re.sub(r"[^a-zA-Z0-9]", "-", main_checkout(origin))
    added: dict[str, Any] = {}
    if not any(settings.auto_memory_directory for _, settings in settings_in(claude, cwd)):
        added["autoMemoryDirectory"] = str(claude / "projects" / key / "memory")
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
    """Every `deny` and `ask` rule that holds in the project, worded so that it holds in a copy."""
    rules: Rules = {"deny": [], "ask": []}
    for path, settings in settings_in(claude, cwd):
        top = path.parent if path.parent == claude else path.parents[1]
        for verdict, given in settings.restrictions.items():
            rules[verdict] += [new for rule in given for new in _for_copy(rule, str(top), places)]
    return {verdict: list(dict.fromkeys(found)) for verdict, found in rules.items()}


def _for_copy(rule: str, top: str, places: Places) -> list[str]:
    """The permission rules that mean in a copy what one rule means in the project.

    `Read(//shop/.env)` becomes `Read(//copy/.env)`. A rule with a relative path stays as it is,
    and one about some other place gives none. `top` is the folder of the rule's settings.
    """
    parts = _RULE.fullmatch(rule)
    if parts is None:
        return [rule]
    tool, pattern = parts.groups()
    if tool not in _TAKE_A_PATH:
        return [f"{tool}({Renaming(places).command(pattern)})"]
    if not pattern.startswith(("/", "~/")):
        return [rule]
    spellings = _spellings(_absolute(pattern, top).split("/"))
    rules = []
    for real, copy in places.items():
        rests = {rest for spelling in spellings for rest in _past(spelling, real.split("/"))}
        rules += [f"{tool}(/{_below(copy, rest)})" for rest in sorted(rests)]
    return rules


def _absolute(pattern: str, top: str) -> str:
    """A rule's path pattern as an absolute one: `//` is the root, `~/` home, and `/` is `top`."""
    if pattern.startswith("//"):
        return pattern.removeprefix("/")
    return os.path.expanduser(top + pattern if pattern.startswith("/") else pattern)


def _spellings(names: list[str]) -> list[list[str]]:
    """A path pattern, split at slashes, as given and with the links resolved up to each folder.

    A rule may name the project through a link, and may name a link inside it.
    """
    plain = next((at for at, name in enumerate(names) if re.search(r"[*?[]", name)), len(names))
    spellings = [names]
    for at in range(2, plain + 1):
        spellings.append(os.path.realpath("/".join(names[:at])).split("/") + names[at:])
    return spellings


def _below(place: str, rest: str) -> str:
    """The pattern for `rest` inside a folder.

    With no `rest`, it covers that whole file or folder.
    """
    if rest:
        return f"{place}/{rest}"
    return place if os.path.isfile(place) else f"{place}/**"


def _past(pattern: list[str], folders: list[str]) -> list[str]:
    """Each rest of a path pattern that can be left once these leading folders have matched.

    Both are split at slashes. After `a/b`, the pattern `a/**/x` leaves `**/x`, and `c/x` nothing.
    """
    if not folders or not pattern or pattern == [""]:  # a folder's rule covers all that is in it
        return ["/".join(pattern)]
    (first, *rest), (folder, *deeper) = pattern, folders
    if first == "**":  # it takes this folder too, or else it ends here
        return _past(pattern, deeper) + (_past(rest, folders) if rest else [])
    is_match = first == folder or fnmatchcase(folder, first)
    return _past(rest, deeper) if is_match else []
