"""Each step of the README's "The first minute", in the demo."""

from pathlib import Path

from tests.support.driver import running
from tests.support.lab import git
from turnback.engine.demo.build import demo_world, record_sessions
from turnback.engine.recording.install_hooks import hook_status

DOLLARS, CODE_ROW = 'f"${amount:,.0f}"', 'row("Code", code)'


async def test_the_first_minute_can_be_walked_in_the_demo(lab):
    config = lab.home / ".gitconfig"
    config.write_text(mine := "[user]\nname = Pat\nemail = pat@example.invalid\n")
    with demo_world():
        shop = Path.cwd()
        await record_sessions(lambda prompt: None)
        async with running(first_run=True, demo=True) as app:
            await turn_recording_on(app)
            await look(app)
            await undo(app, shop)
            await review_and_commit(app, shop)
            await see_who_needs_you(app)
            await app.press("question_mark", *"all", "space", *"projects", "enter")
            await app.see("Sessions: in recipes")
    assert config.read_text() == mine
    assert not (lab.folders.claude / "settings.json").exists()


async def turn_recording_on(app):
    await app.see("Demo: the model is scripted")
    await app.press("exclamation_mark", see="Recording is on")
    assert hook_status(app.browser.catalog.folders).current


async def look(app):
    await app.see("Sessions: in shop", "3 Show the code", "M receipt.py")
    assert app.branch.title == "Find the pricing bug"
    await app.press("down", see="❯ Add a test for VIP")
    await app.press("up", see="❯ Show the code on the receipt")
    await app.press("tab", "up", see="A docs/changes.md")
    await app.press("down", see="A docs/sample.txt")
    await app.press("shift+tab", "up", see="Timeline · shop")
    await app.see("Add logging · 1")
    await app.press("down", see="Turns ·")
    await app.press("full_stop", see="▾ blog")
    await app.see("▾ recipes")


async def undo(app, shop):
    written = (shop / "receipt.py").read_text()
    await app.press("u", see="turn 3 · undone")
    await app.settle()
    assert git(shop, "status", "--short", "receipt.py", "docs/sample.txt") == ""
    await app.press("U", see="Redid turn 3")
    await app.settle()
    assert (shop / "receipt.py").read_text() == written
    assert (shop / "docs/sample.txt").exists()


async def review_and_commit(app, shop):
    await app.press("A", see="0 of 9 kept")
    await app.see("○ Find the pricing bug · 2")
    await app.press("space", see="1 of 9 kept")
    await app.press("c", see="Comment on")
    await app.send("Why", see="✎ Why")
    await app.press("J", "J", "J", "J", see=DOLLARS)
    await app.press("x", see="1 of 8 kept")
    await app.until(lambda: DOLLARS not in app.screen)
    assert DOLLARS not in (shop / "receipt.py").read_text()
    await app.press("g", "space", see="2 of 8 kept")
    await app.press("C", see="Commit what is kept")
    await app.press("enter", see="Committed")
    await app.see("0 of 6 kept")

    assert git(shop, "log", "--format=%an").splitlines() == ["turnback demo"] * 2
    assert git(shop, "show", "--name-only", "--format=").split() == ["README.md", "receipt.py"]
    committed = git(shop, "show", "HEAD:receipt.py")
    assert CODE_ROW in committed and DOLLARS not in committed and "VIP" not in committed
    assert git(shop, "diff", "--cached") == ""
    assert git(shop, "diff", "--name-only").split() == ["pricing.py", "receipt.py"]
    await app.press("escape", see="Sessions")
    await app.settle()


async def see_who_needs_you(app):
    for visited, title in enumerate(["Tidy the slugs", "Get me back to a clean state"]):
        await app.see(f"{title} finished")
        assert f"{title} finished" in app.screen.splitlines()[1]
        await app.press("p")
        await app.until(lambda left=1 - visited: len(app.browser.context.needs) == left)
        assert app.branch.title == title
    await app.press("p", see="No session needs you")
