"""Whole records, for making a new session out of an old one."""

import json
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from turnback.storage.files import write_private
from turnback.storage.strings import one_line
from turnback.storage.transcripts.lines import read_records, read_spans, transcript_from
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import CHAINED, DAMAGED

Json = dict[str, Any]


def records_in(transcript: bytes) -> list[Json]:
    found = read_records(transcript_from(transcript))
    return [_loads(data) for _, _, record, data in found if record.type != DAMAGED]


def records_of(file: str, turns: Sequence[Turn], following: Turn | None) -> list[Json]:
    """The conversation of one path of turns, as one unbroken chain, up to where `following` began.

    Other paths stay behind, and broken links are bridged, so a resume of the copy has it all.
    """
    spans = [span for turn in turns for span in turn.spans]
    chain: dict[str, Json] = {}
    extras = []
    for _, _, record, data in read_spans(file, spans):
        if record.type == "content-replacement":
            extras.append(_loads(data))
        elif record.type in CHAINED and record.uuid and not record.is_sidechain:
            chain.setdefault(record.uuid, _loads(data))
    records = _parents_first(chain)
    if following and following.link in chain and following.link != turns[-1].uuid:
        del records[records.index(chain[following.link]) + 1 :]
    return _without_side_compactions(records) + extras


def left_out_of_copy(file: str, turns: Sequence[Turn]) -> list[str]:
    """What these turns hold that may be conversation, and that `records_of` cannot copy."""
    found = []
    for _, _, record, _ in read_spans(file, [span for turn in turns for span in turn.spans]):
        is_copied = record.type in CHAINED and record.uuid
        if record.type == DAMAGED:
            found.append(record.subtype or "")
        elif record.is_conversation and not record.is_sidechain and not is_copied:
            found.append(f"a record of the type {one_line(record.type, 40)!r}")
    return found


def summary_records(
    after: Json | None, text: str, cwd: str, *, replaces_history: bool
) -> list[Json]:
    """A summary that follows `after`. With `replaces_history`, the model gets nothing earlier."""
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
    return next((r for r in reversed(records) if r.get("type") in CHAINED), None)


def joined(first: list[Json], second: list[Json]) -> list[Json]:
    """`second` carried on from the end of `first`, with any compactions inside it left out."""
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
    """Without the second copy of a record that two files hold."""
    return list({record.get("uuid"): record for record in reversed(records)}.values())[::-1]


def in_session(records: Iterable[Json], session: str) -> list[Json]:
    return [record | {"sessionId": session} for record in records]


def forked_from(copies: Iterable[Json], source: str) -> list[Json]:
    """The records of an offline fork, naming `source` as the session they were copied from."""
    return [
        copy | {"forkedFrom": copy["forkedFrom"] | {"sessionId": source}}
        if "forkedFrom" in copy
        else copy
        for copy in copies
    ]


def to_lines(records: Iterable[Json]) -> bytes:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def write_session(path: Path, records: Iterable[Json]) -> None:
    write_private(path, to_lines(records), replace=False)


def _loads(data: bytes) -> Json:
    record: Json = json.loads(data.decode(errors="replace"), strict=False)
    return record


def _link_field(record: Json) -> str:
    return "logicalParentUuid" if record.get("subtype") == "compact_boundary" else "parentUuid"


def _parents_first(chain: dict[str, Json]) -> list[Json]:
    ordered: list[Json] = []
    placed: set[str] = set()
    for name in chain:
        waiting = []
        link: object = name
        while isinstance(link, str) and link in chain and link not in placed:
            placed.add(link)
            waiting.append(chain[link])
            link = chain[link].get("parentUuid")
        if waiting:
            top = waiting[-1]
            link = top.get(_link_field(top))
            circular = any(record["uuid"] == link for record in waiting)
            if circular or not isinstance(link, str) or link not in placed:
                top[_link_field(top)] = ordered[-1]["uuid"] if ordered else None
            ordered += reversed(waiting)
    return ordered


def _without_side_compactions(records: list[Json]) -> list[Json]:
    """Drop compactions that belong to another path, which a resume would mistake for this one's."""
    by_uuid = {record["uuid"]: record for record in records}
    on_path = set()
    current = records[-1] if records else None
    while current is not None and current["uuid"] not in on_path:
        on_path.add(current["uuid"])
        current = by_uuid.get(current.get(_link_field(current)))
    dropped = set()
    for record in records:
        boundary = record.get("subtype") == "compact_boundary"
        if record["uuid"] not in on_path and (boundary or record.get("parentUuid") in dropped):
            dropped.add(record["uuid"])
    return [record for record in records if record["uuid"] not in dropped]
