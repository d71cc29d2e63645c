"""The plugin's side of the outbox: taking one letter."""

import os

from msgspec.structs import replace

from turnback.engine.delivery.progress import Surroundings, opened_outbox
from turnback.storage.claude.letters import Letter
from turnback.storage.claude.processes import Process, live_processes
from turnback.storage.folders import Folders


def take(folders: Folders, pid: int) -> str | None:
    """Marks the next letter for a `claude` process as taken, and returns its text.

    Returns None while the process is busy, or its last letter has yet to arrive. This must not wait
    for it to be idle: Claude stays busy for as long as a plugin's program runs.
    """
    with opened_outbox(folders) as letters:
        process = next((p for p in live_processes(folders.claude) if p.pid == pid), None)
        if process is None or (letter := _next_to_take(letters, process)) is None:
            return None
        letters[letters.index(letter)] = _taken(letter, process, Surroundings(folders))
        return letter.text


def _next_to_take(letters: list[Letter], process: Process) -> Letter | None:
    """Returns the letter that an idle process may take: its first, if that still waits.

    None too if an earlier letter for the same session is under way to another process.
    """
    if process.is_amid_turn:
        return None
    sessions_ahead = set()
    for letter in (one for one in letters if one.is_under_way):
        if letter.pid == process.pid:
            is_free = letter.state != "taken" and letter.session not in sessions_ahead
            return letter if is_free else None
        sessions_ahead.add(letter.session)
    return None


def _taken(letter: Letter, process: Process, around: Surroundings) -> Letter:
    """Marks a letter as taken, with the transcript's length, past which its arrival will show."""
    transcript = around.transcript(process.session_id)
    return replace(
        letter,
        state="taken",
        since=around.now,
        taken_in=process.session_id,
        taken_at=os.path.getsize(transcript) if transcript else 0,
    )
