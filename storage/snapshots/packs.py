"""Reading git's pack files (see gitformat-pack), so that a packed store needs no git.

A pack holds an object either whole or as a delta: instructions that build it from another object.
Its index lists the sorted ids, and where each object starts. Only a pack's index is mapped into
memory, since packs can be larger than the address space that a process is allowed.
"""

import os
import struct
import zlib
from _thread import allocate_lock  # importing `threading` would slow the hook
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

CHUNK = 2**20
_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_DELTA_BY_OFFSET, _DELTA_BY_NAME = 6, 7
_NAMES_AT = 8 + 256 * 4  # in an index: after the header, and a running count for each first byte
_REMEMBERED_BYTES = 48 * 2**20
_LONGEST_CHAIN = 4096  # git's own limit


class Damaged(Exception):
    """Stored bytes are missing, or make no sense."""


DAMAGE = (Damaged, zlib.error, struct.error, ValueError, LookupError)  # how parsing them fails


class Content:
    """Like `_Entry`, no NamedTuple: the hook would pay for building one in each process."""

    def __init__(self, kind: bytes, size: int, chunks: Iterator[bytes]) -> None:
        self.kind, self.size, self.chunks = kind, size, chunks


def inflate(read: Callable[[], bytes]) -> Iterator[bytes]:
    """One zlib stream, in pieces of at most `CHUNK` bytes."""
    inflater = zlib.decompressobj()
    while not inflater.eof:
        compressed = inflater.unconsumed_tail or read()
        if chunk := inflater.decompress(compressed, CHUNK):
            yield chunk
        elif not compressed:
            raise Damaged


class _Entry:
    def __init__(self, kind: bytes, size: int, start: int, base: int) -> None:
        self.kind, self.size = kind, size  # a delta has no kind
        self.start = start  # of its compressed bytes
        self.base = base  # where the object starts that a delta builds on


class _Recent:
    """Objects built lately. Without them, each version of a file would replay its whole chain."""

    def __init__(self) -> None:
        self._objects: OrderedDict[tuple[str, int], tuple[bytes, bytes]] = OrderedDict()
        self._bytes = 0
        self._lock = allocate_lock()

    def get(self, key: tuple[str, int]) -> tuple[bytes, bytes] | None:
        with self._lock:
            if found := self._objects.get(key):
                self._objects.move_to_end(key)
            return found

    def add(self, key: tuple[str, int], kind: bytes, data: bytes) -> None:
        with self._lock:
            if key not in self._objects:
                self._objects[key] = kind, data
                self._bytes += len(data)
            while self._bytes > _REMEMBERED_BYTES:
                self._bytes -= len(self._objects.popitem(last=False)[1][1])


class Pack:
    _descriptor = -1

    def __init__(self, path: str, recent: _Recent) -> None:
        import mmap

        self.path, self._recent = path, recent
        with open(path.removesuffix(".pack") + ".idx", "rb") as file:
            self._index = index = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._counts = (0, *struct.unpack_from(">256I", index, 8))
        self._length = self._counts[-1]
        if index[:8] != b"\xfftOc\0\0\0\2" or len(index) < _NAMES_AT + 28 * self._length + 40:
            raise Damaged
        self._descriptor = os.open(path, os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor >= 0:
            close(self._descriptor)

    def find(self, name: bytes) -> int | None:
        low, high = self._counts[name[0]], min(self._counts[name[0] + 1], self._length)
        at = bisect_left(range(high), name, low, high, key=self._name)
        return self._offset(at) if at < high and self._name(at) == name else None

    def sizes(self) -> dict[str, int]:
        """Each object, with the bytes that it takes in the pack and its index."""
        placed = sorted((self._offset(at), self._name(at).hex()) for at in range(self._length))
        ends = pairwise([*placed, (self.size - 20, "")])
        return {name: max(end - start, 0) + 28 for (start, name), (end, _) in ends}

    def read(self, offset: int) -> Content:
        entry = self._entry(offset)
        if entry.kind:
            return Content(entry.kind, entry.size, self._inflate(entry))
        kind, data = self._build(offset)
        return Content(kind, len(data), iter([data]))

    def _name(self, at: int) -> bytes:
        return self._index[_NAMES_AT + 20 * at : _NAMES_AT + 20 * at + 20]

    def _offset(self, at: int) -> int:
        offset: int = struct.unpack_from(">I", self._index, _NAMES_AT + 24 * self._length + 4 * at)[
            0
        ]
        if offset >> 31:  # past 2 GB, it numbers an entry of a wider table
            wide = _NAMES_AT + 28 * self._length + 8 * (offset & 0x7FFFFFFF)
            offset = int.from_bytes(self._index[wide : wide + 8])
        return min(offset, self.size)

    def _entry(self, offset: int) -> _Entry:
        header = os.pread(self._descriptor, 32, offset)
        kind, size, at = header[0] >> 4 & 7, header[0] & 15, 1
        if header[0] & 0x80:
            rest, at = _number(header, 1)
            size |= rest << 4
        if kind == _DELTA_BY_NAME:
            base, at = self.find(header[at : at + 20]), at + 20
        elif kind == _DELTA_BY_OFFSET:
            distance = header[at] & 0x7F
            while header[at] & 0x80:
                at += 1
                distance = (distance + 1) << 7 | header[at] & 0x7F
            base, at = offset - distance, at + 1
        else:
            return _Entry(_KINDS[kind], size, offset + at, 0)
        if base is None or base < 0:
            raise Damaged
        return _Entry(b"", size, offset + at, base)

    def _inflate(self, entry: _Entry) -> Iterator[bytes]:
        position, step = entry.start, min(entry.size + 64, 2**16)

        def read() -> bytes:
            nonlocal position
            position += step
            return os.pread(self._descriptor, step, position - step)

        return inflate(read)

    def _build(self, offset: int) -> tuple[bytes, bytes]:
        """Follow a delta's bases down to a whole or remembered object, and apply them back up."""
        chain: list[tuple[int, _Entry]] = []
        while not (known := self._recent.get((self.path, offset))):
            entry = self._entry(offset)
            if entry.kind:
                known = entry.kind, b"".join(self._inflate(entry))
                self._recent.add((self.path, offset), *known)
                break
            if len(chain) > _LONGEST_CHAIN:
                raise Damaged
            chain.append((offset, entry))
            offset = entry.base
        kind, data = known
        for offset, entry in reversed(chain):
            data = _apply(b"".join(self._inflate(entry)), data)
            self._recent.add((self.path, offset), kind, data)
        return kind, data


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, lowest first, and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if not data[at - 1] & 0x80:
            return value, at


def _apply(delta: bytes, base: bytes) -> bytes:
    """A delta is two sizes, then orders to insert bytes or to copy them from the base.

    With the base "abcd", `04 03  91 01 02  01 78` makes "bcx": copy 2 bytes from 1, insert "x".
    The low bits of a copy order say which of its 4 offset bytes and 3 length bytes are not zero.
    """
    _, at = _number(delta, 0)
    size, at = _number(delta, at)
    source, built = memoryview(base), bytearray()
    while at < len(delta) and len(built) <= size:
        order, at = delta[at], at + 1
        if order < 0x80:
            built += delta[at : at + order]
            at += order
            continue
        fields = 0
        for bit in range(7):
            if order >> bit & 1:
                fields |= delta[at] << 8 * bit
                at += 1
        start = fields & 0xFFFFFFFF
        built += source[start : start + (fields >> 32 or 0x10000)]
    if len(built) != size:
        raise Damaged
    return bytes(built)


class Packs:
    """The packs of one folder, as last listed. Another process may repack at any time."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.opened: dict[str, Pack] = {}
        self.unreadable: list[str] = []
        self._recent = _Recent()
        self.refresh()

    def refresh(self) -> None:
        names: list[str] = []
        with suppress(FileNotFoundError):
            names = os.listdir(self.folder)
        opened, unreadable = {}, []
        for path in (f"{self.folder}/{name}" for name in names if name.endswith(".pack")):
            try:
                opened[path] = self.opened.get(path) or Pack(path, self._recent)
            except (OSError, *DAMAGE):
                unreadable.append(path)
        self.opened, self.unreadable = opened, unreadable

    def with_paths(self, name: str) -> list[tuple[Pack, int]]:
        raw = bytes.fromhex(name)
        found = ((pack, pack.find(raw)) for pack in self.opened.values())
        return [(pack, offset) for pack, offset in found if offset is not None]


packs_in = lru_cache(maxsize=2)(Packs)  # shared, so that open files and built objects are too
