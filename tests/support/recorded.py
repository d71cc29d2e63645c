"""Turns with snapshots, made without the CLI, for tests that need many and are not about it."""

import asyncio
import json
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.support.transcripts import World
from turnback.engine.recording.recorder import Recorder
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.snapshots.limits import Limits


class _Today(World):
    """Operations are stamped with the real time, so these turns must be too."""

    def uuid(self):
        return str(uuid.uuid4())

    def now(self):
        return datetime.now(UTC).isoformat()


def recorded(lab, *steps, on=None, prompt="Work"):
    """One turn, in a new session or `on` a branch. Returns the branch's id.

    Each step is one shell call: a command, or a function that is given the directory.
    """
    session = _session(lab, on)
    recorder, name = Recorder(lab.folders, Limits(), session.cwd), str(uuid.uuid4())

    def hook(event, **fields):
        given = {"hook_event_name": event, "prompt_id": name, "cwd": session.cwd}
        assert recorder.record(given | fields) is None

    session.user(prompt, promptId=name)
    hook("UserPromptSubmit")
    for step in steps:
        call = session.call("Bash", command=step if isinstance(step, str) else "work")
        tool = {"tool_name": "Bash", "tool_use_id": call["message"]["content"][0]["id"]}
        hook("PreToolUse", **tool)
        if isinstance(step, str):
            subprocess.run(step, shell=True, check=True, cwd=session.cwd)
        else:
            step(Path(session.cwd))
        hook("PostToolUse", **tool)
        session.result(call)
    session.reply("Done.")
    hook("Stop")
    session.path.parent.mkdir(parents=True, exist_ok=True)
    with session.path.open("ab") as file:
        file.write(session.data())
    return session.id


def _session(lab, name):
    world = _Today(lab.folders.claude, lab.project)
    if name is None:
        return world.session()
    catalog = Catalog()
    asyncio.run(catalog.refresh())
    branch = catalog.find(name)
    session = world.session(branch.cwd)
    session.id, session.path = name, session.path.with_stem(name)
    if branch.file:
        session.path = Path(branch.file)
        records = map(json.loads, session.path.read_text().splitlines())
        session.tip = [record["uuid"] for record in records if "parentUuid" in record][-1]
    return session
