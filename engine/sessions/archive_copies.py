"""The versions that the archive holds of a session whose files shrank or were damaged."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from turnback.engine.sessions.archive import archive_of, keep, kept_as, put_back
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.package import TRANSCRIPT, place_of
from turnback.storage.claude.idle import close_idle_session
from turnback.storage.claude.processes import live_sessions
from turnback.storage.claude.whereabouts import whereabouts
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.files import write_private
from turnback.storage.strings import count, size
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.outline import outline_of_bytes


class ArchivedCopy(Struct, frozen=True):
    number: int
    file: str  # the part of the session, such as transcript.jsonl
    bytes: int
    turns: int | None  # of a copy of the transcript
    set_aside: datetime | None  # None for the copy in use

    @property
    def summary(self) -> str:
        turns = [] if self.turns is None else [count(self.turns, "turn")]
        when = self.set_aside and self.set_aside.astimezone()
        state = f"set aside {when:%Y-%m-%d %H:%M}" if when else "in use"
        return " · ".join([self.file, *turns, size(self.bytes), state])


def list_copies(catalog: Catalog, branch: Branch) -> list[ArchivedCopy]:
    """Lists each version that the archive holds of a session's files, to choose one to restore."""
    kept = kept_as(catalog, branch)
    copies = []
    for version in archive_of(catalog).versions(kept.project, kept.session) if kept else ():
        turns = None
        if version.part == TRANSCRIPT:
            outline = outline_of_bytes(version.data, branch.session)
            turns = len(outline.path_to(outline.live)) if outline.turns else 0
        when = datetime.fromtimestamp(int(version.set_aside), UTC) if version.set_aside else None
        copies.append(ArchivedCopy(version.number, version.part, len(version.data), turns, when))
    return copies


async def restore_copy(catalog: Catalog, branch: Branch, number: int) -> Branch:
    """Puts one of the archive's versions of a session's file in Claude's folder.

    What is there is archived first, so this can be reversed.
    """
    if number not in {c.number for c in await reading(list_copies, catalog, branch)}:
        raise BadRequest(
            f"The archive has no copy {number} of this session. "
            f"`turnback archive {branch.session[:8]} --copies` lists them."
        )
    await writing(close_idle_session, catalog.folders, branch.session)
    if process := live_sessions(catalog.folders.claude).get(branch.session):
        place = await reading(whereabouts, process)
        raise Refusal(f"This session is open in another process ({place.text}). Close it.")
    await keep(catalog, [branch])
    archive, kept = archive_of(catalog), kept_as(catalog, branch)
    assert kept
    part, data = await writing(archive.promote, kept.project, kept.session, number)
    if not branch.archived:
        await writing(write_private, place_of(part, Path(branch.file)), data)
    await catalog.refresh()
    restored = await put_back(catalog, catalog.find(branch.session), from_any_folder=True)
    await keep(catalog, [restored])  # its file has a new date
    return restored
