"""Which turn broke it, in the app."""

import asyncio
import os

import pytest

from tests.support.driver import running
from tests.support.recorded import recorded
from turnback.tui.browser.actions.bisecting import bisect_project


@pytest.fixture
def broken(lab):
    lab.put("app", "fine\n")
    session = recorded(lab, "touch a", prompt="First")
    recorded(lab, "touch b", "echo BUG > app", "touch c", on=session, prompt="Second")
    return recorded(lab, "touch d", on=session, prompt="Third")


def marks(app):
    turns = app.browser.panes.turns
    return "".join(turns.draw(index, 60).plain.split()[1][0] for index in range(turns.count))


async def test_it_ends_on_the_steps_diff_and_one_key_takes_it_out(lab, broken):
    async with running((80, 24)) as app:
        await app.do("bisect", see="Which turn broke it?")
        await app.send("grep fine app || ! echo NOT FINE", see="Step 2 of turn 2 broke it.")
        await app.see("+ BUG", "Today's files pass without it.")
        assert marks(app) == "✓✗✗"
        await app.press("tab", see="✗ step 2 of turn 2")
        await app.press("u", see="Undid step 2 of turn 2: restored app")
        assert (lab.text("app"), set(lab.tree())) == ("fine\n", {"app", *"abcd"})
        await app.settle()
        await app.do("bisect", see="grep fine app")


async def test_it_marks_turns_as_it_goes_and_can_be_cancelled(lab, broken):
    pid = lab.root / "pid"
    async with running() as app:
        await app.do("bisect", see="Which turn broke it?")
        await app.send(f"test -e d && exit 1; test -e a || exit 0; echo $$ > {pid}; exec sleep 99")
        await app.see("Check 3 of ~", "esc cancels")
        await app.until(lambda: pid.exists() and pid.read_text())
        assert marks(app) == "…S✗"
        await app.press("escape", see="The bisect was cancelled.")
        await app.settle()
        assert marks(app) == "FS✗"
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


async def test_a_start_that_fails_can_be_moved(lab, broken):
    await asyncio.to_thread(recorded, lab, "rm a", on=broken)
    async with running() as app:
        await app.do("bisect", see="Which turn broke it?")
        await app.send("test -e a", see="already fails at the start of turn 1")
        await app.press("u", "enter", see="After which turn did it pass?")
        await app.send("1", see="Step 1 of turn 4 broke it.")


@pytest.mark.parametrize(
    "keys, said, left",
    [
        ("u", "restored app", {"app", "mine", *"abcde"}),
        ("w", "Rewind the project", {"app", "mine", "a"}),
    ],
)
async def test_a_projects_bisect_undoes_the_step_or_goes_back(lab, broken, keys, said, left):
    await asyncio.to_thread(recorded, lab, "touch e", prompt="Another session")
    lab.put("mine", "stays")
    async with running((80, 24)) as app:
        context = app.browser.context
        context.background(lambda: bisect_project(context, str(lab.project)), "action")
        await app.see("through all sessions")
        await app.send("grep fine app", see="Step 2 of turn 2 of “First” broke it.")
        await app.see("undo this step", "rewind project")
        await app.press(keys, see=said)
        if keys == "w":
            await app.press("enter", see="brings it back")
        assert (lab.text("app"), set(lab.tree())) == ("fine\n", left)
