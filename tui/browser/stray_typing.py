"""Tells a key that changes files from a letter of a sentence.

When a reply ends, people who are used to a chat type on, and "use a list" starts with undo.
"""

import asyncio
from contextlib import suppress

from textual import events

from turnback.storage.errors import Refusal
from turnback.tui import keys

PAUSE = 0.4  # seconds between two letters, at most
GUARDED = ("undo", "redo", "rewind", "adopt", "take_out")
_OFTEN_REPEATED = ("undo", "redo", "up", "down", "next_turn", "previous_turn")


class StrayTyping:
    def __init__(self) -> None:
        self._likely = False  # from a run's end until a guarded key is pressed on purpose
        self._last_letter = float("-inf")
        self._follows_letter = False
        self._typed_on = asyncio.Event()

    def expect(self) -> None:
        """Call when a run ends."""
        self._likely = True

    def note(self, event: events.Key) -> None:
        self._follows_letter = event.is_printable and event.time - self._last_letter < PAUSE
        repeats = any(event.key in keys.spelled(name).split() for name in _OFTEN_REPEATED)
        if not event.is_printable:
            self._last_letter = float("-inf")
        elif not repeats and not event.key.isdigit():
            self._last_letter = event.time
            self._typed_on.set()

    def watch_key(self) -> None:
        """Call as a guarded key is pressed, before the next one is read."""
        if not self._follows_letter:
            self._typed_on.clear()

    async def require_none(self) -> None:
        if not self._likely:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._typed_on.wait(), PAUSE)
        if self._typed_on.is_set():
            raise Refusal(
                "That looked like typing, so no file was changed. "
                f"To write to the agent, press {keys.first_of('resume')} first."
            )
        self._likely = False
