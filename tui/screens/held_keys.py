"""Keys that are typed while a screen is busy, and pressed for it afterwards, in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from textual import events
from textual.app import App
from textual.screen import Screen

from turnback.storage.strings import count
from turnback.tui import dispatch, keys
from turnback.tui.widgets.rows import run_later

_CANCELLING = ("escape", "ctrl+c")


class HeldKeys:
    """Holds keys while a screen is busy, and presses each once the last has shown its effect.

    They go to that screen, or to a line of text that one of them opens. Any other dialog is news
    to the person, so it gets none.
    """

    def __init__(
        self,
        screen: Screen[Any],
        catch_up: Callable[[], Awaitable[None]],
        for_text: tuple[type[Screen[Any]], ...],
    ) -> None:
        """`catch_up` loads what the screen should show. `for_text` are the dialogs to type in."""
        self._screen, self._catch_up, self._for_text = screen, catch_up, for_text
        self._keys = deque[events.Key]()
        self._is_busy = False
        self._is_pressing = False

    def takes(self, event: events.Key) -> bool:
        """Whether the key has to wait. If so, it is kept."""
        if not (self._is_busy or self._is_pressing):
            return False
        if not self._may_press or (self._is_busy and event.key in _CANCELLING):
            self.drop()
            return False
        self._keys.append(event)
        return True

    def hold(self) -> None:
        self._is_busy = True

    def release(self) -> None:
        """Starts pressing the held keys. Call it when the work ends, or the top screen changes."""
        self._is_busy, self._is_pressing = False, bool(self._keys)
        run_later(self._screen, self._press_all, "held keys")

    def drop(self) -> None:
        """Forgets the keys that are waiting, and tells the person so."""
        if self._keys:
            told = f"{count(len(self._keys), 'key')} that you typed ahead did nothing."
            self._screen.notify(told, severity="warning")
        self._keys.clear()

    def drop_if_any_is(self, actions: Collection[str]) -> None:
        """Forgets all the waiting keys if one of them is for one of these actions."""
        theirs = {key for action in actions for key in keys.spelled(action).split()}
        if any(keys.written(event.key) in theirs for event in self._keys):
            self.drop()

    @property
    def _may_press(self) -> bool:
        top = self._screen.app.screen
        return top is self._screen or isinstance(top, self._for_text)

    async def _press_all(self) -> None:
        app = self._screen.app
        while self._keys and not self._is_busy:
            await self._catch_up()
            await app.screen.wait_for_refresh()
            pressed = asyncio.Event()
            app.call_later(self._press_next, pressed)  # in turn with the keys that come in
            await pressed.wait()
        self._is_pressing = False

    async def _press_next(self, pressed: asyncio.Event) -> None:
        if not self._may_press:
            self.drop()
        if self._keys and not self._is_busy:
            await dispatch.deliver(self._screen.app, self._keys.popleft())
        pressed.set()


def is_held(app: App[Any], event: events.Key) -> bool:
    """Offers a key to each screen that has `held_keys`. Returns whether one kept it for later."""
    holders = (getattr(screen, "held_keys", None) for screen in app.screen_stack)
    return any(isinstance(held, HeldKeys) and held.takes(event) for held in holders)
