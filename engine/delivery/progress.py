"""What has become of each letter, which is a prompt in the outbox for the person's own `claude`.

    waiting -> taken -> arrived
       |         |
       +---------+----> returned

Nothing runs in the background. Whoever opens the outbox first brings it up to date, and so does a
plugin before it takes a letter. That is why one that has lapsed can never fire.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from turnback.storage.claude.letters import Letter, changing_letters, read_letters
from turnback.storage.claude.listeners import last_beat, listeners
from turnback.storage.claude.processes import Process, live_processes
from turnback.storage.folders import Folders
from turnback.storage.transcripts.tail import first_record_time, has_delivery_after

# All in seconds.
LONGEST_WAIT = 3600  # for a session that stays busy
TIME_TO_RESTART = 120  # for one whose process has ended
TIME_TO_ARRIVE = 30  # for an idle process to write down what it took
_TIME_TO_BE_SEEN = 30  # for a catalog to read the transcript, and a person the news


class Surroundings:
    """The processes and transcripts that letters depend on, at one moment."""

    def __init__(self, folders: Folders) -> None:
        self._folders, self.now = folders, time.time()

    @cached_property
    def listeners(self) -> list[Process]:
        return listeners(self._folders)

    def listener_with(self, pid: int) -> Process | None:
        """Returns the process with this id, if its plugin is listening for prompts."""
        return next((process for process in self.listeners if process.pid == pid), None)

    def listener_in(self, session: str) -> Process | None:
        """Returns a process that has this session open and whose plugin is listening."""
        return next((process for process in self.listeners if process.session_id == session), None)

    def silence_of(self, pid: int) -> float:
        """Returns for how many seconds a process's plugin has given no sign of life."""
        return self.now - last_beat(self._folders, pid)

    def taker(self, letter: Letter) -> Process | None:
        """Returns the live process that a letter is for, or None if that has ended."""
        return next((p for p in live_processes(self._folders.claude) if p.pid == letter.pid), None)

    def has_arrived(self, letter: Letter, taker: Process | None) -> bool:
        """Whether a taken letter is in its session's transcript, or in that of a `/clear` since.

        A process takes one letter at a time, so any delivery since it took this one is this one.
        """
        file = self.transcript(letter.taken_in)
        if file and has_delivery_after(file, letter.taken_at):
            return True
        if taker is None or taker.session_id == letter.taken_in:
            return False
        cleared = self.transcript(taker.session_id)  # between the taking and the submitting
        return bool(cleared) and _is_newer(cleared, letter) and has_delivery_after(cleared, 0)

    def transcript(self, session: str) -> str:
        """Returns the path of a session's newest transcript, or "" if it has none yet."""
        files = (project / f"{session}.jsonl" for project in self._folders.projects.glob("*"))
        found = [str(file) for file in files if file.is_file()]
        return max(found, key=os.path.getmtime, default="")

    def goes_on_with(self, process: Process, letter: Letter) -> bool:
        """Whether a process is still in the conversation that a letter was posted to.

        It is after a `/clear`, which begins a new session, but not after a `/resume` of an older
        one.
        """
        if process.session_id == letter.session:
            return True
        file = self.transcript(process.session_id)
        return not file or _is_newer(file, letter)


def _is_newer(transcript: str, letter: Letter) -> bool:
    """Whether a transcript was begun after a letter was posted, or has no record yet."""
    begun = first_record_time(transcript)
    return begun is None or begun >= letter.posted


def current_letters(folders: Folders) -> list[Letter]:
    """Returns the outbox's letters, up to date and oldest first. It may write: use a thread."""
    if not read_letters(folders.data):
        return []
    with opened_outbox(folders) as letters:
        return letters


@contextmanager
def opened_outbox(folders: Folders) -> Iterator[list[Letter]]:
    """Yields the letters, up to date and locked, as a list to change in place."""
    with changing_letters(folders.data) as letters:
        letters[:] = _brought_up_to_date(letters, Surroundings(folders))
        yield letters


def _brought_up_to_date(letters: list[Letter], around: Surroundings) -> Iterator[Letter]:
    """Yields each letter in the state that it has reached by now, less those that are done with.

    When one comes back, so do those waiting behind it for its session, since they may build on it.
    """
    broken_off: set[str] = set()
    for letter in letters:
        if letter.state == "waiting":
            updated = _after_waiting(letter, around, is_broken_off=letter.session in broken_off)
        elif letter.state == "taken":
            updated = _after_taking(letter, around)
        else:
            updated = letter
        if letter.is_under_way and updated.state == "returned":
            broken_off.add(letter.session)
        if not _is_spent(updated, around.now):
            yield updated


def _after_waiting(letter: Letter, around: Surroundings, *, is_broken_off: bool) -> Letter:
    """Returns a waiting letter as it stands now: still waiting, or returned to the person.

    If its own process has just left the session, it goes over to another that has the session open.
    """
    returned = replace(letter, state="returned", since=around.now)
    if is_broken_off or around.now - letter.posted > LONGEST_WAIT:
        return returned
    own = around.listener_with(letter.pid)
    if own and around.goes_on_with(own, letter):
        return letter
    if around.silence_of(letter.pid) > TIME_TO_RESTART:
        return returned
    if other := around.listener_in(letter.session):
        return replace(letter, pid=other.pid)
    return returned if own else letter  # with `own`, the person has resumed another session


def _after_taking(letter: Letter, around: Surroundings) -> Letter:
    """Returns a taken letter as it stands now: arrived, returned, or still taken.

    It stays taken for as long as its process could still submit it.
    """
    taker = around.taker(letter)  # before the transcript, which it may write as it ends
    if around.has_arrived(letter, taker):
        return replace(letter, state="arrived", since=around.now)
    if taker:
        idle_for = around.now - max(letter.since, taker.status_updated_at / 1000)
        is_lost = not taker.is_amid_turn and idle_for > TIME_TO_ARRIVE
    else:  # its file goes before it has written its last
        is_lost = around.now - letter.since > TIME_TO_ARRIVE
    return replace(letter, state="returned", since=around.now) if is_lost else letter


def _is_spent(letter: Letter, now: float) -> bool:
    """Whether a letter that has arrived or come back is old enough to drop from the outbox.

    A typed prompt that came back stays until the person takes it, since nothing else has its text.
    """
    is_only_copy = letter.state == "returned" and not letter.tags
    return not (letter.is_under_way or is_only_copy) and now - letter.since > _TIME_TO_BE_SEEN
