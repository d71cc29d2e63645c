"""The command palette's entries."""

from collections.abc import Iterator
from functools import partial

from textual.app import SystemCommand
from textual.screen import Screen

from turnback.tui import keys
from turnback.tui.reasons import why_not
from turnback.tui.screens.browser import Browser
from turnback.tui.widgets.key_bar import KeyBar


def commands_of(screen: Screen[object]) -> Iterator[SystemCommand]:
    if isinstance(screen, Browser):
        timely = [key for key in keys.AT_TIMES if not why_not(screen, key)]
        for key in (*timely, *keys.MAIN, *keys.MORE):
            yield SystemCommand(key.help, keys.spelled(key.id), partial(screen.action_do, key.id))
        return
    for bar in screen.query(KeyBar):
        for key in bar.applicable():
            yield SystemCommand(key.help, keys.spelled(key.id), partial(screen.run_action, key.id))
