"""A file's history as far as one commit, which tells who wrote that commit's lines."""

from itertools import takewhile

from turnback.engine.files.project_history import ProjectReader
from turnback.engine.files.versions.line_authors import Version
from turnback.engine.files.versions.origins import Writing, kept_from, settle
from turnback.engine.files.versions.reading import FileVersions, versions_of
from turnback.engine.files.versions.texts import bare_lines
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
        if (path, moved_from) not in self._known:
            self._known[path, moved_from] = await versions_of(
                self._catalog, self._workspace, path, self._reader, moved_from
            )
        return self._known[path, moved_from]


def until_committed(history: FileVersions, file: ReviewedFile, time: int) -> FileVersions:
    """The history, ending with the file as a commit of that time has it.

    After a fold, a rebase or a commit of only some lines, that never was on the disk. It is then
    pieced together from the versions that were.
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
    lines = bare_lines(b"".join(file.new))
    origins, open_lines = Writing().origins(0, len(lines)), set(range(len(lines)))
    for version in takewhile(lambda _: open_lines, likeliest_first):
        known = history.store.lines(version.state) or []
        settle(origins, open_lines, kept_from(known, version.origins, lines))
    writer = likeliest_first[0].writer
    pieced = Version(history.path, state, time, None, origins, history.now, writer=writer)
    return history._replace(versions=[*versions, pieced])


def _blob(state: State | None) -> str:
    return state.blob if state else ""
