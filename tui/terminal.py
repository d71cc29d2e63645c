"""The terminal itself: its notifications, and handing it to another program."""

import asyncio
import os
import shlex
import signal
import tempfile
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from textual.app import App, SuspendNotSupported

from turnback.storage import tmux
from turnback.storage.errors import Failure
from turnback.storage.files import decode_saved
from turnback.storage.strings import harmless, one_line

_KEYS, _ERRORS = 0, 2  # the descriptors of standard input and standard error
_PAUSE = 0.7  # seconds without a key, after which a person has stopped typing
_LOOKS_EVERY = 1  # seconds, whether the terminal is still there
# How editors are told a line. Any other gets only the path, which it cannot mistake for a file.
_TAKE_PLUS = ("vi", "vim", "nvim", "view", "nano", "pico", "emacs", "emacsclient", "micro", "kak")
_TAKE_COLON: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("code", "codium", "cursor", "windsurf"), ("--goto",)),
    **dict.fromkeys(("subl", "zed", "hx"), ()),
}


def notify_desktop(app: App[object], text: str) -> None:
    """Sends a desktop notification by OSC 9, and rings the bell in case that is not let through."""
    if app._driver:  # Textual has no public way to send a sequence
        app._driver.write(tmux.passed_through(f"\x1b]9;turnback: {one_line(text)}\x1b\\"))
    app.bell()


def end_with_terminal() -> None:
    """From now on, this process ends when its terminal goes away, as it does on a hangup.

    Only a controlling terminal sends SIGHUP. Without it Textual reads the closed one for ever, and
    its next writes block the event loop, so a thread has to watch.
    """

    def watch() -> None:
        while os.isatty(_KEYS):
            time.sleep(_LOOKS_EVERY)
        os.kill(os.getpid(), signal.SIGTERM)  # SIGHUP may be ignored

    if os.isatty(_KEYS):
        threading.Thread(target=watch, name="terminal", daemon=True).start()


@contextmanager
def lent_terminal(app: App[object]) -> Iterator[bool]:
    """Leaves the terminal to another program, and yields whether there is one to leave.

    Runs of the app's own go on meanwhile; only drawing stops. Keys that the other program has not
    read are dropped, so that none of them acts in the app.
    """
    problem = None
    with ExitStack() as stack:
        stack.enter_context(app.batch_update())
        try:
            stack.enter_context(app.suspend())
            is_lent = True
        except SuspendNotSupported:
            is_lent = False
        if is_lent:
            stack.callback(_drop_unread_keys)
        # Ctrl+C is for the other program.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: None))
        try:
            yield is_lent
        except BaseException as error:
            problem = error  # raised inside, it would leave the app suspended
    app.refresh(layout=True)
    if problem:
        raise problem


def write_to_terminal(text: str) -> None:
    """Prints a line while the terminal is lent. Textual keeps `sys.stdout` for itself."""
    with suppress(OSError):
        os.write(_ERRORS, f"{harmless(text)}\n".encode(errors="replace"))


async def wait_for_enter() -> None:
    """Waits, while the terminal is lent, for an enter that is pressed from now on."""
    _drop_unread_keys()
    await _wait_for_input()


async def wait_for_typing_to_stop() -> None:
    """Drops keys until typing stops, so that a late answer to git's prompt acts on nothing."""
    with suppress(termios.error, TimeoutError):  # the first if the terminal has closed
        modes = termios.tcgetattr(_KEYS)
        tty.setcbreak(_KEYS, termios.TCSANOW)  # so that each key is seen, and none is shown
        try:
            while True:
                termios.tcflush(_KEYS, termios.TCIFLUSH)
                await asyncio.wait_for(_wait_for_input(), _PAUSE)
        finally:
            termios.tcsetattr(_KEYS, termios.TCSANOW, modes)


async def _wait_for_input() -> None:
    loop, pressed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(_KEYS, pressed.set)
    try:
        await pressed.wait()
    finally:
        loop.remove_reader(_KEYS)


def _drop_unread_keys() -> None:
    with suppress(termios.error):
        termios.tcflush(_KEYS, termios.TCIFLUSH)


async def hand_over(app: App[object], command: list[str], cwd: str | None = None) -> int:
    """Runs a program in the terminal, with the app suspended, and returns its exit status."""
    try:
        with lent_terminal(app):
            return await (await asyncio.create_subprocess_exec(*command, cwd=cwd)).wait()
    except OSError as error:
        raise Failure(
            f"Could not run {command[0]} ({error.strerror}). Check that it is on your PATH."
        ) from error


async def edit_file(app: App[object], path: str, line: int = 0) -> None:
    """Opens a file in $VISUAL or $EDITOR, at a line if that editor is known to take one."""
    try:
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "") or ["vi"]
    except ValueError as error:
        raise Failure(f"$EDITOR cannot be read as a command ({error}). Fix its quoting.") from error
    name, place = os.path.basename(editor[0]), [os.path.abspath(path)]
    if line and name in _TAKE_COLON:
        place = [*_TAKE_COLON[name], f"{place[0]}:{line}"]
    elif line and name in _TAKE_PLUS:
        place = [f"+{line}", *place]
    await hand_over(app, [*editor, *place])


async def edit_text(app: App[object], text: str) -> str:
    """Lets the person edit a text in $EDITOR. If that fails, the text comes back unchanged."""
    with tempfile.TemporaryDirectory(prefix="turnback-") as folder:
        path = Path(folder, "prompt.md")
        path.write_text(text)
        try:
            await edit_file(app, str(path))
            return decode_saved(path.read_bytes()).rstrip("\r\n")
        except (Failure, OSError) as error:
            app.notify(str(error), severity="error", markup=False)
            return text
