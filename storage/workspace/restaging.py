"""What the index must hold after a commit or a rejection.

What the person staged stays, unless it is an older draft of what was committed or rejected.
"""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from turnback.storage.git import entries
from turnback.storage.git.entries import UNMERGED, Differing, is_file, mode_of, object_of
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.git.running import git
from turnback.storage.git.state import entries_of
from turnback.storage.git.writing import INDEX, GitWrite
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State
from turnback.storage.text import staged_drafts
from turnback.storage.text.lines import Texts, are_files
from turnback.storage.workspace.journal import Write


class NewEntry(NamedTuple):
    """An entry whose content git does not have yet."""

    mode: str
    content: bytes


class Blobs:
    """The contents of some entries, from one run of git."""

    def __init__(self, root: str, wanted: Iterable[str]) -> None:
        names = sorted({object_of(entry) for entry in wanted if is_file(entry)})
        self._contents = dict(zip(names, entries.contents_of(root, names), strict=True))

    def __getitem__(self, entry: str) -> bytes:
        """Anything but a file counts as empty."""
        return self._contents[object_of(entry)] if is_file(entry) else b""


def following_commit(
    root: str,
    committed: Mapping[str, Differing],
    staged: Mapping[str, Differing],
    unfinished: Mapping[str, bytes | None],
    sources: Mapping[str, str],
) -> list[GitWrite]:
    """The writes by which the index follows a commit.

    `staged` is the index against the commit's parent. `unfinished` has the working files of which
    only a part was committed, or None where a hook has rewritten that part. Of any other file, all
    that was staged is a draft. `sources` has the old paths of moved files, by their new ones.
    """
    held = {
        path: staged[path].new if path in staged else old for path, (old, _) in committed.items()
    }
    moves = {path: source for path, source in sources.items() if {path, source} <= committed.keys()}
    changes = {p: Differing(committed[moves.get(p, p)].old, committed[p].new) for p in committed}
    holders = {path: _holder(staged, path, moves.get(path, path)) for path in committed}
    drafts = {path: staged[holder].new for path, holder in holders.items() if holder}
    mixed = drafts.keys() & unfinished
    blobs = Blobs(root, (entry for path in mixed for entry in (*changes[path], drafts[path])))
    wanted: dict[str, str | NewEntry] = {path: new for path, (_, new) in committed.items()}
    for path in mixed:
        wanted[path] = _after_part(changes[path], drafts[path], unfinished[path], blobs)
    return _writes(root, held, wanted)


def unstaging(
    lock: IndexLock, store: ObjectStore, steps: Sequence[Write], sources: Mapping[str, str]
) -> list[GitWrite]:
    """The writes that take out of the index what these steps take out of the files.

    If there are any, the lock has been taken. `sources` has the old paths of moved files.
    """
    root, by_path = lock.root, {step.path: step for step in steps}
    sources = {path: source for path, source in sources.items() if path in by_path}
    paths = {*by_path, *sources.values()}

    def staged_of_steps() -> dict[str, Differing]:
        staged = entries.staged_over(root, read_head(root).commit) if git_folder(root) else {}
        return {p: staged[p] for p in staged.keys() & paths if staged[p].new != UNMERGED}

    if not staged_of_steps():
        return []
    lock.take()
    staged = staged_of_steps()
    in_head = entries_of(root, read_head(root).commit, {*sources.values()})
    blobs = Blobs(root, [*in_head.values(), *(e for sides in staged.values() for e in sides)])
    wanted = {
        p: _after_rejection(staged[p], by_path[p], store, blobs) for p in staged if p in by_path
    }
    for path, source in sources.items():
        if (holder := _holder(staged, path, source)) and source in in_head:
            step = Write(path, by_path[path].before, by_path.get(source, by_path[path]).after)
            entry = Differing(in_head[source], staged[holder].new)
            wanted[source if source in by_path else holder] = _after_rejection(
                entry, step, store, blobs
            )
    return _writes(root, in_head | {path: sides.new for path, sides in staged.items()}, wanted)


def stored(root: str, wanted: Mapping[str, str | NewEntry]) -> dict[str, str]:
    """Gives git the new contents, in one run, and returns plain entries."""
    new = {path: entry for path, entry in wanted.items() if isinstance(entry, NewEntry)}
    plain = {path: entry for path, entry in wanted.items() if isinstance(entry, str)}
    if not new:
        return plain
    with tempfile.TemporaryDirectory(prefix="turnback-") as folder:
        files = [Path(folder, str(number)) for number in range(len(new))]
        for file, entry in zip(files, new.values(), strict=True):
            file.write_bytes(entry.content)
        asked = os.fsencode("".join(f"{file}\n" for file in files))
        names = git(["hash-object", "-w", "--no-filters", "--stdin-paths"], root, asked).stdout
    pairs = zip(new, names.decode().split(), strict=True)
    return plain | {path: f"{new[path].mode} {name} 0" for path, name in pairs}


def _holder(staged: Mapping[str, Differing], path: str, source: str) -> str | None:
    """The path under which a file's content is staged, which for a moved one can be either."""
    return next((p for p in (path, source) if p in staged and is_file(staged[p].new)), None)


def _writes(
    root: str, held: Mapping[str, str], wanted: Mapping[str, str | NewEntry]
) -> list[GitWrite]:
    final = stored(root, wanted)
    return [GitWrite(INDEX + p, held[p], final[p]) for p in sorted(final) if held[p] != final[p]]


def _after_part(
    commit: Differing, held: str, working: bytes | None, blobs: Blobs
) -> str | NewEntry:
    if not is_file(commit.new):
        return commit.new
    mode = mode_of(held if mode_of(commit.old) == mode_of(commit.new) else commit.new)
    if blobs[commit.old] == blobs[commit.new]:  # only its mode was committed
        return NewEntry(mode, blobs[held])
    working = blobs[commit.new] if working is None else working
    texts = Texts.of(blobs[commit.old], blobs[held], blobs[commit.new], working)
    if texts is None:
        return commit.new
    return NewEntry(mode, texts.encoded(staged_drafts.after_commit(*texts.lines)))


def _after_rejection(
    staged: Differing, step: Write, store: ObjectStore, blobs: Blobs
) -> str | NewEntry:
    """`staged.old` is HEAD's entry."""
    was, now = step.before, step.after
    if not (was and now and are_files(was, now)):
        return staged.old  # the whole file came or went
    if not is_file(staged.new):
        return staged.new
    mode = mode_of(staged.old if staged.old and _runs(was) != _runs(now) else staged.new)
    if was.blob == now.blob:
        return NewEntry(mode, blobs[staged.new])
    texts = Texts.of(blobs[staged.old], blobs[staged.new], store.get(was.blob), store.get(now.blob))
    if texts is None:
        return staged.old
    return NewEntry(mode, texts.encoded(staged_drafts.after_rejection(*texts.lines)))


def _runs(state: State) -> bool:
    return bool(state.mode & 0o100)
