"""Starting attempts, the ranking, and picking a winner."""

import asyncio
from pathlib import Path

import pytest

from tests.support.attempts import attempts
from tests.support.driver import running
from tests.support.lab import bash
from tests.support.recorded import recorded


@pytest.fixture
def parent(lab):
    lab.put("a", "0\n")
    return recorded(lab, "echo 1 > a", prompt="Start")


@pytest.fixture
def three(lab, parent):
    return attempts(lab, parent, "touch bad", "seq 5 > b", "seq 5 > b", check="! ls bad")


def rows(app):
    return [row.branch.title for row in app.app.screen.ranking_tab.rows]


async def test_requests_reach_the_ranking_and_escape_stops_the_rest(lab, parent):
    lab.model.scripts["GO"] = [bash("touch made")]
    async with running() as app:
        await app.press("f", "t", see="Try several ways after turn 1")
        await app.send("GO", see="3 attempts, 3 at a time")
        await app.press("tab", "tab", "tab", "x", see="should be a whole number")
        await app.press("backspace", "1", see="3 attempts, 1 at a time")
        await app.press("enter", see="“#1 GO” wants to use Bash")
        await app.see("queued")
        assert "1 Ranking" not in app.screen  # numbers are for requests now
        await app.press("tab", see="[Conversation]")
        await app.press("1", see="“#2 GO” wants to use Bash")
        await app.press("shift+tab", see="[Ranking]")
        await app.press("escape", see="2 attempts still going")
        await app.press("x")
        await app.until(lambda: not app.browser.runs.by_branch)
        await app.see("A made", "interrupted", "not run")
        assert rows(app)[0] == "#1 GO"
    assert set(lab.tree()) == {"a"}


async def test_the_ranking_orders_groups_and_opens_two_side_by_side(parent, three):
    async with running(start_at=parent) as app:
        await app.press("equals_sign", "r", see="= #3 Go")
        await app.until(lambda: app.screen.count("✓ pass") == 3)  # the fork point's is one
        assert rows(app) == ["#2 Go", "#3 Go", "#1 Go"]
        await app.press("equals_sign", see="A #1 Go")  # the best that differs
        await app.see("B #2 Go", "✗ fail", "✓ pass")
        await app.press("1", "j", "space", "k", "3", see="the other side has it too")
        await app.see("A #2 Go", "B #3 Go")
        await app.press("t", see="Command to rank")
        await app.send("ls bad")
        await app.until(lambda: app.screen.count("✗ fail") == 3)
        assert rows(app)[0] == "#1 Go"


async def test_picking_adopts_goes_on_with_an_edited_note_and_discards(lab, parent, three):
    async with running(start_at=parent) as app:
        await app.press("equals_sign", "r", see="✗ fail")
        await app.press("a", see="[x] b")
        await app.press("e", see="`! ls bad` failed")
        await app.send(" EDITED", see="e shows and edits it")
        await app.press("enter", see="Resume “Going on")
        await app.see("Discarded 2 other forks")
        await app.settle()
        assert (app.branch.title, app.branch.cwd) == ("Going on from #2 Go", str(lab.project))
        assert "#1 Go" not in app.screen
        await app.send("NEXT", see="❯ NEXT")
        await app.settle()
        await app.press("escape", "equals_sign", "r", see="discarded")
        await app.until(lambda: "✗ fail" in app.screen)
        await app.press("G", "k", "x")
        await app.until(lambda: app.screen.count("discarded") == 1)
    assert "`! ls bad` failed" in lab.sent
    assert "EDITED" in lab.sent
    assert set(lab.tree()) == {"a", "b"}
    assert Path((await asyncio.to_thread(lab.rows))[three[0]]["cwd"], "bad").exists()


@pytest.mark.parametrize(
    ("pressed", "named", "has_my_edit"),
    [((), "the files as they are now", True), (("ctrl+t",), "turn 1's files", False)],
)
async def test_attempts_after_the_last_turn_take_one_dialog(
    lab, parent, pressed, named, has_my_edit
):
    lab.put("mine", "edited since\n")
    async with running((80, 24)) as app:
        await app.press("f", "t", see="Try several ways after turn 1")
        opened = app.note_dialogs()
        await app.send("GO", see="Edited by you: mine.")
        await app.press("1", *pressed, see=f"Start from   {named}")
        await app.press("enter", see="Ranking]")
        assert opened == ["AttemptsForm", "RankingScreen"]
        await app.until(lambda: not app.browser.runs.by_branch)
        (attempt,) = app.app.screen.ranking.branches
        assert Path(attempt.cwd, "a").read_text() == "1\n"
        assert Path(attempt.cwd, "mine").exists() == has_my_edit
    assert set(lab.tree()) == {"a", "mine"}


async def test_adopting_the_winner_takes_one_dialog_and_sends_the_note(lab, parent, three):
    async with running((80, 24), start_at=parent) as app:
        await app.press("equals_sign", "r", see="✗ fail")
        opened = app.note_dialogs()
        await app.press("a", see="[x] b")
        await app.see("A note tells the model what else was tried", "e note")
        await app.press("3", "e", see="No note is sent")
        await app.press("1")
        await app.settle(but="action")
        await app.press("enter", see="Resume “Going on")
        assert opened == ["WinnerPreview"]
        await app.send("NEXT", see="❯ NEXT")
        await app.settle()
    assert "`! ls bad` failed" in lab.sent


async def test_the_others_stay_by_default_if_discarding_would_destroy_a_file(lab, parent):
    lab.configure("[snapshots]\nnever = ['results.db']")
    first, second = await asyncio.to_thread(attempts, lab, parent, "touch b", "seq 9 > results.db")
    async with running(start_at=first) as app:
        await app.press("a", see="[x] b")
        await app.see("1 Adopt, keep the others", "2 Adopt, discard the others")
        await app.press("enter", see="Resume “Going on")
        assert Path(app.browser.catalog.find(second).cwd, "results.db").exists()


async def test_the_ranking_opens_for_forks_that_share_a_directory(lab, edited):
    edited.offline_fork(edited.records[0]["uuid"]).turn("Other").save()
    async with running() as app:
        await app.press("equals_sign", "r", see="2 ways after turn 1")
        await app.see("M b.txt", "none")
        await app.press("x", see="Only a fork with a worktree")


async def test_n_keeps_and_x_destroys_in_each_dialog(lab, three):
    async with running(start_at=three[0]) as app:
        worktree = Path(app.branch.cwd)
        await app.more("Remove this fork's worktree", see="x Remove it")
        await app.press("n")
        await app.more("Delete this session", see="n Keep it")
        assert worktree.exists()
        await app.press("x", see="Deleted.")
        assert not worktree.exists()


async def test_the_form_says_when_there_are_no_other_files_to_start_from(parent):
    async with running(start_at=parent) as app:
        await app.press("f", "t", see="Try several ways")
        await app.send("Again", see="Times each")
        await app.press("ctrl+t", see="There are no other files to start from.")
