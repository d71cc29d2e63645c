"""What the index must hold after a commit or a rejection.

What the person staged stays, unless it is an older draft of what was committed or rejected:

    HEAD         a  b  c
    staged       A1 b  C     A1 is a draft of the first line
    working      A2 b  C
    committed    A2 b  c     only the first hunk
    the index    A2 b  C     the draft has gone, and C is still staged

An entry is a path's line in git's index, as "MODE OBJECT STAGE". It is "" for an absent path.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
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
    """An index entry whose content git does not have yet."""

    mode: str
    content: bytes


class Blobs:
    """The contents of some of git's index entries, fetched in one run of git."""

    def __init__(self, root: str, wanted: Iterable[str]) -> None:
        """Fetch the contents of those wanted index entries that are files, in one run of git."""
        names = sorted({object_of(entry) for entry in wanted if is_file(entry)})
        self._contents = dict(zip(names, entries.contents_of(root, names), strict=True))

    def __getitem__(self, entry: str) -> bytes:
        """The bytes of an entry that was fetched. Anything but a file counts as empty."""
        return self._contents[object_of(entry)] if is_file(entry) else b""


def following_commit(
    root: str,
    committed: Mapping[str, Differing],
    staged: Mapping[str, Differing],
    unfinished: Mapping[str, bytes | None],
    sources: Mapping[str, str],
) -> list[GitWrite]:
    """The writes that bring the user's index up to a new commit, and keep what else is staged.

    `committed` has each changed path's entry before and in the commit, and `staged` is the index
    against the commit's parent. `unfinished` has the working files of which only a part was
    committed, or None where a hook has rewritten that part. In those, staged lines that the commit
    did not supersede stay staged. Any other committed file gets the commit's entry. `sources` has
    the old paths of moved files, by their new ones.
    """
    held = {p: staged[p].new if p in staged else committed[p].old for p in committed}
    wanted: dict[str, str | NewEntry] = {path: sides.new for path, sides in committed.items()}
    drafts = _drafts(committed, staged, unfinished, sources)
    blobs = Blobs(root, (e for draft in drafts.values() for e in (*draft.commit, draft.staged)))
    for path, draft in drafts.items():
        wanted[path] = _after_part(draft.commit, draft.staged, unfinished[path], blobs)
    return _writes(root, held, wanted)


class _Draft(NamedTuple):
    """A file that was committed in part while another version of it was staged."""

    commit: Differing  # its entry before and in the commit
    staged: str


def _drafts(
    committed: Mapping[str, Differing],
    staged: Mapping[str, Differing],
    unfinished: Collection[str],
    sources: Mapping[str, str],
) -> dict[str, _Draft]:
    """The partly committed files that also have a staged version, which must be merged by lines.

    A file that the commit moved is followed from its old path.
    """
    drafts = {}
    for path in committed.keys() & unfinished:
        source = sources[path] if sources.get(path) in committed else path
        if holder := _holder(staged, path, source):
            change = Differing(committed[source].old, committed[path].new)
            drafts[path] = _Draft(change, staged[holder].new)
    return drafts


def unstaging(
    lock: IndexLock, store: ObjectStore, steps: Sequence[Write], sources: Mapping[str, str]
) -> list[GitWrite]:
    """The writes to git's index that unstage the lines which a rejection takes out of the files.

    Otherwise the next commit would still have the rejected lines. If there are any writes, the lock
    has been taken. `sources` has the old paths of moved files, by their new ones.
    """
    root, by_path = lock.root, {step.path: step for step in steps}
    moves = {path: source for path, source in sources.items() if path in by_path}
    paths = {*by_path, *moves.values()}
    if not _staged_among(root, paths):
        return []
    lock.take()
    staged = _staged_among(root, paths)  # again, now that nobody else can stage
    in_head = entries_of(root, read_head(root).commit, {*moves.values()})
    blobs = Blobs(root, chain(in_head.values(), *staged.values()))
    rejections = {path: _Rejection(staged[path], by_path[path]) for path in staged.keys() & by_path}
    rejections |= _rejections_of_moves(moves, by_path, staged, in_head)
    wanted = {path: _after_rejection(*one, store, blobs) for path, one in rejections.items()}
    return _writes(root, in_head | {path: sides.new for path, sides in staged.items()}, wanted)


class _Rejection(NamedTuple):
    """A staged file, and the step that takes rejected lines out of its working copy."""

    staged: Differing  # its entry in HEAD and in the index
    step: Write


def _staged_among(root: str, paths: set[str]) -> dict[str, Differing]:
    """How the index differs from HEAD in these paths, leaving out those that are unmerged."""
    staged = entries.staged_over(root, read_head(root).commit) if git_folder(root) else {}
    return {path: staged[path] for path in staged.keys() & paths if staged[path].new != UNMERGED}


def _rejections_of_moves(
    moves: Mapping[str, str],
    steps: Mapping[str, Write],
    staged: Mapping[str, Differing],
    in_head: Mapping[str, str],
) -> dict[str, _Rejection]:
    """Pair each moved file's staged version with its rejection, by the index path to write.

    `moves` has old paths by new ones, `steps` has the rejection's writes by path, and `in_head` has
    HEAD's entries at the old paths, which a moved file is compared with. If the move itself is
    rejected, what stays staged goes back to the old path too.
    """
    rejections = {}
    for path, source in moves.items():
        holder = _holder(staged, path, source)
        if holder and source in in_head:
            ends_at = source if source in steps else path
            step = Write(path, steps[path].before, steps[ends_at].after)
            entry = Differing(in_head[source], staged[holder].new)
            rejections[source if source in steps else holder] = _Rejection(entry, step)
    return rejections


def stored(root: str, wanted: Mapping[str, str | NewEntry]) -> dict[str, str]:
    """Write the content of each NewEntry into git, in one run, and return plain index entries."""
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
    """The path under which a file's content is staged, or None if it is not staged.

    For a moved file that can be its new `path` or its old one, `source`.
    """
    return next((p for p in (path, source) if p in staged and is_file(staged[p].new)), None)


def _writes(
    root: str, held: Mapping[str, str], wanted: Mapping[str, str | NewEntry]
) -> list[GitWrite]:
    """The writes that take git's index from the entries `held` to those `wanted`, both by path.

    Any content that git does not have yet is stored in it here.
    """
    final = stored(root, wanted)
    return [GitWrite(INDEX + p, held[p], final[p]) for p in sorted(final) if held[p] != final[p]]


def _after_part(
    commit: Differing, staged: str, working: bytes | None, blobs: Blobs
) -> str | NewEntry:
    """The index entry for a file that was committed in part while `staged` was staged.

    `working` is the file on disk. Staged lines stay, unless they are an older version of lines that
    were committed. Where lines cannot be told apart, as in a binary file, the index gets the
    committed version.
    """
    if not is_file(commit.new):
        return commit.new
    mode = mode_of(staged if mode_of(commit.old) == mode_of(commit.new) else commit.new)
    if blobs[commit.old] == blobs[commit.new]:  # only its mode was committed
        return NewEntry(mode, blobs[staged])
    working = blobs[commit.new] if working is None else working
    texts = Texts.of(blobs[commit.old], blobs[staged], blobs[commit.new], working)
    if texts is None:
        return commit.new
    return NewEntry(mode, texts.encoded(staged_drafts.after_commit(*texts.lines)))


def _after_rejection(
    staged: Differing, step: Write, store: ObjectStore, blobs: Blobs
) -> str | NewEntry:
    """The index entry for a staged file, once `step` takes rejected lines out of the working file.

    Staged lines stay, unless they are the rejected lines or an older version of them. Where lines
    cannot be told apart, the index goes back to HEAD's entry, which is `staged.old`.
    """
    was, now = step.before, step.after
    if not (was and now and are_files(was, now)):
        return staged.old  # the whole file came or went
    if not is_file(staged.new):
        return staged.new
    mode = mode_of(
        staged.old if staged.old and _is_executable(was) != _is_executable(now) else staged.new
    )
    if was.blob == now.blob:
        return NewEntry(mode, blobs[staged.new])
    texts = Texts.of(blobs[staged.old], blobs[staged.new], store.get(was.blob), store.get(now.blob))
    if texts is None:
        return staged.old
    return NewEntry(mode, texts.encoded(staged_drafts.after_rejection(*texts.lines)))


def _is_executable(state: State) -> bool:
    """Whether a file has its owner's execute bit, the only permission that git records."""
    return bool(state.mode & 0o100)
