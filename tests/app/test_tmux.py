"""The app beside other panes, on a tmux server of the test's own with the default settings."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

import pytest

from tests.support.driver import running
from tests.support.interfering import open_in_claude
from turnback.storage import tmux

_TMUX = shutil.which("tmux")
needs_tmux = pytest.mark.skipif(not _TMUX, reason="tmux is not installed")


class Server:
    """The app is taken to run in the pane `ours:0`."""

    def __init__(self, socket):
        self.base = [_TMUX, "-S", socket, "-f", "/dev/null"]
        self("new-session", "-d", "-s", "ours", "cat")

    def __call__(self, *arguments):
        return subprocess.check_output([*self.base, *arguments], text=True, timeout=30).strip()

    def attach(self):
        """A client in control mode, which needs no terminal."""
        command, pipe = [*self.base, "-C", "attach", "-t", "ours"], subprocess.PIPE
        client = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        while not client.stdout.readline().startswith(b"%session-changed"):
            assert client.poll() is None
        return client

    def start(self, *where):
        """A process two below a new pane's own. Returns its pid, and the pane."""
        script = "sh -c 'tmux set -g @pid $$ \\; wait-for -S began; exec cat'; true"
        pane = self(*where, "-d", "-P", "-F", "#{pane_id}", script)
        self("wait-for", "began")
        return int(self("show", "-gv", "@pid")), pane

    @property
    def shown(self):
        return self("list-clients", "-F", "#{pane_id}")


@pytest.fixture
def server(lab, monkeypatch):
    os.environ["PATH"] += os.pathsep + os.path.dirname(_TMUX)
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        server = Server(f"{folder}/tmux")
        os.environ.update(TMUX=f"{folder}/tmux,0,0", TMUX_PANE="%0")
        terminal = server("display", "-p", "#{pane_tty}")
        monkeypatch.setattr(tmux, "_our_terminal", lambda: terminal)
        with server.attach() as client:
            yield server
            client.kill()  # in control mode it can outlast its server
        server("kill-server")


@needs_tmux
async def test_p_and_r_switch_to_the_pane_in_which_a_session_runs(lab, shop, server):
    server("new-window", "-d", "-t", "ours:1", "cat")
    beside = server.start("split-window", "-t", "ours:1")
    apart = server.start("new-session", "-s", "other work")
    async with running((80, 24), start_at=shop.id) as app:
        for key, (pid, pane) in (("p", beside), ("R", apart)):
            server("switch-client", "-t", "%0")
            open_in_claude(lab, shop.id, lab.project, "waiting", pid=pid)
            await app.browser.context.rescan()
            await app.see("p goes there")
            await app.press(key)
            await app.settle()
            assert server.shown == pane
        await app.press("r", see="(tmux pane other work:0.0, in ")


@needs_tmux
def test_who_counts_as_looking(server, monkeypatch):
    assert not tmux.is_unwatched()
    monkeypatch.setattr(tmux, "time", SimpleNamespace(time=lambda: time.time() + 60))
    assert tmux.is_unwatched()  # the terminal may lie behind another window
    server("set", "-g", "focus-events", "on")
    assert not tmux.is_unwatched()
    server("new-window", "cat")
    assert tmux.is_unwatched()
    server("select-window", "-t", "ours:0", ";", "detach-client", "-s", "ours")
    assert tmux.is_unwatched()
    monkeypatch.setattr(tmux, "_our_terminal", lambda: "/dev/of-an-editor")
    assert not tmux.is_unwatched()


@needs_tmux
async def test_in_a_background_window_the_selected_session_rings_and_stays_unread(
    lab, world, server, monkeypatch
):
    session, sent, asked, ask = world.session().turn("Tidy").save(), [], [], tmux._ask
    monkeypatch.setattr(
        "textual.drivers.headless_driver.HeadlessDriver.write", lambda _, text: sent.append(text)
    )
    monkeypatch.setattr("turnback.tui.browser.attention._GLANCE", 0.01)
    monkeypatch.setattr(tmux, "_ask", lambda *words: asked.append(words) or ask(*words))
    open_in_claude(lab, session.id, lab.project, "idle")
    server("new-window", "cat")
    async with running(start_at=session.id, clock=lambda: world.clock) as app:
        await app.settle()
        assert not asked
        session.turn("More").save()
        await app.browser.context.rescan()
        await app.see("Tidy finished")
        await app.settle()
        assert "\x1bPtmux;\x1b\x1b]9;turnback: “Tidy” finished\x1b\x1b\\\x1b\\" in sent
        asked.clear()
        await app.browser.context.rescan()
        await app.settle()
        assert (asked, len(app.browser.context.needs)) == ([], 1)
        await app.press("escape")
        await app.until(lambda: not app.browser.context.needs)


def test_the_app_ends_when_its_terminal_goes_away_without_a_hangup(lab):
    keyboard, terminal = os.openpty()
    start = "from turnback.tui.commands.launch import open_command; open_command([])"
    ends = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    app = subprocess.Popen([sys.executable, "-c", start], start_new_session=True, **ends)
    os.close(terminal)
    try:
        drawn = b""
        while b"Welcome" not in drawn:
            drawn += os.read(keyboard, 65536)
        os.close(keyboard)
        assert app.wait(30) == -signal.SIGTERM
    finally:
        app.kill()
