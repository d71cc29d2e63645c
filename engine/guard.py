"""Keeps a worktree fork out of the directory it came from, whose paths the model remembers.

It works the other way too, for a conversation that has come back from a worktree.

A guard, not a sandbox: a command that reaches the old directory without naming it gets through.
Run as a module, this is the hook for the user's own `claude`.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from turnback.storage.files import is_within
from turnback.storage.transcripts.tool_names import PATH_FIELDS
from turnback.storage.workspace.spelling import true_path

VARIABLE = "TURNBACK_GUARD"
# A shell word from its first slash on, quoted or not. Matches may overlap, as in `sh -c "cd /a"`.
_ABSOLUTE_PATH = r"""(?<![\w./-])(?=['"]?/)(?=((?:'[^']*'|"[^"]*"|\\.|[^\s;|&<>()`:'"]){1,999}))"""


class _OldPlace(NamedTuple):
    directory: str  # one of the guarded ones
    rest: str  # of the path, from its slash on


class Guard(NamedTuple):
    """Where an agent works, and the directories that it has left and must keep out of."""

    worktree: str
    guarded: tuple[str, ...]
    told: str = ""  # in place of the usual announcement

    @classmethod
    def from_environment(cls) -> "Guard | None":
        """Returns the guard that a `claude` was started with, for a hook of that `claude`."""
        given = os.environ.get(VARIABLE)
        return cls.parse(given) if given else None

    @classmethod
    def parse(cls, text: str) -> "Guard":
        """Reads a guard from the JSON that `settings` puts in a hook's command and environment."""
        worktree, guarded, *told = json.loads(text)
        return cls(worktree, tuple(guarded), *told)

    def redirect(self, path: str) -> str:
        """Returns the same path in the worktree if `path` leads into a guarded directory.

        Any other path is returned as it was given.
        """
        if "\0" in path:  # names no file
            return path
        whole = os.path.normpath(os.path.join(self.worktree, os.path.expanduser(path)))
        found = self._old_place(whole)
        redirected = self.worktree + found.rest if found else whole
        return path if redirected == whole else redirected

    def named_in(self, command: str) -> str | None:
        """Returns the guarded directory that a shell command names, by any spelling, if it does."""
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
                return found.directory
        return None

    def _is_own(self, path: str) -> bool:
        """Whether a path is the worktree's own, and not that of a guarded directory inside it."""
        inner = (old for old in self.guarded if old.startswith(f"{self.worktree}/"))
        return is_within(path, self.worktree) and not any(is_within(path, old) for old in inner)

    def _old_place(self, path: str) -> _OldPlace | None:
        """Returns the guarded directory that a path leads into, under any spelling, if it does."""
        if self._is_own(os.path.realpath(path)):
            return None
        olds = sorted(self.guarded, key=len, reverse=True)
        spellings = [(name, old) for old in olds for name in (old, os.path.realpath(old))]
        # One link at a time, since a later one may lead out of the directory again.
        # Last comes the disk's own spelling, for a disk that ignores case.
        for candidate in (*_followed_stepwise(path), true_path(path)):
            if self._is_own(candidate):
                continue
            for name, old in spellings:
                if is_within(candidate, name):
                    return _OldPlace(old, candidate[len(name) :])
        return None

    def decide(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a hook's answer to a tool call, which is empty if the call may go ahead as it is.

        A command that names a guarded directory is denied. A file's path there is redirected to the
        worktree.
        """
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
        decision |= {"updatedInput": given | paths, "additionalContext": told}
        return {"hookSpecificOutput": decision}

    def announcement(self) -> str:
        """Returns what the model is told about its new directory, at the start of a run."""
        return self.told or (
            f"This session now works in its own copy of the project, {self.worktree}. Earlier "
            f"messages use {' and '.join(self.guarded)}: do not read or change anything there. "
            "Use the same relative paths under the new directory, and read a file again before "
            "you edit it."
        )

    def settings(self) -> dict[str, Any]:
        """Returns Claude settings that run the guard as a hook, for `claude --settings`."""
        given = json.dumps(self if self.told else [self.worktree, self.guarded])
        # Exit status 2 blocks the tool, so a guard that cannot run lets nothing through.
        command = shlex.join([sys.executable, "-P", "-m", __spec__.name, given])
        hooks = [{"hooks": [{"type": "command", "command": f"{command} || exit 2"}]}]
        events = {"PreToolUse": hooks, "SessionStart": hooks}
        return {"env": {VARIABLE: given}, "hooks": events}


def _unquoted(text: str) -> str:
    return re.sub(r"""["'\\]""", "", text)


def _followed_stepwise(path: str) -> Iterator[str]:
    """Yields a path as given, then with its first link followed, then its second too, and so on."""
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
    """Answers one hook event on stdin: announces the guard at the start, or judges a tool call."""
    event = json.loads(sys.stdin.buffer.read())
    if event.get("hook_event_name") == "SessionStart":
        print(guard.announcement())
    else:
        print(json.dumps(guard.decide(event)))


if __name__ == "__main__":
    main(Guard.parse(sys.argv[1]))
