"""Reading what is new in one transcript. Run as a module, this is a worker process."""

import gc
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.cache.packing import pack, pack_names, unpack, unpack_names
from turnback.storage.cache.words import spaced
from turnback.storage.errors import explain
from turnback.storage.transcripts.lineage import kinship
from turnback.storage.transcripts.lines import open_transcript, read_records, read_spans
from turnback.storage.transcripts.model import Outline, session_of
from turnback.storage.transcripts.nodes import Scan
from turnback.storage.transcripts.outline import outline_of
from turnback.storage.transcripts.scan import Scanner

SHORT = 2**20  # bytes; the cache keeps the outline of a longer transcript
_PREVIEW = 2**15  # bytes that give a transcript its first row
_EDGE = 2048  # bytes at each end of what was read, by which a file is recognized
_LARGE, _RECENT = 4 * 2**20, 2 * 86400  # bytes and seconds
_PART = 64 * 2**20  # bytes of a long file that are handed over at a time


class Job(Struct, array_like=True, gc=False):
    """A transcript to scan."""

    path: str
    progress: bytes = b""  # a packed `_SavedScan` to go on from, if the cache has one


class _SavedScan(Struct, array_like=True):
    """A scan that can go on later, and what its file was like, to tell if that has only grown."""

    state: bytes  # the scan, and the node of each uuid
    uuids: bytes | list[str]
    inode: int
    size: int
    modified: int
    fingerprint: int


Passages = list[tuple[int, bytes, str]]  # node, the spans of its records, text


class Part(Struct, gc=False):
    """A stretch of a long file, handed over so that it is stored while the rest is read."""

    path: str
    length: int
    passages: Passages  # only in a scan from the start


class Scanned(Struct, array_like=True, gc=False):
    """What a scan of one transcript gives the cache to store."""

    path: str
    problem: str = ""  # why the file could not be read
    from_start: bool = True  # if not, the passages add to those of an earlier scan
    length: int = 0
    outline: Outline | bytes = b""  # packed, if the cache is to keep it
    progress: bytes = b""
    kin: list[int] = []
    passages: Passages = []
    is_preview: bool = False


def scan_file(job: Job, hand_over: Callable[[Part], None] | None = None) -> Scanned:
    """Scan what is new in one transcript, going on from its last scan if the file has only grown.

    With `hand_over`, a very long file is passed on in parts while the rest is read.
    """
    path, progress = job.path, b""
    try:
        with open_transcript(path) as file:
            status = os.stat(path)
            scan = _resumable(job.progress, file, status) or Scan()
            from_start, scanner = scan.offset == 0, Scanner(scan, session_of(path))
            if hand_over:
                for length in _scan_in_parts(scanner, file, status.st_size):
                    hand_over(Part(path, length, _take_passages(scanner) if from_start else []))
            scanner.feed(read_records(file, scan.offset))
            if _is_worth_resuming(status):
                progress = _pack_progress(scan, status, _fingerprint(file, scan.offset))
    except OSError as error:
        return Scanned(path, f"Skipped a transcript. {explain(error)}")
    outline = outline_of(scan, path)
    return Scanned(
        path,
        from_start=from_start,
        length=scan.offset,
        outline=pack(outline) if progress or _is_worth_keeping(scan) else outline,
        progress=progress,
        kin=list({kin_number(name) for name in kinship(outline)}),
        passages=_take_passages(scanner),
    )


def _scan_in_parts(scanner: Scanner, file: BinaryIO, size: int) -> Iterator[int]:
    """Scan all but the last part of a long file, and yield the length of each part that is done."""
    scan = scanner.scan
    while size - scan.offset > _PART:
        start = scan.offset
        scanner.feed(read_records(file, start, start + _PART))
        if scan.offset == start:
            return
        yield scan.offset - start


def _is_worth_resuming(status: os.stat_result) -> bool:
    """Whether to save a file's scan, so that the next one reads only what has been appended.

    Most sessions are never written to again, and a small one that is can be read anew.
    """
    return status.st_size > _LARGE or time.time() - status.st_mtime < _RECENT


def _is_worth_keeping(scan: Scan) -> bool:
    """Whether to cache a file's outline: it is slow to read again, or has flaws for `doctor`."""
    return scan.offset > SHORT or bool(scan.damaged or scan.unknown_types)


def _take_passages(scanner: Scanner) -> Passages:
    """Take the searchable text that a scanner has collected so far, in the form that is stored."""
    passages = [
        (node, msgspec.msgpack.encode(passage.spans), spaced("\n".join(passage.texts)))
        for node, passage in scanner.passages.items()
    ]
    scanner.passages.clear()
    return passages


def preview_of(path: str) -> Scanned | None:
    """Scan only the start of a transcript, to give it a row at once. None if it cannot be read."""
    outline = outline_up_to(path, _PREVIEW)
    return Scanned(path, length=_PREVIEW, outline=outline, is_preview=True) if outline else None


def outline_up_to(path: str, length: int) -> Outline | None:
    """Read the outline that a transcript had when it was that long. None if it cannot be read."""
    scanner = Scanner(Scan(), session_of(path))
    try:
        scanner.feed(read_spans(path, [(0, length)]))
    except OSError:
        return None
    return outline_of(scanner.scan, path)


def kin_number(name: str) -> int:
    """Shorten an id that related sessions share to a number, which is cheaper to store.

    Two ids may get one number. That only makes a family look larger than it is.
    """
    return zlib.crc32(name.encode())


def _pack_progress(scan: Scan, status: os.stat_result, fingerprint: int) -> bytes:
    """Pack a scan so that it can go on later. Its uuids, most of its size, are packed apart."""
    saved = _SavedScan(
        state=pack((replace(scan, node_of={}), list(scan.node_of.values()))),
        uuids=pack_names(list(scan.node_of)),
        inode=status.st_ino,
        size=status.st_size,
        modified=status.st_mtime_ns,
        fingerprint=fingerprint,
    )
    return msgspec.msgpack.encode(saved)


def _resumable(packed: bytes, file: BinaryIO, status: os.stat_result) -> Scan | None:
    """Unpack a file's last scan to go on from. None unless the file has only grown since then."""
    if not packed:
        return None
    try:
        last = msgspec.msgpack.decode(packed, type=_SavedScan)
        scan, owners = unpack(last.state, tuple[Scan, list[int]])
        scan.node_of = dict(zip(unpack_names(last.uuids), owners, strict=True))
    except (zlib.error, msgspec.DecodeError, ValueError):
        return None
    untouched = (status.st_size, status.st_mtime_ns) == (last.size, last.modified)
    same_file = status.st_ino == last.inode and (untouched or status.st_size > last.size)
    intact = same_file and _fingerprint(file, scan.offset) == last.fingerprint
    return scan if intact else None


def _fingerprint(file: BinaryIO, offset: int) -> int:
    """Checksum both ends of a file's first `offset` bytes, to notice if they are rewritten."""
    file.seek(0)
    head = file.read(min(offset, _EDGE))
    file.seek(max(0, offset - _EDGE))
    return zlib.crc32(head + file.read(min(offset, _EDGE)))


def frame(value: object) -> tuple[bytes, bytes]:
    """Encode a message to or from a worker, as its length in four bytes and its MessagePack."""
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(4), data


def _serve() -> None:
    """Run as a worker: scan each batch of jobs from standard input, and answer on the output."""

    def send(value: object) -> None:
        sys.stdout.buffer.writelines(frame(value))
        sys.stdout.buffer.flush()

    gc.disable()  # a scan makes millions of objects and no cycles
    while header := sys.stdin.buffer.read(4):
        jobs = msgspec.msgpack.decode(sys.stdin.buffer.read(int.from_bytes(header)), type=list[Job])
        send([scan_file(job, send) for job in jobs])


if __name__ == "__main__":
    _serve()
