"""Runs the demo from an installed turnback: the real CLI, worktree guard, app and plugin."""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from turnback.engine.demo.build import demo_world, record_sessions
from turnback.engine.plugin.installing import install_plugin, plugin_folder
from turnback.engine.sessions.catalog import Catalog
from turnback.tui.app import Turnback
from turnback.tui.commands.group import turnback


async def open_the_app() -> None:
    await record_sessions(print)
    app = Turnback(Catalog(), demo=True)
    async with app.run_test() as pilot, asyncio.timeout(60):
        while app.browser.panes.transcript.page is None:
            await pilot.pause()
        assert len(app.browser.catalog.branches) == 12


async def type_the_plugins_command() -> None:
    install_plugin(folders := Catalog().folders)
    assert (plugin_folder(folders) / "skills/commit-mine/SKILL.md").exists()
    options = ClaudeAgentOptions(setting_sources=["user"])
    messages = [message async for message in query(prompt="/turnback undo", options=options)]
    (said,) = (message.result for message in messages if isinstance(message, ResultMessage))
    assert "nothing to undo" in (said or ""), said


with demo_world():
    asyncio.run(open_the_app())
    asyncio.run(type_the_plugins_command())
    turnback(["tree"])
