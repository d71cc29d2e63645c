"""What a user has set up around `git commit`, and where that can speak to them."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from turnback.storage.git.repository import shared_git_folder
from turnback.storage.git.running import git_says

_HOOKS = (
    *("pre-rebase", "post-rewrite"),
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "reference-transaction"),
)


class Voice(NamedTuple):
    """Where git and its hooks speak: on the terminal, which is then theirs, or else to `hear`."""

    has_terminal: bool = False
    hear: Callable[[bytes], None] = lambda _: None


SILENT = Voice()


class Habits(NamedTuple):
    """What the user has set up around a commit."""

    may_ask: bool  # it has hooks or is signed, so that it may want the terminal
    tidies_up: bool  # git's own upkeep follows it
    signs: bool
    hooks: str  # their folder


def habits_in(root: str) -> Habits:
    listed = git_says(["config", "--list", "--show-scope", "-z"], root, as_user=True).split("\0")
    pairs = zip(listed[::2], listed[1::2], strict=False)
    ours = f"core.hookspath\n{os.devnull}"  # which every other run of git is given
    lines = [line for scope, line in pairs if (scope, line) != ("command", ours)]
    parted = (line.partition("\n") for line in lines)
    settings = {name: value if has_value else "true" for name, has_value, value in parted}
    named = os.path.expanduser(settings.get("core.hookspath", ""))
    folder = os.path.join(root, named or f"{shared_git_folder(root)}/hooks")
    has_hooks = any(os.access(f"{folder}/{name}", os.X_OK) for name in _HOOKS)
    has_hooks = has_hooks or any(re.fullmatch(r"hook\..+\.command", name) for name in settings)
    signs = _is_on(settings.get("commit.gpgsign", "false"))
    return Habits(
        may_ask=has_hooks or signs,
        signs=signs,
        hooks=folder,
        tidies_up=_is_on(settings.get("maintenance.auto", "true")),
    )


def _is_on(value: str) -> bool:
    return value.lower() not in ("false", "no", "off", "0", "")
