"""What the hook process does with the event that Claude sends it."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnback.engine.guard import Guard
from turnback.engine.recording.configured import configured_recorder
from turnback.engine.recording.mask_refusal import refusal_of_mask
from turnback.engine.recording.problems import log_problem
from turnback.engine.recording.recorder import Recorder
from turnback.engine.recording.upkeep_trigger import start_upkeep_if_due
from turnback.storage.files import is_plain_name, write_private
from turnback.storage.folders import Folders, claude_folder
from turnback.storage.workspace.directory import Workspace


def record_from_stdin(cache: str, data: str, config: str) -> None:
    """Handles the hook event that Claude sends on stdin, and prints the answer for Claude.

    A session that turnback runs itself is skipped, since it is recorded in that process. Errors
    only go to the log, because a failing hook would block the agent.
    """
    folders = Folders(claude_folder(), Path(cache), Path(data), Path(config))
    try:
        event = json.loads(sys.stdin.buffer.read())
        if event.get("session_id") != os.environ.get("TURNBACK_RECORDS_SESSION", "none"):
            os.write(sys.stdout.fileno(), _handle(folders, event).encode(errors="replace"))
    except Exception as error:
        log_problem(folders, error)


def _handle(folders: Folders, event: dict[str, Any]) -> str:
    """Records the event, and returns what to print for Claude, which is nearly always nothing."""
    name = event.get("hook_event_name")
    if name == "PreToolUse" and (refusal := refusal_of_mask(event)):
        return json.dumps(refusal)  # the call will not run, so there is nothing to record
    directory = os.environ.get("CLAUDE_PROJECT_DIR")
    recorder = configured_recorder(folders, directory, Guard.from_environment())
    recorder.record(event)
    start_upkeep_if_due(folders, event)
    return _answer_to_prompt(recorder, event) if name == "UserPromptSubmit" else ""


def _answer_to_prompt(recorder: Recorder, event: dict[str, Any]) -> str:
    """Returns the hook's output for a new prompt.

    It tells the model which files were rewound, and warns the person if recording has halted.
    """
    news = _news_for(recorder.folders, recorder.root, event) if recorder.root else ""
    if not recorder.halted_by:
        return news
    warning = f"turnback takes no snapshots until its config is fixed. {recorder.halted_by}"
    for_the_model = {"hookEventName": "UserPromptSubmit", "additionalContext": news}
    return json.dumps({"systemMessage": warning, "hookSpecificOutput": for_the_model})


def _news_for(folders: Folders, root: str, event: Mapping[str, Any]) -> str:
    """Returns what to tell the model about files that turnback changed since its last prompt.

    Nearly always it is empty, and finding that out imports nothing: a note in the cache holds the
    date that the journal had at the session's last prompt. It is updated, so nothing is told twice.
    """
    workspace, session = Workspace(folders.data, root), event.get("session_id") or ""
    if not is_plain_name(session):
        return ""
    try:
        journal_date = str(os.stat(workspace.folder / "journal").st_mtime_ns).encode()
    except FileNotFoundError:
        return ""
    note, told_until = folders.cache / "told" / session, 0.0
    with suppress(FileNotFoundError):
        if note.read_bytes() == journal_date:
            return ""
        told_until = note.stat().st_mtime  # a message in mid-turn is no prompt in the transcript
    write_private(note, journal_date, durable=False)
    if not os.path.exists(transcript := event.get("transcript_path") or ""):
        return ""
    from turnback.engine.recording.rewind_notice import rewound_since
    from turnback.storage.transcripts.tail import last_prompt_time

    last_prompt = last_prompt_time(transcript, event.get("prompt_id") or "")
    return "" if last_prompt is None else rewound_since(workspace, max(last_prompt, told_until))
