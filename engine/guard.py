"""Keeps a worktree fork out of the directory it came from, whose paths the model remembers.

It works the other way too, for a conversation that has come back from a worktree.

A guard, not a sandbox: a command that reaches the old directory without naming it gets through.
Run as a module, this is the hook for the user's own `claude`.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from turnback.storage.files import is_within
from turnback.storage.transcripts.tool_names import PATH_FIELDS
from turnback.storage.workspace.spelling import true_path

VARIABLE = "TURNBACK_GUARD"
# A shell word from its first slash on, quoted or not. Matches may overlap, as in `sh -c "cd /a"`.
_ABSOLUTE_PATH = r"""(?<![\w./-])(?=['"]?/)(?=((?:'[^']*'|"[^"]*"|\\.|[^\s;|&<>()`:'"]){1,999}))"""


class Guard(NamedTuple):
    worktree: str
    guarded: tuple[str, ...]
    told: str = ""  # in place of the usual announcement

    @classmethod
    def from_environment(cls) -> "Guard | None":
        given = os.environ.get(VARIABLE)
        return cls.parse(given) if given else None

    @classmethod
    def parse(cls, text: str) -> "Guard":
        worktree, guarded, *told = json.loads(text)
        return cls(worktree, tuple(guarded), *told)

    def redirect(self, path: str) -> str:
        if "\0" in path:  # names no file
            return path
        whole = os.path.normpath(os.path.join(self.worktree, os.path.expanduser(path)))
        found = self._old_place(whole)
        redirected = self.worktree + found[1] if found else whole
        return path if redirected == whole else redirected

    def named_in(self, command: str) -> str | None:
        home = os.path.expanduser("~")
        command = re.sub(r"(?<![\w/])~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: home, command)
        plain = re.sub("/(?:\\.?/)+", "/", _unquoted(command)).replace(self.worktree, "")
        for old in self.guarded:
            if re.search(re.escape(_unquoted(old)) + r"(?![\w.-])", plain):
                return old
        # A link gives the directory other names, which only the disk can tell.
        paths = {_unquoted(word) for word in re.findall(_ABSOLUTE_PATH, command)}
        for path in sorted(path for path in paths if "\0" not in path):
            if not self._is_own(path) and (found := self._old_place(path)):
                return found[0]
        return None

    def _is_own(self, path: str) -> bool:
        """Either directory may lie inside the other, and the inner one has the path."""
        inner = (old for old in self.guarded if old.startswith(f"{self.worktree}/"))
        return is_within(path, self.worktree) and not any(is_within(path, old) for old in inner)

    def _old_place(self, path: str) -> tuple[str, str] | None:
        """The guarded directory that a path leads into, under any spelling, and the rest of it."""
        if self._is_own(os.path.realpath(path)):
            return None
        olds = sorted(self.guarded, key=len, reverse=True)
        spellings = [(name, old) for old in olds for name in (old, os.path.realpath(old))]
        # One link at a time, since a later one may lead out of the directory again.
        # Last comes the disk's own spelling, for a disk that ignores case.
        for candidate in (*_followed_stepwise(path), true_path(path)):
            for name, old in spellings if not self._is_own(candidate) else ():
                if is_within(candidate, name):
                    return old, candidate[len(name) :]
        return None

    def decide(self, event: Mapping[str, Any]) -> dict[str, Any]:
        given = event.get("tool_input") or {}
        decision: dict[str, Any] = {"hookEventName": "PreToolUse"}
        if isinstance(command := given.get("command"), str) and (old := self.named_in(command)):
            decision["permissionDecision"] = "deny"
            decision["permissionDecisionReason"] = (
                f"This session has moved from {old} to {self.worktree}. "
                "Run the command again with the new path."
            )
            return {"hookSpecificOutput": decision}
        paths = {f: self.redirect(given[f]) for f in PATH_FIELDS if isinstance(given.get(f), str)}
        if given | paths == given:
            return {}
        # Claude checks an edit against the old file before any hook runs, so the model must learn.
        told = f"That path is in the old directory. From now on use {' and '.join(paths.values())}."
        return {
            "hookSpecificOutput": decision
            | {"updatedInput": given | paths, "additionalContext": told}
        }

    def announcement(self) -> str:
        return self.told or (
            f"This session now works in its own copy of the project, {self.worktree}. Earlier "
            f"messages use {' and '.join(self.guarded)}: do not read or change anything there. "
            "Use the same relative paths under the new directory, and read a file again before "
            "you edit it."
        )

    def settings(self) -> dict[str, Any]:
        """Claude settings that carry the guard, for `claude --settings`."""
        import shlex

        given = json.dumps(self if self.told else self[:2])
        # Exit status 2 blocks the tool, so a guard that cannot run lets nothing through.
        command = shlex.join([sys.executable, "-P", "-m", __spec__.name, given])
        hooks = [{"hooks": [{"type": "command", "command": f"{command} || exit 2"}]}]
        events = {"PreToolUse": hooks, "SessionStart": hooks}
        return {"env": {VARIABLE: given}, "hooks": events}


def _unquoted(text: str) -> str:
    return re.sub(r"""["'\\]""", "", text)


def _followed_stepwise(path: str) -> Iterator[str]:
    """A path as given, then with its first link followed, then its second too, and so on."""
    yield os.path.normpath(path)
    done, names = "/", path.split("/")
    for at, name in enumerate(names, 1):
        done = os.path.normpath(os.path.join(done, name))
        if os.path.islink(done):
            done = os.path.realpath(done)
            yield os.path.normpath(os.path.join(done, *names[at:]))
        elif not os.path.isdir(done):
            return


def main(guard: Guard) -> None:
    event = json.loads(sys.stdin.buffer.read())
    if event.get("hook_event_name") == "SessionStart":
        print(guard.announcement())
    else:
        print(json.dumps(guard.decide(event)))


if __name__ == "__main__":
    main(Guard.parse(sys.argv[1]))
