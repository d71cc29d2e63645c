"""The plugin's side of the outbox: taking one letter."""

import os

from msgspec.structs import replace

from turnback.engine.delivery.progress import Surroundings, opened_outbox
from turnback.storage.claude.letters import Letter
from turnback.storage.claude.processes import Process, live_processes
from turnback.storage.folders import Folders


def take(folders: Folders, pid: int) -> str | None:
    """The next prompt for a process. None while it is busy, or its last has yet to arrive.

    This must not wait for it to be idle: Claude stays busy for as long as a plugin's program runs.
    """
    with opened_outbox(folders) as letters:
        process = next((p for p in live_processes(folders.claude) if p.pid == pid), None)
        if process is None or (letter := _next_to_take(letters, process)) is None:
            return None
        letters[letters.index(letter)] = _taken(letter, process, Surroundings(folders))
        return letter.text


def _next_to_take(letters: list[Letter], process: Process) -> Letter | None:
    under_way = [one for one in letters if one.is_under_way]
    own = next((one for one in under_way if one.pid == process.pid), None)
    if own is None or own.state == "taken" or process.is_amid_turn:
        return None
    first_for_session = next(one for one in under_way if one.session == own.session)
    return own if own is first_for_session else None


def _taken(letter: Letter, process: Process, around: Surroundings) -> Letter:
    transcript = around.transcript(process.session_id)
    return replace(
        letter,
        state="taken",
        since=around.now,
        taken_in=process.session_id,
        taken_at=os.path.getsize(transcript) if transcript else 0,
    )
