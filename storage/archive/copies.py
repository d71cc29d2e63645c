"""Plain copies, in the cache, of archived sessions that Claude no longer has.

With them the tree, search and undo read an archived session just like any other.
"""

import os
from collections.abc import Collection
from pathlib import Path

from turnback.storage.archive.database import Archive, Kept
from turnback.storage.archive.logs import with_sidecars
from turnback.storage.archive.package import Package, is_part_name, lay_out, paths_of, remove_paths
from turnback.storage.errors import Failure
from turnback.storage.files import locked
from turnback.storage.folders import Folders


def for_claude(package: Package) -> Package:
    """An archived session with its parts as Claude keeps them, even if an SDK program stored it."""
    parts = {name: data for name, data in package.parts.items() if is_part_name(name)}
    return package._replace(parts=with_sidecars(parts))


def lay_out_copies(
    folders: Folders, in_claude: Collection[str]
) -> tuple[dict[str, float], list[str]]:
    """Keep a plain copy in the cache of each archived session whose id is not `in_claude`.

    Returns each copy's transcript with its time modified, and a warning for each that failed.
    """
    archive, root = Archive(folders.archive), folders.archived_copies
    problems = []
    with locked(folders.cache / "archived.lock"):
        try:
            sessions = archive.sessions()
        except Failure as error:
            return {}, [str(error)]
        wanted = {
            root / "projects" / kept.project / f"{kept.session}.jsonl": kept
            for kept in sessions
            if kept.session not in in_claude
        }
        _remove_outdated(root, wanted)
        for file, kept in wanted.items():
            if not file.exists():
                try:
                    _write_copy(archive, kept, root, file)
                except Failure as error:
                    problems.append(f"Skipped the archived session {kept.session}. {error}")
        return {str(file): file.stat().st_mtime for file in wanted if file.exists()}, problems


def _remove_outdated(root: Path, wanted: dict[Path, Kept]) -> None:
    """Remove each session's copy that is not wanted, or that the archive has changed since."""
    for file in list(root.glob("projects/*/*.jsonl")):
        outdated = file not in wanted or file.stat().st_mtime_ns != wanted[file].written * 10**6
        if outdated and not file.name.startswith("agent-"):  # a subagent goes with its session
            remove_paths(paths_of(file))


def _write_copy(archive: Archive, kept: Kept, root: Path, file: Path) -> None:
    """Write one archived session under `root`. Its transcript `file` gets the archive's time."""
    package = for_claude(archive.package(kept.project, kept.session))
    remove_paths(paths_of(file))  # whatever a kill left of an older copy
    lay_out(package, root, durable=False)
    written_ns = kept.written * 10**6
    os.utime(file, ns=(written_ns, written_ns))
