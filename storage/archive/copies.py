"""Plain copies, in the cache, of archived sessions that Claude no longer has.

With them the tree, search and undo read an archived session just like any other.
"""

import os
from collections.abc import Collection

from turnback.storage.archive.database import Archive
from turnback.storage.archive.logs import with_sidecars
from turnback.storage.archive.package import Package, is_part_name, lay_out, paths_of, remove_paths
from turnback.storage.errors import Failure
from turnback.storage.files import locked
from turnback.storage.folders import Folders


def for_claude(package: Package) -> Package:
    """An archived session as Claude keeps it, even if an SDK program mirrored it here."""
    parts = {name: data for name, data in package.parts.items() if is_part_name(name)}
    return package._replace(parts=with_sidecars(parts))


def lay_out_copies(
    folders: Folders, in_claude: Collection[str]
) -> tuple[dict[str, float], list[str]]:
    """Returns the copies, each with its time modified, and what could not be laid out."""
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
        for file in list(root.glob("projects/*/*.jsonl")):
            outdated = file not in wanted or file.stat().st_mtime_ns != wanted[file].written * 10**6
            if outdated and not file.name.startswith("agent-"):
                remove_paths(paths_of(file))
        for file, kept in wanted.items():
            if not file.exists():
                try:
                    package = for_claude(archive.package(kept.project, kept.session))
                    remove_paths(paths_of(file))  # whatever a kill left of an older copy
                    lay_out(package, root, durable=False)
                    os.utime(file, ns=(kept.written * 10**6,) * 2)
                except Failure as error:
                    problems.append(f"Skipped the archived session {kept.session}. {error}")
        return {str(file): file.stat().st_mtime for file in wanted if file.exists()}, problems
