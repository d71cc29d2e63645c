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
    """Where the messages of git and its hooks go: straight to the terminal, or else to `hear`."""

    has_terminal: bool = False
    hear: Callable[[bytes], None] = lambda _: None


SILENT = Voice()


class Habits(NamedTuple):
    """What the user has set up around a commit."""

    may_ask: bool  # a hook or the signing may want the terminal
    tidies_up: bool  # git runs its maintenance after a commit
    signs: bool
    hooks: str  # the folder of the hooks


def habits_in(root: str) -> Habits:
    """Find out from the user's git config whether a commit here runs hooks or is signed."""
    settings = _users_settings(root)
    named = os.path.expanduser(settings.get("core.hookspath", ""))
    folder = os.path.join(root, named or f"{shared_git_folder(root)}/hooks")
    has_hook_files = any(os.access(f"{folder}/{name}", os.X_OK) for name in _HOOKS)
    has_hook_settings = any(re.fullmatch(r"hook\..+\.command", name) for name in settings)
    signs = _is_on(settings.get("commit.gpgsign", "false"))
    return Habits(
        may_ask=has_hook_files or has_hook_settings or signs,
        signs=signs,
        hooks=folder,
        tidies_up=_is_on(settings.get("maintenance.auto", "true")),
    )


def _users_settings(root: str) -> dict[str, str]:
    """The git config that holds in a repository, less the hooks path that turnback itself sets."""
    listed = git_says(["config", "--list", "--show-scope", "-z"], root, as_user=True).split("\0")
    ours = ("command", f"core.hookspath\n{os.devnull}")
    settings = {}
    for scope, line in zip(listed[::2], listed[1::2], strict=False):
        if (scope, line) != ours:
            name, has_value, value = line.partition("\n")
            settings[name] = value if has_value else "true"
    return settings


def _is_on(value: str) -> bool:
    """Whether git reads a setting's value as true."""
    return value.lower() not in ("false", "no", "off", "0", "")
