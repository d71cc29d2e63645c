"""The sessions that wait for the person, or finished unread."""

import pytest

from tests.support.driver import running
from tests.support.interfering import open_in_claude


@pytest.fixture
def sent(monkeypatch):
    """All that the app writes to its terminal."""
    written = []
    monkeypatch.setattr(
        "textual.drivers.headless_driver.HeadlessDriver.write", lambda _, text: written.append(text)
    )
    return written


async def test_a_session_that_waits_elsewhere_stands_at_the_top(lab, world, shop, sent):
    asking = world.session("/work/api")
    asking.user("Ship \x1b]0;it\x07")
    asking.call("Bash", command="git push", description="Publish")
    asking.save()
    async with running((100, 24), clock=lambda: world.clock + 300) as app:
        await app.press("p", see="No session needs you")
        since = {"statusUpdatedAt": world.clock * 1000, "waitingFor": "permission prompt"}
        open_in_claude(lab, asking.id, "/work/api", "waiting", **since)
        await app.browser.context.rescan()
        await app.see("needs permission: git push")
        assert app.screen.startswith(" ◉  5m api · Ship")
        await app.press("p", see="git push\nAnswer in the program that runs it")
        assert app.branch.id == asking.id
        await app.see("▾ Bash Publish", "1 · waiting")
        assert "not recorded" not in app.screen
        open_in_claude(lab, asking.id, "/work/api", "busy")
        await app.browser.context.rescan()
        await app.until(lambda: "needs permission" not in app.screen)
    (notification,) = [text for text in sent if text.startswith("\x1b]9;")]
    assert notification[4:-2].isprintable()
    assert "git push" in notification


async def test_the_strip_has_a_long_command_and_a_question_whole(lab, world, shop):
    long, asking = world.session(), world.session()
    long.user("Clean")
    long.call("Bash", command=f"rm -rf {'build/cache ' * 8}\necho [b]end")
    asking.user("Store")
    options = [{"label": "Postgres", "description": "Robust"}, {"label": "SQLite"}]
    asking.call("AskUserQuestion", questions=[{"question": "Which one?", "options": options}])
    long.save(), asking.save()
    open_in_claude(lab, long.id, lab.project, "waiting", waitingFor="permission prompt")
    async with running((80, 24), start_at=shop.id) as app:
        await app.see("Clean needs permission:", "␊echo [b]end")
        assert app.screen.count("build/cache") == 8
        open_in_claude(lab, asking.id, lab.project, "waiting", waitingFor="input needed")
        await app.browser.context.rescan()
        await app.see("Which one? (Postgres / SQLite)")
        await app.press("p", see="1. Postgres: Robust")
        assert '"label"' not in app.screen


async def test_a_finished_session_is_news_until_it_is_read(lab, world, shop):
    def finish(prompt, entrypoint):
        session = world.session()
        session.user(prompt, entrypoint=entrypoint)
        session.reply("Done.")
        return session.save()

    finish("Before the first start", "sdk-py")
    async with running(start_at=shop.id, clock=lambda: world.clock) as app:
        await app.settle()
    headless, _, still_open = (
        finish("Headless", "sdk-cli"),
        finish("Closed", "cli"),
        finish("Open", "cli"),
    )
    open_in_claude(lab, still_open.id, lab.project, "shell")
    for unread, title in (([headless.id, still_open.id], "Headless"), ([still_open.id], "Open")):
        async with running(start_at=shop.id, clock=lambda: world.clock) as app:
            await app.see("finished")
            assert [need.branch.id for need in app.browser.context.needs] == unread
            await app.press("p", see=f"❯ {title}")
            await app.until(lambda: len(app.browser.context.needs) == len(unread) - 1)  # noqa: B023
            await app.settle()
    finish("One more", "sdk-ts")
    async with running(start_at=shop.id, clock=lambda: world.clock) as app:
        await app.see("One more finished")
        await app.do("all_read")
        await app.until(lambda: "One more finished" not in app.screen)


async def test_a_new_session_never_arrives_unnoticed(world):
    for number in range(30):
        world.session().turn(f"Task {number}.").save()
    async with running((80, 24)) as app:
        await app.settle()
        world.session().turn("First arrival").save()
        await app.browser.context.rescan()
        await app.see("● First arrival")
        await app.press("G", see="❯ Task 0.")
        world.session().turn("Second arrival").save()
        await app.browser.context.rescan()
        await app.see("1 new out of view")
        await app.press("g", see="● Second arrival")
        assert "out of view" not in app.screen
