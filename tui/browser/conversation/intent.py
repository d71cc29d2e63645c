"""What the composer is armed to do."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from turnback.storage.config import RunSettings


class Intent(NamedTuple):
    title: str
    cwd: str
    settings: RunSettings
    send: Callable[[str, RunSettings], Awaitable[bool]]  # returns whether the prompt was used
    draft: tuple[str, ...]  # the name under which its unsent text is kept
    text: str = ""
    suggestion: str = ""  # text that typing replaces
    may_be_empty: bool = False
    place: str = ""  # where it runs, if not in `cwd`
    hint: str = ""  # shown while nothing is typed, if not the usual one
    session: str = ""  # the session that it goes on with, unless it makes a new one
    is_for_elsewhere: bool = False  # the person's own claude runs it, with its own model and mode
    withdraw: Callable[[], Awaitable[str]] | None = None  # takes back what still waits there
    other_directory: str = ""  # where a new session can start instead
    switch: Callable[[], "Intent"] | None = None  # gives the intent for that other directory
