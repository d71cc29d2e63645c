"""Giving a session a title or a tag."""

import os
from collections.abc import Callable
from pathlib import Path

from turnback.engine.agent.loading import load_sdk
from turnback.engine.sessions.archive import keep, put_back
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.files import append_private
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch


async def rename(catalog: Catalog, branch: Branch, title: str) -> None:
    """Gives a session a title, in its transcript, where Claude sees it too."""
    await load_sdk()
    from turnback.engine.agent.sessions import rename_session

    await _annotate(catalog, branch, lambda: rename_session(branch.session, title))


async def tag(catalog: Catalog, branch: Branch, name: str | None) -> None:
    """Gives a session a tag, or with None takes its tag away."""
    await load_sdk()
    from turnback.engine.agent.sessions import tag_session

    await _annotate(catalog, branch, lambda: tag_session(branch.session, name))


def require_session(branch: Branch, verb: str) -> None:
    """Refuses an abandoned fork, which has no file of its own. `verb` says what was asked of it."""
    if branch.abandoned:
        raise Refusal(
            f"An abandoned fork cannot be {verb} by itself: it lies inside its session's file, "
            "whose lines are never rewritten."
        )


async def _annotate(catalog: Catalog, branch: Branch, write: Callable[[], None]) -> None:
    """Has the SDK's `write` append a title or a tag to a session's transcript.

    A session that only the archive has is put back in Claude's folder first, and archived again
    after.
    """
    require_session(branch, "named")
    if not branch.file:
        raise Refusal("This fork has no file until its first prompt. Send one first.")
    was_archived, branch = branch.archived, await put_back(catalog, branch)

    def append() -> None:
        with open(branch.file, "rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # or the SDK would glue its record to the last one
                append_private(Path(branch.file), b"\n")
        write()

    try:
        await writing(append)
    except ValueError as error:
        raise BadRequest(f"The Claude Agent SDK refused the change: {error}.") from error
    await catalog.refresh()
    if was_archived:
        await keep(catalog, [catalog.find(branch.id)])
