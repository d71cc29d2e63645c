"""Resuming, forking and interrupting, against the real CLI."""

import asyncio
import os
import shutil
import threading

from tests.support.driver import running
from tests.support.lab import bash


async def test_resuming_sends_the_history_and_asks_before_an_edit(lab, session):
    lab.model.scripts["two"] = [*lab.edit("a.txt", "one", "two"), "reply two"]
    async with running() as app:
        await app.press("r", see="Resume “ONE”")
        await app.press(*"two", "ctrl+j", *"lines", "enter", see="Allow once")
        await app.see("- one", "+ two", "waiting")
        assert lab.text("a.txt") == "one\n"
        await app.press("enter", "1", see="reply two")
        await app.settle()
    assert "reply one" in lab.sent
    assert "two\\nlines" in lab.sent
    assert lab.text("a.txt") == "two\n"


async def test_a_fork_leaves_later_turns_out_and_its_parent_alone(lab, edited):
    lab.model.scripts["other"] = ["reply other"]
    parent = edited.path.read_bytes()
    async with running() as app:
        await app.press("K", "f", "f", see="Fork after turn 1")
        await app.send("other", see="reply other")
        await app.settle()
        assert (app.branch.parent, app.branch.shared_turns) == (edited.id, 1)
    assert "reply one" in lab.sent
    assert "reply two" not in lab.sent
    assert edited.path.read_bytes() == parent


async def test_editing_a_prompt_retries_it_without_its_reply(lab, edited):
    parent = edited.path.read_bytes()
    async with running() as app:
        await app.press("f", "e", see="Retry turn 2")
        await app.send(" again", see="❯ TWO again")
        await app.settle()
    assert "reply one" in lab.sent
    assert "reply two" not in lab.sent
    assert edited.path.read_bytes() == parent


async def test_escape_interrupts_and_a_later_save_survives_undo(lab):
    lab.configure('[run]\nallow = ["Bash"]')
    lab.model.scripts["go"] = [bash("touch started; tail -f /dev/null")]
    async with running() as app:
        await app.press("n", *"go", "enter", see="esc interrupt")
        await app.until((lab.project / "started").exists)
        await app.press("escape", see="interrupted")
        await app.settle()
        lab.put("mine", "mine")
        await app.press("escape", "u", see="deleted started")
        await app.do("stopped", see="stopped only")
        await app.press("r", see="Continue from where you stopped.")
        await app.press("enter", see="Done.")
        await app.settle()
    assert set(lab.tree()) == {"mine"}


async def test_a_missing_login_or_directory_keeps_the_prompt(lab, session):
    moved = shutil.move(lab.project, lab.root / "moved")
    os.chdir(lab.root)
    del os.environ["ANTHROPIC_API_KEY"]
    async with running() as app:
        await app.press("r", *"precious", "enter", see="Where is this project now?")
        await app.press("escape", see="Resume “ONE”")
        assert app.draft == "precious"
        await app.press("enter", see="Where is this project now?")
        app.app.screen.input.value = str(moved)
        await app.press("enter", see="not logged in")
        await app.see("Resume “ONE”")
        assert (app.draft, app.branch.cwd) == ("precious", str(moved))


async def test_a_session_open_elsewhere_is_followed_and_resuming_offers_a_fork(lab, session):
    release = threading.Event()
    elsewhere = asyncio.create_task(
        asyncio.to_thread(lab.sdk, "BUSY", lambda: release.wait(60) and "all done", resume=session)
    )
    async with running() as app:
        await app.see("running", "BUSY")
        await app.press("r", see="Fork this open session")
        await app.press("escape", "u", see="An agent is running in this workspace")
        await app.press("escape")
        release.set()
        await elsewhere
        await app.press("J", see="all done")
