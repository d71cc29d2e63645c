"""Putting text on the clipboard."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from textual.app import App

from turnback.storage.threads import writing

_PATIENCE = 2  # seconds


async def copy_text(app: App[object], text: str) -> str:
    """Copies a text, and returns what to say, since a terminal does not tell if it took it."""
    app.copy_to_clipboard(text)
    for command, told in _programs():
        if await writing(_pipe, text, command):
            return told
    return "Sent to your terminal's clipboard. If nothing pastes, allow OSC 52 in its settings."


def _programs() -> Iterator[tuple[list[str], str]]:
    """Yields the clipboard programs that may work here, each with what to say if it does."""
    if sys.platform == "darwin" and "SSH_TTY" not in os.environ:
        yield ["pbcopy"], "Copied."
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy"], "Copied."
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"], "Copied."
        yield ["xsel", "--clipboard", "--input"], "Copied."
    if os.environ.get("TMUX"):
        yield ["tmux", "load-buffer", "-w", "-"], "Copied, through tmux."


def _pipe(text: str, command: list[str]) -> bool:
    """Gives a text to a program as its input. Returns whether the program succeeded."""
    with suppress(OSError, subprocess.SubprocessError):
        quiet = subprocess.DEVNULL
        data = text.encode(errors="replace")
        subprocess.run(
            command, input=data, stdout=quiet, stderr=quiet, timeout=_PATIENCE, check=True
        )
        return True
    return False
