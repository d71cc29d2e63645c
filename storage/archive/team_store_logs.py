"""A session as logs for someone else's `SessionStore`, and back.

A store need only return entries that are equal as JSON. PostgreSQL's jsonb, for one, reorders keys
at every depth and refuses NUL and lone surrogates.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from turnback.storage.archive.logs import (
    as_log,
    identity,
    part_of,
    sidecar_of,
    subpath_of,
    with_sidecars,
)
from turnback.storage.archive.package import TRANSCRIPT, Package
from turnback.storage.transcripts.copying import Json, to_lines

FILES = "turnback/files"  # the subpath for parts that are not transcripts, such as checkpoints
_EXACT = "turnbackExact"  # the whole record in base64, where its text had to be changed
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
Logs = dict[str | None, list[Json]]  # by subpath; None is the session's own transcript


def logs_of(package: Package) -> Logs:
    """A session as logs for a team's store, in the order to send them.

    The transcript comes last, so that the session never shows without its parts.
    """
    logs: Logs = {FILES: []}
    for name in sorted(package.parts, key=lambda name: name == TRANSCRIPT):
        data = package.parts[name]
        if name == TRANSCRIPT or subpath_of(name):
            log = as_log(data, package.parts.get(sidecar_of(name)))
            logs[subpath_of(name)] = list(map(_storable, log))
        else:
            file = {"type": "turnback-file", "name": name, "data": base64.b64encode(data).decode()}
            logs[FILES].append(file)
    return logs


def missing_from(stored: list[Json], log: list[Json], subpath: str | None) -> list[Json]:
    """The entries of `log` that a store which holds `stored` has yet to get."""
    if subpath == FILES:  # of each file, only the last version counts
        latest = {entry["name"]: entry["data"] for entry in stored}
        return [entry for entry in log if latest.get(entry["name"]) != entry["data"]]
    unmatched, missing = Counter(map(identity, stored)), []
    for entry in log:
        name = identity(entry)
        unmatched[name] -= 1
        if unmatched[name] < 0:
            missing.append(entry)
    return missing


def package_from(session: str, logs: Mapping[str | None, list[Json]]) -> Package:
    """A session and its files, put together again from its logs in a team's store."""
    parts = {entry["name"]: base64.b64decode(entry["data"]) for entry in logs.get(FILES, ())}
    for subpath, log in logs.items():
        if subpath != FILES:
            parts[part_of(subpath)] = to_lines(map(_as_claude_wrote, log))
    return Package("pulled", session, with_sidecars(parts))


def _storable(record: Json) -> Json:
    """A record in a form that any store takes: NUL and lone surrogates become U+FFFD.

    If that changes anything, the exact record goes along in base64, for turnback to restore.
    """
    plain: Json = _replaced(record)
    if plain == record:
        return record
    return plain | {_EXACT: base64.b64encode(to_lines([record])).decode()}


def _replaced(value: Any) -> Any:
    """A JSON value with U+FFFD for each character that a store may refuse, at any depth."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_replaced(key): _replaced(item) for key, item in value.items()}
    return list(map(_replaced, value)) if isinstance(value, list) else value


def _as_claude_wrote(entry: Json) -> Json:
    """A store's entry as Claude needs it: its exact text back, or its usual first key first."""
    if _EXACT in entry:
        return dict(json.loads(base64.b64decode(entry[_EXACT])))
    # Claude and the SDK find titles and tags by how a line starts, and chained records too.
    first = "parentUuid" if "parentUuid" in entry else "type"
    return {first: entry[first]} | entry if first in entry else entry
