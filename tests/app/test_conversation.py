"""The composer as a conversation, against the real CLI."""

import os
import signal
import threading

from textual import events

from tests.support.driver import program, running
from tests.support.lab import bash
from turnback.storage.claude.processes import live_processes


def pids(lab):
    return [process.pid for process in live_processes(lab.folders.claude)]


def slow(lab, prompt, *steps):
    """The model answers this prompt when the returned event is set."""
    release = threading.Event()
    lab.model.scripts[prompt] = [lambda: release.wait(60) and steps[0], *steps[1:]]
    return release


async def test_typing_goes_on_after_a_reply_and_the_model_and_mode_outlast_the_app(lab):
    lab.model.scripts |= {"one": ["reply one"], "now add": [lab.write("a", "a"), "reply two"]}
    async with running() as app:
        await app.press("n", *"/mod", see="/model")
        await app.press("tab", *"hai", see="Haiku")
        await app.press("enter", "enter", see="Set model to")
        await app.send("one", see="reply one")
        first = pids(lab)
        await app.press("shift+tab", see="acceptEdits mode")
        await app.send("now add tests", see="reply two")
        await app.settle()
        await app.see("haiku", "% context left", "$0.01")
        assert (pids(lab), app.branch.turns, lab.text("a")) == (first, 2, "a")
        assert not app.browser.catalog.processes
    assert not pids(lab)
    lab.model.scripts["again"] = [lab.write("b", "b"), "reply three"]
    async with running() as app:
        await app.press("r", see="haiku · acceptEdits mode")
        await app.send("again", see="reply three")
    assert lab.text("b") == "b"
    assert all("haiku" in request["model"] for request in lab.model.requests)


async def test_clear_moves_on_and_a_command_that_cannot_work_says_so(lab, shop):
    lab.put(".claude/commands/greet.md", "Say hello to $ARGUMENTS")
    async with running(start_at=shop.id) as app:
        await app.press("r", *"/gree", see="Say hello")
        await app.press("tab", *"Ada", "enter", see="Done.")
        assert "Say hello to Ada" in lab.sent
        await app.send("/resume", see="in your own claude")
        await app.send("/clear", see="This is a new session")
        await app.send("afresh", see="Done.")
        await app.settle()
        assert (app.branch.title, app.branch.parent) == ("afresh", None)
    assert "First prompt" not in lab.sent


async def test_queued_prompts_become_turns_unless_taken_back_or_interrupted(lab):
    release, never = slow(lab, "one", "reply one"), slow(lab, "two", "reply two")
    async with running() as app:
        await app.press("n", *"one", "enter", *"two", "enter", *"three", "enter")
        await app.see("queued two", "queued three")
        await app.press(*"oops", "enter", see="queued oops")
        await app.press("up")
        assert (app.draft, "queued oops" in app.screen) == ("oops", False)
        release.set()
        await app.until(lambda: len(lab.model.requests) == 2)
        await app.press("escape", see="interrupted")
        await app.settle()
        never.set()
        assert app.draft == "two\n\nthree\n\noops"
    assert "reply one" in lab.sent
    assert "three" not in str(lab.model.requests[-1]["messages"][-2:])
    assert len(lab.model.requests) == 2


async def test_a_killed_cli_keeps_the_draft_and_the_next_prompt_reconnects(lab):
    never = slow(lab, "doomed", "unheard")
    lab.model.scripts["one"] = ["reply one"]
    async with running() as app:
        await app.press("n", *"one", "enter", see="reply one")
        await app.press(*"doomed", "enter", *"my draft")
        await app.until(lambda: len(lab.model.requests) == 2)
        os.kill(*pids(lab), signal.SIGKILL)
        await app.see("stopped unexpectedly")
        never.set()
        assert app.draft == "doomed\n\nmy draft"
        lab.model.scripts["my draft"] = ["reconnected"]
        await app.press("enter", see="reconnected")
    assert "reply one" in lab.sent


async def test_a_mention_and_a_folded_paste_reach_the_model_whole(lab, shop):
    lab.put("src/price list.txt", "a secret figure")
    lab.put(".gitignore", "ignored-price\n")
    lab.put("ignored-price", "")
    lab.commit()
    async with running(start_at=shop.id) as app:
        await app.press("r", "up", see="Resume")
        await app.until(lambda: app.draft == "Second prompt")
        await app.press("up", "down", "down", *"@pri", see="price list.txt")
        assert "ignored-price" not in app.screen
        await app.press("tab")
        for pasted in ("kept\r" * 20, "dropped\r" * 20):
            app.app.post_message(events.Paste(pasted))
        await app.press("backspace", *"end", see="[paste 1: 20 lines]end")
        await app.press("enter", see="Done.")
    assert "a secret figure" in lab.sent
    assert "kept\\n" * 20 + "end" in lab.sent


async def test_a_paste_can_be_unfolded_and_edited(shop):
    async with running() as app:
        await app.press("r", see="Resume")
        app.app.post_message(events.Paste("line\n" * 9))
        await app.press("ctrl+t", "backspace", "s")
        await app.until(lambda: app.draft == "line\n" * 8 + "lines")


async def test_new_starts_where_the_person_chooses(lab, shop):
    (here := lab.root / "fresh").mkdir()
    os.chdir(here)
    lab.configure('[run]\nallow = ["Bash"]')
    lab.model.scripts["go"] = [bash("touch made")]
    async with running(start_at=shop.id) as app:
        await app.press("n", see=f"New session in {here}")
        await app.see(f"ctrl+o to start in {lab.project}")
        await app.press("g", "ctrl+o", see=f"New session in {lab.project}")
        await app.send("o", see="Done.")
    assert set(lab.tree()) == {"made"}


async def test_a_run_out_of_sight_rings_and_claude_gets_the_session_to_itself(lab, shop):
    release, rung = slow(lab, "go", bash("touch a"), "finished"), []
    program(lab, "claude", f"ls {lab.folders.claude}/sessions > {lab.root}/open")
    async with running(start_at=shop.id) as app:
        app.app.bell = lambda: rung.append(True)
        await app.press("r", *"go", "enter", see="tab browse")
        await app.press("tab", "j", see="❯ Fork prompt")
        release.set()
        await app.see("Allow once")
        assert len(rung) == 1
        await app.press("p", "1", see="finished")
        await app.settle()
        assert (len(rung), len(pids(lab))) == (1, 1)
        await app.press("R")
        await app.settle()
    assert ".json" not in (lab.root / "open").read_text()


async def test_the_view_follows_a_session_into_each_new_turn_from_its_end(world):
    session = world.session().turn("ONE", "reply one").save()
    async with running() as app:
        await app.see("reply one")
        session.turn("TWO", "reply two").save()
        await app.see("reply two")


async def test_the_mode_changes_in_mid_run_and_background_work_wakes_the_agent(lab):
    os.mkfifo(lab.root / "gate")
    lab.configure('[run]\nallow = ["Bash"]')
    waits = bash(f"cat {lab.root}/gate", run_in_background=True)
    release = slow(lab, "go", waits, lab.write("unasked", "u"), "started")
    async with running() as app:
        await app.press("n", *"go", "enter")
        await app.until(lambda: lab.model.requests)
        await app.press("shift+tab", see="acceptEdits mode")
        await app.until(lambda: not app.browser.jobs.queued)
        release.set()
        await app.see("started", "1 in the background")
        await app.settle()
        steps = [bash("touch woken"), "it ended"]
        lab.model.next_step = lambda _: steps.pop(0)
        (lab.root / "gate").write_text("go")
        await app.see("it ended")
    assert set(lab.tree()) == {"unasked", "woken"}
