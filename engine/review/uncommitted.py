"""What differs between a review's base and the disk."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from turnback.engine.files.ignored import ignored_now
from turnback.engine.files.now import snapshot_now
from turnback.engine.files.records.path_mapper import PathMapper, branches_in
from turnback.engine.files.records.reading import read_record
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.errors import BadRequest
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.git.running import git_says
from turnback.storage.git.state import LINK, SUBMODULE, entries_of, index_entries
from turnback.storage.git.users_git import answer, checked_out, differing_paths, users_git
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State, is_folder, same
from turnback.storage.snapshots.trees import Trees
from turnback.storage.text.lines import MAX_TEXT_BYTES
from turnback.storage.threads import reading, stop_if_abandoned
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import read_notes


class Uncommitted(NamedTuple):
    base: str  # a commit; empty before the first, and outside a repository
    changes: list[Change]


async def uncommitted(
    catalog: Catalog, workspace: Workspace, store: Scratch, since: str = ""
) -> Uncommitted:
    """`since` names a commit to start from instead of HEAD."""
    if git_folder(workspace.root):
        return await reading(_since_commit, workspace, store, since)
    if since:
        raise BadRequest(f"{workspace.root} is no git repository, so it has no {since}.")
    records = await _records_since(catalog, workspace, "")
    return Uncommitted("", await reading(_since_turns, catalog, workspace, store, records))


async def ran_unrecorded_commands(catalog: Catalog, workspace: Workspace, base: str) -> bool:
    """If so, a line that no turn is known to have written need not be the person's."""
    records = await _records_since(catalog, workspace, base)
    calls = (call for record in records if record.coverage != "workspace" for call in record.steps)
    return await reading(lambda: any(call.arguments.command for call in calls))


async def _records_since(catalog: Catalog, workspace: Workspace, base: str) -> list[TurnRecord]:
    """Of the turns since a commit, or else since everything was last kept, oldest first."""
    if base:
        asked = ["show", "--no-patch", "--format=%ct", base]
        since = float(await reading(git_says, asked, workspace.root) or 0)
    else:
        since = (await reading(read_notes, workspace)).kept_until
    records: dict[str, TurnRecord] = {}
    for branch in await reading(branches_in, catalog, workspace, since):
        mapper, trees = PathMapper(catalog, branch), Trees(workspace.store)
        for turn in (await load_history(catalog, branch)).own:
            if turn.started > since:
                records[turn.key] = await reading(read_record, mapper, turn, trees)
    return sorted(records.values(), key=lambda record: record.turn.started)


def _since_commit(workspace: Workspace, store: Scratch, since: str) -> Uncommitted:
    root, base = workspace.root, read_head(workspace.root).commit
    paths = differing_paths(root)
    if since:
        asked = ["rev-parse", "-q", "--verify", "--end-of-options", f"{since}^{{commit}}"]
        head, base = base, git_says(asked, root)
        if not base:
            raise BadRequest(f"git knows no commit {since} here.")
        paths |= {
            *answer(root, "diff-tree", "-r", "-z", "--name-only", base, head).split("\0")[:-1]
        }
    entries = entries_of(root, base, paths)
    paths -= {path for path, entry in entries.items() if entry.startswith(SUBMODULE)}
    contents = dict(checked_out(root, {p: entries[p] for p in paths if p in entries}))
    trusts_modes = answer(root, "config", "--bool", "--default=true", "core.fileMode") == "true"
    private = _untracked_and_ignored(workspace, contents)
    changes, spellings = [], _spellings_on_disk(workspace, paths)
    for path in sorted(paths):
        before = None
        after = None if path in private else _on_disk(workspace, store, spellings[path])
        if path in contents:
            mode = int(entries[path][:6], 8) & 0o777
            if (
                after
                and after.kind == "file"
                and not (trusts_modes and (after.mode ^ mode) & 0o100)
            ):
                mode = after.mode  # git knows only whether a file can be run
            is_link = entries[path].startswith(LINK)
            content = contents[path]
            if after and after.kind == "file" and not is_link:
                content = _with_ends_of(root, path, entries[path], content, store.get(after.blob))
            blob = store.put(content)
            before = State("link", 0, blob) if is_link else State("file", mode, blob)
        changes.append(Change(path, before, after))
    return Uncommitted(base, [change for change in changes if change.before != change.after])


def _spellings_on_disk(workspace: Workspace, paths: set[str]) -> dict[str, str]:
    """Where to read each of git's paths, on a disk that ignores case.

    After `mv a A`, git still tracks the file as `a`. After `git mv a A`, there is no `a`.
    """
    respelled = {path: workspace.respell(path) for path in paths}
    tracked = index_entries(workspace.root) if set(respelled.values()) != paths else {}
    return {path: respelled[path] if path in tracked else path for path in paths}


def _untracked_and_ignored(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    """Of the base's files, those that were taken out of git. To a review they are deleted."""
    present = {path for path in paths if workspace.has(path)}
    untracked = present - index_entries(workspace.root).keys() if present else present
    return ignored_now(workspace, untracked)


def _with_ends_of(root: str, path: str, entry: str, content: bytes, on_disk: bytes) -> bytes:
    """A checkout's line ends need not be the disk's. They are no change if git converts them."""
    if (b"\r\n" in content) == (b"\r\n" in on_disk):
        return content
    other = content.replace(*((b"\r\n", b"\n") if b"\r\n" in content else (b"\n", b"\r\n")))
    name = users_git(root, "hash-object", "--stdin", f"--path={path}", stdin=other).stdout
    return other if name.decode().strip() == entry.split(" ")[1] else content


def _since_turns(
    catalog: Catalog, workspace: Workspace, store: Scratch, records: list[TurnRecord]
) -> list[Change]:
    before: dict[str, State | None] = {}
    for record in records:
        if start := record.start.snapshot:
            since = Trees(store).diff(start, snapshot_now(catalog, workspace))
            before = {c.path: c.before for c in since if c.is_recorded and c.is_of_a_file} | before
            break
        before = {path: change.before for path, change in record.changes.items()} | before
    inside = sorted(path for path in before if not os.path.isabs(path))
    found = (
        Change(p, None if is_folder(before[p]) else before[p], _on_disk(workspace, store, p))
        for p in inside
    )
    return [change for change in found if not same(change.before, change.after)]


def _on_disk(workspace: Workspace, store: Scratch, path: str) -> State | None:
    stop_if_abandoned()
    state = workspace.look(path, store, MAX_TEXT_BYTES)
    return None if is_folder(state) else state
