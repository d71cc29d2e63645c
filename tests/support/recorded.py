"""Turns with snapshots, made without the CLI, for tests that need many and are not about it."""

import asyncio
import json
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tests.support.transcripts import World
from turnback.engine.recording.recorder import Recorder
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.config import load_config


class _Today(World):
    """Operations are stamped with the real time, so these turns must be too."""

    def uuid(self):
        return str(uuid.uuid4())

    def now(self):
        return datetime.now(UTC).isoformat()


class Slow(NamedTuple):
    """A step that is said to have taken five seconds."""

    step: object


def recorded(lab, *steps, on=None, prompt="Work", reply="Done."):
    """One turn, in a new session or `on` a branch. Returns the branch's id.

    Each step is one call: a shell command, a function that is given the directory, or what
    `bash`, `lab.read`, `lab.write` or `lab.edit` returns. Claude's checkpoints are not made, and
    no guard keeps a fork in its worktree.
    """
    session, limits = _session(lab, on), load_config(lab.folders.config)[0].snapshots.limits
    recorder, name = Recorder(lab.folders, limits, session.cwd), str(uuid.uuid4())

    def hook(event, **fields):
        given = {"hook_event_name": event, "prompt_id": name, "cwd": session.cwd}
        assert recorder.record(given | fields) is None

    session.user(prompt, promptId=name)
    hook("UserPromptSubmit")
    for step in steps:
        step, took = (step.step, 5000) if isinstance(step, Slow) else (step, 900)
        kind, given = _as_call(step)
        call = session.call(kind, **given)
        call_id = call["message"]["content"][0]["id"]
        tool = {"tool_name": kind, "tool_input": given, "tool_use_id": call_id}
        hook("PreToolUse", **tool)
        if callable(step):
            step(Path(session.cwd))
        else:
            _TOOLS[kind](session.cwd, **given)
        hook("PostToolUse", **tool, duration_ms=took)
        session.result(call)
    session.reply(reply)
    hook("Stop")
    session.path.parent.mkdir(parents=True, exist_ok=True)
    with session.path.open("ab") as file:
        file.write(session.data())
    return session.id


def recorded_fork(lab, parent, *steps, prompt="Work", flags=()):
    """A fork with one such turn. Returns what `turnback fork` said of it."""
    fork = lab.cli("fork", parent, *flags)
    recorded(lab, *steps, on=fork["id"], prompt=prompt)
    return fork


def _as_call(step):
    if isinstance(step, dict):
        return step["name"], step["input"]
    return "Bash", {"command": "work" if callable(step) else step}


def _bash(cwd, command):
    subprocess.run(command, shell=True, check=True, cwd=cwd)


def _read(cwd, file_path):
    return Path(cwd, file_path).read_bytes().decode()


def _write(cwd, file_path, content):
    path = Path(cwd, file_path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def _edit(cwd, file_path, old_string, new_string):
    text = _read(cwd, file_path)
    assert text.count(old_string) == 1, "Claude would refuse this edit."
    _write(cwd, file_path, text.replace(old_string, new_string))


_TOOLS = {"Bash": _bash, "Read": _read, "Write": _write, "Edit": _edit}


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
