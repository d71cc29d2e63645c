"""The preview of a series, and asking for a message."""

import asyncio
import threading

import pytest

from tests.support.driver import running
from tests.support.lab import git
from tests.support.recorded import recorded


@pytest.fixture
def work(lab):
    lab.set_git_identity()
    lab.put("old", "moved as it is\n")
    lab.commit()
    recorded(lab, "echo call > caller", prompt="Add the caller")
    session = recorded(lab, "echo help > helper", prompt="Add the helper")
    recorded(lab, "mv old new", prompt="Rename the file", on=session)


async def test_a_series_is_read_edited_and_checked_before_it_is_made(lab, work):
    async with running((80, 24)) as app:
        await app.press("A", see="0 of 3 kept")
        await app.press("S", see="Make 2 commits")
        await app.see("+ call")
        await app.press("S", see="Make 3 commits")
        await app.press("G", see="path old → new")
        await app.press("e", see="Message of commit 3")
        await app.press("escape")
        app.type_ahead("e", "up", "up", "end", "!", "enter")
        await app.see("3 Rename the file!")
        await app.press("t", see="joins the next")
        await app.press(*"false", "enter", see="✗ exit 1")
        await app.press("escape", see="so nothing is committed")
        await app.press("enter", "t", see="joins the next")
        await app.press(*"ls", "space", *"helper", "enter", see="fails the check by itself")
        await app.see("Make 2 commits")
        await app.press("enter", see="Committed")
    log = git(lab.project, "log", "-2", "--format=%s", "--name-only").split("\n")
    assert log == ["Rename the file!", "", "new", "Add the caller", "", "caller", "helper"]
    assert lab.model.requests == []


async def test_asking_can_be_cancelled_and_shows_its_cost(lab, work):
    asked, released = threading.Event(), threading.Event()

    def slowly():
        asked.set()
        released.wait()
        return "Too late"

    lab.model.scripts["Write the git commit message"] = script = [slowly]
    async with running((80, 24)) as app:
        await app.press("A", see="0 of 3 kept")
        await app.press("space", "C", see="ctrl+r asks the session")
        await app.press("ctrl+r", see="Asking the session")
        await asyncio.to_thread(asked.wait, 60)
        await app.press("enter", "escape", see="ctrl+r asks the session")
        script[:] = ["Call for help"]
        released.set()
        await app.press("ctrl+r", see="Drafted for $0.01")
        await app.press("enter", see="Committed")
    assert git(lab.project, "log", "--format=%s").split("\n") == ["Call for help", "start"]
