"""The command palette: every action of the screen it was opened on, with its keys."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from turnback.tui import keys
from turnback.tui.browser.availability import why_not
from turnback.tui.browser.screen import Browser
from turnback.tui.widgets.key_bar import KeyBar

_Action = tuple[str, str, Callable[[], object]]  # what it does, its keys, and how to do it


class ActionPalette(Provider):
    async def discover(self) -> Hits:
        for title, spelled, act in self._actions():
            yield DiscoveryHit(_line(Content(title), spelled), act, title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, spelled, act in self._actions():
            if score := matcher.match(title):
                yield Hit(score, _line(matcher.highlight(title), spelled), act, title)

    def _actions(self) -> Iterator[_Action]:
        screen = self.screen
        if isinstance(screen, Browser):
            timely = [key for key in keys.AT_TIMES if not why_not(key, screen.keyboard.situation)]
            main = [key for key in keys.MAIN if key.id != "more"]  # its entries are here themselves
            for key in (*timely, *main, *keys.MORE):
                yield key.help, keys.spelled(key.id), partial(screen.action_do, key.id)
        else:
            for key in (key for bar in screen.query(KeyBar) for key in bar.applicable()):
                yield key.help, keys.spelled(key.id), partial(screen.run_action, key.id)
        yield "Change the theme", "", self.app.action_change_theme


def _line(title: Content, spelled: str) -> Content:
    return Content.assemble((f"{spelled.partition(' ')[0]:10}", "$primary"), title)
