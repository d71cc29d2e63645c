"""The project's `deny` and `ask` rules in a worktree's local settings, where any `claude` looks.

The file lists under a key of turnback's own which rules were put there. So they can be renewed,
and told from what the person has set.
"""

import json
import os
from pathlib import Path
from typing import Any

from turnback.storage.claude.in_copy import Rules
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.files import decode_saved, write_private

LOCAL_SETTINGS = ".claude/settings.local.json"
_CARRIED = "rulesCarriedByTurnback"
_Json = dict[str, Any]


def carry_rules(worktree: str, rules: Rules) -> bool:
    """Write the project's permission rules in a worktree's local settings, replacing earlier ones.

    Returns False if there are rules to write and the file is damaged, or lies behind a link.
    """
    path = Path(worktree, LOCAL_SETTINGS)
    try:
        old = _read(path)
        new = _with_rules(_own_part(old), rules)
    except (OSError, ValueError, TypeError, AttributeError):
        return not any(rules.values())
    if new == old or not (_CARRIED in old or _CARRIED in new):
        return True
    if os.path.realpath(path) != str(path):  # a write could reach the project's own
        return False
    write_private(path, json.dumps(new, indent=2).encode() + b"\n")
    return True


def adds_only_rules(copied: str, original: str, back: Renaming) -> bool:
    """Whether a worktree's local settings are the project's, but for carried rules and paths."""
    try:
        ours, theirs = (_own_part(_read(Path(path))) for path in (copied, original))
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return not ours or back.text(_canonical(ours)) == back.text(_canonical(theirs))


def _read(path: Path) -> _Json:
    """The settings in a JSON file. A missing or empty file has none."""
    try:
        return dict(json.loads(decode_saved(path.read_bytes()).strip() or "{}"))
    except FileNotFoundError:
        return {}


def _canonical(settings: _Json) -> str:
    """Settings as text that is the same whatever the order of their keys."""
    return json.dumps(settings, sort_keys=True, ensure_ascii=False)


def _own_part(settings: _Json) -> _Json:
    """The settings without the carried rules, and without lists of rules that are empty."""
    own = dict(settings)
    carried, permissions = own.pop(_CARRIED, {}), dict(own.pop("permissions", {}))
    for verdict in ("deny", "ask"):
        given = permissions.pop(verdict, [])
        if rules := [rule for rule in given if rule not in carried.get(verdict, ())]:
            permissions[verdict] = rules
    return own | {"permissions": permissions} if permissions else own


def _with_rules(settings: _Json, rules: Rules) -> _Json:
    """The settings plus those rules that they lack, which are also listed as carried."""
    permissions, carried = dict(settings.get("permissions", {})), {}
    for verdict, wanted in rules.items():
        present = permissions.get(verdict, [])
        if lacking := [rule for rule in wanted if rule not in present]:
            permissions[verdict], carried[verdict] = present + lacking, lacking
    return settings | {"permissions": permissions, _CARRIED: carried} if carried else settings
