"""Sending from the app to a session that is open in the person's own claude."""

import asyncio

import pytest

from tests.support.driver import running
from tests.support.listening import listening
from tests.support.recorded import recorded
from turnback.engine.delivery import progress


@pytest.fixture
def plugin(lab, monkeypatch):
    monkeypatch.setattr("turnback.tui.browser.deliveries._LOOK_EVERY", 0.05)
    monkeypatch.setattr("turnback.storage.claude.listeners._PULSE_LASTS", 600)
    lab.put("a", "one\n")
    lab.commit()
    return listening(lab, recorded(lab, "echo two >> a"))


async def test_a_typed_prompt_waits_can_be_taken_back_and_returns_as_a_draft(plugin, monkeypatch):
    async with running((80, 24)) as app:
        await app.press("r", see="Send to “Work”, in your claude")
        await app.send("/x", see="begins with /")
        await app.until(lambda: app.draft == "/x")
        await app.press("backspace", "backspace")
        await app.send("[b]go", see="waiting for “Work”: [b]go")
        await app.press("r", see="in your claude")
        await app.press("up")
        await app.until(lambda: app.draft == "[b]go" and "waiting for" not in app.screen)
        await app.send(" on", see="waiting for “Work”: [b]go on")
        monkeypatch.setattr(progress, "LONGEST_WAIT", 0)
        await app.see("not delivered to “Work”: [b]go on", "r has the draft")
        await app.press("r", see="in your claude")
        await app.until(lambda: app.draft == "[b]go on" and "not delivered" not in app.screen)
    assert plugin.take() is None


async def test_comments_are_delivered_without_leaving_the_review(lab, plugin):
    await asyncio.to_thread(lab.cli, "comment", "a:2", "Why?")
    async with running((80, 24)) as app:
        await app.press("A", see="✎ Why?")
        await app.press("s", see="To the sessions that wrote the lines")
        await app.press("enter", see="waiting")
        await asyncio.to_thread(plugin.submit, plugin.take())
        await app.see("↳ Done.")
    assert lab.model.requests == []


async def test_an_app_from_an_agents_shell_offers_a_fork_and_says_why(plugin, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", plugin.session)
    async with running() as app:
        await app.press("r", see="Fork this open session")
        assert "from an agent's shell, so it delivers nothing" in app.told
