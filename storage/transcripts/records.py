"""The fields of a transcript record that turnback uses, decoded without touching the rest."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

T = TypeVar("T")

DAMAGED = "turnback-damaged"  # stands in for bytes that hold no record; `subtype` says why
SYNTHETIC = "<synthetic>"  # the model of the filler that a resume adds after a stopped run
CHAINED = frozenset({"user", "assistant", "attachment", "system", "progress"})
# fmt: off
KNOWN = CHAINED | {
    "agent-color", "agent-name", "agent-setting", "ai-title", "api-request", "api-request-blob",
    "api-request-route", "api-request-shape", "atis-latch", "attribution-snapshot",
    "bridge-session", "call-started", "content-replacement", "cost-state",
    "custom-title", "file-history-delta", "file-history-snapshot", "last-prompt",
    "mode", "permission-mode", "pr-link", "queue-operation", "relocated", "summary", "tag",
    "tools-used", "worktree-state", DAMAGED,
}
# fmt: on


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw()
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw()


class Message(Struct, gc=False):
    model: str | None = None
    content: str | list[Block] = ""
    stop_reason: str | None = None


class Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    max_turns: float | None = None
    total: float | None = None
    prompt: str | list[Block] = ""


class Origin(Struct, rename="camel", gc=False):
    kind: str = ""
    subkind: str | None = None
    name: str | None = None
    as_user: bool | None = None  # a plugin submitted it as the person's own words


class ForkedFrom(Struct, rename="camel", gc=False):
    session_id: str = ""
    message_uuid: str = ""


class SnapshotHead(Struct, rename="camel", gc=False):
    message_id: str = ""


class Record(Struct, rename="camel", gc=False):
    """What is asked of every record. Each field here slows indexing."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    prompt_id: str | None = None
    type: str = ""
    message: Message | None = None
    uuid: str | None = None
    timestamp: str | None = None
    tool_use_result: Raw = Raw()
    subtype: str | None = None
    logical_parent_uuid: str | None = None
    request_session_id: str | None = None
    attachment: Attachment | None = None
    origin: Origin | None = None
    content: Raw = Raw()
    operation: str | None = None
    tool_denial_kind: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None

    @property
    def is_conversation(self) -> bool:
        """Whatever its type. Bookkeeping may quote a message, but has no place in the chain."""
        is_linked = self.type in CHAINED or bool(self.uuid or self.parent_uuid)
        return is_linked and self.message is not None


class Details(Struct, rename="camel", gc=False):
    """What is asked of a few, such as prompts and titles, by decoding them a second time."""

    cwd: str | None = None
    session_id: str | None = None
    git_branch: str | None = None
    entrypoint: str | None = None
    pr_url: str | None = None
    turn_prompt_id: str | None = None
    forked_from: ForkedFrom | None = None
    leaf_uuid: str | None = None
    summary: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    tag: str | None = None
    relocated_cwd: str | None = None
    snapshot: SnapshotHead | None = None
    snapshot_message_id: str | None = None
    total_cost: float | None = msgspec.field(default=None, name="totalCostUSD")


_MOST_ODD_FIELDS = 50
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes | Raw, kind: type[T]) -> T:
    """Decode JSON, leaving out fields of an unexpected type. Raises ValueError if it is no JSON."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError):
        value = _loads_forgiving(bytes(data))
    for _ in range(_MOST_ODD_FIELDS):
        try:
            return msgspec.json.decode(msgspec.json.encode(value), type=kind)
        except msgspec.ValidationError as error:
            _drop_field(value, str(error).partition(" - at `$")[2])
    raise ValueError("too many fields of an unexpected type")


def decode_or(data: bytes | Raw, kind: type[T], default: T) -> T:
    try:
        return decode(data, kind) if len(data) else default
    except (ValueError, RecursionError):
        return default


def reader_of(kind: type[T]) -> Callable[[bytes | Raw], T]:
    """A quicker `decode_or`, for a type that can be made with no arguments."""
    strictly = msgspec.json.Decoder(kind).decode

    def read(data: bytes | Raw) -> T:
        try:
            return strictly(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return decode_or(data, kind, kind())

    return read


details_of = reader_of(Details)


def seconds(timestamp: str) -> float:
    try:
        moment = datetime.fromisoformat(timestamp)
        return max(0.0, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return 0.0


def _loads_forgiving(data: bytes) -> Any:
    value = json.loads(data.decode(errors="replace"), strict=False, parse_constant=lambda _: None)
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _drop_field(value: Any, path: str) -> None:
    steps = [name or int(index) for name, index in _PATH_STEP.findall(path.partition("[...]")[0])]
    if not steps:
        raise ValueError("not a JSON value of the expected kind")
    for step in steps[:-1]:
        value = value[step]
    del value[steps[-1]]
