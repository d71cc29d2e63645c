"""Turns recorded through the real recorder, with a generated transcript and no CLI."""

import os

from turnback.engine.recording.recorder import Recorder
from turnback.storage.snapshots.limits import Limits


def record(lab, prompt_id, *calls, project=None, days_ago=0):
    """Each call is a function that changes files, as a shell command would."""
    recorder = Recorder(lab.folders, Limits())

    def fire(name, **more):
        event = {"hook_event_name": name, "prompt_id": prompt_id, **more}
        assert recorder.record(event | {"cwd": str(project or lab.project)}) is None

    fire("UserPromptSubmit")
    for number, work in enumerate(calls):
        call = {"tool_name": "Bash", "tool_use_id": f"call{number}"}
        fire("PreToolUse", **call)
        work()
        fire("PostToolUse", **call)
    fire("Stop")
    log = lab.folders.data / "turns" / f"{prompt_id}.jsonl"
    if days_ago:
        os.utime(log, (then := log.stat().st_mtime - days_ago * 86400, then))
    return log


def session_of(world, prompt_id):
    session = world.session()
    session.user("Work", promptId=prompt_id)
    return session.save().id
