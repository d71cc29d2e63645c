"""A picture of each screen. `make test PYTEST=--snapshot-update` accepts a change."""

import os

import pytest

from tests.support.driver import Driver
from tests.support.lab import bash
from tests.support.transcripts import START, World
from turnback.engine.recording.first_run import note_welcomed
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback

WIDE, SMALL = (160, 30), (80, 24)
BEFORE = (
    "def total(items, discount):\n"
    "    amount = sum(items) - discount\n    return amount - discount\n"
)
ANALYSIS = "The discount is applied **twice**:\n\n```python\nreturn amount - discount\n```"


@pytest.fixture
def shop(lab):
    lab.project = lab.home / "shop"
    pricing = str(
        lab.put("pricing.py", BEFORE.replace("return amount - discount", "return amount"))
    )
    os.chdir(lab.project)
    world = World(lab.folders.claude, lab.project)
    stopped = world.session("/work/网站")
    stopped.user("迁移测试 to pytest 🎉")
    stopped.add("attachment", attachment={"type": "max_turns_reached", "maxTurns": 2})
    stopped.save()
    root = world.session().turn("Find the pricing bug", ANALYSIS).save()
    for prompt, new in (
        ("Round it too", "return round(amount, 2)"),
        ("Try the quick patch", "return amount"),
    ):
        fork = root.offline_fork()
        fork.checkpoint(fork.user(prompt), {"pricing.py": BEFORE})
        fork.tool("Edit", file_path=pricing, old_string="return amount - discount", new_string=new)
        fork.reply("One line changed.")
        fork.save()


@pytest.fixture
def picture(lab, snap_compare):
    def take(size, *steps):
        """Each step is some keys, and what the screen then shows."""

        async def play(pilot):
            driver = Driver(pilot)
            await driver.until(
                lambda: driver.browser.panes.turns.summaries or "No Claude" in driver.screen
            )
            for keys, shown in steps:
                await driver.press(*keys, see=shown)
            await driver.until(lambda: driver.browser.panes.recording_problem)
            if not driver.browser.runs.by_branch:
                await driver.until(
                    lambda: all(
                        w.is_finished or w.group in ("follow", "action") for w in pilot.app.workers
                    )
                )

        note_welcomed(lab.folders)
        return snap_compare(
            Turnback(Catalog(), clock=lambda: START + 7300), terminal_size=size, run_before=play
        )

    return take


COMPARE = (["equals_sign", "m", "k", "equals_sign", "c"], "One line changed")
SCREENS = {
    "browser": (WIDE,),
    "browser_small": (SMALL, ("kk", "twice")),
    "browser_200": ((200, 24),),
    "changes_small": (SMALL, ("d", "hunk 1 of 1")),
    "timeline_small": (SMALL, (["k", "k", "k"], "Timeline · shop"), (["tab"], "w rewind all")),
    "composer": (SMALL, (["f", "f", *"Try it"], "Fork after")),
    "rewind": (WIDE, ("w", "- now")),
    "rewind_small": (SMALL, ("w", "- now")),
    "compare_conversation": (WIDE, COMPARE),
    "compare_files": (WIDE, COMPARE, ("3", "round(amount")),
    "compare_files_small": (SMALL, COMPARE, ("3", "round(amount")),
    "ranking": (WIDE, (["equals_sign", "r"], "1 tool call")),
    "ranking_small": (SMALL, COMPARE, ("1", "1 tool call")),
    "ranking_command": (SMALL, COMPARE, ("t", "Command to rank")),
    "search": (SMALL, (["/", *"pricing"], "3 hits")),
    "help": (SMALL, ("?", "Type what you want")),
    "more": (SMALL, ("m", "Rename")),
    "handoff": (SMALL, ("kk", "twice"), ("m", "Rename"), ("h", "Open tasks")),
}


@pytest.mark.parametrize("name", SCREENS)
def test_screen(shop, picture, name):
    assert picture(*SCREENS[name])


def test_welcome(picture):
    assert picture(SMALL)


def test_light_theme(lab, shop, picture):
    lab.configure('theme = "turnback-light"')
    assert picture(WIDE)


def test_no_color(shop, picture):
    os.environ["NO_COLOR"] = "1"
    assert picture(WIDE)


def test_permission_request(lab, shop, picture):
    lab.model.scripts["Test it"] = [["I'll run the tests.", bash("make test")]]
    assert picture(SMALL, (["r", *"Test it", "enter"], "Allow once"), ((), "❯ Test it"))
