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
_MOST_FAILED_STARTS = 64  # on one line; each may parse the rest of it
_NO_MORE = sys.maxsize  # an offset that ends the reading
_PADDING = " \t\r\n\0\xef\xbb\xbf"  # white space, NULs left by a crash, a byte-order mark
_OBJECT_START = re.compile(r'\{\s*"')
_NEXT_IS_RECORD_OR_END = re.compile(f"[{_PADDING}]*(\\{{|$)")

Span = tuple[int, int]
Located = tuple[int, int, Record, bytes]  # start, end, the record and its JSON

_decode_record = msgspec.json.Decoder(Record).decode
_find_end = json.JSONDecoder(strict=False).raw_decode


def open_transcript(path: str) -> BinaryIO:
    """Open a transcript for reading as UTF-8 bytes, which is what all offsets count.

    A file that an editor has saved as UTF-16 is converted in memory.
    """
    file = open(path, "rb", buffering=_BUFFER)  # noqa: SIM115 - the caller closes it
    if saved_encoding(file.read(2)) != "utf-16":
        return file
    with file:
        file.seek(0)
        return transcript_from(file.read())


def transcript_from(data: bytes) -> BinaryIO:
    """Wrap a transcript's bytes as a file of UTF-8, converting them if they are UTF-16."""
    wide = saved_encoding(data) == "utf-16"
    return io.BytesIO(data.decode("utf-16", errors="replace").encode() if wide else data)


def read_records(file: BinaryIO, start: int = 0, stop: int | None = None) -> Iterator[Located]:
    """Yield every record that begins between two byte offsets, with its place and its JSON.

    Damaged bytes give a record of the type `DAMAGED`. A half-written last line gives nothing yet.
    """
    return chain.from_iterable(_blocks(file, start, sys.maxsize if stop is None else stop))


def read_spans(path: str, spans: Iterable[Span]) -> Iterator[Located]:
    """Yield the records that lie in these byte spans of a transcript, such as those of a turn."""
    with open_transcript(path) as file:
        for start, stop in spans:
            yield from read_records(file, start, stop)


def _blocks(file: BinaryIO, start: int, stop: int) -> Iterator[Iterable[Located]]:
    """Read a range of a transcript in blocks, and yield the records of each block together.

    A block of sound lines is decoded with no Python run for each line. If any line is damaged, or
    none ends in the block, its lines are read again one at a time.
    """
    begun = b""  # the line that the last block ended in
    while start < stop:
        at = start + len(begun)
        wanted = min(_BLOCK, stop + 1 - at)
        file.seek(at)
        block = file.read(wanted)
        if len(block) < wanted:
            stop = at + len(block)  # the file ends here
        lines, begun = _whole_lines(begun, block)
        if lines and lines[0] == b"\n":  # a scan goes on from the end of its last record
            start += len(lines.pop(0))
        starts = list(accumulate(map(len, lines), initial=start))  # and where the next line does
        if records := _decode_all(lines):
            ends = map(sub, starts[1:], repeat(1))  # before each newline
            yield zip(starts, ends, records, lines, strict=False)
            start = starts[-1]
            continue
        begun, end_of_block = b"", min(stop, max(starts[-1], start + 1))
        while start < end_of_block:
            found, start = _read_line(file, start)
            yield ((begin, end, record, data) for begin, end, record, data in found if begin < stop)


def _whole_lines(begun: bytes, block: bytes) -> tuple[list[bytes], bytes]:
    """Split a block that carries on the line `begun` into whole lines and an unfinished rest."""
    lines = io.BytesIO(block).readlines() or [b""]
    lines[0] = begun + lines[0]
    rest = b"" if block.endswith(b"\n") else lines.pop()
    return lines, rest


def _decode_all(lines: list[bytes]) -> list[Record]:
    """Decode each line as one record, strictly. Gives none at all if any line is unsound."""
    try:
        return list(map(_decode_record, lines))
    except _UNSOUND:
        return []


def _read_line(file: BinaryIO, start: int) -> tuple[Iterable[Located], int]:
    """Read the records of one line that may be long or damaged, and say where the next line starts.

    After an unfinished line that is `_NO_MORE`, since what is appended later belongs to that line.
    """
    file.seek(start)
    line = file.readline(MAX_LINE)
    if line.endswith(b"\n"):
        with suppress(*_UNSOUND):
            return [(start, start + len(line) - 1, _decode_record(line), line)], start + len(line)
    if line.strip(_PADDING.encode("latin-1")) == b"{":
        line = _rest_of_indented_record(file, line)
    if len(line) >= MAX_LINE:
        return _skip_long_line(file, start, line)
    if not line:
        return (), _NO_MORE
    after = start + len(line)
    finished = line.endswith(b"\n") and (file.tell() > after or not _is_open(line))
    return _salvage(line, start, finished=finished), after if finished else _NO_MORE


def _skip_long_line(file: BinaryIO, start: int, piece: bytes) -> tuple[Iterable[Located], int]:
    """Read on past a line that is too long to hold, of which `piece` has been read.

    Returns a marker for it and where the next line starts, or nothing if it has no end yet.
    """
    while not piece.endswith(b"\n"):
        piece = file.readline(2**20)
        if not piece:
            return (), _NO_MORE
    return [(start, file.tell() - 1, _damaged(TOO_LONG), b"")], file.tell()


def _rest_of_indented_record(file: BinaryIO, first: bytes) -> bytes:
    """Read the whole of a record that a formatter spread over many lines, from its lone `{` on.

    It ends at a `}` in the first column, or before the `{` that begins the next record.
    """
    record = bytearray(first)
    while len(record) < MAX_LINE and (line := file.readline(MAX_LINE)):
        if line.startswith(b"{"):
            break
        record += line
        if line.startswith(b"}"):
            break
    return bytes(record)


def _is_open(line: bytes) -> bool:
    """Whether this is a record spread over many lines whose closing brace has not come yet."""
    return line.startswith((b"{\n", b"{\r\n")) and b"\n}" not in line


def _salvage(line: bytes, offset: int, *, finished: bool) -> Iterator[Located]:
    """Yield the whole records on a line that is not one sound record, and markers for the rest.

    Parsing is tried at each `{"` in turn. On this line, which a crash has cut, it fails at 1. It
    works at 2, but that object is nested and is passed over. So 3 is the first record, and all
    before it is marked as damaged.

        {"type":"user","message":{"role":"user"},"uu{"type":"user","uuid":"b"}
        1                        2                  3

    A line that is not `finished` may still be completed, so reading stops where parsing fails.
    """
    text = line.decode("latin-1").rstrip(_PADDING)  # one character a byte keeps offsets true
    done = at = _padding_at_start(text)  # all before `done` is accounted for
    failures, reason = 0, _BROKEN
    while at < len(text) and failures < _MOST_FAILED_STARTS:
        follows_damage = bool(text[done:at].strip(_PADDING))
        end = at + 1
        try:
            value, end = _find_end(text, at)
            if not follows_damage or _stands_alone(value, text, end):
                record = decode(line[at:end], Record)
                if follows_damage:
                    yield offset + done, offset + at, _damaged(reason), b""
                yield offset + at, offset + end, record, line[at:end]
                done = end + _padding_at_start(text[end : end + 8])
        except (ValueError, RecursionError) as error:
            if not finished:
                return
            failures += 1
            if isinstance(error, RecursionError):
                reason = _TOO_DEEP
        at = _next_object(text, end)
    if finished and done < len(text):
        yield offset + done, offset + len(text), _damaged(reason), b""


def _padding_at_start(text: str) -> int:
    """Count the characters of padding, such as white space and NULs, that a text begins with."""
    return len(text) - len(text.lstrip(_PADDING))


def _next_object(text: str, start: int) -> int:
    """Find the next place where a JSON object may begin, or the text's end if there is none."""
    found = _OBJECT_START.search(text, start)
    return found.start() if found else len(text)


def _stands_alone(value: object, text: str, end: int) -> bool:
    """Whether an object that was found after damage is a record, and not a part of a cut-off one.

    It must look like a record, and only another record or the line's end may follow its `end`.
    """
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return False
    looks_like_record = value["type"] in KNOWN or "uuid" in value or "sessionId" in value
    return looks_like_record and _NEXT_IS_RECORD_OR_END.match(text, end) is not None


def _damaged(reason: str) -> Record:
    """Make the record that stands in for bytes which hold none, so that the gap can be shown."""
    return Record(type=DAMAGED, subtype=reason)
