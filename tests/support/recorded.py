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


class Stopped(NamedTuple):
    """A step that never returns, so that no hook ends it or its turn.

    `result` holds the fields of the record that Claude then writes. After a kill there is none.
    """

    step: object
    result: dict | None = None


class Meanwhile(NamedTuple):
    """What happens between two calls, such as another session's turn."""

    happen: object


INTERRUPTED = {"toolDenialKind": "user-rejected"}
DENIED = {"toolDenialKind": "user-rejected", "toolDenialBeforeRun": True}


def recorded(lab, *steps, on=None, prompt="Work", reply="Done.", mode="default"):
    """One turn, in a new session or `on` a branch. Returns the branch's id.

    Each step is one call: a shell command, a function that is given the directory, or what
    `bash`, `lab.read`, `lab.write` or `lab.edit` returns. Claude's checkpoints are not made, and
    no guard keeps a fork in its worktree.
    """
    session, limits = _session(lab, on), load_config(lab.folders.config)[0].snapshots.limits
    recorder, name = Recorder(lab.folders, limits, session.cwd), str(uuid.uuid4())

    def hook(event, **fields):
        given = {"hook_event_name": event, "prompt_id": name, "cwd": session.cwd}
        given["permission_mode"] = mode
        assert recorder.record(given | {"session_id": session.id} | fields) is None

    session.user(prompt, promptId=name)
    hook("UserPromptSubmit")
    for step in steps:
        if isinstance(step, Meanwhile):
            step.happen()
        else:
            _call(session, hook, step)
    if not (steps and isinstance(steps[-1], Stopped)):
        session.reply(reply)
        hook("Stop")
    session.path.parent.mkdir(parents=True, exist_ok=True)
    with session.path.open("ab") as file:
        file.write(session.data())
    return session.id


def _call(session, hook, how):
    step = how.step if isinstance(how, Slow | Stopped) else how
    kind, given = _as_call(step)
    call = session.call(kind, **given)
    call_id = call["message"]["content"][0]["id"]
    tool = {"tool_name": kind, "tool_input": given, "tool_use_id": call_id}
    hook("PreToolUse", **tool)
    if callable(step):
        step(Path(session.cwd))
    else:
        _TOOLS[kind](session.cwd, **given)
    if not isinstance(how, Stopped):
        hook("PostToolUse", **tool, duration_ms=5000 if isinstance(how, Slow) else 900)
        session.result(call)
    elif how.result is not None:
        session.result(call, "The user doesn't want to proceed.", error=True, **how.result)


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
