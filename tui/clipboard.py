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
    """Returns what to tell the person: a terminal does not say whether it took the text."""
    app.copy_to_clipboard(text)
    for command, told in _programs():
        if await writing(_pipe, text, command):
            return told
    return "Sent to your terminal's clipboard. If nothing pastes, allow OSC 52 in its settings."


def _programs() -> Iterator[tuple[list[str], str]]:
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
    with suppress(OSError, subprocess.SubprocessError):
        quiet = subprocess.DEVNULL
        data = text.encode(errors="replace")
        subprocess.run(
            command, input=data, stdout=quiet, stderr=quiet, timeout=_PATIENCE, check=True
        )
        return True
    return False
