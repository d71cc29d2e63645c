"""Gathering all that is recorded of one file, and playing it into a list of versions."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from turnback.engine.files.deltas.placing import branches_in
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.files.versions.edits import OwnedTurn, TurnEdit, edits_of
from turnback.engine.files.versions.replay import Replay, Version
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.notices import Notice
from turnback.storage.snapshots.objects import LostObject
from turnback.storage.snapshots.state import State, same
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.workspace.directory import Workspace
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


async def versions_of(catalog: Catalog, workspace: Workspace, path: str) -> FileVersions:
    """`path` is relative to the workspace. Renames that a turn made are followed."""
    places = await reading(_related, catalog, workspace)
    branches = await reading(lambda: [b for place in places for b in branches_in(catalog, place)])
    histories = [await load_history(catalog, branch) for branch in branches]
    return await reading(_play, catalog, places, histories, path)


def _related(catalog: Catalog, workspace: Workspace) -> list[Workspace]:
    """The workspace, then those that its lines can have come from by a fork or an adopt."""
    trees = [tree for b in catalog.branches.values() if (tree := catalog.worktree(b))]
    origin = next((tree.origin for tree in trees if tree.path == workspace.root), workspace.root)
    if origin == workspace.root and not any(op.adoption for op in Journal(workspace).operations):
        return [workspace]
    roots = {origin, *(tree.path for tree in trees if tree.origin == origin)} - {workspace.root}
    return [workspace, *(Workspace(workspace.data, root) for root in sorted(roots))]


def _play(
    catalog: Catalog, places: list[Workspace], histories: list[History], path: str
) -> FileVersions:
    workspace = places[0]
    store = VersionStore(workspace, path)
    replay, turns = Replay(store), _owned_turns(catalog, histories)
    edits, notices = edits_of(store, list(turns.values()), path)
    paths = {path, *(edit.moved_from.path for edit in edits if edit.moved_from)}
    steps = [
        (place.root, operation, step)
        for place in places
        for operation in Journal(place).operations
        for step in operation.steps
        if step.path in paths
    ]
    found = [store.now, *(e.change.before for e in edits), *(step.before for *_, step in steps)]
    events: list[_Event] = [(e.time, partial(replay.edit, _as_written(e, found))) for e in edits]
    events += [(op.time, partial(replay.operate, root, op, step)) for root, op, step in steps]
    events += _checkouts(catalog, replay, histories, turns, paths)
    for _, play in sorted(events, key=itemgetter(0)):
        stop_if_abandoned()
        play()
    versions = [replay.seen((workspace.root, path), store.now, time.time())]
    while (previous := versions[-1].previous) and (previous.state or previous.previous):
        versions.append(previous)
    return FileVersions(workspace, path, store, versions[::-1], notices)


def _owned_turns(catalog: Catalog, histories: Sequence[History]) -> dict[str, OwnedTurn]:
    """Each turn once. If the session that ran it is gone, its oldest fork stands in."""
    turns: dict[str, OwnedTurn] = {}
    for history in sorted(histories, key=lambda history: history.branch.started):
        reader = DeltaReader(catalog, history.branch)
        for turn in filter(reader.ran_here, history.own):
            known = turns.get(turn.key)
            if known is None or len(turn.copies) < len(known.turn.copies):
                turns[turn.key] = OwnedTurn(turn, reader)
    return turns


def _as_written(edit: TurnEdit, found: list[State | None]) -> TurnEdit:
    """Versions of the CLI differ in what an edit writes. The state that was found later tells."""
    for variant in edit.change.after_variants:
        if any(same(variant, state) for state in found):
            return edit._replace(change=edit.change._replace(after=variant))
    return edit


def _checkouts(
    catalog: Catalog,
    replay: Replay,
    histories: Sequence[History],
    turns: dict[str, OwnedTurn],
    paths: set[str],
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
        last = turns.get(shared[-1].key) if shared else None
        source = (last.reader.workspace.root, last.turn.ended) if last else (worktree.origin, 0.0)
        trees = Trees(Workspace(catalog.folders.data, worktree.path).store)
        for path in paths:
            try:
                state = trees.lookup(worktree.base, path)
            except LostObject:
                continue
            place = (worktree.path, path)
            yield fork.created, partial(replay.check_out, place, state, fork.created, *source)
