"""A branch's files as they were at some point, as far as that is known."""

import asyncio
import os

from msgspec import Struct

from turnback.engine.files.deltas.placing import workspace_of
from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.recording.recorder import private_folders
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.capture.walk import NoSnapshot, Progress, take_snapshot
from turnback.storage.errors import Refusal
from turnback.storage.snapshots.merge import Conflict, keeping_mode, merge, without
from turnback.storage.snapshots.state import Change, LeftOut, State, unknown, unknown_reason
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text import some
from turnback.storage.workspace.directory import Workspace
from turnback.storage.worktrees.contents import whole_snapshot


class Files(Struct, frozen=True):
    tree: str  # a snapshot; "" stands for the workspace as it is now
    overlay: dict[str, State | None] = {}  # paths that differ from it
    gaps: tuple[str, ...] = ()  # what is not known
    commit: str = ""

    def get(self, path: str, trees: Trees) -> State | None:
        if path in self.overlay:
            return self.overlay[path]
        return trees.lookup(self.tree, path) if self.tree else unknown(LeftOut.UNREPLAYABLE)


def snapshot_now(catalog: Catalog, workspace: Workspace, progress: Progress | None = None) -> str:
    limits, private = catalog.config.snapshots.limits, private_folders(catalog.folders)
    try:
        with workspace.lock("snapshot"):
            return take_snapshot(workspace, limits, private, progress)
    except NoSnapshot as error:
        raise Refusal(f"This needs a snapshot of {workspace.root}, but {error}.") from error


def every_file(
    catalog: Catalog, workspace: Workspace, files: Files, progress: Progress | None = None
) -> dict[str, State]:
    listing = Trees(workspace.store).flatten(
        files.tree or snapshot_now(catalog, workspace, progress)
    )
    for path, state in files.overlay.items():
        if state is None:
            listing.pop(path, None)
        elif not unknown_reason(state) and not os.path.isabs(path):
            listing[path] = keeping_mode(state, listing.get(path)) or state
    return listing


async def files_after(catalog: Catalog, history: History, number: int) -> Files:
    """The workspace when a turn ended, or for turn 0 when the first one began."""
    reader = DeltaReader(catalog, history.branch)
    if not history.turns:
        return Files("")
    seen = await asyncio.to_thread(reader.observations, history.turns[max(number - 1, 0)])
    edge = seen[-1 if number else 0] if seen else None
    if (
        edge
        and edge.moment == ("end" if number else "start")
        and reader.workspace.store.has(edge.tree)
    ):
        return Files(edge.tree, commit=edge.head.commit if edge.head else "")
    relatives = await turns_in_workspace(reader)
    return await asyncio.to_thread(_pieced_together, reader, history, number, relatives)


async def turns_in_workspace(reader: DeltaReader) -> list[NumberedTurn]:
    """Those of a branch and of its relatives that share its directory."""
    catalog = reader.catalog
    return [
        turn
        for member in catalog.family(reader.branch)
        if workspace_of(catalog, member).root == reader.workspace.root
        for turn in (await load_history(catalog, member)).own
    ]


def _pieced_together(
    reader: DeltaReader, history: History, number: int, relatives: list[NumberedTurn]
) -> Files:
    """Today's files, with each one that a turn changed set to what the turns say it held then."""
    kept = history.turns[:number]
    keys = {turn.key for turn in kept}
    moment = kept[-1].started if kept else 0
    candidates = {t.key: t for t in (*history.turns[number:], *relatives)}
    later = [t for key, t in candidates.items() if key not in keys and t.started >= moment]
    overlay: dict[str, State | None] = {}
    gaps = []
    for turn in kept:
        undone = reader.journal.undone.get(turn.key, ())
        for change in reader.delta(turn).by_agent if undone else ():
            overlay[change.path] = change.after
    for turn in sorted(later, key=lambda turn: turn.started, reverse=True):
        delta = reader.delta(turn)
        overlay |= {change.path: change.before for change in reversed(delta.by_agent)}
        gaps += [f"Later, in “{turn.prompt[:40]}”: {reason.text}" for reason in delta.uncovered]
    for change in reader.delta(kept[-1]).by_agent if kept else ():
        if not unknown_reason(change.after):
            overlay[change.path] = change.after
    when = f"the end of turn {number}" if number else "the start"
    but = f", except {some(sorted(overlay))}, which the turns' own records tell" if overlay else ""
    told = f"There is no snapshot of {when}, so the files are taken as they are now{but}."
    return Files("", overlay, (told, *gaps))


def files_of_branch(reader: DeltaReader, history: History, shared: int, base: Files) -> Files:
    """The fork point plus what the branch's own turns changed, whoever else used the directory."""
    catalog, workspace = reader.catalog, reader.workspace
    if base.tree and _has_worktree_to_itself(catalog, history) and os.path.isdir(workspace.root):
        now = whole_snapshot(workspace, lambda: snapshot_now(catalog, workspace))
        changes = reader.trees.diff(base.tree, now)
        return Files(base.tree, {c.path: c.after for c in changes if c.is_recorded})
    overlay, gaps = dict(base.overlay), []
    for turn in history.turns[shared:]:
        delta = reader.delta(turn)
        gaps += [f"Turn {turn.number}: {reason.text}" for reason in delta.uncovered]
        for path, before, after, _ in delta.by_agent:
            current = Files(base.tree, overlay).get(path, reader.trees)
            try:
                current = before if unknown_reason(current) else current
                overlay[path] = (
                    after
                    if unknown_reason(after)
                    else merge(workspace.store, current, before, after)
                )
            except Conflict:
                overlay[path] = without(workspace.store, after, Change(path, current, before))
                gaps.append(
                    f"Turn {turn.number} found changes in {path} that were not this branch's, "
                    "and wrote over some. Those passages are shown as it left them."
                )
        if delta.coverage == "none":
            unrecorded = (reader.place(file.path, turn.original) for file in turn.as_filed.files)
            overlay |= dict.fromkeys(unrecorded, unknown(LeftOut.UNREPLAYABLE))
    return Files(base.tree, overlay, tuple(gaps))


def _has_worktree_to_itself(catalog: Catalog, history: History) -> bool:
    worktree = catalog.worktree(history.branch)
    users = [branch for branch in catalog.branches.values() if catalog.worktree(branch) == worktree]
    return worktree is not None and len(users) == 1
