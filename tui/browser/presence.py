"""Whether the person has been at the app since something happened.

A terminal tells when it loses the focus, but tmux by default does not. So tmux is asked, once for
each thing that happens. If nobody was looking then, the next key tells that they are back.
"""

from collections.abc import Hashable, Iterable

from turnback.storage import tmux
from turnback.storage.threads import reading


class Presence:
    def __init__(self) -> None:
        self._was_here: dict[Hashable, bool] = {}

    async def was_here_for(self, event: Hashable) -> bool:
        """Whether anybody was looking at the app when this event came up, or has since."""
        if not tmux.is_inside():
            return True
        if event not in self._was_here:
            is_unwatched = await reading(tmux.is_unwatched)
            self._was_here.setdefault(event, not is_unwatched)  # a key may have come meanwhile
        return self._was_here[event]

    def note_input(self, events: Iterable[Hashable]) -> bool:
        """Notes that the person has seen these events. Returns whether they had missed any."""
        had_missed = not all(self._was_here.values())
        self._was_here = dict.fromkeys(events, True)
        return had_missed
