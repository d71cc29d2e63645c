"""Which project each directory belongs to, and what that project is called.

A repository's worktrees are one project, and so are two spellings of one path. The disk has the
last say, but only `locate` asks it. Until then, and for a directory that is gone, the answer is
what the disk said last time, or else what the path suggests.
"""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cache

from turnback.engine.sessions.project_disk import Sighting, look_at_all
from turnback.engine.sessions.project_paths import likely_project, short_names
from turnback.storage.cache.database import Database
from turnback.storage.cache.sidecar import Sidecar
from turnback.storage.files import is_within
from turnback.storage.forks import Fork
from turnback.storage.threads import reading
from turnback.storage.workspace.spelling import true_path


class Projects:
    """Groups the directories that sessions ran in into projects, and gives each a short name."""

    def __init__(self, database: Database) -> None:
        self._sidecar = Sidecar(database, "projects", dict[str, str])
        self._remembered: dict[str, str] | None = None  # where a path alone would mislead
        self._directories: set[str] = set()
        self._origins: dict[str, str] = {}  # of turnback's own worktrees
        self._asked: set[str] = set()
        self._seen: dict[str, Sighting] = {}
        self._projects: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._grouped_with = 0  # how many of the disk's answers the last grouping had
        self._grouping = threading.Lock()

    def of(self, directory: str) -> str:
        """Returns the project that a directory belongs to, which by default is itself."""
        return self._projects.get(directory, directory)

    def name(self, project: str) -> str:
        """Returns the short name that a project is shown under."""
        return self._names.get(project) or project.rpartition("/")[2] or project

    def spelled(self, directory: str) -> str:
        """Returns a directory as the disk spells it, if the disk has been asked."""
        seen = self._seen.get(directory)
        return seen.spelled if seen else directory

    def under(self, folder: str) -> Callable[[str], bool]:
        """Returns a test of whether a directory is in `folder`, by any name or as a worktree."""
        folders = {os.path.abspath(folder), true_path(folder)}

        @cache
        def is_inside(directory: str) -> bool:
            names = (directory, self.spelled(directory), self.of(directory))
            return any(is_within(name, folder) for name in names for folder in folders)

        return is_inside

    def update(self, directories: set[str], forks: Iterable[Fork]) -> None:
        """Regroups the projects if the sessions' directories have changed. Call it in a thread."""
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
        """Asks the disk about directories and the projects that they suggest, and regroups."""
        likely = {likely_project(directory, self._directories) for directory in directories}
        absolute = (path for path in directories | likely if path.startswith("/"))
        look_at_all(absolute, self._seen.__setitem__)
        self._asked |= directories
        self._group()

    def _group(self) -> None:
        """Works out each directory's project, and saves those that its path alone would get wrong.

        The next start can then group its first rows rightly, before it has asked the disk.
        """
        with self._grouping:
            if self._remembered is None:
                self._remembered = self._sidecar.load() or {}
            directories, seen = self._directories, self._seen.copy()  # a thread may be adding
            self._grouped_with = len(seen)
            known = self._remembered | _projects_on_disk(seen)
            projects, surprises = {}, {}
            for directory in directories:
                likely = likely_project(directory, directories)
                project = projects[directory] = self._project_of(directory, likely, known)
                if project != likely and not self._origins.get(directory):
                    surprises[directory] = project
            self._projects, self._names = projects, short_names(set(projects.values()))
            if seen and surprises != self._remembered:
                self._remembered = surprises
                self._sidecar.save(surprises)

    def _project_of(self, directory: str, likely: str, known: dict[str, str]) -> str:
        """Returns a directory's project, by the best evidence that there is.

        That is the origin of turnback's own worktree, else what is `known` from the disk, else
        the `likely` project that its path suggests.
        """
        if origin := self._origins.get(directory):
            return known.get(origin, origin)
        return (
            known.get(directory)
            or known.get(self.spelled(directory))
            or known.get(likely)
            or self.spelled(likely)
        )


def _projects_on_disk(seen: "dict[str, Sighting]") -> dict[str, str]:
    """Maps each directory that the disk has told of to its project, git's listed worktrees too."""
    listed = {path: found.project for found in seen.values() for path in found.worktrees}
    return listed | {path: found.project for path, found in seen.items() if found.project}
