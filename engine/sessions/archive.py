"""Keeping sessions past Claude's cleanup, and putting them back."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.copies import for_claude
from turnback.storage.archive.database import Archive, Kept
from turnback.storage.archive.package import TRANSCRIPT, gather, lay_out
from turnback.storage.claude.settings import cleanup_days
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.progress import Doing, Progress, unwatched
from turnback.storage.strings import some
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch

WARNING_DAYS = 7
_KEPT = {
    "archive": "The archive goes on using its own, fuller copy.",
    "claude": (
        "Claude's copy now holds more, so the archive uses it, and keeps its earlier copy too."
    ),
}


class Archived(NamedTuple):
    sessions: list[str]
    warnings: list[str]


def archive_of(catalog: Catalog) -> Archive:
    return Archive(catalog.folders.archive)


def kept_versions(catalog: Catalog) -> dict[str, float]:
    """Returns, for each archived session, when the copied transcript was last modified."""
    return {kept.session: kept.source_modified for kept in archive_of(catalog).sessions()}


def unkept(catalog: Catalog) -> list[Branch]:
    """Returns the sessions of which the archive has no copy, or only an older one."""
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
    """Returns, by id, when Claude will delete each session that has a week or less left.

    A session whose copy in the archive is up to date is not listed.
    """
    lasts = cleanup_days(catalog.folders.claude, {b.cwd for b in catalog.branches.values()}) * 86400
    dates = {branch.id: branch.modified + lasts for branch in unkept(catalog)}
    return {name: date for name, date in dates.items() if date - now < WARNING_DAYS * 86400}


async def keep(
    catalog: Catalog, branches: Iterable[Branch], progress: Progress = unwatched
) -> Archived:
    """Archives sessions, and their ancestors, which hold the checkpoints of inherited turns."""
    on_disk, warnings = _with_ancestors(catalog, branches), []
    for number, branch in enumerate(on_disk):
        progress(Doing("Archiving", number, len(on_disk)))
        warnings += await writing(_keep_one, catalog, branch)
    return Archived([branch.session for branch in on_disk], warnings)


async def archive_automatically(catalog: Catalog) -> list[str]:
    """Updates the archive's copies, and adds each session with a worktree, or with `auto` all.

    What goes wrong is returned as warnings, since nobody asked for this.
    """
    warnings = []
    try:
        for branch in await writing(_due, catalog):
            try:
                warnings += await writing(_keep_one, catalog, branch)
            except OSError as error:
                warnings.append(f"Session {branch.session[:8]} was not archived. {explain(error)}")
    except (Failure, OSError) as error:
        warnings.append(f"Automatic archiving stopped. {explain(error)}")
    return warnings


def require_own_folder(catalog: Catalog, branch: Branch) -> None:
    """Refuses to go on with a session that was archived from another Claude folder.

    Another folder is often another account, which must not get a conversation unasked.
    """
    kept = kept_as(catalog, branch) if branch.archived else None
    if kept and kept.claude and not _is_same_folder(kept.claude, catalog.folders.claude):
        raise Refusal(
            f"This session was archived from {kept.claude}, and Claude's folder is now "
            f"{catalog.folders.claude}, which may be another account. Set CLAUDE_CONFIG_DIR to "
            f"the first, or bring the session here: `turnback archive {branch.id[:8]} --restore`."
        )


def origin_notes(catalog: Catalog, branch: Branch) -> list[str]:
    """Returns a warning that an archived session may come from another Claude folder, if it may."""
    kept = kept_as(catalog, branch) if branch.archived else None
    here = catalog.folders.claude
    if kept is None or (kept.claude and _is_same_folder(kept.claude, here)):
        return []
    origin = kept.claude or "a Claude folder that was not recorded"
    return [f"This session was archived from {origin}. It goes on under {here}."]


async def put_back(catalog: Catalog, branch: Branch, *, from_any_folder: bool = False) -> Branch:
    """Returns an archived session and its checkpoints to Claude's folder, overwriting nothing."""
    archive, claude = archive_of(catalog), catalog.folders.claude

    def write() -> None:
        if not from_any_folder:
            require_own_folder(catalog, branch)
        if (kept := kept_as(catalog, branch)) is None:
            raise Failure("The session was deleted from the archive just now.")
        package = for_claude(archive.package(kept.project, kept.session))
        file = lay_out(package, claude)
        if file.read_bytes() == package.parts[TRANSCRIPT]:
            modified = file.stat().st_mtime
            archive.note_sources([kept._replace(source_modified=modified, claude=str(claude))])

    if branch.archived:
        await writing(write)
        await catalog.refresh()
    return catalog.find(branch.id)


def kept_as(catalog: Catalog, branch: Branch) -> Kept | None:
    """Returns the archive's entry for a branch's session: that of its project, else the newest."""
    found = [kept for kept in archive_of(catalog).sessions() if kept.session == branch.session]
    project = Path(branch.file).parent.name
    return max(found, key=lambda kept: (kept.project == project, kept.written), default=None)


def _with_ancestors(catalog: Catalog, branches: Iterable[Branch]) -> list[Branch]:
    """Returns the branches and their ancestors, one for each session that Claude has a file of."""
    wanted = {b.session: b for branch in branches for b in (branch, *catalog.ancestors(branch))}
    return [branch for branch in wanted.values() if branch.file and not branch.archived]


def _due(catalog: Catalog) -> list[Branch]:
    """Returns the sessions that automatic archiving must copy now.

    With `auto` that is every session that has changed. Otherwise it is only those that have a
    worktree, or an older copy in the archive.
    """
    # A session that an SDK program mirrors here has no such time, and is that program's.
    copied = {kept.session: kept for kept in archive_of(catalog).sessions() if kept.source_modified}
    _note_missing_sources(catalog, copied.values())
    is_auto = catalog.config.archive.auto
    return [b for b in unkept(catalog) if is_auto or b.worktree or b.session in copied]


def _note_missing_sources(catalog: Catalog, copies: Iterable[Kept]) -> None:
    """Records this Claude folder as the source of archived sessions that name none and are here."""
    here = {branch.session for branch in catalog.branches.values() if not branch.archived}
    if unplaced := [kept for kept in copies if not kept.claude and kept.session in here]:
        claude = str(catalog.folders.claude)
        archive_of(catalog).note_sources(kept._replace(claude=claude) for kept in unplaced)


def _keep_one(catalog: Catalog, branch: Branch) -> list[str]:
    """Copies one session into the archive.

    Returns warnings of files that shrank or were left out.
    """
    package, name = gather(Path(branch.file)), branch.session[:8]
    found = archive_of(catalog).keep(package, branch.modified, str(catalog.folders.claude))
    warnings = [
        f"Claude's {divergence.part} of session {name} shrank or was changed. "
        f"{_KEPT[divergence.fuller]} `turnback archive {name} --copies` lists what can be restored."
        for divergence in found
    ]
    if package.left_out:
        warnings.append(
            "Not archived, since they are links or have unusual names: "
            f"{some(list(package.left_out))}."
        )
    return warnings


def _is_same_folder(one: str, other: Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
