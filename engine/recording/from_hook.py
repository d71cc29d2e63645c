"""What the hook process does with the event that Claude sends it."""

import json
import os
import sys
from pathlib import Path

from turnback.engine.guard import Guard
from turnback.engine.recording.prompt_hook import news_for
from turnback.engine.recording.recorder import Recorder, log_problem
from turnback.engine.recording.upkeep_trigger import start_upkeep_if_due
from turnback.storage.files import decode_saved
from turnback.storage.folders import Folders, claude_folder
from turnback.storage.snapshots.limits import Limits


def _limits(folders: Folders) -> Limits:
    path = folders.config / "config.toml"
    if not path.is_file() or "snapshots" not in decode_saved(path.read_bytes()):
        return Limits()
    from turnback.storage.config import load_config  # costs as much as a whole snapshot

    return load_config(folders.config)[0].snapshots.limits


def record_from_stdin(cache: str, data: str, config: str) -> None:
    folders = Folders(claude_folder(), Path(cache), Path(data), Path(config))
    try:
        event = json.loads(sys.stdin.buffer.read())
        if event.get("session_id") != os.environ.get("TURNBACK_RECORDS_SESSION", "none"):
            directory = os.environ.get("CLAUDE_PROJECT_DIR")
            recorder = Recorder(folders, _limits(folders), directory, Guard.from_environment())
            recorder.record(event)
            start_upkeep_if_due(folders, event)
            if event.get("hook_event_name") == "UserPromptSubmit" and recorder.root:
                news = news_for(folders, recorder.root, event)
                os.write(sys.stdout.fileno(), news.encode(errors="replace"))
    except Exception as error:
        log_problem(folders, error)
