"""Running git so that the user's config, hooks and GIT_* variables have no say."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from turnback.storage.errors import Failure

if TYPE_CHECKING:
    from subprocess import CompletedProcess

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_CONFIG_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    f"core.excludesFile={os.devnull}",
)


def has_git() -> bool:
    return any(os.access(os.path.join(folder, "git"), os.X_OK) for folder in os.get_exec_path())


def git(
    arguments: Sequence[str],
    cwd: str | Path,
    stdin: bytes = b"",
    *,
    check: bool = True,
    index: Path | None = None,
    as_user: bool = False,
) -> "CompletedProcess[bytes]":
    """With `as_user`, the global and system config count too."""
    import subprocess  # most hook calls need no git, and this import is a tenth of their time

    kept = _kept_variables()
    environment = kept | _ENVIRONMENT | ({"GIT_INDEX_FILE": str(index)} if index else {})
    if as_user:
        environment = {n: v for n, v in environment.items() if n not in _CONFIG_FILES}
        environment |= {n: os.environ[n] for n in _CONFIG_FILES if n in os.environ}

    def run(*settings: str) -> "CompletedProcess[bytes]":
        command = _command(settings, arguments)
        return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, env=environment)

    try:
        done = run(*_SETTINGS)
        if done.returncode and b"safe.directory" in done.stderr:
            # The one thing that the user's config does decide: whose repositories to trust.
            question = ["git", "config", "-z", "--get-all", "safe.directory"]
            answer = subprocess.run(question, cwd="/", capture_output=True, env=kept).stdout
            trusted = os.fsdecode(answer).split("\0")[:-1]
            done = run(*_SETTINGS, *(f"safe.directory={folder}" for folder in trusted))
    except OSError as error:
        raise Failure(f"Could not run git in {cwd}: {error.strerror}.") from error
    if check and done.returncode:
        raise Failure(f"git failed in {cwd}: {done.stderr.decode(errors='replace').strip()}")
    return done


def git_on_index(arguments: Sequence[str], index: Path) -> bytes | None:
    """All that git prints, complaints included, or None if it fails.

    Every hook of a large workspace runs this, and saves 4 ms by not importing `subprocess`.
    """
    environment = _kept_variables() | _ENVIRONMENT | {"GIT_INDEX_FILE": str(index)}
    reading, writing = os.pipe()
    outputs = [(os.POSIX_SPAWN_DUP2, writing, 1), (os.POSIX_SPAWN_DUP2, writing, 2)]
    with open(reading, "rb", 0) as pipe:
        try:
            command = _command(_SETTINGS, arguments)
            child = os.posix_spawnp("git", command, environment, file_actions=outputs)
        finally:
            os.close(writing)
        printed = pipe.readall()
    try:
        return None if os.waitpid(child, 0)[1] else printed
    except ChildProcessError:  # a program that ignores SIGCHLD started this one
        return None


def git_says(arguments: Sequence[str], cwd: str | Path) -> str:
    """One answer from git, or "" if it has none."""
    if not has_git():
        return ""
    done = git(arguments, cwd, check=False)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def _kept_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def _command(settings: Sequence[str], arguments: Sequence[str]) -> list[str]:
    return ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
