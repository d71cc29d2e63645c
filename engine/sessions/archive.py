"""Keeping sessions past Claude's cleanup, and putting them back."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.database import Archive
from turnback.storage.archive.package import gather, lay_out
from turnback.storage.claude.settings import cleanup_days
from turnback.storage.errors import Failure, explain
from turnback.storage.transcripts.model import Branch

WARNING_DAYS = 7


def archive_of(catalog: Catalog) -> Archive:
    return Archive(catalog.folders.archive)


def kept_versions(catalog: Catalog) -> dict[str, float]:
    """For each archived session, when the transcript that was copied had last been modified."""
    return {kept.session: kept.source_modified for kept in archive_of(catalog).sessions()}


def unkept(catalog: Catalog) -> list[Branch]:
    """Sessions of which the archive has no copy, or an older one."""
    kept = kept_versions(catalog)
    return [
        branch
        for branch in catalog.branches.values()
        if branch.file
        and not branch.abandoned
        and not branch.archived
        and kept.get(branch.session) != branch.modified
    ]


def expiring(catalog: Catalog, now: float) -> dict[str, float]:
    """When Claude will delete each session that has a week or less left and is not archived."""
    lasts = cleanup_days(catalog.folders.claude, {b.cwd for b in catalog.branches.values()}) * 86400
    dates = {branch.id: branch.modified + lasts for branch in unkept(catalog)}
    return {name: date for name, date in dates.items() if date - now < WARNING_DAYS * 86400}


async def keep(
    catalog: Catalog, branches: Iterable[Branch], progress: Callable[[int, int], None] | None = None
) -> list[str]:
    """Archive sessions, and their ancestors, which hold the checkpoints of inherited turns."""
    wanted = {b.session: b for branch in branches for b in (branch, *catalog.ancestors(branch))}
    on_disk = [branch for branch in wanted.values() if branch.file and not branch.archived]
    archive = archive_of(catalog)

    def keep_one(branch: Branch) -> None:
        archive.keep(gather(Path(branch.file)), branch.modified)

    for number, branch in enumerate(on_disk):
        if progress:
            progress(number, len(on_disk))
        await asyncio.to_thread(keep_one, branch)
    return [branch.session for branch in on_disk]


async def archive_automatically(catalog: Catalog) -> list[str]:
    """Bring copies up to date, and with `auto` archive the rest too. Returns warnings."""

    def due() -> list[Branch]:
        if catalog.config.archive.auto:
            return unkept(catalog)
        # A session that an SDK program mirrors here has no such time, and is that program's.
        copied = {session for session, when in kept_versions(catalog).items() if when}
        return [branch for branch in unkept(catalog) if branch.session in copied] if copied else []

    try:
        await keep(catalog, await asyncio.to_thread(due))
    except (Failure, OSError) as error:
        return [f"Automatic archiving stopped. {explain(error)}"]
    return []


async def put_back(catalog: Catalog, branch: Branch) -> Branch:
    """Return a session and its checkpoints to Claude's folder, overwriting nothing."""
    if branch.archived:
        await asyncio.to_thread(lambda: lay_out(gather(Path(branch.file)), catalog.folders.claude))
        await catalog.refresh()
        await keep(catalog, [catalog.find(branch.id)])  # its file has a new date
    return catalog.find(branch.id)
