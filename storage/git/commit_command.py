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
_MOST_SAID = 200_000  # bytes


class RefusedByGit(Refusal):
    pass


class Cancelled(Refusal):
    """A signal ended git, as from ctrl+c or a terminal that closed."""


def run_commit(root: str, index: Path, message: Path, voice: Voice, logged_as: str = "") -> str:
    """Commits an index, and returns the start of the new commit's name.

    `logged_as` stands in the reflog for the word "commit".
    """
    command = ["git", *_NO_UPKEEP, "commit", f"--file={message}"]
    variables = {"GIT_INDEX_FILE": str(index)}
    variables |= {"GIT_REFLOG_ACTION": logged_as} if logged_as else {}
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
    """Runs a hook, if there is one of that name, as git would. `words` begin with the name."""
    script = os.path.join(habits.hooks, words[0])
    if not os.access(script, os.X_OK):
        return
    with tempfile.NamedTemporaryFile() as file:
        file.write(given)
        file.flush()
        # Through the shell, which git also uses for a script that names no interpreter.
        shell = ["/bin/sh", "-c", 'file=$1; shift; "$@" <"$file" >&2', "-", file.name]
        try:
            run_with_voice([*shell, script, *words[1:]], root, {"GIT_EDITOR": ":"}, voice)
        except RefusedByGit:
            if may_refuse:
                raise


def run_with_voice(
    command: Sequence[str], root: str, variables: Mapping[str, str], voice: Voice
) -> bytes:
    """Runs a program that may ask or take long, and returns its result. A failure is a refusal.

    What it says goes to a file and not a pipe, so that a hook's background job is neither waited
    for nor harmed when it prints later.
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
        said.seek(max(0, said.seek(0, os.SEEK_END) - _MOST_SAID))
        words = (said.read() + printed).decode(errors="replace").strip()
    raise RefusedByGit("git refused the commit." + f" It said:\n{words}" * bool(words))


def end_stray_commit(message: Path) -> None:
    """Ends a `git commit` that outlived turnback. It is known by its message's file."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if f"--file={message}" in process.cmdline():
                _stop([process, *process.children(recursive=True)])


def tidy_up(root: str) -> None:
    """As git does after a commit. If there is work to do, git does it in the background."""
    git(["maintenance", "run", "--auto", "--quiet"], root, check=False, as_user=True)


class _Watch:
    """Passes on what a running git says, and stops it with its hooks if the work is cancelled."""

    def __init__(self, process: "subprocess.Popen[bytes]", said: IO[bytes], voice: Voice) -> None:
        self._process, self._said, self._voice = process, said, voice
        self._heard = 0
        self._tether = ExitStack()
        self._is_tethered = False
        self._hooks: list[psutil.Process] = []  # as last seen, since they outlive a killed git

    def until_it_ends(self) -> bytes:
        """Returns what git printed as its result."""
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
        """Only once it proves slow, since that takes a process of its own."""
        if not self._is_tethered:
            self._is_tethered = True
            self._tether.enter_context(tethered(self._process.pid, "TERM"))

    def _pass_on(self) -> None:
        while piece := os.pread(self._said.fileno(), 2**16, self._heard):
            self._heard += len(piece)
            self._voice.hear(piece)


def _stop(processes: list[psutil.Process]) -> None:
    """First as ctrl+c would, which tools such as pre-commit answer by putting files back."""
    for number in (signal.SIGINT, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
        _wait_for(processes)


def _wait_for(processes: list[psutil.Process]) -> None:
    """One that has ended counts as gone even if nobody has collected it yet."""
    deadline = time.monotonic() + _TIME_TO_TIDY
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
