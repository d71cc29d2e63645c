"""Running `git commit` as its user would, with their hooks, signing and terminal."""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import psutil

from turnback.storage.end_with_parent import tethered
from turnback.storage.errors import Failure, Refusal
from turnback.storage.git.habits import Habits, Voice
from turnback.storage.git.pinentry import no_prompt_left_behind
from turnback.storage.git.running import git, users_environment
from turnback.storage.threads import stop_if_abandoned

# A gc would take the spare index for the real one, and prune what only that has.
_NO_UPKEEP = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")
_SUMMARY = re.compile(rb"^\[[^\n]*? ([0-9a-f]{4,64})\] ", re.MULTILINE)
_LOOKS_EVERY = 0.1  # seconds
_TIME_TO_TIDY = 10  # seconds for a hook that was stopped, which may have to put files back
_LONGEST_QUOTE = 200_000  # bytes


class RefusedByGit(Refusal):
    """git or one of the user's hooks ended with an error."""


class Cancelled(Refusal):
    """A signal ended git, as from ctrl+c or a terminal that closed."""


def run_commit(root: str, index: Path, message: Path, voice: Voice, logged_as: str = "") -> str:
    """Run the user's `git commit` on an index, and return the new commit's short id.

    `logged_as` stands in the reflog for the word "commit".
    """
    command = ["git", *_NO_UPKEEP, "commit", f"--file={message}"]
    variables = {"GIT_INDEX_FILE": str(index)}
    if logged_as:
        variables["GIT_REFLOG_ACTION"] = logged_as
    printed = run_with_voice(command, root, variables, voice)
    if made := _SUMMARY.search(printed):
        return made[1].decode()
    raise Failure("git did not say which commit it made.")


def run_hook(
    root: str,
    habits: Habits,
    words: Sequence[str],
    voice: Voice,
    given: bytes = b"",
    *,
    may_refuse: bool = True,
) -> None:
    """Run one of the user's git hooks as git would, if they have it.

    `words` are the hook's name and its arguments, and `given` is its input. With `may_refuse` off,
    a hook that fails is ignored.
    """
    name, *arguments = words
    script = os.path.join(habits.hooks, name)
    if not os.access(script, os.X_OK):
        return
    with tempfile.NamedTemporaryFile() as file:
        file.write(given)
        file.flush()
        # Through the shell, which git also uses for a script that names no interpreter.
        shell = ["/bin/sh", "-c", 'file=$1; shift; "$@" <"$file" >&2', "-", file.name]
        try:
            run_with_voice([*shell, script, *arguments], root, {"GIT_EDITOR": ":"}, voice)
        except RefusedByGit:
            if may_refuse:
                raise


def run_with_voice(
    command: Sequence[str], root: str, variables: Mapping[str, str], voice: Voice
) -> bytes:
    """Run git or a hook, which may ask the user or take long, and return its standard output.

    If it fails, this raises `RefusedByGit` with what it said. Its messages go to a file and not a
    pipe, so that a hook's background job is neither waited for nor harmed when it prints later.
    """
    with tempfile.TemporaryFile("a+b") as said, no_prompt_left_behind():
        try:
            process = subprocess.Popen(
                command,
                cwd=root,
                env=users_environment() | dict(variables),
                stdin=None if voice.has_terminal else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if voice.has_terminal else said,
            )
        except OSError as error:
            raise Failure(f"Could not run git in {root}: {error.strerror}.") from error
        with process:
            printed = _Watch(process, said, voice).until_it_ends()
        if not process.returncode:
            return printed
        voice.hear(printed)
        said.seek(max(0, said.seek(0, os.SEEK_END) - _LONGEST_QUOTE))
        words = (said.read() + printed).decode(errors="replace").strip()
    quoted = f" It said:\n{words}" if words else ""
    raise RefusedByGit(f"git refused the commit.{quoted}")


def end_stray_commit(message: Path) -> None:
    """Stop a `git commit` that outlived a killed turnback. It is known by its message's file."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if f"--file={message}" in process.cmdline():
                _stop([process, *process.children(recursive=True)])


def tidy_up(root: str) -> None:
    """Start the maintenance that git runs after a commit. Any real work goes to the background."""
    git(["maintenance", "run", "--auto", "--quiet"], root, check=False, as_user=True)


class _Watch:
    """Passes on what a running git says, and stops it with its hooks if the work is cancelled."""

    def __init__(self, process: "subprocess.Popen[bytes]", said: IO[bytes], voice: Voice) -> None:
        self._process, self._messages, self._voice = process, said, voice
        self._bytes_passed_on = 0
        self._tether = ExitStack()
        self._is_tethered = False
        self._hooks: list[psutil.Process] = []  # as last seen, since they outlive a killed git

    def until_it_ends(self) -> bytes:
        """Wait for git to end, and return its standard output.

        If the wait is cancelled, git and its hooks are stopped. If a signal ends git, this raises
        `Cancelled` once the hooks have ended too.
        """
        try:
            with self._tether:
                printed = b"".join(iter(self._next_piece, b""))
                self._process.wait()
        except BaseException:
            with suppress(psutil.Error):
                ours = psutil.Process(self._process.pid)
                _stop([ours, *ours.children(recursive=True)])
            raise
        finally:
            self._pass_on()
        if self._process.returncode < 0:  # as by ctrl+c, which the hooks have had too
            _wait_for(self._hooks)
            raise Cancelled("The commit was cancelled.")
        return printed

    def _next_piece(self) -> bytes:
        """Wait for more of git's standard output, and return it, or b"" once git has ended.

        While waiting, pass on git's messages, obey a cancel, and note which hooks are running.
        """
        assert self._process.stdout
        result = self._process.stdout.fileno()
        while not select.select([result], [], [], _LOOKS_EVERY)[0]:
            if self._process.poll() is not None:
                return b""
            stop_if_abandoned()
            self._pass_on()
            self._end_with_turnback()
            with suppress(psutil.Error):
                self._hooks = psutil.Process(self._process.pid).children() or self._hooks
        return os.read(result, 2**16)

    def _end_with_turnback(self) -> None:
        """Make git end if turnback is killed. That takes a process, so only a slow git gets it."""
        if not self._is_tethered:
            self._is_tethered = True
            self._tether.enter_context(tethered(self._process.pid, "TERM"))

    def _pass_on(self) -> None:
        """Give the voice whatever git and its hooks have said since the last call."""
        while piece := os.pread(self._messages.fileno(), 2**16, self._bytes_passed_on):
            self._bytes_passed_on += len(piece)
            self._voice.hear(piece)


def _stop(processes: list[psutil.Process]) -> None:
    """Interrupt processes as ctrl+c would, and kill those that do not end in time.

    The interrupt comes first, since tools such as pre-commit answer it by putting files back.
    """
    for number in (signal.SIGINT, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
        _wait_for(processes)


def _wait_for(processes: list[psutil.Process]) -> None:
    """Wait a limited time for processes to end. One that nobody has collected counts as ended."""
    deadline = time.monotonic() + _TIME_TO_TIDY
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
