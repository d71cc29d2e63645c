"""Gathering all that is recorded of one file, and playing it into a list of versions."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from turnback.engine.files.now import catch_up
from turnback.engine.files.project_history import ProjectHistory, ProjectReader
from turnback.engine.files.versions.edits import TurnEdit, edits_by
from turnback.engine.files.versions.line_authors import LineAuthors, Version
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.moved_paths import moved
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.trees import Trees
from turnback.storage.strings import count
from turnback.storage.threads import reading, stop_if_abandoned, writing
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.journal import Journal

_Event = tuple[float, Callable[[], None]]


class FileVersions(NamedTuple):
    workspace: Workspace
    path: str
    store: VersionStore
    versions: list[Version]  # oldest first; the last is what the disk holds, which may be nothing
    notices: list[Notice]

    @property
    def now(self) -> Version:
        return self.versions[-1]

    @property
    def ever_existed(self) -> bool:
        return any(version.state for version in self.versions)


async def versions_of(
    catalog: Catalog,
    workspace: Workspace,
    path: str,
    reader: ProjectReader | None = None,
    moved_from: str = "",
) -> FileVersions:
    """`path` is relative to the workspace. Renames that a turn made are followed.

    For the versions of several files, pass the same `reader`. `moved_from` is a path that the
    file is known to have come from, which is followed even if no turn moved it.
    """
    reader = reader or ProjectReader(catalog)
    await writing(catch_up, catalog, workspace)
    places = await reading(_related, catalog, workspace)
    store = await reading(VersionStore, workspace, path)
    edits, paths, unknown = list[TurnEdit](), list(filter(None, [path, moved_from])), set[str]()
    for followed in paths:
        projects = [await reader.of_path(place, followed) for place in places]
        found = await reading(_edits, store, projects, followed, unknown)
        paths += {edit.moved_from.path for edit in found if edit.moved_from}.difference(paths)
        edits += found
    roots = {place.root for place in places}
    in_worktrees = (b for b in catalog.branches.values() if b.worktree)
    forks = [b for b in in_worktrees if (tree := catalog.worktree(b)) and tree.path in roots]
    histories = [await load_history(catalog, fork) for fork in forks]
    authors = LineAuthors(store, {path: moved_from} if moved_from else {})
    versions = await reading(_play, catalog, authors, store, places, histories, edits, paths)
    notices = [Kind.EDITS_NOT_KNOWN.about(path, turns=count(len(unknown), "turn"))]
    return FileVersions(workspace, path, store, versions, notices if unknown else [])


def _edits(
    store: VersionStore, projects: list[ProjectHistory], path: str, unknown: set[str]
) -> list[TurnEdit]:
    trees, edits = OnePath(store, path), list[TurnEdit]()
    for owned in (owned for project in projects for owned in project.suspects(path)):
        stop_if_abandoned()
        if (found := edits_by(store, owned, trees, path)) is None:
            unknown.add(owned.turn.key)
        edits += found or ()
    return edits


def _related(catalog: Catalog, workspace: Workspace) -> list[Workspace]:
    """The workspace, then those that its lines can have come from by a fork or an adopt."""
    trees = [tree for b in catalog.branches.values() if (tree := catalog.worktree(b))]
    origin = next((tree.origin for tree in trees if tree.path == workspace.root), workspace.root)
    if origin == workspace.root and not any(op.adoption for op in Journal(workspace).operations):
        return [workspace]
    roots = {origin, *(tree.path for tree in trees if tree.origin == origin)} - {workspace.root}
    return [workspace, *(Workspace(workspace.data, root) for root in sorted(roots))]


def _play(
    catalog: Catalog,
    authors: LineAuthors,
    store: VersionStore,
    places: list[Workspace],
    forks: list[History],
    edits: list[TurnEdit],
    paths: list[str],
) -> list[Version]:
    steps = [
        (place.root, operation, step)
        for place in places
        for operation in Journal(place).operations
        for step in operation.steps
        if step.path in paths
    ]
    events: list[_Event] = [(edit.made.time, partial(authors.edit, edit)) for edit in edits]
    events += [(op.time, partial(authors.operate, root, op, step)) for root, op, step in steps]
    events += _checkouts(catalog, authors, forks, paths)
    for _, play in sorted(events, key=itemgetter(0)):
        stop_if_abandoned()
        play()
    versions = [authors.seen((places[0].root, paths[0]), store.now, time.time())]
    while (previous := versions[-1].previous) and (previous.state or previous.previous):
        versions.append(previous)
    return versions[::-1]


def _checkouts(
    catalog: Catalog,
    authors: LineAuthors,
    histories: Sequence[History],
    paths: list[str],
) -> Iterator[_Event]:
    """The making of each worktree, from the workspace where the fork's last shared turn ran."""
    forks = [(catalog.forks[h.branch.session], h) for h in histories if catalog.worktree(h.branch)]
    made = set()
    for fork, history in sorted(forks, key=lambda pair: pair[0].created):
        worktree = catalog.worktree(history.branch)
        if not worktree or worktree.path in made:
            continue
        made.add(worktree.path)
        shared = history.turns[: history.branch.shared_turns]
        source = (worktree.origin, 0.0)
        if shared:
            home = moved(catalog.places(history.branch), shared[-1].original.home)
            source = (workspace_root(home), shared[-1].ended)
        trees = Trees(Workspace(catalog.folders.data, worktree.path).store)
        for path in paths:
            try:
                state = trees.lookup(worktree.base, path)
            except LostObject:
                continue
            place = (worktree.path, path)
            yield fork.created, partial(authors.check_out, place, state, fork.created, *source)
