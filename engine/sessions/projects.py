"""Which project each directory belongs to, and what that project is called.

A repository's worktrees are one project, and so are two spellings of one path. The disk has the
last say, but only `locate` asks it. Until then, and for a directory that is gone, the answer is
what the disk said last time, or else what the path suggests.
"""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from turnback.engine.sessions.project_paths import likely_project, short_names
from turnback.storage.cache.database import Database
from turnback.storage.cache.sidecar import Sidecar
from turnback.storage.files import is_within
from turnback.storage.forks import Fork
from turnback.storage.threads import reading

if TYPE_CHECKING:
    from turnback.engine.sessions.project_disk import Sighting


class Projects:
    def __init__(self, database: Database) -> None:
        self._sidecar = Sidecar(database, "projects", dict[str, str])
        self._remembered: dict[str, str] | None = None  # where a path alone would mislead
        self._directories: set[str] = set()
        self._origins: dict[str, str] = {}  # of turnback's own worktrees
        self._asked: set[str] = set()
        self._seen: dict[str, Sighting] = {}
        self._projects: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._grouped_with = 0  # sightings
        self._grouping = threading.Lock()

    def of(self, directory: str) -> str:
        return self._projects.get(directory, directory)

    def name(self, project: str) -> str:
        return self._names.get(project) or project.rpartition("/")[2] or project

    def spelled(self, directory: str) -> str:
        seen = self._seen.get(directory)
        return seen.spelled if seen else directory

    def under(self, folder: str) -> Callable[[str], bool]:
        """Tells if a directory is in a folder: by any name, or as a worktree of one that is."""
        from turnback.storage.workspace.spelling import true_path

        folders = {os.path.abspath(folder), true_path(folder)}

        @cache
        def is_inside(directory: str) -> bool:
            names = (directory, self.spelled(directory), self.of(directory))
            return any(is_within(name, folder) for name in names for folder in folders)

        return is_inside

    def update(self, directories: set[str], forks: Iterable[Fork]) -> None:
        """Takes the directories that sessions began in. Call it in a thread."""
        origins = {fork.worktree.path: fork.worktree.origin for fork in forks if fork.worktree}
        if (directories, origins) != (self._directories, self._origins):
            self._directories, self._origins = directories, origins
            self._group()

    async def locate(self) -> None:
        """Asks the disk about each directory, once in the life of the process."""
        unasked = self._directories - self._asked
        if unasked or len(self._seen) != self._grouped_with:  # an answer may have come late
            await reading(self._locate, unasked)

    def _locate(self, directories: set[str]) -> None:
        from turnback.engine.sessions.project_disk import look_at_all  # late: the rows come first

        likely = {likely_project(directory, self._directories) for directory in directories}
        absolute = (path for path in directories | likely if path.startswith("/"))
        look_at_all(absolute, self._seen.__setitem__)
        self._asked |= directories
        self._group()

    def _sightings(self) -> "list[tuple[str, Sighting]]":
        return list(self._seen.copy().items())  # a thread may be adding to them

    def _group(self) -> None:
        with self._grouping:
            if self._remembered is None:
                self._remembered = self._sidecar.load() or {}
            directories, seen = self._directories, dict(self._sightings())
            self._grouped_with = len(seen)
            listed = {path: found.project for found in seen.values() for path in found.worktrees}
            known = self._remembered | listed
            known |= {path: found.project for path, found in seen.items() if found.project}
            projects, surprises = {}, {}
            for directory in directories:
                likely = likely_project(directory, directories)
                origin = self._origins.get(directory)
                project = known.get(origin, origin) if origin else None
                project = project or known.get(directory) or known.get(self.spelled(directory))
                projects[directory] = project or known.get(likely) or self.spelled(likely)
                if projects[directory] != likely and not origin:
                    surprises[directory] = projects[directory]
            self._projects, self._names = projects, short_names(set(projects.values()))
            if seen and surprises != self._remembered:
                self._remembered = surprises
                self._sidecar.save(surprises)
