"""Undo and redo."""

import asyncio

import pytest

from tests.support.driver import running
from tests.support.lab import git
from tests.support.recorded import Slow, recorded


async def test_undo_goes_back_turn_by_turn_and_redo_returns(lab, edited):
    start = lab.tree()
    async with running() as app:
        await app.press("u", see="Undid turn 2: restored b.txt, c.txt.\nU brings it back.")
        await app.see("Changes · turn 2 · undone")
        await app.settle()
        await app.press("u", see="Undid turn 1")
        assert [lab.text(f"{name}.txt") for name in "abc"] == ["old\n"] * 3
        await app.settle()
        await app.press("U", "U")
        await app.settle()
    assert lab.tree() == start


async def test_undo_asks_which_turn_while_an_earlier_one_is_being_read(lab, session):
    await asyncio.to_thread(lab.sdk, "TWO", lab.write("b", "b\n"), resume=session)
    async with running() as app:
        await app.see("+1 -1 ◇")
        await app.press("l", "g", "u", see="Undo which turn?")
        await app.see("[x] a.txt")
        await app.press("enter", see="restored a.txt")
        assert (lab.text("a.txt"), lab.text("b")) == ("zero\n", "b\n")


async def test_a_conflict_can_keep_both_sides(lab, session):
    async with running() as app:
        await app.press("u", see="Undid turn 1")
        lab.put("a.txt", "mine\n")
        await app.press("U", see="enter settle the conflict")
        await app.press("enter", "b", see="[x] a.txt")
        await app.press("enter", see="Redid turn 1: updated a.txt.\na.txt gets both sides")
        assert lab.text("a.txt") == "mine\none\n"


@pytest.mark.parametrize(
    ("key", "text", "row"),
    [("t", "MINE\n1\n2\n3\n", "undone"), ("b", "MINE\n1\n2\n3\nmine\n", "part undone")],
)
async def test_a_clash_can_be_settled_without_losing_edits_elsewhere(lab, key, text, row):
    lab.put("a", "0\n1\n2\n3\n")
    await asyncio.to_thread(
        lab.sdk, "ONE", *lab.edit("a", "3\n", "3\nagent\n"), lab.write("b", "b")
    )
    lab.put("a", "MINE\n1\n2\n3\nmine\n")
    async with running() as app:
        await app.press("u", see="+ after a merge")
        assert "- MINE" not in app.screen
        await app.press(
            "space", key, see="a loses 1 edited line: “mine”" if key == "t" else "[ ] a"
        )
        await app.press("enter", see=f"  {row} ◇")
        assert (lab.text("a"), set(lab.tree())) == (text, {"a"})
        await app.press("U", see="Redid turn 1")
        assert lab.text("a") == "MINE\n1\n2\n3\nmine\n"


async def test_gits_rows_are_shown_ticked_and_redo_reverses_them_at_once(lab):
    lab.put("a", "old\n")
    lab.commit()
    git(lab.project, "branch", "keep")
    await asyncio.to_thread(recorded, lab, "echo new > a; git branch -D keep")
    async with running() as app:
        await app.press("u", see="[x] restore the branch keep")
        await app.press("enter", see="In git: restored the branch keep")
        assert (lab.text("a"), git(lab.project, "branch", "-l", "keep")) == ("old\n", "keep")
        await app.settle()
        await app.press("U", see="In git: deleted the branch keep")
        await app.settle()
        await app.press("u", see="[x] restore the branch keep")
        await app.press("j", "space", see="[ ] restore the branch keep")
        await app.press("enter")
        await app.settle()
        assert (lab.text("a"), git(lab.project, "branch", "-l", "keep")) == ("old\n", "")
        await app.press("u", see="Nothing to undo")


async def test_an_unsure_change_opens_the_preview(lab):
    await asyncio.to_thread(recorded, lab, "touch a", Slow(lambda _: lab.put("b", "mine")))
    async with running() as app:
        await app.see("unsure")
        await app.press("u", see="b changed while `work` ran for 5.0 s")
        await app.press("j", "space", see="[ ] b")
        await app.press("enter", see="deleted a")
    assert set(lab.tree()) == {"b"}


async def test_nobody_is_asked_where_a_project_went_if_nothing_could_be_undone(world):
    s = world.session("/another/machine")
    s.user("Go")
    s.tool("Write", file_path="/another/machine/a", content="x")
    s.save()
    async with running() as app:
        await app.press("u", see="Nothing can be undone")
        assert app.app.screen is app.browser


async def test_undo_shows_the_plan_if_someone_else_has_committed_the_lines(lab):
    lab.put("a", "old\n")
    lab.commit()
    await asyncio.to_thread(recorded, lab, "echo new > a")
    git(lab.project, "commit", "-qam", "mine")
    async with running() as app:
        await app.press("u", see="Turn 1's lines have been committed since: a.")
        assert lab.text("a") == "new\n"
        await app.press("enter", see="restored a")


async def test_undo_stays_one_key_after_a_commit_of_other_lines(lab):
    lab.put("a", "1\n2\n3\n4\n5\n")
    lab.commit()
    await asyncio.to_thread(recorded, lab, "echo new >> a")
    lab.put("a", "mine\n2\n3\n4\n5\n")
    git(lab.project, "commit", "-qam", "mine")
    lab.put("a", "mine\n2\n3\n4\n5\nnew\n")
    async with running() as app:
        await app.press("u", see="restored a")


async def test_undo_shows_the_plan_if_another_session_wrote_since_the_selection_moved(lab):
    await asyncio.to_thread(recorded, lab, "echo 1 > a", prompt="Mine")
    async with running() as app:
        await asyncio.to_thread(recorded, lab, "echo 2 > b", prompt="Other")
        await app.press("u", see="“Other” has changed files since you selected “Mine”")
        await app.press("escape")
        await app.settle()
        await app.press("k", "j", "u", see="deleted a")
    assert set(lab.tree()) == {"b"}


async def test_undo_stays_one_key_if_another_session_only_talked(lab):
    await asyncio.to_thread(recorded, lab, "echo 1 > a", prompt="Mine")
    async with running() as app:
        await asyncio.to_thread(recorded, lab, "true", prompt="Other")
        await app.press("u", see="deleted a")
