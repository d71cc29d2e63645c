"""Reading git's pack files (see gitformat-pack), so that a packed store needs no git.

A pack holds an object either whole or as a delta: instructions that build it from another object.
Its index lists the sorted ids, and where each object starts. Only a pack's index is mapped into
memory, since packs can be larger than the address space that a process is allowed.

`git cat-file --batch` could do this job in fewer lines, but less safely. git reads nothing from a
pack whose last bytes are cut off, and nothing at all if the store's HEAD or config is damaged or
git is not on PATH. Here only the damaged objects are lost. git would also need a child process
for each thread that reads, to be replaced after every fork, repack and unfinished read.
"""

import mmap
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
_INDEX_ROW = 20 + 4 + 4  # the bytes that an index has for each object
_REMEMBERED_BYTES = 48 * 2**20
_LONGEST_CHAIN = 4096  # git's own limit


class Damaged(Exception):
    """Stored bytes are missing, or make no sense."""


DAMAGE = (Damaged, zlib.error, struct.error, ValueError, LookupError)  # how parsing them fails


class Content:
    """An object's kind and size, and its bytes in pieces that can be read once.

    The classes of this module are no NamedTuples, which each hook process would pay to build.
    """

    def __init__(self, kind: bytes, size: int, chunks: Iterator[bytes]) -> None:
        self.kind, self.size, self.chunks = kind, size, chunks


def inflate(read: Callable[[], bytes]) -> Iterator[bytes]:
    """Decompress one zlib stream, in pieces of at most `CHUNK` bytes.

    `read` gives the next compressed bytes. If they end before the stream does, that is damage.
    """
    inflater = zlib.decompressobj()
    while not inflater.eof:
        compressed = inflater.unconsumed_tail or read()
        if chunk := inflater.decompress(compressed, CHUNK):
            yield chunk
        elif not compressed:
            raise Damaged


class _Entry:
    """The header of one object in a pack."""

    def __init__(self, offset: int, kind: bytes, size: int, start: int, base: int) -> None:
        self.offset = offset  # of the header itself
        self.kind = kind  # empty for a delta
        self.size = size  # once decompressed
        self.start = start  # the offset of the compressed bytes
        self.base = base  # the offset of the object that a delta builds on


class _Built:
    """A whole object in memory."""

    def __init__(self, kind: bytes, data: bytes) -> None:
        self.kind, self.data = kind, data


class _Recent:
    """Objects built lately. Without them, each version of a file would replay its whole chain."""

    def __init__(self) -> None:
        self._objects: OrderedDict[tuple[str, int], _Built] = OrderedDict()
        self._bytes = 0
        self._lock = allocate_lock()

    def get(self, pack: str, offset: int) -> _Built | None:
        """The object at this offset of a pack, if it is remembered. It then counts as just used."""
        with self._lock:
            if found := self._objects.get((pack, offset)):
                self._objects.move_to_end((pack, offset))
            return found

    def add(self, pack: str, offset: int, built: _Built) -> None:
        """Remember an object, and forget those used longest ago until the rest fit in memory."""
        with self._lock:
            if (pack, offset) not in self._objects:
                self._objects[pack, offset] = built
                self._bytes += len(built.data)
            while self._bytes > _REMEMBERED_BYTES:
                _, oldest = self._objects.popitem(last=False)
                self._bytes -= len(oldest.data)


class Pack:
    """One open pack and its index. It stays readable even after upkeep has deleted the files.

    From `_NAMES_AT` on, the index has four tables: each object's id (20 bytes), its checksum (4),
    its offset in the pack (4), and then the offsets that need 8 bytes.
    """

    _descriptor = -1

    def __init__(self, path: str, recent: _Recent) -> None:
        """Open a pack, and raise if its index is not of version 2 or is cut short."""
        self.path, self._recent = path, recent
        with open(path.removesuffix(".pack") + ".idx", "rb") as file:
            self._index = index = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._counts = (0, *struct.unpack_from(">256I", index, 8))
        self._length = self._counts[-1]
        least_size = _NAMES_AT + _INDEX_ROW * self._length + 40  # two checksums end it
        if index[:8] != b"\xfftOc\0\0\0\2" or len(index) < least_size:
            raise Damaged
        self._descriptor = os.open(path, os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        """Close the pack. `close` is bound early, since `os` may be gone when Python exits."""
        if self._descriptor >= 0:
            close(self._descriptor)

    def find(self, name: bytes) -> int | None:
        """The offset in this pack of the object with this binary id, or None if it has none."""
        low, high = self._counts[name[0]], min(self._counts[name[0] + 1], self._length)
        at = bisect_left(range(high), name, low, high, key=self._name)
        return self._offset(at) if at < high and self._name(at) == name else None

    def sizes(self) -> dict[str, int]:
        """Each object's id, with the bytes that the object takes in the pack and its index."""
        placed = sorted((self._offset(at), self._name(at).hex()) for at in range(self._length))
        checksum = (self.size - 20, "")  # it ends the pack, and so the last object
        return {
            name: max(end - start, 0) + _INDEX_ROW
            for (start, name), (end, _) in pairwise([*placed, checksum])
        }

    def read(self, offset: int) -> Content:
        """Open the object at an offset. A whole one is streamed, and a delta built in memory."""
        entry = self._entry(offset)
        if entry.kind:
            return Content(entry.kind, entry.size, self._inflate(entry))
        built = self._build(offset)
        return Content(built.kind, len(built.data), iter([built.data]))

    def _name(self, at: int) -> bytes:
        """The binary id of the object in row `at` of the index."""
        return self._index[_NAMES_AT + 20 * at : _NAMES_AT + 20 * at + 20]

    def _offset(self, at: int) -> int:
        """The offset in the pack of the object in row `at` of the index."""
        offsets_at = _NAMES_AT + 24 * self._length
        offset: int
        (offset,) = struct.unpack_from(">I", self._index, offsets_at + 4 * at)
        if offset >> 31:  # past 2 GB, it numbers a row of the table of wide offsets
            wide = _NAMES_AT + _INDEX_ROW * self._length + 8 * (offset & 0x7FFFFFFF)
            offset = int.from_bytes(self._index[wide : wide + 8])
        return min(offset, self.size)

    def _entry(self, offset: int) -> _Entry:
        """Parse the header of the object at an offset.

        The first byte has a bit for "more follows", three for the kind, and the size's lowest
        four. A delta then names its base, by id or by how far back in the pack that lies.
        """
        header = os.pread(self._descriptor, 32, offset)
        kind, size, at = header[0] >> 4 & 7, header[0] & 15, 1
        if header[0] & 0x80:
            rest, at = _number(header, 1)
            size |= rest << 4
        if kind == _DELTA_BY_NAME:
            base = self.find(header[at : at + 20])
            at += 20
        elif kind == _DELTA_BY_OFFSET:
            distance, at = _distance(header, at)
            base = offset - distance
        else:
            return _Entry(offset, _KINDS[kind], size, start=offset + at, base=0)
        if base is None or base < 0:
            raise Damaged
        return _Entry(offset, b"", size, start=offset + at, base=base)

    def _inflate(self, entry: _Entry) -> Iterator[bytes]:
        """Decompress an entry's bytes in pieces. `pread` lets threads share the open file."""
        position, step = entry.start, min(entry.size + 64, 2**16)

        def read() -> bytes:
            """The entry's next compressed bytes."""
            nonlocal position
            position += step
            return os.pread(self._descriptor, step, position - step)

        return inflate(read)

    def _build(self, offset: int) -> _Built:
        """Make the whole object that the delta at an offset stands for.

        Follow the delta's bases down to a whole or remembered object, and apply them back up.
        """
        deltas: list[_Entry] = []
        while not (built := self._recent.get(self.path, offset)):
            entry = self._entry(offset)
            if entry.kind:
                built = _Built(entry.kind, b"".join(self._inflate(entry)))
                self._recent.add(self.path, offset, built)
                break
            if len(deltas) > _LONGEST_CHAIN:
                raise Damaged
            deltas.append(entry)
            offset = entry.base
        for entry in reversed(deltas):
            built = _Built(built.kind, _apply(b"".join(self._inflate(entry)), built.data))
            self._recent.add(self.path, entry.offset, built)
        return built


def _number(data: bytes, at: int) -> tuple[int, int]:
    """Read a number of seven bits a byte, lowest first. Returns it and the position after it."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if not data[at - 1] & 0x80:
            return value, at


def _distance(header: bytes, at: int) -> tuple[int, int]:
    """Read how far back in the pack a delta's base lies. Returns that and the position after it.

    Unlike a size, this number has its highest bits first, and each further byte adds one.
    """
    distance = header[at] & 0x7F
    while header[at] & 0x80:
        at += 1
        distance = (distance + 1) << 7 | header[at] & 0x7F
    return distance, at + 1


def _apply(delta: bytes, base: bytes) -> bytes:
    """Build an object from a delta and the object that the delta is based on.

    A delta is two sizes, then orders to insert bytes or to copy them from the base.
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
        start, length = fields & 0xFFFFFFFF, fields >> 32 or 0x10000
        built += source[start : start + length]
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
        """List the folder again. Packs that are open stay so, and damaged ones are noted."""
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

    def places_of(self, name: str) -> list[tuple[Pack, int]]:
        """Each pack that has the object with this id, and the object's offset there."""
        raw = bytes.fromhex(name)
        found = ((pack, pack.find(raw)) for pack in self.opened.values())
        return [(pack, offset) for pack, offset in found if offset is not None]


packs_in = lru_cache(maxsize=2)(Packs)  # shared, so that open files and built objects are too
