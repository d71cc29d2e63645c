"""Questions that one end of a transcript answers, without reading the rest."""

import os
from collections.abc import Iterator
from contextlib import suppress

from turnback.storage.transcripts.records import Record, decode_or, details_of, seconds
from turnback.storage.transcripts.user_records import Speech, classify

_BLOCK = 2**18


def saved_cost(file: str) -> float:
    """Read the total cost that Claude saved when it last left a session. 0 if it saved none.

    A resume counts on from that total.
    """
    for record, line in _newest_first(file, b'"cost-state"'):
        if record.type == "cost-state":
            return details_of(line).total_cost or 0.0
    return 0.0


def last_prompt_time(file: str, other_than: str) -> float | None:
    """Find when a session's newest prompt was sent, leaving out the one with this prompt id.

    A hook asks this while its own prompt may or may not have been written yet.
    """
    for record, _ in _newest_first(file, b'"user"'):
        if record.type != "user" or record.prompt_id == other_than or record.is_sidechain:
            continue
        speech, _ = classify(record)
        if speech is Speech.PROMPT:
            return seconds(record.timestamp or "")
    return None


def has_delivery_after(file: str, offset: int) -> bool:
    """Whether a prompt that turnback's plugin submitted lies past an offset, and so has arrived."""
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        opened.seek(offset)
        for line in (line for line in opened if b'"asUser"' in line):
            record = decode_or(line, Record, Record())
            if record.type == "user" and record.origin and record.origin.name == "turnback":
                return True
    return False


def first_record_time(file: str) -> float | None:
    """Find when a transcript began, by its first timestamp. None if it has none or is missing."""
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
    """Read a transcript backwards, and yield each record whose line holds these bytes.

    Only those lines are decoded, so a recent record is found quickly however long the file is.
    """
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        end = opened.seek(0, os.SEEK_END)
        cut = b""  # the end of a line that begins in an earlier block
        while end:
            start = opened.seek(max(0, end - max(_BLOCK, len(cut))))
            lines = (opened.read(end - start) + cut).split(b"\n")
            cut = lines.pop(0) if start else b""
            end = start
            for line in reversed(lines):
                if containing in line:
                    yield decode_or(line, Record, Record()), line
