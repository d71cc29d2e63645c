"""Which added files are deleted ones that have moved. The rules are git's, tried in this order:

1. the two are identical;
2. no other has their name, and they have three quarters in common;
3. they have at least half in common, and the likest go first.

Only the last could cost the product of the two numbers. So a new file is compared only with the few
deleted ones that have most of its rare lines.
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
_MOST_SEARCHED = 5000  # files on each side, by the last rule
_MOST_SEARCHED_BYTES = 32 * 2**20  # on each side
_MOST_VOTES = 500  # that one file's lines cast for deleted files
_MOST_COMPARED = 8  # deleted files, with one new one

_Files = dict[str, State]


class Move(NamedTuple):
    source: str
    target: str


class _Content(NamedTuple):
    pieces: Counter[bytes]
    size: int

    def likeness(self, other: "_Content") -> float:
        """The share of the larger one that both have."""
        return _size_of(self.pieces & other.pieces) / max(1, self.size, other.size)


def find_moves(
    store: ObjectStore, changes: Iterable[Change], most: int = _MOST_SEARCHED
) -> dict[str, str]:
    """The old path of each file that moved, by its new path. A file is in at most one pair.

    `most` bounds the files on each side that are searched for likeness under another name.
    """
    gone: _Files = {}
    come: _Files = {}
    for path, before, after in changes:
        if _is_known_file(before) and _is_no_file(after):
            assert before
            gone[path] = before
        elif _is_no_file(before) and _is_known_file(after):
            assert after
            come[path] = after

    rules: list[Callable[[], Iterable[Move]]] = [
        lambda: _equal_by(gone, come, _content_and_name),
        lambda: _equal_by(gone, come, _content_unless_empty),
        lambda: _alike_by_name(store, gone, come),
        lambda: _likest_first(store, gone, come, most),
    ]
    sources: dict[str, str] = {}
    for rule in rules:
        for source, target in list(rule()) if gone and come else ():
            if source in gone and target in come:
                sources[target] = source
                del gone[source], come[target]
    return sources


def with_moves_joined(changes: Iterable[Change], sources: Mapping[str, str]) -> list[Change]:
    """Each move as one change under its new path, which starts from what the old path held."""
    by_path, left = {change.path: change for change in changes}, set(sources.values())
    return [
        change._replace(before=by_path[sources[path]].before) if path in sources else change
        for path, change in by_path.items()
        if path not in left
    ]


def _is_known_file(state: State | None) -> bool:
    return state is not None and state.kind in ("file", "link")


def _is_no_file(state: State | None) -> bool:
    return state is None or is_folder(state)


def _content_and_name(path: str, state: State) -> Hashable:
    return state.kind, state.blob, os.path.basename(path)


def _content_unless_empty(_: str, state: State) -> Hashable:
    """That two files of different names are empty does not make them one."""
    return None if state.blob == _EMPTY_BLOB else (state.kind, state.blob)


def _equal_by(gone: _Files, come: _Files, key: Callable[[str, State], Hashable]) -> Iterator[Move]:
    """Files with the same key, unless that is None, paired in the order of their paths."""
    waiting = defaultdict[Hashable, deque[str]](deque)
    for path in sorted(gone):
        waiting[key(path, gone[path])].append(path)
    waiting.pop(None, None)
    for path in sorted(come):
        if sources := waiting.get(key(path, come[path])):
            yield Move(sources.popleft(), path)


def _alike_by_name(store: ObjectStore, gone: _Files, come: _Files) -> Iterator[Move]:
    olds, news = _by_unique_name(gone), _by_unique_name(come)
    for name in olds.keys() & news.keys():
        source, target = olds[name], news[name]
        if _read(store, gone[source]).likeness(_read(store, come[target])) >= 0.75:
            yield Move(source, target)


def _by_unique_name(files: _Files) -> dict[str, str]:
    paths = {os.path.basename(path): path for path in files}
    times = Counter(map(os.path.basename, files))
    return {name: path for name, path in paths.items() if times[name] == 1}


def _likest_first(store: ObjectStore, gone: _Files, come: _Files, most: int) -> list[Move]:
    """All the pairs that may be moves. A file can be in several."""
    olds = dict(_contents(store, gone, most, first=come))
    holders = defaultdict[bytes, list[str]](list)
    for path, content in olds.items():
        for piece in content.pieces:
            holders[piece].append(path)
    likeness = {
        Move(source, target): olds[source].likeness(content)
        for target, content in _contents(store, come, most, first=gone)
        for source in _candidates(content, holders)
    }

    def rank(move: Move) -> tuple[float, bool, Move]:
        is_renamed = os.path.basename(move.source) != os.path.basename(move.target)
        return -likeness[move], is_renamed, move

    return sorted((move for move in likeness if likeness[move] >= 0.5), key=rank)


def _contents(
    store: ObjectStore, files: _Files, most: int, first: Iterable[str]
) -> Iterator[tuple[str, _Content]]:
    """As many as the bounds allow, starting with those that are named like one of `first`."""
    names, room = set(map(os.path.basename, first)), _MOST_SEARCHED_BYTES
    for path in sorted(files, key=lambda path: (os.path.basename(path) not in names, path))[:most]:
        yield path, (content := _read(store, files[path]))
        if (room := room - content.size) < 0:
            return


def _candidates(new: _Content, holders: Mapping[bytes, list[str]]) -> list[str]:
    """The deleted files that have most of its rarest pieces."""
    votes, left = Counter[str](), _MOST_VOTES
    for paths in sorted((holders[piece] for piece in new.pieces if piece in holders), key=len):
        if votes and len(paths) > left:
            break
        votes.update(paths[:left])
        left -= len(paths)
    return [path for path, _ in votes.most_common(_MOST_COMPARED)]


def _read(store: ObjectStore, state: State) -> _Content:
    """Line ends and encodings make no difference. What cannot be compared counts as empty."""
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
    return sum((len(piece) + 1) * times for piece, times in pieces.items())
