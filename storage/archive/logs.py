"""A session's parts as the logs of a `SessionStore`, and back.

On disk a subagent's type and worktree are in a .meta.json beside its transcript. In a store they
are an entry of its log.
"""

import json
from collections import Counter
from collections.abc import Mapping

from turnback.storage.archive.package import TRANSCRIPT
from turnback.storage.transcripts.copying import Json, records_in, to_lines
from turnback.storage.transcripts.records import decode_or

_METADATA = "agent_metadata"


def part_of(subpath: str | None) -> str:
    return f"session/{subpath}.jsonl" if subpath else TRANSCRIPT


def subpath_of(part: str) -> str | None:
    is_transcript = part.startswith("session/") and part.endswith(".jsonl")
    return part.removeprefix("session/").removesuffix(".jsonl") if is_transcript else None


def sidecar_of(part: str) -> str:
    return f"{part.removesuffix('.jsonl')}.meta.json"


def as_log(transcript: bytes, sidecar: bytes | None) -> list[Json]:
    """An entry that was appended twice, as the SDK does when it retries, comes once."""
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
    if metadata and not any(record.get("type") == _METADATA for record in log):
        log.append(metadata | {"type": _METADATA})
    return log


def identity(record: Json) -> str:
    """The same for two copies of a record, however their keys are ordered and numbers spelled."""
    if isinstance(uuid := record.get("uuid"), str) and uuid:
        return uuid
    return json.dumps(json.loads(json.dumps(record), parse_int=float), sort_keys=True)


def identities(transcript: bytes) -> Counter[str]:
    """The readable records, in full, less what only a store's log has."""
    log = (record for record in as_log(transcript, None) if record.get("type") != _METADATA)
    return Counter(json.dumps(record, sort_keys=True) for record in log)


def with_sidecars(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The parts as Claude keeps them, if any came from a log."""
    result = dict(parts)
    for name, data in parts.items():
        log = records_in(data) if subpath_of(name) and _METADATA.encode() in data else []
        if entries := [record for record in log if record.get("type") == _METADATA]:
            result[name] = to_lines(record for record in log if record.get("type") != _METADATA)
            fields = {key: value for key, value in entries[-1].items() if key != "type"}
            result.setdefault(sidecar_of(name), json.dumps(fields).encode())
    return result
