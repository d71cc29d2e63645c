"""Answering what a running agent asks."""

import re

from tests.support.driver import running
from tests.support.lab import bash
from turnback.engine.demo.model import tool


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
        await app.press("escape", "u", see="deleted made")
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


async def test_browsing_goes_on_requests_queue_and_quitting_asks(lab, session):
    lab.model.scripts |= {name: [bash(f"touch {name}")] for name in ("left", "right")}
    async with running() as app:
        await app.press("f", "f", *"left", "enter", see="$ touch left")
        await app.press("tab", "tab", "tab", "g", "j", see="❯ ONE")
        await app.press("f", "f", *"right", "enter", see="1 more waiting")
        await app.press("tab", "tab", "q", see="2 runs still going")
        await app.press("enter", "p", "1", see="$ touch right")
        await app.until(lambda: len(app.browser.runs.by_branch) == 1)
        await app.press("q", see="1 run still going")
        await app.pilot.press("1")
        await app.until(lambda: not app.app.is_running or app.app._exit)
    assert set(lab.tree()) == {"a.txt", "left"}
