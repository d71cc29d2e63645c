"""The one way to run git.

By default the user's config and GIT_* variables have no say, since bytes must come back exactly.
With `as_user` they have their usual say, as in what is ignored and how line ends are converted.
Either way, no hook runs, no optional lock is taken, and no setting changes what git prints.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from turnback.storage.errors import Failure

if TYPE_CHECKING:
    from subprocess import CompletedProcess

# Set while a git hook runs, they would turn git towards another repository.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# They would change what a path on the command line means.
_PATHSPECS = tuple(f"GIT_{how}_PATHSPECS" for how in ("LITERAL", "GLOB", "NOGLOB", "ICASE"))
# With GIT_CONFIG, `git config` would answer from a file that no other command reads.
_MISLEADING = (*_PATHSPECS, "GIT_CONFIG")
_QUIET_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_QUIET_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    # Newer gits also take hooks from the config. These are the two that plumbing sets off.
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
    f"diff.orderFile={os.devnull}",  # one that is missing stops `git status`
    "color.ui=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
_NO_USER_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
_NO_USER_SETTINGS = (f"core.attributesFile={os.devnull}", f"core.excludesFile={os.devnull}")


def has_git() -> bool:
    """Whether git is on PATH."""
    return any(os.access(os.path.join(folder, "git"), os.X_OK) for folder in os.get_exec_path())


def users_environment() -> dict[str, str]:
    """This process's variables, less those that would turn git towards another repository.

    They are for a program that runs as the user would run it, in a repository that turnback names.
    """
    return {name: value for name, value in os.environ.items() if name not in _PLACES}


def git(
    arguments: Sequence[str],
    cwd: str | Path,
    stdin: bytes = b"",
    *,
    check: bool = True,
    index: Path | None = None,
    as_user: bool = False,
) -> "CompletedProcess[bytes]":
    """Run git to its end, with no hooks. With `check`, a git that fails raises `Failure`.

    `index` stands in for the repository's own. The user's config and GIT_* variables count only
    with `as_user`.
    """
    import subprocess  # most hook calls need no git, and this import is a tenth of their time

    environment = _environment(as_user=as_user) | ({"GIT_INDEX_FILE": str(index)} if index else {})
    settings = _QUIET_SETTINGS if as_user else _QUIET_SETTINGS + _NO_USER_SETTINGS

    def run(*more: str) -> "CompletedProcess[bytes]":
        """Run the command once, with these settings besides the usual ones."""
        options = (word for setting in (*settings, *more) for word in ("-c", setting))
        command = ["git", *options, *arguments]
        return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, env=environment)

    try:
        done = run()
        if done.returncode and not as_user and b"safe.directory" in done.stderr:
            done = run(*(f"safe.directory={folder}" for folder in _trusted_folders()))
    except OSError as error:
        raise Failure(f"Could not run git in {cwd}: {error.strerror}.") from error
    if check:
        require_success(done, cwd)
    return done


def require_success(done: "CompletedProcess[bytes]", cwd: str | Path) -> None:
    """Raise `Failure` with git's own message if a run of git failed."""
    if done.returncode:
        raise Failure(f"git failed in {cwd}: {done.stderr.decode(errors='replace').strip()}")


def git_says(arguments: Sequence[str], cwd: str | Path, *, as_user: bool = False) -> str:
    """What git prints, without the final newline, or "" if it fails or is not installed."""
    if not has_git():
        return ""
    done = git(arguments, cwd, check=False, as_user=as_user)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def _environment(*, as_user: bool) -> dict[str, str]:
    """The variables to run git with. Unless `as_user`, they shut out the user's own settings."""
    if as_user:
        kept = {n: value for n, value in users_environment().items() if n not in _MISLEADING}
        return kept | _QUIET_VARIABLES
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return kept | _QUIET_VARIABLES | _NO_USER_VARIABLES


def _trusted_folders() -> list[str]:
    """The user's `safe.directory` list, which holds even where their other config does not."""
    asked = ["config", "-z", "--get-all", "safe.directory"]
    return git_says(asked, "/", as_user=True).split("\0")[:-1]
