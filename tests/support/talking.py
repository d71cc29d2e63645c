"""A held conversation through the real CLI, driven as the app drives it."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from turnback.engine.agent.contract import Unattended
from turnback.engine.runs.conversation import Conversation
from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.runs.resume import new_run, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.processes import live_processes


class Talk:
    def __init__(self, lab):
        lab.configure('[run]\npermission_mode = "acceptEdits"\nallow = ["Bash"]')
        self.lab, self.catalog, self.id = lab, Catalog(), ""
        self.wakes = asyncio.Queue()
        self.conversation = Conversation(self.catalog, self.wakes.put_nowait)

    async def say(self, prompt, *steps, stop=None, **settings):
        self.lab.model.scripts[prompt] = list(steps)
        chosen = replace(settings_for(self.catalog, self.id), **settings)
        if self.id:
            spec = await resumed_run(self.catalog, self.catalog.find(self.id), prompt, chosen)
        else:
            spec = new_run(str(self.lab.project), prompt, chosen)
        return await self.send(spec, stop)

    async def send(self, spec, stop=None):
        result = await self.conversation.send(spec, Unattended(), stop or asyncio.Event())
        self.id = result.id
        return result

    async def cli(self, *arguments, **more):
        return await asyncio.to_thread(self.lab.cli, *arguments, **more)

    async def elsewhere(self, *arguments):
        """A command in a process of its own."""
        command = [Path(sys.executable).with_name("turnback"), *arguments]
        await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)

    @property
    def pids(self):
        return [process.pid for process in live_processes(self.lab.folders.claude)]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def talking(lab):
    talk = Talk(lab)
    try:
        yield talk
    finally:
        await talk.conversation.close()
