"""Reading what is new in one transcript. Run as a module, this is a worker process."""

import gc
import os
import sys
import time
import zlib
from collections.abc import Callable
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
_PREVIEW = 2**15
_EDGE = 2048
_LARGE, _RECENT = 4 * 2**20, 2 * 86400  # bytes and seconds
_PART = 64 * 2**20


class Job(Struct, array_like=True, gc=False):
    path: str
    progress: bytes = b""  # of the last scan


class Progress(Struct, array_like=True):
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
    path: str
    problem: str = ""
    from_start: bool = True
    length: int = 0
    outline: Outline | bytes = b""  # packed, if the cache is to keep it
    progress: bytes = b""
    kin: list[int] = []
    passages: Passages = []
    is_preview: bool = False


def scan_file(job: Job, hand_over: Callable[[Part], None] | None = None) -> Scanned:
    path, progress = job.path, b""
    try:
        with open_transcript(path) as file:
            status = os.stat(path)
            scan = _resumable(job.progress, file, status) or Scan()
            from_start, scanner = scan.offset == 0, Scanner(scan, session_of(path))
            while hand_over and status.st_size - (start := scan.offset) > _PART:
                scanner.feed(read_records(file, start, start + _PART))
                if scan.offset == start:
                    break
                hand_over(Part(path, scan.offset - start, _take(scanner) if from_start else []))
            scanner.feed(read_records(file, scan.offset))
            # Most sessions are never written to again, and a small one that is can be read anew.
            if status.st_size > _LARGE or time.time() - status.st_mtime < _RECENT:
                progress = _pack_progress(scan, status, _fingerprint(file, scan.offset))
    except OSError as error:
        return Scanned(path, f"Skipped a transcript. {explain(error)}")
    outline = outline_of(scan, path)
    kin = list({kin_number(name) for name in kinship(outline)})
    keep = progress or scan.offset > SHORT or outline.damaged or outline.unknown_types
    kept = pack(outline) if keep else outline
    return Scanned(path, "", from_start, scan.offset, kept, progress, kin, _take(scanner))


def _take(scanner: Scanner) -> Passages:
    passages = [
        (node, msgspec.msgpack.encode(passage.spans), spaced("\n".join(passage.texts)))
        for node, passage in scanner.passages.items()
    ]
    scanner.passages.clear()
    return passages


def preview_of(path: str) -> Scanned | None:
    outline = outline_up_to(path, _PREVIEW)
    return Scanned(path, length=_PREVIEW, outline=outline, is_preview=True) if outline else None


def outline_up_to(path: str, length: int) -> Outline | None:
    """The outline that a transcript had when it was that long."""
    scanner = Scanner(Scan(), session_of(path))
    try:
        scanner.feed(read_spans(path, [(0, length)]))
    except OSError:
        return None
    return outline_of(scanner.scan, path)


def kin_number(name: str) -> int:
    """Two names may share a number. That only makes a family look larger than it is."""
    return zlib.crc32(name.encode())


def _pack_progress(scan: Scan, status: os.stat_result, fingerprint: int) -> bytes:
    state = pack((replace(scan, node_of={}), list(scan.node_of.values())))
    identity = (status.st_ino, status.st_size, status.st_mtime_ns, fingerprint)
    return msgspec.msgpack.encode(Progress(state, pack_names(list(scan.node_of)), *identity))


def _resumable(packed: bytes, file: BinaryIO, status: os.stat_result) -> Scan | None:
    """The last scan, if the file has only grown since."""
    if not packed:
        return None
    try:
        last = msgspec.msgpack.decode(packed, type=Progress)
        scan, owners = unpack(last.state, tuple[Scan, list[int]])
        scan.node_of = dict(zip(unpack_names(last.uuids), owners, strict=True))
    except (zlib.error, msgspec.DecodeError, ValueError):
        return None
    untouched = (status.st_size, status.st_mtime_ns) == (last.size, last.modified)
    same_file = status.st_ino == last.inode and (untouched or status.st_size > last.size)
    intact = same_file and _fingerprint(file, scan.offset) == last.fingerprint
    return scan if intact else None


def _fingerprint(file: BinaryIO, offset: int) -> int:
    file.seek(0)
    head = file.read(min(offset, _EDGE))
    file.seek(max(0, offset - _EDGE))
    return zlib.crc32(head + file.read(min(offset, _EDGE)))


def frame(value: object) -> tuple[bytes, bytes]:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(4), data


def _serve() -> None:
    def send(value: object) -> None:
        sys.stdout.buffer.writelines(frame(value))
        sys.stdout.buffer.flush()

    gc.disable()  # a scan makes millions of objects and no cycles
    while header := sys.stdin.buffer.read(4):
        jobs = msgspec.msgpack.decode(sys.stdin.buffer.read(int.from_bytes(header)), type=list[Job])
        send([scan_file(job, send) for job in jobs])


if __name__ == "__main__":
    _serve()
