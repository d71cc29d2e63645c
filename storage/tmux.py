"""The tmux server that this program runs under. Whatever asks it blocks, so use a thread."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

_PATIENCE = 2  # seconds
_STAYS_FOR = 30  # seconds after their last key, in which a person is taken to be still there


class Pane(NamedTuple):
    id: str
    window: str
    session: str
    name: str  # as a person would give it to tmux: "work:1.0"

    @property
    def is_ours(self) -> bool:
        """Whether this is the pane in which turnback runs."""
        return self.id == os.environ.get("TMUX_PANE")


def is_inside() -> bool:
    """Whether this program runs under tmux."""
    return bool(os.environ.get("TMUX"))


def passed_through(sequence: str) -> str:
    """An escape sequence, wrapped so that tmux hands it to the terminal if it is allowed to."""
    if not is_inside():
        return sequence
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"


def pane_running(pids: Sequence[int]) -> Pane | None:
    """The pane that started the first of these processes that any pane started."""
    fields = ("pane_pid", "pane_dead", "pane_id", "window_id", "session_id")
    rows = _rows(["list-panes", "-a"], [*fields, "window_index", "pane_index", "session_name"])
    for pid in pids:
        panes = [_pane(r) for r in rows if r["pane_pid"] == str(pid) and r["pane_dead"] != "1"]
        if panes:  # several if sessions share the window, and then ours is the nearest way
            ours = _our_session()
            return next((pane for pane in panes if pane.session == ours), panes[0])
    return None


def switch_to(pane: Pane) -> bool:
    """Show another tmux pane to the person who looks at ours. Returns whether tmux did."""
    window = f"{pane.session}:{pane.window}"
    if pane.session != _our_session():
        return _ask("switch-client", "-t", f"{window}.{pane.id}") is not None
    return _ask("select-window", "-t", window, ";", "select-pane", "-t", pane.id) is not None


def is_unwatched() -> bool:
    """Whether tmux gives reason to think that nobody looks at this program.

    Somebody does if its pane is the active one of an attached client. Without focus events that
    client's terminal may lie behind other windows, so it must also have had a key lately.
    """
    pane = os.environ.get("TMUX_PANE", "")
    ours = _rows(["display-message", "-p", "-t", pane], ["pane_tty"]) if pane else []
    if ours != [{"pane_tty": _our_terminal()}]:  # a popup, or an editor that tmux once started
        return False
    clients = _rows(["list-clients"], ["pane_id", "focus-events", "client_activity"])
    return not any(client["pane_id"] == pane and _is_attended(client) for client in clients)


def _is_attended(client: dict[str, str]) -> bool:
    """Whether somebody may be at a tmux client: it reports focus, or has had a key lately."""
    last_key = int(client["client_activity"] or 0)
    return client["focus-events"] == "1" or time.time() - last_key < _STAYS_FOR


def _pane(row: dict[str, str]) -> Pane:
    """The pane that a row of `tmux list-panes` describes."""
    name = f"{row['session_name']}:{row['window_index']}.{row['pane_index']}"
    return Pane(row["pane_id"], row["window_id"], row["session_id"], name)


def _our_session() -> str:
    """The id of the tmux session in which this program runs, or ""."""
    return (_ask("display-message", "-p", "#{session_id}") or "").strip()


def _our_terminal() -> str:
    """The device of the terminal on this program's standard input, or "" if there is none."""
    with suppress(OSError):
        return os.ttyname(0)
    return ""


def _rows(command: list[str], fields: list[str]) -> list[dict[str, str]]:
    """Run a tmux command, and return these fields of each row. Only the last may hold a space."""
    printed = _ask(*command, "-F", " ".join(f"#{{{field}}}" for field in fields)) or ""
    lines = (line.split(" ", len(fields) - 1) for line in printed.split("\n") if line)
    return [dict(zip(fields, line, strict=True)) for line in lines if len(line) == len(fields)]


def _ask(*arguments: str) -> str | None:
    """What tmux prints, or None if there is no tmux, or it fails or hangs."""
    if not is_inside():
        return None
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            ["tmux", "-u", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=True,
        ).stdout.decode(errors="replace")
    return None
