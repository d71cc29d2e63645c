"""What the hook says to plain `claude` at a prompt: which files were rewound since its last one.

Nearly always there is nothing to say, and finding that out imports nothing. A note for each
session holds the date that the journal had at its last prompt. The notes can be deleted.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from turnback.storage.files import is_plain_name, write_private
from turnback.storage.folders import Folders
from turnback.storage.workspace.directory import Workspace


def news_for(folders: Folders, root: str, event: Mapping[str, Any]) -> str:
    """Returns what to tell the model about files that turnback changed since its last prompt.

    It is empty if there is nothing to tell. The session's note is updated, so nothing is told
    twice.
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
