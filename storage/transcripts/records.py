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
# The types of record that make up the conversation, in which each names the one before.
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
    """One part of a message: text, thinking, a tool call or a tool's result."""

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
    """Something that Claude Code adds to the conversation, such as a limit or a queued message."""

    type: str = ""
    max_turns: float | None = None
    total: float | None = None
    prompt: str | list[Block] = ""


class Origin(Struct, rename="camel", gc=False):
    """Who or what put a message in the person's place."""

    kind: str = ""
    subkind: str | None = None
    name: str | None = None
    as_user: bool | None = None  # a plugin submitted it as the person's own words


class ForkedFrom(Struct, rename="camel", gc=False):
    """The record that an offline fork copied."""

    session_id: str = ""
    message_uuid: str = ""


class SnapshotHead(Struct, rename="camel", gc=False):
    message_id: str = ""


class Record(Struct, rename="camel", gc=False):
    """The fields that are decoded of every record. Each one added here slows indexing."""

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
        """Whether the record holds a message of the conversation, even if its type is unknown.

        Bookkeeping may quote a message too, but is not linked to other records.
        """
        is_linked = self.type in CHAINED or bool(self.uuid or self.parent_uuid)
        return is_linked and self.message is not None


class Details(Struct, rename="camel", gc=False):
    """The fields needed of only a few records, such as prompts, which are decoded a second time."""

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


def results_in(record: Record) -> list[Block]:
    """List the results of tool calls that a record holds."""
    if record.message is None or isinstance(record.message.content, str):
        return []
    return [block for block in record.message.content if block.type == "tool_result"]


_MOST_ODD_FIELDS = 50
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes | Raw, kind: type[T]) -> T:
    """Decode JSON into `kind`, leaving out any field whose value has an unexpected type.

    Claude's format changes often, and one odd field should not cost the whole record. Raises
    ValueError if the data is no JSON of that kind.
    """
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
    """Decode JSON as forgivingly as `decode`, but give `default` if it is empty or unreadable."""
    try:
        return decode(data, kind) if len(data) else default
    except (ValueError, RecursionError):
        return default


def reader_of(kind: type[T]) -> Callable[[bytes | Raw], T]:
    """Make a function that decodes JSON into `kind`, and gives an empty `kind` if it cannot.

    It does what `decode_or` does, but quicker, since it builds its decoder only once.
    """
    strictly = msgspec.json.Decoder(kind).decode

    def read(data: bytes | Raw) -> T:
        try:
            return strictly(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return decode_or(data, kind, kind())

    return read


details_of = reader_of(Details)


def seconds(timestamp: str) -> float:
    """Convert a record's timestamp to seconds since 1970. It is 0 if missing or unreadable."""
    try:
        moment = datetime.fromisoformat(timestamp)
        return max(0.0, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return 0.0


def _loads_forgiving(data: bytes) -> Any:
    """Parse JSON that the strict decoder refuses, into values that can be encoded again.

    Control characters pass, NaN becomes null, and bad UTF-8 and lone surrogates become U+FFFD.
    """
    value = json.loads(data.decode(errors="replace"), strict=False, parse_constant=lambda _: None)
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _drop_field(value: Any, path: str) -> None:
    """Delete from parsed JSON the field that a msgspec error names, such as `.content[0].text`."""
    steps = [name or int(index) for name, index in _PATH_STEP.findall(path.partition("[...]")[0])]
    if not steps:
        raise ValueError("not a JSON value of the expected kind")
    for step in steps[:-1]:
        value = value[step]
    del value[steps[-1]]
