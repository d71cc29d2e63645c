"""Streaming whole records out of a transcript, however it was saved or damaged."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain, repeat
from operator import sub
from typing import BinaryIO

import msgspec

from turnback.storage.files import saved_encoding
from turnback.storage.transcripts.records import DAMAGED, KNOWN, Record, decode

MAX_LINE = 256 * 2**20  # a PDF is recorded twice in base64, so one of 13 MB makes a line of 34 MB
_BLOCK, _BUFFER = 2**17, 2**12
_UNSOUND = (msgspec.DecodeError, UnicodeError, RecursionError)
TOO_LONG = f"a record longer than {MAX_LINE >> 20} MB"
_TOO_DEEP = "a record nested too deeply"
_BROKEN = "a damaged record"
_MOST_FAILED_STARTS = 64
_PADDING = " \t\r\n\0\xef\xbb\xbf"  # white space, NULs left by a crash, a byte-order mark
_OBJECT_START = re.compile(r'\{\s*"')
_NEXT_IS_RECORD_OR_END = re.compile(f"[{_PADDING}]*(\\{{|$)")

Span = tuple[int, int]
Located = tuple[int, int, Record, bytes]  # start, end, the record and its JSON

_decode_record = msgspec.json.Decoder(Record).decode
_find_end = json.JSONDecoder(strict=False).raw_decode


def open_transcript(path: str) -> BinaryIO:
    """Offsets always count UTF-8 bytes, so a file saved as UTF-16 is converted as it opens."""
    file = open(path, "rb", buffering=_BUFFER)  # noqa: SIM115 - the caller closes it
    if saved_encoding(file.read(2)) != "utf-16":
        return file
    with file:
        file.seek(0)
        return transcript_from(file.read())


def transcript_from(data: bytes) -> BinaryIO:
    wide = saved_encoding(data) == "utf-16"
    return io.BytesIO(data.decode("utf-16", errors="replace").encode() if wide else data)


def read_records(file: BinaryIO, start: int = 0, stop: int | None = None) -> Iterator[Located]:
    """Every record that begins in that range. A half-written last line is not there yet."""
    return chain.from_iterable(_blocks(file, start, sys.maxsize if stop is None else stop))


def read_spans(path: str, spans: Iterable[Span]) -> Iterator[Located]:
    with open_transcript(path) as file:
        for start, stop in spans:
            yield from read_records(file, start, stop)


def _blocks(file: BinaryIO, start: int, stop: int) -> Iterator[Iterable[Located]]:
    """Sound lines are decoded many at a time, with no Python run for each."""
    begun = b""  # the line that the last block ended in
    while start < stop:
        file.seek(at := start + len(begun))
        block = file.read(wanted := min(_BLOCK, stop + 1 - at))
        if len(block) < wanted:
            stop = at + len(block)  # the file ends here
        lines = io.BytesIO(block).readlines() or [b""]
        lines[0] = begun + lines[0]
        begun = b"" if block.endswith(b"\n") else lines.pop()
        if lines and lines[0] == b"\n":  # a scan goes on from the end of its last record
            start += len(lines.pop(0))
        edges = list(accumulate(map(len, lines), initial=start))
        try:
            records = list(map(_decode_record, lines))
        except _UNSOUND:
            records = []
        if records:
            yield zip(edges, map(sub, edges[1:], repeat(1)), records, lines, strict=False)
            start = edges[-1]
            continue
        begun, end_of_block = b"", min(stop, max(edges[-1], start + 1))
        while start < end_of_block:
            found, start = _one_line(file, start)
            yield (located for located in found if located[0] < stop)


def _one_line(file: BinaryIO, start: int) -> tuple[Iterable[Located], int]:
    """The records of a line that may be long or damaged, and where the next line starts."""
    file.seek(start)
    line = file.readline(MAX_LINE)
    if line.endswith(b"\n"):
        with suppress(*_UNSOUND):
            return [(start, start + len(line) - 1, _decode_record(line), line)], start + len(line)
    if line.strip(_PADDING.encode("latin-1")) == b"{":
        line = _rest_of_indented_record(file, line)
    if len(line) >= MAX_LINE:
        while line and not line.endswith(b"\n"):
            line = file.readline(2**20)
        if line:
            return [(start, file.tell() - 1, _damaged(TOO_LONG), b"")], file.tell()
    if not line:
        return (), sys.maxsize
    after = start + len(line)
    finished = line.endswith(b"\n") and (file.tell() > after or not _is_open(line))
    # What is appended from now on belongs to an unfinished line, so reading ends with it.
    return _salvage(line, start, finished), after if finished else sys.maxsize


def _rest_of_indented_record(file: BinaryIO, first: bytes) -> bytes:
    """A record that a formatter spread over many lines."""
    record = bytearray(first)
    while len(record) < MAX_LINE and (line := file.readline(MAX_LINE)):
        if line.startswith(b"{"):
            break
        record += line
        if line.startswith(b"}"):
            break
    return bytes(record)


def _is_open(line: bytes) -> bool:
    return line.startswith((b"{\n", b"{\r\n")) and b"\n}" not in line


def _salvage(line: bytes, offset: int, finished: bool) -> Iterator[Located]:
    """The whole records on a line that may hold several, or the stump of one."""
    text = line.decode("latin-1").rstrip(_PADDING)  # one character a byte keeps offsets true
    done = at = len(text) - len(text.lstrip(_PADDING))
    failures, reason = 0, _BROKEN
    while at < len(text) and failures < _MOST_FAILED_STARTS:
        in_sequence = not text[done:at].strip(_PADDING)
        end = at + 1
        try:
            value, end = _find_end(text, at)
            if in_sequence or _stands_alone(value, text, end):
                record = decode(line[at:end], Record)
                if not in_sequence:
                    yield offset + done, offset + at, _damaged(reason), b""
                yield offset + at, offset + end, record, line[at:end]
                done = end + len(text[end : end + 8]) - len(text[end : end + 8].lstrip(_PADDING))
        except (ValueError, RecursionError) as error:
            if not finished:
                return
            failures += 1
            reason = _TOO_DEEP if isinstance(error, RecursionError) else reason
        following = _OBJECT_START.search(text, end)
        at = following.start() if following else len(text)
    if finished and done < len(text):
        yield offset + done, offset + len(text), _damaged(reason), b""


def _stands_alone(value: object, text: str, end: int) -> bool:
    """Tell a record from an object that was nested in a cut-off one."""
    return (
        isinstance(value, dict)
        and isinstance(kind := value.get("type"), str)
        and (kind in KNOWN or "uuid" in value or "sessionId" in value)
        and _NEXT_IS_RECORD_OR_END.match(text, end) is not None
    )


def _damaged(reason: str) -> Record:
    return Record(type=DAMAGED, subtype=reason)
