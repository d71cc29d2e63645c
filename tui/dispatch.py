"""The one way from a pressed key to what it does.

`keys.py` says which keys an action has. A screen or a widget says what the action does, by naming
it in its `handlers`. A key is offered to the top screen first, and then to each widget down to the
one with the focus. The first action that can act takes it. If none can, the screen says why, and a
key that nobody knows goes on to Textual, which types it.

For example, `enter` on the result of a bisect is `start_later` to the screen and `choose` to its
list. If a later start would not help, the screen gives a reason, so the list gets the key.

A handler has finished before the next key is read, which makes typing ahead safe. Slow work must
therefore be started as a worker. A text field takes in letters at its own pace, so any other key
first waits for the letters that were typed before it.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from inspect import iscoroutine
from typing import Any

from textual import events
from textual.app import App
from textual.keys import key_to_character
from textual.screen import Screen
from textual.widget import Widget

from turnback.storage.strings import harmless
from turnback.tui import keys

Handler = Callable[[], object]  # a plain function or an async one
Handlers = dict[str, Handler]


class TakesKeys:
    """A screen or a widget that keys are offered to."""

    def handlers(self) -> Handlers:
        """The function that carries out each action, by the action's name in `keys.py`."""
        return {}

    def fixed_keys(self) -> Handlers:
        """The keys that the config cannot move, such as a choice's number, by Textual's names."""
        return {}

    def why_not(self, name: str) -> str:
        """The reason why an action cannot act now, or an empty string if it can."""
        return ""


async def deliver(app: App[Any], event: events.Key) -> None:
    """Runs the action of a pressed key, or says why it cannot act, or leaves the key to Textual."""
    app.app_focus = True  # a terminal that sends keys has the focus, even if it has not said so
    field = _field_in_focus(app.screen)
    is_amid_text = field is not None and not _is_typed(app.screen, event.key)
    if field and is_amid_text:
        await _wait_for_typed_text(field)
    screen, refusal = app.screen, ""
    focused: object = screen.focused
    for owner in _owners(screen):
        if owner is not focused and _is_typed(screen, event.key):
            continue
        handlers = owner.handlers()
        for name in _actions_on(event.key, handlers):
            refusal = owner.why_not(name)
            if not refusal:
                await call(handlers[name])
                return
        if handler := owner.fixed_keys().get(event.key):
            await call(handler)
            return
    if refusal:
        warn(screen, refusal)
    elif not (is_amid_text and await _edit_text(screen, event.key)):
        await App.on_event(app, event)


async def run(screen: Screen[Any], name: str) -> None:
    """Does what an action's key would do on this screen. Menus and clicks come this way."""
    if owner := owner_of(screen, name):
        if refusal := owner.why_not(name):
            warn(screen, refusal)
        else:
            await call(owner.handlers()[name])


def owner_of(screen: Screen[Any], name: str) -> TakesKeys | None:
    """The screen or widget that handles an action, given where the focus is."""
    return next((owner for owner in _owners(screen) if name in owner.handlers()), None)


def key_for(screen: Screen[Any], name: str) -> str:
    """The first of an action's keys that a text field would not swallow, or an empty string."""
    return next((key for key in keys.keys_of(name) if not _is_typed(screen, key)), "")


async def call(handler: Handler) -> None:
    """Calls a handler, and waits for it if it is async."""
    if iscoroutine(result := handler()):
        await result


def warn(screen: Screen[Any], text: str) -> None:
    """Shows a warning in place of all other notifications, for as long as it takes to read."""
    screen.app.call_later(screen.app.clear_notifications)  # after warnings that are on their way
    timeout = max(screen.app.NOTIFICATION_TIMEOUT, 4 + len(text) / 25)
    screen.notify(harmless(text), severity="warning", timeout=timeout, markup=False)


def _owners(screen: Screen[Any]) -> Iterator[TakesKeys]:
    """Yields all that a key is offered to: the screen, then each widget down to the focus."""
    for node in reversed((screen.focused or screen).ancestors_with_self):
        if isinstance(node, TakesKeys):
            yield node


def _field_in_focus(screen: Screen[Any]) -> Widget | None:
    """The widget with the focus, if it takes letters as text."""
    return screen.focused if _is_typed(screen, "a") else None


async def _wait_for_typed_text(field: Widget) -> None:
    """Waits until a text field has taken in all that was typed or pasted so far."""
    has_caught_up = asyncio.Event()
    if field.call_later(has_caught_up.set):
        await has_caught_up.wait()


async def _edit_text(screen: Screen[Any], key: str) -> bool:
    """Runs a text field's own key, such as backspace. Returns whether the field had a use for it.

    Textual would run it only after the letters that were typed next, and so delete the wrong one.
    """
    bound = screen.active_bindings.get(key)
    if bound is None or bound.node is not screen.focused:
        return False
    return await screen.app.run_action(bound.binding.action, bound.node)


def _is_typed(screen: Screen[Any], key: str) -> bool:
    """Whether a text field has the focus, and takes this key as text."""
    focused = screen.focused
    return focused is not None and focused.check_consume_key(key, key_to_character(key))


def _actions_on(key: str, handlers: Mapping[str, Handler]) -> list[str]:
    """The handled actions that have this key. One that the config moved there hides the others."""
    spellings = {key, key_to_character(key)}  # the config may say "question_mark" or "?"
    names = [name for name in handlers if spellings.intersection(keys.keys_of(name))]
    moved = [name for name in names if spellings.isdisjoint(keys.default_keys_of(name))]
    return moved or names
