"""Running git as its user would: with their config, filters, hooks and signing."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from turnback.storage.errors import Failure, Refusal
from turnback.storage.git.repository import operation_under_way

# Set while a git hook runs, they would turn git towards another repository.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _PLACES}


def users_git(
    root: str, *arguments: str, stdin: bytes = b"", index: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    environment = users_environment()
    environment |= {"GIT_OPTIONAL_LOCKS": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
    command = ["git", *arguments]
    return subprocess.run(command, cwd=root, input=stdin, capture_output=True, env=environment)


def answer(root: str, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> str:
    done = users_git(root, *arguments, stdin=stdin, index=index)
    if done.returncode:
        raise Failure(f"git failed in {root}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).rstrip("\n")


def differing_paths(root: str) -> set[str]:
    """All that may differ from HEAD, staged or not, and what is untracked but not ignored."""
    status = answer(
        root, "-c", "core.fsmonitor=false", "status", "--porcelain", "-z", "--no-renames", "-uall"
    )
    return {entry[3:] for entry in status.split("\0") if entry and not entry.endswith("/")}


def fork_point(root: str) -> str:
    """Where this git branch left its upstream or the default branch. Empty if it has neither."""
    head = users_git(root, "rev-parse", "HEAD").stdout
    for name in ("@{upstream}", "origin/HEAD", "main", "master"):
        if (found := users_git(root, "merge-base", "HEAD", name).stdout) and found != head:
            return found.decode().strip()
    return ""


@contextmanager
def spare_index() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="turnback-") as folder:
        yield Path(folder, "index")


def put_entries(root: str, index: Path, entries: Mapping[str, str]) -> None:
    """An empty entry removes its path."""
    gone = "".join(f"{path}\0" for path, entry in entries.items() if not entry)
    lines = "".join(f"{entry}\t{path}\0" for path, entry in entries.items() if entry)
    for option, given in (("--force-remove", gone), ("--index-info", lines)):
        words = ("-z", option, "--stdin") if given is gone else ("-z", option)
        if given:
            answer(root, "update-index", *words, stdin=os.fsencode(given), index=index)


def checked_out(root: str, entries: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Each entry's bytes as a checkout would write them. A link gives its target."""
    with spare_index() as index:
        put_entries(root, index, entries)
        folder = index.with_name("files")
        answer(root, "checkout-index", "--all", f"--prefix={folder}/", index=index)
        for path in entries:
            file = folder / path
            yield path, os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()


def require_ready_to_commit(root: str) -> None:
    if under_way := operation_under_way(root):
        raise Refusal(f"A git {under_way} is under way. Finish or abort it first.")
    if any(
        users_git(root, "var", f"GIT_{who}_IDENT").returncode for who in ("AUTHOR", "COMMITTER")
    ):
        raise Refusal(
            "git does not know who you are. Set user.name and user.email with `git config`."
        )


def commit(root: str, index: Path, message: str) -> None:
    done = users_git(root, "commit", "--quiet", "--file=-", stdin=message.encode(), index=index)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise Refusal(f"git refused the commit, so nothing was committed. It said:\n{said}")
