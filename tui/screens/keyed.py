"""What every full screen has: a footer with its keys, and the menu that lists and runs them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from textual.screen import Screen

from turnback.tui import dispatch, keys
from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.screens.key_menu import KeyMenu, Sections
from turnback.tui.widgets.key_bar import KeyBar

T = TypeVar("T")
Action = Callable[[], Awaitable[None]]  # work for a key, which a screen runs in the background
Actions = dict[str, Action]  # by their names in `keys.py`
MOVING_AROUND: Sections = {"Move around": (*keys.MOVES_IN_LISTS, *keys.CLOSE)}


class KeyedScreen(Screen[T], TakesKeys):
    """A screen with a footer and a menu. Both ask `why_not`, as a pressed key does."""

    def __init__(self) -> None:
        super().__init__()
        self.key_bar = KeyBar(self._keys_that_can_act)

    def menu_sections(self) -> Sections:
        """The keys that the menu lists, under their headings."""
        raise NotImplementedError

    def footer_keys(self) -> Iterable[keys.Key]:
        """The keys for the footer, most important first. It shows those that have a label."""
        raise NotImplementedError

    def handlers(self) -> Handlers:
        return {"help": self._open_menu}

    def warn(self, text: str) -> None:
        dispatch.warn(self, text)

    def _keys_that_can_act(self) -> list[keys.Key]:
        offered = (*self.footer_keys(), keys.BY_ID["help"])
        return [key for key in offered if not self.why_not(key.id)]

    async def _open_menu(self) -> None:
        """Opens the menu of this screen's keys, and afterwards runs the one that was chosen."""

        async def run(key: keys.Key | None) -> None:
            if key:
                await dispatch.run(self, key.id)

        self.app.clear_notifications()
        await self.app.push_screen(KeyMenu(self.menu_sections(), self.why_not), run)


class Subscreen(KeyedScreen[T | None]):
    """A screen that opens over the main one. It is dismissed with None if the person closes it."""

    def __init__(self, sections: Sections) -> None:
        super().__init__()
        self._sections = sections

    def labels(self) -> dict[str, str]:
        """The footer's labels that differ from those in `keys.py` now. An empty one hides a key."""
        return {}

    def menu_sections(self) -> Sections:
        return self._sections

    def footer_keys(self) -> Iterable[keys.Key]:
        labels = self.labels()
        for section in self._sections.values():
            for key in section:
                yield key._replace(label=labels.get(key.id, key.label))

    def handlers(self) -> Handlers:
        return super().handlers() | {"close": self.close}

    def close(self) -> None:
        self.dismiss(None)
