"""The archive as a Claude Agent SDK `SessionStore`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from turnback.storage.archive.database import Archive
from turnback.storage.archive.logs import as_log, part_of, sidecar_of, subpath_of
from turnback.storage.archive.package import TRANSCRIPT
from turnback.storage.folders import find_folders
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.copying import to_lines

Key = Mapping[str, Any]


class ArchiveStore:
    """Pass it as `session_store` to mirror sessions into turnback's archive, or into `path`."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._archive = Archive(Path(path) if path else find_folders().archive)

    async def append(self, key: Key, entries: Sequence[Any]) -> None:
        """Add the SDK's entries to the archived transcript of a session or a subagent."""
        if entries:  # the newline keeps these apart from a kept transcript that lacks a final one
            await writing(self._archive.append, *_place(key), b"\n" + to_lines(entries))

    async def load(self, key: Key) -> list[Any] | None:
        """The archived entries of a session or a subagent, or None if the archive lacks it."""

        def read(project: str, session: str, part: str) -> list[Any] | None:
            """Read one part and its `.meta.json` from the archive, as one log. This blocks."""
            data = self._archive.read(project, session, part)
            sidecar = self._archive.read(project, session, sidecar_of(part))
            return None if data is None else as_log(data, sidecar)

        return await reading(read, *_place(key))

    async def list_sessions(self, project_key: str) -> list[Any]:
        """The id and time of each archived session of a project, in the SDK's form."""
        sessions = await reading(self._archive.sessions)
        return [
            {"session_id": k.session, "mtime": k.written}
            for k in sessions
            if k.project == project_key
        ]

    async def list_subkeys(self, key: Key) -> list[str]:
        """The subpaths of a session's archived subagents."""
        project, session, _ = _place(key)
        parts = await reading(self._archive.parts, project, session)
        return list(filter(None, map(subpath_of, parts)))

    async def delete(self, key: Key) -> None:
        """Delete one subagent's transcript from the archive, or with no subpath the session."""
        project, session, part = _place(key)
        await writing(self._archive.delete, project, session, None if part == TRANSCRIPT else part)


def _place(key: Key) -> tuple[str, str, str]:
    """The project, the session and the part in the archive that a key of the SDK stands for."""
    return key["project_key"], key["session_id"], part_of(key.get("subpath"))
