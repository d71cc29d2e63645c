"""The plugin in the app: its offer, its warning, and starting in the review."""

import asyncio

from tests.support.driver import Driver, running
from tests.support.recorded import recorded
from tests.support.with_plugin import fake_claude
from turnback.engine.plugin.installing import plugin_status
from turnback.engine.plugin.offering import is_plugin_to_be_offered
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback


def test_the_offer_waits_for_a_claude_that_is_new_enough(lab):
    fake_claude(lab, "2.1.294")
    assert not is_plugin_to_be_offered(lab.folders, is_first_run=True)
    fake_claude(lab, "2.2.0")
    assert is_plugin_to_be_offered(lab.folders, is_first_run=False)


async def test_someone_past_the_first_run_is_offered_it_once_and_told_when_it_stops(lab, shop):
    fake_claude(lab, "2.2.0")
    async with running((80, 24)) as app:
        await app.see("Install it", "Not now")
        await app.press("up", "enter", see="has /turnback undo")
        assert plugin_status(lab.folders).current
    fake_claude(lab, "2.3.0", validates=False)
    async with running() as app:
        await app.see("/turnback has stopped working")
        await app.do("plugin", see="Remove it")
        await app.press("enter", see="The plugin is removed")
    assert not plugin_status(lab.folders).installed
    assert not is_plugin_to_be_offered(lab.folders, is_first_run=False)


async def test_it_can_start_in_the_review_and_ends_when_that_is_closed(lab):
    lab.commit()
    await asyncio.to_thread(recorded, lab, "echo a new line > a")
    async with Turnback(Catalog(), reviews=str(lab.project)).run_test() as pilot:
        app = Driver(pilot)
        await app.see("a new line", "keep")
        await pilot.press("escape")
        await app.until(lambda: app.app.return_code == 0)
