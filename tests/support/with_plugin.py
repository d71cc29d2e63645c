"""A plain `claude` that stays open with the plugin loaded, driven headless through the SDK."""

import asyncio
import os
from contextlib import asynccontextmanager

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    SystemMessage,
)


class OpenClaude:
    def __init__(self, lab):
        self.lab, self.client, self.session = lab, None, ""
        self.answers, self.questions = [], []  # labels to choose, in order; None dismisses
        self._results, self._statuses = asyncio.Queue(), asyncio.Queue()

    async def type(self, line, *steps):
        """Types a prompt or a command, and returns what it ends with."""
        if steps:
            self.lab.model.scripts[line] = list(steps)
        await self.client.query(line)
        return await self.next_result()

    async def next_result(self):
        result = await asyncio.wait_for(self._results.get(), 60)
        self.session = result.session_id
        return result.result

    async def next_status(self):
        return await asyncio.wait_for(self._statuses.get(), 60)

    async def listen(self):
        async for message in self.client.receive_messages():
            if isinstance(message, ResultMessage):
                self._results.put_nowait(message)
            elif isinstance(message, SystemMessage) and message.subtype == "ui_status":
                self._statuses.put_nowait(message.data.get("text"))

    async def decide(self, tool, given, _):
        if tool != "AskUserQuestion":
            return PermissionResultAllow()
        (asked,) = given["questions"]
        self.questions.append(asked["question"])
        if (answer := self.answers.pop(0)) is None:
            return PermissionResultDeny()
        return PermissionResultAllow(updated_input=given | {"answers": {asked["question"]: answer}})


@asynccontextmanager
async def open_claude(lab, **given):
    claude = OpenClaude(lab)
    options = ClaudeAgentOptions(
        cwd=lab.project,
        setting_sources=["user"],
        permission_mode="acceptEdits",
        enable_file_checkpointing=True,
        can_use_tool=claude.decide,
        **given,
    )
    async with ClaudeSDKClient(options) as claude.client:
        listening = asyncio.create_task(claude.listen())
        try:
            yield claude
        finally:
            listening.cancel()


def fake_claude(lab, version, *, validates=True):
    """Puts a `claude` on the PATH that tells its version, and passes or fails any plugin."""
    (folder := lab.root / "bin").mkdir(exist_ok=True)
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || exit {int(not validates)}\n'
    (folder / "claude").write_text(script)
    (folder / "claude").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{lab.path}"
