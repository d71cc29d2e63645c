"""Worktree forks: comparing, checking and adopting them."""

import asyncio
from pathlib import Path

import pytest

from tests.support.driver import running
from tests.support.lab import bash, tree
from turnback.engine.api import record_turns
from turnback.engine.demo.build import demo_world, record_sessions


async def test_the_demos_forks_can_be_compared_checked_and_adopted(lab):
    outside = tree(lab.root)
    with demo_world():
        await record_sessions(lambda _: None)
        async with running(demo=True) as app:
            await app.see("the model is scripted", "turn limit")
            await app.press("T", see="3 attempts after")
            await app.until(lambda: app.screen.count("✗ fail") == 2)  # one, and the fork point
            assert app.screen.count("✓ pass") == 2
            await app.press("escape", see="Sessions")
            await app.settle()
            await app.press("j", "space", "j", "c", see="1 shared turn, folded")
            await app.see("❯ Try the quick patch", "❯ Refactor it")
            await app.press("t", see="Command to run")
            await app.send("python3 -m unittest", see="Ran 2 tests")
            await app.see("Ran 3 tests")
            await app.press("a", see="Adopt which side?")
            await app.press("2", see="[x] pricing.py")
            await app.press("enter", see="Adopt ‘Refactor it into small steps’: updated pricing.py")
            assert b"def subtotal" in tree(".")["pricing.py"][1]
            await app.see("★", "U un-adopt")
            assert "»" not in app.screen
    assert tree(lab.root) == outside


async def test_compares_files_can_be_zoomed_and_its_keys_are_in_the_palette(edited):
    edited.offline_fork(edited.records[0]["uuid"]).turn("Other").save()
    async with running() as app:
        await app.press("c", see="Figures")
        await app.press("2", see="only A  b.txt")
        await app.press("v", see="- fork point  + A")
        await app.press("z")
        await app.until(lambda: "only A" not in app.screen and "fork point" in app.screen)
        await app.press("z")
        await app.until(lambda: "only A" in app.screen and "fork point" not in app.screen)
        await app.press("z", "ctrl+p", *"Run a command", see="on each side's files")
        await app.settle(but="action")
        await app.press("enter", see="Command to run")


@pytest.fixture
def adopted(lab):
    parent = lab.run("ONE", lab.write("a", "a"))
    fork = lab.fork(parent, "TWO", bash("echo b > b"), flags=["--worktree"])["id"]
    lab.cli("adopt", fork, "--yes")
    return fork


async def test_an_adopt_is_taken_out_only_on_purpose(lab, adopted):
    async with running(start_at=adopted) as app:
        await app.see("★")
        await app.press("u", see="only the fork's worktree")
        await app.press("escape")
        await app.settle()
        await app.press("k", see="❯ ONE")
        await app.press("u", see="Undo turn 1")
        await app.settle()
        await app.press("U", see="Redo turn 1")
        await app.settle()
        await app.press("U", see="takes an adopted fork's changes out")
        await app.see("[x] b")
        await app.press("enter", see="O to reverse this too")
        await app.until(lambda: "★" not in app.screen)
    assert set(lab.tree()) == {"a"}


async def test_a_worktree_fork_offers_to_bring_later_edits_along(lab):
    await asyncio.to_thread(lab.sdk, "ONE", lab.write("a", "agent"), wrap=record_turns)
    lab.put("a", "mine")
    async with running() as app:
        await app.press("F", "enter", see="Edited by hand: a.")
        await app.press("1", see="⎇")
        await app.settle()
        assert tree(app.branch.cwd)["a"][1] == b"mine"
        assert app.branch.cwd != str(lab.project)


async def test_an_adopted_fork_that_runs_again_says_where_its_work_goes(lab, session):
    lab.model.scripts["more"] = ["went on"]
    async with running() as app:
        await app.press("F", "enter", see="only partly known")
        await app.press("1", see="⎇")
        await app.settle()
        Path(app.branch.cwd, "new").write_text("x")
        await app.press("a", see="[x] new")
        await app.press("enter", see="★")
        await app.press("r", see="in its worktree; a adopts its changes")
        await app.send("more", see="☆")
        await app.settle()
