"""What the screens beside the main one share: a footer, a menu, and a reason for each idle key."""

from collections.abc import Iterator
from typing import TypeVar

from textual import events
from textual.screen import Screen

from turnback.storage.strings import harmless
from turnback.tui import keys
from turnback.tui.screens.key_menu import show_keys
from turnback.tui.widgets.key_bar import KeyBar

T = TypeVar("T")
_HELP = keys.BY_ID["help"]._replace(does="")


class KeyedScreen(Screen[T | None]):
    BINDINGS = keys.bindings(keys.CLOSE, (_HELP,))

    def __init__(self, sections: dict[str, tuple[keys.Key, ...]]) -> None:
        super().__init__()
        self._sections = sections | {"Move around": (*keys.LISTS[:-1], *keys.CLOSE)}
        self.key_bar = KeyBar(lambda: [*self._labelled(), _HELP])

    def why_not(self, name: str) -> str:
        """Why an action cannot act now. Empty if it can."""
        return ""

    def labels(self) -> dict[str, str]:
        """For the footer, where they are not the usual ones."""
        return {}

    def warn(self, text: str) -> None:
        self.app.clear_notifications()
        self.notify(harmless(text), severity="warning", markup=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.why_not(str(parameters[0]) if action == "do" else action)

    def on_key(self, event: events.Key) -> None:
        """Only a key that no action took gets here."""
        for key in self._keys():
            is_its = keys.written(event.key) in keys.spelled(key.id).split()
            if is_its and (reason := self.why_not(key.id)):
                self.warn(reason)

    async def action_help(self) -> None:
        await show_keys(self, self._sections, lambda key: self.why_not(key.id))

    def action_close(self) -> None:
        self.dismiss(None)

    def _keys(self) -> Iterator[keys.Key]:
        return (key for section in self._sections.values() for key in section)

    def _labelled(self) -> Iterator[keys.Key]:
        labels = self.labels()
        able = (key for key in self._keys() if not self.why_not(key.id))
        return (key._replace(label=labels.get(key.id, key.label)) for key in able)
