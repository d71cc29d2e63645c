"""Reading a turn."""

import asyncio

from tests.support.driver import running
from tests.support.lab import bash
from turnback.engine.demo.model import tool


async def test_reading_goes_on_into_the_next_turn_and_folds_open(shop):
    async with running(start_at=shop.id) as app:
        await app.press("K", see="A bold <tag> reply")
        await app.press("h", "G", "j", see="make all")
        assert "hidden output" not in app.screen
        assert "private thought" not in app.screen
        await app.press("]", "enter", see="private thought")
        await app.press("]", "enter", see="hidden output")


async def test_a_subagent_opens_in_place(world):
    s = world.session()
    s.user("Delegate")
    call = s.call("Task", prompt="Look around", description="Look")
    s.records += [
        r | {"isSidechain": True} for r in world.session().turn("Look around", "Found it").records
    ]
    s.result(call)
    s.save()
    async with running() as app:
        await app.press("h", "]", "enter", see="│ Found it")
        await app.press("enter", "/", "ctrl+t", *"found it", see="1 hit")
        await app.press("enter", see="│ Found it")


async def test_a_workflow_opens_on_each_of_its_agents(lab):
    lab.model.scripts |= {"NORTH": ["Saw a petrel"], "SOUTH": ["Saw a puffin"]}
    script = "export const meta = {name: 'a', description: 'Watch birds'}\n"
    script += "await agent('NORTH')\nawait agent('SOUTH')\n"
    wait = bash(f"until ls {lab.folders.projects}/*/*/workflows/*.json; do sleep .05; done")
    steps = tool("Workflow", script=script), wait
    await asyncio.to_thread(lab.sdk, "ONE", *steps, allowed_tools=["Bash", "Workflow"])
    async with running((110, 40)) as app:
        await app.see("▸ Workflow Watch birds")
        await app.press("/", "ctrl+t", *"puffin", see="1 hit")
        await app.press("enter", see="Sessions")
        await app.see("│ Saw a petrel", "│ Saw a puffin")


async def test_the_line_being_read_stays_in_view_when_the_pane_narrows(world):
    s = world.session()
    s.user("Go")
    s.reply("long " * 2000)
    s.tool("Bash", "ok", command="make " + "all " * 30)
    s.reply("\n\n".join(["the needle", *["short"] * 200]))
    s.save()
    async with running((80, 24)) as app:
        await app.press("/", *"needle", "enter", see="match 1 of 1")
        await app.press("escape", see="1 hit")
        await app.press("escape", "escape", see="Sessions")
        await app.settle()
        assert "the needle" in app.screen


async def test_a_long_line_of_wide_characters_in_an_edit_is_shown_whole(lab, world):
    s = world.session()
    s.user("Translate")
    s.tool("Write", file_path=str(lab.project / "zh.txt"), content="字" * 70 + "终")
    s.save()
    async with running((80, 24)) as app:
        await app.see("终")
        assert app.screen.count("字") == 70
