"""Runs the demo from an installed turnback: the real CLI, the worktree guard and the app."""

import asyncio

from turnback.engine.demo.build import demo_world, record_sessions
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback
from turnback.tui.commands.group import turnback


async def open_the_app() -> None:
    await record_sessions(print)
    app = Turnback(Catalog(), demo=True)
    async with app.run_test() as pilot, asyncio.timeout(60):
        while app.browser.panes.transcript.page is None:
            await pilot.pause()
        assert len(app.browser.catalog.branches) == 10


with demo_world():
    asyncio.run(open_the_app())
    turnback(["tree"])
