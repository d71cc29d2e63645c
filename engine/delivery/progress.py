"""What has become of each letter: it still waits, a transcript has it, or it comes back.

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

    def silence_of(self, pid: int) -> float:
        return self.now - last_beat(self._folders, pid)

    def taker(self, letter: Letter) -> Process | None:
        return next((p for p in live_processes(self._folders.claude) if p.pid == letter.pid), None)

    def has_arrived(self, letter: Letter, taker: Process | None) -> bool:
        """A process takes one letter at a time, so any delivery since it took this one is it."""
        file = self.transcript(letter.taken_in)
        if file and has_delivery_after(file, letter.taken_at):
            return True
        if taker is None or taker.session_id == letter.taken_in:
            return False
        cleared = self.transcript(taker.session_id)  # between the taking and the submitting
        return bool(cleared) and _is_newer(cleared, letter) and has_delivery_after(cleared, 0)

    def transcript(self, session: str) -> str:
        """Empty if it has none yet."""
        files = (project / f"{session}.jsonl" for project in self._folders.projects.glob("*"))
        found = [str(file) for file in files if file.is_file()]
        return max(found, key=os.path.getmtime, default="")

    def goes_on_with(self, process: Process, letter: Letter) -> bool:
        """Also after a /clear, which begins a session. Not after a /resume of an older one."""
        if process.session_id == letter.session:
            return True
        file = self.transcript(process.session_id)
        return not file or _is_newer(file, letter)


def _is_newer(transcript: str, letter: Letter) -> bool:
    begun = first_record_time(transcript)
    return begun is None or begun >= letter.posted


def current_letters(folders: Folders) -> list[Letter]:
    """Oldest first. It may write, so call it in a thread."""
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
    """Those behind a letter that comes back do so too, since they may build on it."""
    broken_off: set[str] = set()
    for letter in letters:
        if letter.state == "waiting":
            now = _after_waiting(letter, around, is_broken_off=letter.session in broken_off)
        elif letter.state == "taken":
            now = _after_taking(letter, around)
        else:
            now = letter
        if letter.is_under_way and now.state == "returned":
            broken_off.add(letter.session)
        if not _is_spent(now, around.now):
            yield now


def _after_waiting(letter: Letter, around: Surroundings, *, is_broken_off: bool) -> Letter:
    """It goes over to another process that has its session open, if its own has just left."""
    returned = replace(letter, state="returned", since=around.now)
    if is_broken_off or around.now - letter.posted > LONGEST_WAIT:
        return returned
    own = next((process for process in around.listeners if process.pid == letter.pid), None)
    if own and around.goes_on_with(own, letter):
        return letter
    if around.silence_of(letter.pid) > TIME_TO_RESTART:
        return returned
    if other := next((p for p in around.listeners if p.session_id == letter.session), None):
        return replace(letter, pid=other.pid)
    return returned if own else letter  # with `own`, the person has resumed another session


def _after_taking(letter: Letter, around: Surroundings) -> Letter:
    """It stays taken for as long as its process could still submit it."""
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
    """A typed prompt that came back stays until the person takes it: nothing else has it."""
    is_only_copy = letter.state == "returned" and not letter.tags
    return not (letter.is_under_way or is_only_copy) and now - letter.since > _TIME_TO_BE_SEEN
