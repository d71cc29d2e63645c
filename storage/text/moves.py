"""Finding which added files are deleted ones that have moved.

The rules are git's. They are tried in this order, each on the files that are still unpaired:

1. The two files are identical. Those that also kept their name go first.
2. No other file has their name, and they have three quarters in common.
3. They have at least half in common. The most alike go first.

For example:

    deleted        added
    a/logo.png     b/icon.png     the same bytes: rule 1
    a/util.py      b/util.py      one line in ten edited: rule 2
    a/old.py       b/new.py       three lines in ten edited: rule 3

Only rule 3 could have to compare every added file with every deleted one. So each line of an added
file votes for the deleted files that have it, the rarest lines first, and the file is compared only
with the few that get most votes.
"""

import os
from codecs import BOM_UTF8
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.state import Change, State, is_folder
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts
from turnback.storage.threads import stop_if_abandoned

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_PIECE = 64  # bytes; a longer line is compared in pieces, and so is a binary file
_MOST_SEARCHED = 5000  # deleted files that rule 3 reads, and as many added ones
_MOST_SEARCHED_BYTES = 32 * 2**20  # of deleted files, and as much of added ones
_MOST_VOTES = 500  # that one added file's lines cast for deleted files
_MOST_COMPARED = 8  # deleted files that one added file is compared with

_Files = dict[str, State]  # by path


class Move(NamedTuple):
    source: str
    target: str


class _Content(NamedTuple):
    """A file as it is compared: how often it has each line or piece of one, in no order."""

    pieces: Counter[bytes]
    size: int

    def likeness(self, other: "_Content") -> float:
        """The share of the larger file's bytes that both files have, from 0 to 1."""
        return _size_of(self.pieces & other.pieces) / max(1, self.size, other.size)


def find_moves(
    store: ObjectStore, changes: Iterable[Change], most: int = _MOST_SEARCHED
) -> dict[str, str]:
    """Pair deleted files with added ones, and return each moved file's old path by its new path.

    A file is in at most one pair. `most` bounds how many deleted files, and how many added ones,
    are searched for likeness under another name.
    """
    deleted, added = _deleted_and_added(changes)
    sources: dict[str, str] = {}

    def accept(moves: Iterable[Move]) -> None:
        """Pair the files of each move if both are free, which hides them from the later rules."""
        if not (deleted and added):
            return  # the rules are generators, so this one has read nothing
        for source, target in list(moves):
            if source in deleted and target in added:
                sources[target] = source
                del deleted[source], added[target]

    accept(_equal_by(deleted, added, _content_and_name))
    accept(_equal_by(deleted, added, _content_unless_empty))
    accept(_alike_by_name(store, deleted, added))
    accept(_most_alike_first(store, deleted, added, most))
    return sources


def with_moves_joined(changes: Iterable[Change], sources: Mapping[str, str]) -> list[Change]:
    """Join the deletion and the creation of each moved file into one change under its new path.

    That change starts from what the old path held. `sources` comes from `find_moves`.
    """
    by_path, old_paths = {change.path: change for change in changes}, set(sources.values())
    return [
        change._replace(before=by_path[sources[path]].before) if path in sources else change
        for path, change in by_path.items()
        if path not in old_paths
    ]


def _deleted_and_added(changes: Iterable[Change]) -> tuple[_Files, _Files]:
    """Pick out the files that the changes delete and those that they add: the ends of any move."""
    deleted: _Files = {}
    added: _Files = {}
    for path, before, after in changes:
        if before and _is_file_or_link(before) and _is_no_file(after):
            deleted[path] = before
        elif after and _is_file_or_link(after) and _is_no_file(before):
            added[path] = after
    return deleted, added


def _is_file_or_link(state: State) -> bool:
    return state.kind in ("file", "link")


def _is_no_file(state: State | None) -> bool:
    """Whether a path is known to hold no file or link, so that one can have moved from or to it."""
    return state is None or is_folder(state)


def _content_and_name(path: str, state: State) -> Hashable:
    """The key that is equal for identical files with the same name, in whichever folder."""
    return state.kind, state.blob, os.path.basename(path)


def _content_unless_empty(_: str, state: State) -> Hashable:
    """The key that is equal for identical files of any name.

    An empty file gets None, since being empty does not make two files one.
    """
    return None if state.blob == _EMPTY_BLOB else (state.kind, state.blob)


def _equal_by(
    deleted: _Files, added: _Files, key: Callable[[str, State], Hashable]
) -> Iterator[Move]:
    """Pair deleted and added files that have the same key, in the order of their paths.

    A file whose key is None is never paired.
    """
    waiting = defaultdict[Hashable, deque[str]](deque)
    for path in sorted(deleted):
        waiting[key(path, deleted[path])].append(path)
    waiting.pop(None, None)
    for path in sorted(added):
        if sources := waiting.get(key(path, added[path])):
            yield Move(sources.popleft(), path)


def _alike_by_name(store: ObjectStore, deleted: _Files, added: _Files) -> Iterator[Move]:
    """Pair the files that kept a name which no other has, and three quarters of their content."""
    olds, news = _by_unique_name(deleted), _by_unique_name(added)
    for name in olds.keys() & news.keys():
        source, target = olds[name], news[name]
        if _read(store, deleted[source]).likeness(_read(store, added[target])) >= 0.75:
            yield Move(source, target)


def _by_unique_name(files: _Files) -> dict[str, str]:
    """Map each file name to its path, leaving out the names that several of the files have."""
    paths = {os.path.basename(path): path for path in files}
    times = Counter(map(os.path.basename, files))
    return {name: path for name, path in paths.items() if times[name] == 1}


def _most_alike_first(
    store: ObjectStore, deleted: _Files, added: _Files, most: int
) -> Iterator[Move]:
    """Yield each deleted and added file that have half in common, the most alike pair first.

    A file can be in several pairs. Of equally alike pairs, one that keeps the file's name goes
    first.
    """
    olds = dict(_contents(store, deleted, most, other_paths=added))
    holders = defaultdict[bytes, list[str]](list)
    for path, content in olds.items():
        for piece in content.pieces:
            holders[piece].append(path)
    likeness = {
        Move(source, target): olds[source].likeness(content)
        for target, content in _contents(store, added, most, other_paths=deleted)
        for source in _candidates(content, holders)
    }

    def rank(move: Move) -> tuple[float, bool, Move]:
        """Sort pairs by likeness, then by whether the name was kept, then by path."""
        is_renamed = os.path.basename(move.source) != os.path.basename(move.target)
        return -likeness[move], is_renamed, move

    yield from sorted((move for move in likeness if likeness[move] >= 0.5), key=rank)


def _contents(
    store: ObjectStore, files: _Files, most: int, other_paths: Iterable[str]
) -> Iterator[tuple[str, _Content]]:
    """Read files for comparing, until `most` files or the limit in bytes is reached.

    Files that are named like one of `other_paths` are likeliest to have moved, so they go first.
    """
    other_names = set(map(os.path.basename, other_paths))
    paths = sorted(files, key=lambda path: (os.path.basename(path) not in other_names, path))
    room = _MOST_SEARCHED_BYTES
    for path in paths[:most]:
        content = _read(store, files[path])
        yield path, content
        room -= content.size
        if room < 0:
            return


def _candidates(new: _Content, holders: Mapping[bytes, list[str]]) -> list[str]:
    """Choose the few deleted files that are worth comparing with one added file.

    `holders` lists the deleted files that have each piece. Each piece of the added file votes for
    its holders, the rarest piece first, until the votes run out.
    """
    votes, left = Counter[str](), _MOST_VOTES
    for paths in sorted((holders[piece] for piece in new.pieces if piece in holders), key=len):
        if votes and len(paths) > left:
            break
        votes.update(paths[:left])
        left -= len(paths)
    return [path for path, _ in votes.most_common(_MOST_COMPARED)]


def _read(store: ObjectStore, state: State) -> _Content:
    """Read a file and count its pieces, in which line ends and a byte order mark play no part.

    A link, a huge file and a lost one count as empty, and so are like no other file.
    """
    stop_if_abandoned()
    try:
        is_compared = state.kind == "file" and store.size(state.blob) <= MAX_DIFF_BYTES
        data = store.get(state.blob) if is_compared else b""
    except LostObject:
        data = b""
    if texts := Texts.of(data):
        data = texts.contents[0].removeprefix(BOM_UTF8)
    pieces = Counter(
        line[at : at + _PIECE]
        for line in data.splitlines()
        for at in range(0, len(line) or 1, _PIECE)
    )
    return _Content(pieces, _size_of(pieces))


def _size_of(pieces: Counter[bytes]) -> int:
    """Add up the bytes of the pieces, with one more for each so that blank lines count."""
    return sum((len(piece) + 1) * times for piece, times in pieces.items())
