"""Questions that one end of a transcript answers, without reading the rest."""

import os
from collections.abc import Iterator
from contextlib import suppress

from turnback.storage.transcripts.records import Record, decode_or, details_of, seconds
from turnback.storage.transcripts.user_records import Speech, classify

_BLOCK = 2**18


def saved_cost(file: str) -> float:
    """The total that Claude saved when it last left the session. A resume counts on from it."""
    for record, line in _newest_first(file, b'"cost-state"'):
        if record.type == "cost-state":
            return details_of(line).total_cost or 0.0
    return 0.0


def last_prompt_time(file: str, other_than: str) -> float | None:
    """When the newest prompt was sent, leaving out the one with this prompt id."""
    for record, _ in _newest_first(file, b'"user"'):
        is_earlier = record.type == "user" and record.prompt_id != other_than
        if is_earlier and not record.is_sidechain and classify(record)[0] is Speech.PROMPT:
            return seconds(record.timestamp or "")
    return None


def has_delivery_after(file: str, offset: int) -> bool:
    """Whether a prompt that turnback's plugin submitted lies past an offset."""
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        opened.seek(offset)
        for line in (line for line in opened if b'"asUser"' in line):
            record = decode_or(line, Record, Record())
            if record.type == "user" and record.origin and record.origin.name == "turnback":
                return True
    return False


def first_record_time(file: str) -> float | None:
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        for line in opened:
            if timestamp := decode_or(line, Record, Record()).timestamp:
                return seconds(timestamp)
    return None


def has_messages_after(file: str, offset: int) -> bool:
    """Whether the conversation goes on past an offset. Bookkeeping does not count."""
    with open(file, "rb") as opened:
        opened.seek(offset)
        return any(decode_or(line, Record, Record()).uuid for line in opened)


def _newest_first(file: str, containing: bytes) -> Iterator[tuple[Record, bytes]]:
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        end, cut = opened.seek(0, os.SEEK_END), b""
        while end:
            start = opened.seek(max(0, end - max(_BLOCK, len(cut))))
            lines = (opened.read(end - start) + cut).split(b"\n")
            end, cut = start, lines.pop(0) if start else b""  # it may begin in an earlier block
            for line in reversed(lines):
                if containing in line:
                    yield decode_or(line, Record, Record()), line
