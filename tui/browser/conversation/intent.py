"""What the composer is armed to do."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from turnback.storage.config import RunSettings


class Intent(NamedTuple):
    title: str
    cwd: str
    settings: RunSettings
    send: Callable[[str, RunSettings], Awaitable[bool]]  # returns whether the prompt was used
    draft: tuple[str, ...]  # under which name unsent text is kept
    text: str = ""
    suggestion: str = ""  # text that typing replaces
    may_be_empty: bool = False
    place: str = ""  # where it runs, if not in `cwd`
    hint: str = ""  # shown while nothing is typed, if not the usual one
    session: str = ""  # that it goes on with, if it makes no new one
    is_for_elsewhere: bool = False  # the person's own claude runs it, with its own model and mode
    withdraw: Callable[[], Awaitable[str]] | None = None  # takes back what still waits there
    other_directory: str = ""  # that a new session can start in instead, by
    switch: Callable[[], "Intent"] | None = None
