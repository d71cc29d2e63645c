"""Delivery through the real CLI and its plugin. PYTEST_CLAUDE names another CLI."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from tests.support.lab import bash
from tests.support.with_plugin import open_claude
from turnback.engine.delivery.posting import post
from turnback.engine.plugin.installing import install_plugin
from turnback.engine.recording.install_hooks import install_hooks
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.listeners import listeners

CLI = os.environ.get("PYTEST_CLAUDE")


async def send(lab, session, *prompts):
    """As under `r`, once the plugin listens."""
    async with asyncio.timeout(60):
        while not await asyncio.to_thread(listeners, lab.folders):
            pass
    catalog = Catalog()
    await catalog.refresh()
    for prompt in prompts:
        post(lab.folders, catalog.find(session), prompt)


def prompts_sent(lab):
    """The person's words in the model's latest request, in order."""
    said = [m["content"] for m in lab.model.requests[-1]["messages"] if m["role"] == "user"]
    blocks = [b for one in said for b in ([{"text": one}] if isinstance(one, str) else one)]
    return [b["text"] for b in blocks if "text" in b and not b["text"].startswith("<")]


async def test_prompts_and_comments_arrive_once_and_in_order_also_after_a_clear(lab):
    async def cli(*words):
        return await asyncio.to_thread(lab.cli, *words)

    lab.put("a", "1\n")
    lab.commit()
    install_hooks(lab.folders)
    install_plugin(lab.folders)
    lab.model.scripts["Add a zebra"] = [bash("echo zebra >> a; sleep 0.6"), "Added."]  # over a tick
    lab.model.scripts["Why that?"] = ["It has stripes."]
    async with open_claude(lab, cli_path=CLI) as claude:
        await claude.type("Begin", "Begun.")
        session = claude.session
        await send(lab, session, "Add a zebra", "!touch b")
        assert [await claude.next_result() for _ in range(2)] == ["Added.", "Done."]
        await cli("comment", "a:2", "Why that?")
        command = [Path(sys.executable).with_name("turnback"), "comment", "--send"]
        assert b"1 sent, delivered" in await asyncio.to_thread(subprocess.check_output, command)
        assert await claude.next_result() == "It has stripes."
        *typed, comments = prompts_sent(lab)
        assert typed == ["Begin", "Add a zebra", "!touch b"]
        assert comments.endswith("a:2\n```\nzebra\n```\nWhy that?")

        await claude.type("/clear")
        await claude.type("Anew", "Yes.")
        await send(lab, claude.session, "After it")
        await claude.next_result()
        assert prompts_sent(lab) == ["Anew", "After it"]

    assert not (lab.project / "b").exists()
    assert len(lab.model.requests) == 7
    assert await asyncio.to_thread(lab.history, session, "sender") == ["person"] * 4
    review = await cli("review")
    assert review["files"][0]["hunks"][0]["authors"] == [{"by": "agent", "id": session, "turn": 2}]
    assert [(c["state"], c["reply"]) for c in review["comments"]] == [
        ("answered", "It has stripes.")
    ]
    assert "Add a zebra" in await asyncio.to_thread(lab.plain, "blame", "a")
    assert "Add a zebra" in await asyncio.to_thread(lab.plain, "search", "zebra")


def test_in_turnbacks_own_run_the_plugin_does_not_listen(lab):
    install_plugin(lab.folders)
    lab.run("Work", bash("true"), "Done.")
    assert not (lab.folders.data / "outbox").exists()
