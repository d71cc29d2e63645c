"""A file's history as far as one commit, which tells who wrote that commit's lines."""

from itertools import takewhile

from turnback.engine.files.project_history import ProjectReader
from turnback.engine.files.versions.origins import LineOrigin, Writing, kept_from, settle
from turnback.engine.files.versions.reading import FileVersions, versions_of
from turnback.engine.files.versions.texts import VersionStore, bare_lines
from turnback.engine.files.versions.version import Version
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.snapshots.state import State
from turnback.storage.workspace.directory import Workspace


class FileHistories:
    """Reads each file's versions once, however many commits change it."""

    def __init__(self, catalog: Catalog, workspace: Workspace) -> None:
        self._catalog, self._workspace = catalog, workspace
        self._reader = ProjectReader(catalog)
        self._known: dict[tuple[str, str], FileVersions] = {}

    async def of(self, path: str, moved_from: str) -> FileVersions:
        """Returns a file's versions, reading them only when the first commit asks for them."""
        if (path, moved_from) not in self._known:
            self._known[path, moved_from] = await versions_of(
                self._catalog, self._workspace, path, self._reader, moved_from
            )
        return self._known[path, moved_from]


def until_committed(history: FileVersions, file: ReviewedFile, time: int) -> FileVersions:
    """Ends a file's history at the text that a commit holds, so as to blame the commit's lines.

    `file` is the commit's change, and `time` its date. After a fold, a rebase or a commit of only
    some lines, the text never was on the disk. It is then pieced together from those that were.
    """
    versions, state = history.versions, file.change.after
    until = time + 1  # git counts whole seconds
    older = list(takewhile(lambda version: version.writer.time <= until, versions))
    likeliest_first = [*reversed(older), *versions[len(older) :]]
    alike = (one for one in likeliest_first if _blob(one.state) == _blob(state))
    if exact := next(alike, None):
        return history._replace(versions=versions[: versions.index(exact) + 1])
    if not (state and file.new):
        return history
    history.store.put(file.store.get(state.blob))
    origins = _pieced_origins(history.store, bare_lines(b"".join(file.new)), likeliest_first)
    writer = likeliest_first[0].writer
    pieced = Version(history.path, state, time, None, origins, history.now, writer=writer)
    return history._replace(versions=[*versions, pieced])


def _pieced_origins(
    store: VersionStore, lines: list[bytes], versions: list[Version]
) -> list[LineOrigin]:
    """Works out who wrote each line of a committed text that never was on the disk as a whole.

    Each line gets its origin in the first of `versions` that has it, so give the likeliest first. A
    line that none has counts as the person's.
    """
    origins, open_lines = Writing().origins(0, len(lines)), set(range(len(lines)))
    for version in versions:
        if not open_lines:
            break
        known = store.lines(version.state) or []
        settle(origins, open_lines, kept_from(known, version.origins, lines))
    return origins


def _blob(state: State | None) -> str:
    """Returns the hash of a state's content, or "" for no file, to compare without modes."""
    return state.blob if state else ""
