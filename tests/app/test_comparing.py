"""Worktree forks: comparing, checking and adopting them."""

import asyncio
from pathlib import Path

import pytest

from tests.support.attempts import attempts
from tests.support.driver import running
from tests.support.lab import bash, tree
from tests.support.recorded import recorded
from turnback.engine.api import record_turns


@pytest.fixture
def forks(lab):
    lab.put("a", "0\n")
    parent = recorded(lab, "echo 1 > a", prompt="Start")
    made = [lab.cli("fork", parent, "--worktree")["id"] for _ in "bc"]
    for fork, name in zip(made, "bc", strict=True):
        recorded(lab, f"echo {name} > {name}", on=fork, prompt=f"Make {name}")
    return made


@pytest.fixture
def tried(lab):
    lab.put("a", "0\n")
    return attempts(lab, recorded(lab, "echo 1 > a"), "touch b", "touch c", check="ls b")


async def compare(app, first, second):
    await app.browser.context.go_to(first)
    await app.press("equals_sign", "m", see="»")
    await app.browser.context.go_to(second)
    await app.press("equals_sign", "c", see="shared turn")


async def test_two_forks_are_compared_checked_and_adopted_side_by_side(lab, forks):
    await asyncio.to_thread(lab.cli, "adopt", forks[0])
    async with running() as app:
        await compare(app, *forks)
        await app.see("❯ Make b", "❯ Make c")
        await app.press("t", see="Command to rank")
        await app.send("ls b", see="✓ exit 0")
        await app.press("j", see="It failed before the fork too.")
        await app.press("2", "a", see="Adopt which side?")
        await app.press("b", see="[x] c")
        await app.press("enter", see="U takes this back")
        await app.settle()
        assert app.branch.id == forks[1]
        assert "»" not in app.screen
    assert set(lab.tree()) == {"a", "b", "c"}


async def test_a_file_that_one_side_moved_is_one_entry(lab, forks):
    await asyncio.to_thread(recorded, lab, "mv a moved", on=forks[0])
    async with running((80, 24)) as app:
        await compare(app, *forks)
        await app.press("3", see="only A  a → moved")
        await app.press("J", "J", see="path moved → a")


async def test_compare_has_the_check_that_ranks_the_attempts(tried):
    async with running() as app:
        await compare(app, *tried)
        await app.see("[2 Conversation]", "✓ pass", "✗ fail")


async def test_escape_cancels_a_check_and_the_next_one_runs(forks):
    async with running(start_at=forks[0]) as app:
        await app.press("equals_sign", "c", "t", see="Command to rank")
        await app.send("sleep 600", see="running · esc cancels")
        await app.press("escape", see="The check was cancelled.")
        await app.settle(but="action")
        assert not app.app.screen.ranking.due
        await app.press("t", see="Command to rank")
        await app.send("seq 500", see=" 500")
        await app.press("l", "l", "g", see="┃ 1 ")
        await app.settle(but="action")
        await app.press("escape", see="Sessions")


async def test_sessions_of_two_projects_are_checked_with_no_fork_point(lab):
    first = recorded(lab, "touch a", prompt="Here")
    lab.project = lab.home / "other"
    lab.project.mkdir()
    second = recorded(lab, "touch b", prompt="There")
    async with running() as app:
        await compare(app, first, second)
        await app.press("t", see="Command to rank")
        await app.send("ls b", see="2 ways from the start")
        await app.see("✓ pass", "✗ fail")
        assert "fork point" not in app.screen


async def test_one_attempt_has_no_other_to_stand_beside(lab):
    (only,) = await asyncio.to_thread(lambda: attempts(lab, recorded(lab, "touch a"), "touch b"))
    async with running(start_at=only) as app:
        await app.press("equals_sign", "r", see="A b")
        await app.press("equals_sign", see="no other fork to compare it with")
        await app.press("tab", "D", see="no other fork to compare it with")


async def test_compares_files_can_be_zoomed_and_its_keys_are_in_the_palette(edited):
    edited.offline_fork(edited.records[0]["uuid"]).turn("Other").save()
    async with running() as app:
        await app.press("equals_sign", "c", see="Ranking")
        await app.press("3", see="only A  b.txt")
        await app.press("D", see="- fork point  + A")
        await app.press("z")
        await app.until(lambda: "only A" not in app.screen and "fork point" in app.screen)
        await app.press("z")
        await app.until(lambda: "only A" in app.screen and "fork point" not in app.screen)
        await app.press("z", "ctrl+p", *"Run a check", see="on each one's files")
        await app.settle(but="action")
        await app.press("enter", see="Command to rank")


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
        await app.press("u", see="Undid turn 1")
        await app.settle()
        await app.press("U", see="Redid turn 1")
        await app.settle()
        await app.press("U", see="changes leave your project")
        await app.see("[x] b")
        await app.press("enter", see="deleted b")
        await app.until(lambda: "★" not in app.screen)
    assert set(lab.tree()) == {"a"}


async def test_a_worktree_fork_offers_to_bring_later_edits_along(lab):
    await asyncio.to_thread(lab.sdk, "ONE", lab.write("a", "agent"), wrap=record_turns)
    lab.put("a", "mine")
    async with running() as app:
        await app.press("f", "w", "enter", see="Edited by you: a.")
        await app.press("1", see="⎇")
        await app.settle()
        assert tree(app.branch.cwd)["a"][1] == b"mine"
        assert app.branch.cwd != str(lab.project)


async def test_an_adopted_fork_that_runs_again_says_where_its_work_goes(lab, session):
    lab.model.scripts["more"] = ["went on"]
    async with running() as app:
        await app.press("f", "w", "enter", see="only partly known")
        await app.press("1", see="⎇")
        await app.settle()
        Path(app.branch.cwd, "new").write_text("x")
        await app.press("a", see="[x] new")
        await app.press("enter", see="★")
        await app.press("r", see="in its worktree; a adopts its changes")
        await app.send("more", see="☆")
        await app.settle()
