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
from turnback.storage.transcripts.lines import Located, open_transcript, read_records
from turnback.storage.transcripts.nodes import Scan
from turnback.storage.transcripts.outline import outline_of
from turnback.storage.transcripts.scan import Scanner

_EDGE = 2048
_LARGE, _RECENT = 4 * 2**20, 2 * 86400  # bytes and seconds
_REPORT_EVERY = 16 * 2**20


class Job(Struct, array_like=True):
    path: bytes
    progress: bytes | None  # of the last scan


class Progress(Struct, array_like=True):
    state: bytes  # the scan, and the node of each uuid
    uuids: bytes | list[str]
    inode: int
    size: int
    modified: int
    fingerprint: int


class Scanned(Struct, array_like=True):
    path: bytes
    problem: str = ""
    from_start: bool = True
    outline: bytes = b""
    progress: bytes = b""
    kin: list[int] = []
    passages: list[tuple[int, bytes, str]] = []  # node, the spans of its records, text


def scan_file(job: Job, report: Callable[[int], None] = lambda _: None) -> Scanned:
    path = os.fsdecode(job.path)
    try:
        status = os.stat(path)
        with open_transcript(path) as file:
            scan = _resumable(job.progress, file, status) or Scan()
            from_start = scan.offset == 0
            scanner = Scanner(scan, os.path.basename(path).removesuffix(".jsonl"))
            records = read_records(file, scan.offset)
            if status.st_size - scan.offset > _REPORT_EVERY:
                records = _reporting(records, scan.offset, report)
            scanner.feed(records)
            fingerprint = _fingerprint(file, scan.offset)
    except OSError as error:
        return Scanned(job.path, f"Skipped a transcript. {explain(error)}")
    passages = []
    for node in list(scanner.passages):  # one at a time, so that no text is held twice
        passage = scanner.passages.pop(node)
        passages.append(
            (node, msgspec.msgpack.encode(passage.spans), spaced("\n".join(passage.texts)))
        )
    outline = outline_of(scan, path)
    # Most sessions are never written to again, and a small one that is can be read anew.
    worth_keeping = status.st_size > _LARGE or time.time() - status.st_mtime < _RECENT
    progress = _pack_progress(scan, status, fingerprint) if worth_keeping else b""
    kin = [kin_number(name) for name in kinship(outline)]
    return Scanned(job.path, "", from_start, pack(outline), progress, kin, passages)


def kin_number(name: str) -> int:
    """Two names may share a number. That only makes a family look larger than it is."""
    return zlib.crc32(name.encode())


def _pack_progress(scan: Scan, status: os.stat_result, fingerprint: int) -> bytes:
    state = pack((replace(scan, node_of={}), list(scan.node_of.values())))
    identity = (status.st_ino, status.st_size, status.st_mtime_ns, fingerprint)
    return msgspec.msgpack.encode(Progress(state, pack_names(list(scan.node_of)), *identity))


def _resumable(packed: bytes | None, file: BinaryIO, status: os.stat_result) -> Scan | None:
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


def _reporting(
    records: Iterator[Located], start: int, report: Callable[[int], None]
) -> Iterator[Located]:
    for found in records:
        if found[1] - start > _REPORT_EVERY:
            report(found[1] - start)
            start = found[1]
        yield found


def frame(value: object) -> tuple[bytes, bytes]:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(4), data


def _serve() -> None:
    def send(value: object) -> None:
        sys.stdout.buffer.writelines(frame(value))
        sys.stdout.buffer.flush()

    os.nice(5)  # the screen, and the process that stores the results, come first
    gc.disable()  # a scan makes millions of objects and no cycles
    while header := sys.stdin.buffer.read(4):
        jobs = msgspec.msgpack.decode(sys.stdin.buffer.read(int.from_bytes(header)), type=list[Job])
        send([scan_file(job, send) for job in jobs])


if __name__ == "__main__":
    _serve()
