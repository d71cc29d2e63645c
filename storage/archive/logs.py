"""A session's parts as the logs of a `SessionStore`, and back.

On disk a subagent's type and worktree are in a .meta.json beside its transcript. In a store they
are an entry of its log.
"""

import json
from collections import Counter
from collections.abc import Mapping
from itertools import filterfalse

from turnback.storage.archive.package import TRANSCRIPT
from turnback.storage.transcripts.copying import Json, records_in, to_lines
from turnback.storage.transcripts.records import decode_or

_METADATA = "agent_metadata"


def part_of(subpath: str | None) -> str:
    """The part that holds a store's log: a subagent's, or with no subpath the transcript."""
    return f"session/{subpath}.jsonl" if subpath else TRANSCRIPT


def subpath_of(part: str) -> str | None:
    """A store's subpath for a part that is a subagent's transcript. None for any other part."""
    is_transcript = part.startswith("session/") and part.endswith(".jsonl")
    return part.removeprefix("session/").removesuffix(".jsonl") if is_transcript else None


def sidecar_of(part: str) -> str:
    """The name of the `.meta.json` part that lies beside a subagent's transcript."""
    return f"{part.removesuffix('.jsonl')}.meta.json"


def as_log(transcript: bytes, sidecar: bytes | None) -> list[Json]:
    """A transcript's records as a store's log, with the subagent's metadata as a last entry.

    An entry that was appended twice, as the SDK does when it retries, comes once.
    """
    log: list[Json] = []
    seen: dict[str, Json] = {}
    for record in records_in(transcript):
        uuid = record.get("uuid")
        if not isinstance(uuid, str):
            log.append(record)
        elif seen.get(uuid) != record:
            seen[uuid] = record
            log.append(record)
    metadata: Json = decode_or(sidecar or b"", dict, {})
    if metadata and not any(map(_is_metadata, log)):
        log.append(metadata | {"type": _METADATA})
    return log


def identity(record: Json) -> str:
    """A key by which two copies of a record match, whatever their key order or number format."""
    if isinstance(uuid := record.get("uuid"), str) and uuid:
        return uuid
    return json.dumps(json.loads(json.dumps(record), parse_int=float), sort_keys=True)


def identities(transcript: bytes) -> Counter[str]:
    """How often a transcript has each readable record, to tell if another version lacks any."""
    log = filterfalse(_is_metadata, as_log(transcript, None))
    return Counter(json.dumps(record, sort_keys=True) for record in log)


def with_sidecars(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """A session's parts with each subagent's metadata moved from its log into a `.meta.json`.

    A store keeps the metadata as an entry of the log, and Claude looks for the file.
    """
    result = dict(parts)
    for name, data in parts.items():
        if not (subpath_of(name) and _METADATA.encode() in data):
            continue
        log = records_in(data)
        if entries := list(filter(_is_metadata, log)):
            result[name] = to_lines(filterfalse(_is_metadata, log))
            fields = {key: value for key, value in entries[-1].items() if key != "type"}
            result.setdefault(sidecar_of(name), json.dumps(fields).encode())
    return result


def _is_metadata(record: Json) -> bool:
    """Whether an entry of a store's log stands for a subagent's `.meta.json`."""
    return record.get("type") == _METADATA
