"""Whose keys are whose, while git has the terminal and after."""

import asyncio
import os
import select
import shutil
import subprocess
import sys
import termios
import tty
from contextlib import nullcontext

import pytest

from tests.support.driver import running
from tests.support.recorded import recorded
from turnback.storage.git import pinentry
from turnback.tui import terminal
from turnback.tui.browser.actions import committing


@pytest.fixture
def pty():
    """The keyboard's end, and the program's."""
    ends = os.openpty()
    yield ends
    for end in ends:
        os.close(end)


async def test_keys_that_come_after_a_prompt_has_gone_are_dropped(lab, pty, monkeypatch):
    keyboard, ours = pty
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", "one\n")
    lab.commit()
    await asyncio.to_thread(recorded, lab, "echo two > a")
    lab.put(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    late, wait, modes = [b"x", b"x"], terminal._wait_for_input, termios.tcgetattr(ours)

    async def type_late():
        if late:
            os.write(keyboard, late.pop())
        await wait()

    monkeypatch.setattr(terminal, "_KEYS", ours)
    monkeypatch.setattr(terminal, "_wait_for_input", type_late)
    monkeypatch.setattr(committing, "lent_terminal", lambda _: nullcontext(True))
    async with running() as app:
        await app.press("A", see="0 of 1 kept")
        await app.press("S", see="Make 1 commit")
        await app.press("enter", see="Committed")
    assert (late, termios.tcgetattr(ours)) == ([], modes)
    tty.setraw(ours, termios.TCSANOW)
    assert not select.select([ours], [], [], 0)[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what a process has open")
def test_a_cancelled_commit_ends_the_pinentry_on_its_own_terminal_only(pty, tmp_path, monkeypatch):
    _, ours = pty
    monkeypatch.setattr(pinentry, "_STANDARD_STREAMS", (ours,))
    prompt, modes = shutil.copy("/bin/sh", tmp_path / "pinentry-tty"), termios.tcgetattr(ours)

    def asking(on):
        return subprocess.Popen([prompt], stdin=subprocess.PIPE, stdout=on, stderr=on)

    with asking(ours) as here, asking(subprocess.DEVNULL) as elsewhere:
        with pytest.raises(KeyboardInterrupt), pinentry.no_prompt_left_behind():
            tty.setraw(ours)
            raise KeyboardInterrupt
        assert (here.poll() is None, elsewhere.poll() is None) == (False, True)
    assert termios.tcgetattr(ours) == modes
