"""What only turnback holds: sessions that Claude no longer has, and work in worktrees."""

import glob
import os
from datetime import datetime
from pathlib import Path

from turnback.engine.forking.worktrees import git_branch_for, require_no_agent
from turnback.engine.managing.deleting import first_commit, work_only_in
from turnback.engine.sessions.archive import archive_of
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.bundle import bundle_bytes, read_bundle
from turnback.storage.archive.copies import for_claude
from turnback.storage.archive.database import Kept
from turnback.storage.archive.package import TRANSCRIPT
from turnback.storage.errors import Failure, Refusal
from turnback.storage.files import write_private
from turnback.storage.forks import Worktree
from turnback.storage.strings import some
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import WORKTREE_NOTE
from turnback.storage.worktrees.commits import keep_commits
from turnback.storage.worktrees.note import read_note


def sessions_only_archived(catalog: Catalog) -> list[Kept]:
    """Returns the archived sessions that would be lost with the archive, wholly or in part."""
    return [kept for kept in archive_of(catalog).sessions() if not _claude_has(catalog, kept)]


def _claude_has(catalog: Catalog, kept: Kept) -> bool:
    """Whether Claude's own transcript of a session holds every version that the archive keeps."""
    versions = list(archive_of(catalog).versions(kept.project, kept.session))
    files = catalog.folders.projects.glob(f"*/{glob.escape(kept.session)}.jsonl")
    return any(
        all(one.part == TRANSCRIPT and transcript.startswith(one.data) for one in versions)
        for transcript in map(Path.read_bytes, files)
    )


def folder_for_sessions() -> Path:
    """Names a new folder in the home directory, for the sessions that an uninstall saves."""
    return Path.home() / f"turnback-sessions-{datetime.now():%Y-%m-%d-%H%M%S}"


def save_session(catalog: Catalog, kept: Kept, folder: Path) -> None:
    """Saves an archived session in `folder`, so that it outlasts the removal of the archive.

    It writes an unmasked bundle, reads that back, and puts beside it each version that was set
    aside.
    """
    archive, name = archive_of(catalog), f"{kept.session}-{kept.written}"
    package = for_claude(archive.package(kept.project, kept.session))
    write_private(bundle := folder / f"{name}.zip", bundle_bytes(package), replace=False)
    if read_bundle(bundle) != package:
        raise Failure(f"{bundle} does not read back as it was written, so nothing was removed.")
    for version in archive.versions(kept.project, kept.session):
        if version.set_aside:
            file = folder / f"{name}-copy-{version.number}-{os.path.basename(version.part)}"
            write_private(file, version.data, replace=False)


def worktrees_of(catalog: Catalog) -> dict[Worktree, Branch]:
    """Returns every worktree that the catalog knows, each once, with one fork that uses it."""
    forks = ((catalog.worktree(branch), branch) for branch in catalog.branches.values())
    by_path = {worktree.path: (worktree, branch) for worktree, branch in forks if worktree}
    return dict(by_path.values())


def require_no_work_in_worktrees(catalog: Catalog) -> None:
    """Refuses if a worktree has files that its project lacks, or if that cannot be told."""
    held = [f"{b.id[:8]}: {b.damage}" for b in catalog.branches.values() if b.damage]
    for worktree, branch in worktrees_of(catalog).items():
        require_no_agent(catalog, worktree)
        if work := _work_in(catalog, worktree):
            held.append(f"{branch.id[:8]} in {worktree.path}: {work}")
    if held:
        advice = (
            "Bring each over with `turnback adopt ID`, or give it up with `turnback delete ID`."
        )
        lines = ["Nothing was removed, since these forks' worktrees hold work:", *held]
        raise Refusal("\n  ".join(lines) + f"\n{advice}")


def _work_in(catalog: Catalog, worktree: Worktree) -> str:
    """Describes what would be lost with a worktree, or why that cannot be told.

    Empty if nothing.
    """
    path = worktree.path
    try:
        has_note = os.path.exists(path + WORKTREE_NOTE)
        if not (os.path.isdir(path) or (has_note and read_note(path).removed)):
            return ""
        if not os.path.isdir(worktree.origin):
            return f"all its files, since the project {worktree.origin} is gone"
        files = sorted(work_only_in(catalog, worktree))
    except Failure as error:
        return str(error)
    return some(files) if files else ""


def save_commits(worktree: Worktree, branch: Branch) -> list[str]:
    """Gives the project the commits that only a worktree has. Returns the new git branches."""
    name, start = git_branch_for(branch), first_commit(worktree)
    kept = keep_commits(worktree.path, worktree.origin, start, name)
    return [f"the git branch {one} in {worktree.origin}" for one in kept]
