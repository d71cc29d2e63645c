"""Keys that run the agent or change files, against the real CLI."""

import asyncio
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from tests.support.driver import running
from tests.support.lab import bash, tree
from turnback.engine.api import record_turns
from turnback.engine.demo.build import demo_world, record_sessions
from turnback.engine.demo.model import tool
from turnback.tui.browser import stray_typing


@pytest.fixture
def session(lab):
    lab.put("a.txt", "zero\n")
    return lab.sdk("ONE", *lab.edit("a.txt", "zero", "one"), "reply one")


async def test_browse_resume_fork_undo_and_redo(lab, session):
    lab.model.scripts |= {
        "two": [*lab.edit("a.txt", "one", "two"), "reply two"],
        "other": ["reply other"],
    }
    async with running() as app:
        await app.see("reply one", "+1 -1 ◇")
        await app.press("r", see="Resume “ONE”")
        await app.press(*"two", "ctrl+j", *"lines", "enter", see="Allow once")
        await app.see("- one", "+ two", "waiting")
        assert lab.text("a.txt") == "one\n"
        await app.press("enter", "1", see="reply two")
        await app.settle()
        assert "reply one" in lab.sent
        assert "two\\nlines" in lab.sent
        assert lab.text("a.txt") == "two\n"

        await app.press("u", see="Undo turn 2: restored a.txt.\nU brings it back.")
        await app.see("undone")
        await app.press("u", see="Undo turn 1")
        assert lab.text("a.txt") == "zero\n"
        await app.press("U", "U")
        await app.settle()
        assert lab.text("a.txt") == "two\n"

        parent = lab.file(session).read_bytes()
        await app.press("K", "f", see="Fork after turn 1")
        await app.send("other", see="reply other")
        await app.settle()
        assert (app.branch.parent, app.branch.shared_turns) == (session, 1)
        assert "reply one" in lab.sent
        assert "reply two" not in lab.sent

        await app.press("e", see="Retry turn 2")
        await app.send(" again", see="❯ other again")
        await app.settle()
        assert "reply other" not in lab.sent
        assert lab.file(session).read_bytes() == parent


async def test_allowing_for_the_session_lasts_across_prompts_and_is_not_saved(lab):
    lab.model.scripts |= {
        "a": [bash("touch made")],
        "b": [bash("touch made"), bash("touch other"), "end"],
    }
    async with running() as app:
        await app.press("n", *"a", "enter", see="$ touch made")
        lab.put("mine", "saved while it waits")
        await app.press("2", see="Done.")
        await app.settle()
        await app.press("u", see="deleted made")
        await app.press("r", *"b", "enter", see="$ touch other")
        await app.press("4", see="What should it do instead?")
        await app.send("not that", see="end")
        await app.settle()
    assert "not that" in lab.sent
    assert set(lab.tree()) == {"made", "mine"}


async def test_questions_and_a_plan_can_be_answered(lab):
    def question(text, many):
        return {
            "question": text,
            "header": "h",
            "multiSelect": many,
            "options": [{"label": f"{text[0]}{n}", "description": "d"} for n in (1, 2)],
        }

    def write_plan():
        return tool(
            "Write",
            file_path=re.search(r"/[^ \"]*plans/[\w-]+\.md", lab.sent)[0],
            content="# The plan",
        )

    ask = tool("AskUserQuestion", questions=[question("Single?", False), question("Many?", True)])
    lab.model.scripts["go"] = [
        ask,
        write_plan,
        tool("ExitPlanMode"),
        lab.write("built", "b"),
        "end",
    ]
    async with running() as app:
        await app.press("n", "shift+tab", "shift+tab", see="plan mode")
        await app.send("go", see="Single?")
        await app.press("2", see="Many?")
        await app.press("1", "2", "4", see="has a plan")
        await app.see("The plan")
        assert "S2" in lab.sent.rpartition("Your questions have been answered")[2]
        assert "M1, M2" in lab.sent
        await app.press("2", see="end")
        await app.settle()
    assert lab.text("built") == "b"


async def test_escape_interrupts_and_a_later_save_survives_undo(lab):
    lab.configure('[run]\nallow = ["Bash"]')
    lab.model.scripts["go"] = [bash("touch started; tail -f /dev/null")]
    async with running() as app:
        await app.press("n", *"go", "enter", see="esc interrupt")
        await app.until((lab.project / "started").exists)
        await app.press("escape", see="interrupted")
        await app.settle()
        lab.put("mine", "mine")
        await app.press("u", see="deleted started")
        await app.press("s", see="stopped only")
        await app.press("r", see="Continue from where you stopped.")
        await app.press("enter", see="Done.")
        await app.settle()
    assert set(lab.tree()) == {"mine"}


async def test_browsing_goes_on_requests_queue_and_quitting_asks(lab, session):
    lab.model.scripts |= {name: [bash(f"touch {name}")] for name in ("left", "right")}
    async with running() as app:
        await app.press("f", *"left", "enter", see="$ touch left")
        await app.press("tab", "g", "j", see="❯ ONE")
        await app.press("f", *"right", "enter", see="1 more waiting")
        await app.press("q", see="2 runs still going")
        await app.press("enter", "p", "1", see="$ touch right")
        await app.until(lambda: len(app.browser.runs.by_branch) == 1)
        await app.press("q", see="1 run still going")
        await app.pilot.press("1")
        await app.until(lambda: not app.app.is_running or app.app._exit)
    assert set(lab.tree()) == {"a.txt", "left"}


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


async def test_undo_asks_which_turn_while_an_earlier_one_is_being_read(lab, session):
    await asyncio.to_thread(lab.sdk, "TWO", lab.write("b", "b\n"), resume=session)
    async with running() as app:
        await app.see("+1 -1 ◇")
        await app.press("l", "g", "u", see="Undo which turn?")
        await app.see("[x] a.txt")
        await app.press("enter", see="restored a.txt")
        assert (lab.text("a.txt"), lab.text("b")) == ("zero\n", "b\n")


async def test_a_worktree_fork_offers_to_bring_later_edits_along(lab):
    await asyncio.to_thread(lab.sdk, "ONE", lab.write("a", "agent"), wrap=record_turns)
    lab.put("a", "mine")
    async with running() as app:
        await app.press("F", "enter", see="Edited by hand: a.")
        await app.press("1", see="⎇")
        await app.settle()
        assert tree(app.branch.cwd)["a"][1] == b"mine"
        assert app.branch.cwd != str(lab.project)


async def test_delete_can_leave_a_session_to_the_archive(lab, session):
    file = lab.file(session)
    before = file.read_bytes()
    async with running() as app:
        await app.press("m", "d", see="keep it in the archive")
        await app.press("j", "j", "enter", see="m then b puts it back")
        assert not file.exists()
        await app.more("Put this", see="again")
        assert file.read_bytes() == before


@pytest.mark.parametrize("typed", ["ut", "bu", "wi"])
async def test_typing_on_after_a_reply_changes_no_file(lab, session, monkeypatch, typed):
    lab.model.scripts["two"] = ["reply two"]
    async with running() as app:
        await app.press("r", see="Resume")
        await app.send("two", see="reply two")
        await app.settle()
        with monkeypatch.context() as patch:
            patch.setattr(stray_typing, "PAUSE", 600)
            await app.press(*typed, see="That looked like typing")
        await app.settle()
        assert (lab.text("a.txt"), app.app.screen) == ("one\n", app.browser)
        await app.press("escape", "u", see="Undo turn 1")
        assert lab.text("a.txt") == "zero\n"


async def test_a_conflict_can_keep_both_sides(lab, session):
    async with running() as app:
        await app.press("u", see="Undo turn 1")
        lab.put("a.txt", "mine\n")
        await app.press("U", see="b both")
        await app.press("b", see="[x] a.txt")
        await app.press("enter", see="Redo turn 1: updated a.txt.\na.txt gets both sides")
        assert lab.text("a.txt") == "mine\none\n"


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
        await app.press("u", see="if merged by lines")
        assert "- MINE" not in app.screen
        await app.press(key, see="a loses 1 edited line: “mine”" if key == "t" else "[ ] a")
        await app.press("enter", see=f"  {row} ◇")
        assert (lab.text("a"), set(lab.tree())) == (text, {"a"})
        await app.press("U", see="Redo turn 1")
        assert lab.text("a") == "MINE\n1\n2\n3\nmine\n"


async def test_the_rewind_menu(lab, session):
    await asyncio.to_thread(
        lab.sdk, "TWO", lab.write("b", "b\n"), lab.write("c", "c\n"), resume=session
    )
    lab.put("b", "mine\n")
    lab.model.scripts["Write a summary"] = ["the gist"]
    async with running() as app:
        await app.press("w", see="Conflict in b")
        await app.see("- mine", "[?] b")
        await app.press("enter", see="Settle b first")
        await app.press("o", see="[x] b")
        await app.press("]", "space", see="[ ] c")
        lab.put("b", "mine, again\n")
        await app.press("enter", see="This is the new plan")
        await app.see("- mine, again")
        await app.press("enter", see="Go on from before turn 2")
        assert (app.branch.parent, app.branch.turns, app.draft) == (
            session,
            1,
            "TWO",
        )
        assert set(lab.tree()) == {"a.txt", "c"}

        await app.press("escape", "O", see="rewind to before turn 2")
        await app.press("1", see="[x] b")
        await app.press("enter", see="added b")
        assert lab.text("b") == "mine, again\n"

        await app.settle()
        await app.press("w", see="Files only")
        await app.press("5", see="with a summary for this turn")
        await app.press("enter", see="should keep")
        await app.press("enter", see="Summarized")


async def test_the_demo_compares_checks_adopts_and_reverses(lab):
    outside = tree(lab.root)
    with demo_world():
        await record_sessions(lambda _: None)
        async with running(demo=True) as app:
            await app.see("the model is scripted", "turn limit")
            await app.press("j", "space", "j", "c", see="1 shared turn, folded")
            await app.see("❯ Try the quick patch", "❯ Refactor it")
            await app.press("2", see="only A  test_pricing.py")
            await app.press("v", see="- fork point  + A")
            await app.press("z")
            await app.until(lambda: "only A" not in app.screen and "fork point" in app.screen)
            await app.press("z")
            await app.until(lambda: "only A" in app.screen and "fork point" not in app.screen)
            await app.press("z", "ctrl+p", *"Run a command", see="on each side's files")
            await app.until(
                lambda: all(
                    w.is_finished for w in app.app.screen.workers if w.node is app.app.screen
                )
            )
            await app.press("enter", see="Command to run")
            await app.send("python3 -m unittest", see="Ran 2 tests")
            await app.see("Ran 3 tests")
            start = tree(".")
            await app.press("a", see="Adopt which side?")
            await app.press("2", see="[x] pricing.py")
            await app.press("enter", see="Adopt ‘Refactor it into small steps’: updated pricing.py")
            assert b"def subtotal" in tree(".")["pricing.py"][1]
            await app.see("★", "U un-adopt")
            assert "»" not in app.screen
            await app.press("u", see="only the fork's worktree")
            await app.press("escape")
            await app.settle()
            await app.press("k", "k", see="❯ Document")
            await app.press("u", see="Undo turn 2")
            await app.press("U", see="Redo turn 2")
            await app.press("U", see="takes an adopted fork's changes out")
            await app.see("[x] pricing.py")
            await app.press("enter", see="O to reverse this too")
            await app.until(lambda: "★" not in app.screen)
            assert tree(".") == start
    assert tree(lab.root) == outside


async def test_claudes_own_rewind_a_handoff_and_a_store_from_the_app(lab, session, monkeypatch):
    (lab.root / "shelf.py").write_text(
        "from turnback.engine.api import ArchiveStore\n"
        f"def store(): return ArchiveStore({str(lab.root / 'shelf.sqlite')!r})\n"
    )
    monkeypatch.syspath_prepend(lab.root)
    async with running() as app:
        await app.press("w", see="Files only")
        await app.press("7", see="overwrites later edits")
        await app.press("enter", see="restored a.txt")
        assert lab.text("a.txt") == "zero\n"

        await app.more("Push", see="module:factory")
        await app.send("shelf:store", see="To pull it")
        await app.press("enter")
        await app.more("Hand off", see="Save it")
        await app.press("1", see="Saved in")
        await app.more("Hand off", see="fresh session")
        await app.press("1", see="Came back")
        await app.see("❯ Handoff from")

        key = lab.file(session).parent.name
        lab.file(session).unlink()
        await app.until(lambda: session not in app.browser.catalog.branches)
        await app.more("Pull", see="module:factory")
        for answer, following in (
            ("shelf:store", "whole id"),
            (session, "The key"),
            (key, "Where"),
        ):
            app.app.screen.input.value = answer
            await app.press("enter", see=following)
        await app.press("enter", see="reply one")
