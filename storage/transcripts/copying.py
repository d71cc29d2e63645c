"""Whole records, for making a new session out of an old one."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from turnback.storage.files import write_private
from turnback.storage.strings import one_line
from turnback.storage.transcripts.lines import Located, read_records, read_spans, transcript_from
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import CHAINED, DAMAGED

Json = dict[str, Any]


def records_in(transcript: bytes) -> list[Json]:
    """Parse all the records of a transcript with every field, leaving out damaged ones."""
    found = read_records(transcript_from(transcript))
    return [_loads(data) for _, _, record, data in found if record.type != DAMAGED]


def records_of(file: str, turns: Sequence[Turn], following: Turn | None) -> list[Json]:
    """Copy the conversation of one path of turns, as one unbroken chain of records.

    Other paths stay behind, and broken links are bridged, so a resume of the copy has it all. If
    the path goes on with the turn `following`, the copy ends at the record that it follows.
    """
    chain: dict[str, Json] = {}
    replacements = []
    for _, _, record, data in _read_turns(file, turns):
        if record.type == "content-replacement":
            replacements.append(_loads(data))
        elif record.type in CHAINED and record.uuid and not record.is_sidechain:
            chain.setdefault(record.uuid, _loads(data))
    records = _parents_first(chain)
    if following and following.link in chain and following.link != turns[-1].uuid:
        del records[records.index(chain[following.link]) + 1 :]
    return _without_side_compactions(records) + replacements


def left_out_of_copy(file: str, turns: Sequence[Turn]) -> list[str]:
    """Describe each record of these turns that may be conversation but that a copy would lack.

    These are damaged records and messages of an unknown type. The person is told of them.
    """
    found = []
    for _, _, record, _ in _read_turns(file, turns):
        is_copied = record.type in CHAINED and record.uuid
        if record.type == DAMAGED:
            found.append(record.subtype or "")
        elif record.is_conversation and not record.is_sidechain and not is_copied:
            found.append(f"a record of the type {one_line(record.type, 40)!r}")
    return found


def summary_records(
    after: Json | None, text: str, cwd: str, *, replaces_history: bool
) -> list[Json]:
    """Make the records that add a summary to a conversation after the record `after`.

    With `replaces_history` they begin with a compaction's boundary, so the model gets nothing
    earlier.
    """
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    parent = after["uuid"] if after else None
    common = {"isSidechain": False, "timestamp": now, "cwd": cwd}
    records: list[Json] = []
    if replaces_history:
        boundary = {
            "type": "system",
            "subtype": "compact_boundary",
            "content": "Conversation compacted",
            "compactMetadata": {"trigger": "manual", "preTokens": 0},
            "uuid": str(uuid.uuid4()),
            "parentUuid": None,
            "logicalParentUuid": parent,
        }
        records.append(common | boundary)
        parent = boundary["uuid"]
    summary = {
        "type": "user",
        "isCompactSummary": True,
        "isVisibleInTranscriptOnly": True,
        "message": {"role": "user", "content": text},
        "uuid": str(uuid.uuid4()),
        "parentUuid": parent,
    }
    return [*records, common | summary]


def last_chained(records: Sequence[Json]) -> Json | None:
    """Find the last record that is part of the conversation, which a new record would follow."""
    return next((r for r in reversed(records) if r.get("type") in CHAINED), None)


def joined(first: list[Json], second: list[Json]) -> list[Json]:
    """Append the conversation `second` to `first`, so that a resume follows both as one.

    A record of `second` whose parent is not in it is hung off the record before. Its compactions
    are left out, since they would hide `first` from the model.
    """
    kept: list[Json] = []
    known: set[str] = set()
    tip = last_chained(first)
    for record in second:
        if record.get("subtype") == "compact_boundary" or record.get("isCompactSummary"):
            continue
        if record.get("type") in CHAINED:
            if record.get("parentUuid") not in known:
                record = record | {"parentUuid": tip["uuid"] if tip else None}
            known.add(record["uuid"])
            tip = record
        kept.append(record)
    return first + kept


def each_once(records: list[Json]) -> list[Json]:
    """Keep one record for each uuid, where records from two files overlap.

    It is the first copy, in the place of the last.
    """
    last_first = {record.get("uuid"): record for record in reversed(records)}
    return list(reversed(last_first.values()))


def in_session(records: Iterable[Json], session: str) -> list[Json]:
    """Copy the records with another session's id on each."""
    return [record | {"sessionId": session} for record in records]


def forked_from(copies: Iterable[Json], source: str) -> list[Json]:
    """Make the records of an offline fork name `source` as the session they were copied from.

    The SDK makes the fork from a stand-in session, whose id they would otherwise carry.
    """
    return [
        copy | {"forkedFrom": copy["forkedFrom"] | {"sessionId": source}}
        if "forkedFrom" in copy
        else copy
        for copy in copies
    ]


def to_lines(records: Iterable[Json]) -> bytes:
    """Encode records as a transcript: compact JSON, one record a line."""
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def write_session(path: Path, records: Iterable[Json]) -> None:
    """Write records as a new transcript that only its owner can read. No file is overwritten."""
    write_private(path, to_lines(records), replace=False)


def _read_turns(file: str, turns: Sequence[Turn]) -> Iterator[Located]:
    """Yield the records of these turns from their transcript."""
    return read_spans(file, [span for turn in turns for span in turn.spans])


def _loads(data: bytes) -> Json:
    """Parse a record with all its fields, putting up with bad UTF-8 and control characters."""
    record: Json = json.loads(data.decode(errors="replace"), strict=False)
    return record


def _link_field(record: Json) -> str:
    """Name the field that links a record to the one before. A compaction has one of its own."""
    return "logicalParentUuid" if record.get("subtype") == "compact_boundary" else "parentUuid"


def _parents_first(chain: dict[str, Json]) -> list[Json]:
    """Order records, given by uuid, so that each comes after its parent, and mend their links.

    A record whose link dangles or goes in a circle is changed to hang off the record before it.
    """
    ordered: list[Json] = []
    placed: set[str] = set()
    for name in chain:
        if name in placed:
            continue
        ancestry = _unplaced_ancestry(chain, name, placed)
        top = next(reversed(ancestry.values()))
        link = top.get(_link_field(top))
        if not isinstance(link, str) or link not in placed:
            top[_link_field(top)] = ordered[-1]["uuid"] if ordered else None
        placed.update(ancestry)
        ordered += reversed(ancestry.values())
    return ordered


def _unplaced_ancestry(chain: dict[str, Json], name: str, placed: set[str]) -> dict[str, Json]:
    """Collect a record and its ancestors, nearest first, until one is placed, absent or repeats."""
    ancestry: dict[str, Json] = {}
    link: object = name
    while isinstance(link, str) and link in chain and link not in placed and link not in ancestry:
        ancestry[link] = chain[link]
        link = chain[link].get("parentUuid")
    return ancestry


def _without_side_compactions(records: list[Json]) -> list[Json]:
    """Drop compactions that belong to another path, which a resume would mistake for this one's.

    The records that hang off such a compaction go with it.
    """
    on_path = _path_to_last(records)
    dropped = set()
    for record in records:
        is_boundary = record.get("subtype") == "compact_boundary"
        if record["uuid"] not in on_path and (is_boundary or record.get("parentUuid") in dropped):
            dropped.add(record["uuid"])
    return [record for record in records if record["uuid"] not in dropped]


def _path_to_last(records: list[Json]) -> set[str]:
    """Collect the uuids of the last record and of all its ancestors, across compactions too."""
    by_uuid = {record["uuid"]: record for record in records}
    on_path = set()
    current = records[-1] if records else None
    while current is not None and current["uuid"] not in on_path:
        on_path.add(current["uuid"])
        current = by_uuid.get(current.get(_link_field(current)))
    return on_path
