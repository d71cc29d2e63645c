"""A turn as a person reads it: what was said, each tool call with its result, and markers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from turnback.storage.transcripts.model import Sender
from turnback.storage.transcripts.tools import Arguments, Outcome, aimed_at


class Said(Struct, frozen=True):
    who: Literal["person", "agent", "thinking", "mid-turn"]
    text: str


class Marker(Struct, frozen=True):
    kind: Literal["compaction", "command", "notice", "stop", "gap", "unknown"]
    title: str
    detail: str = ""
    task: str = ""  # the background task that a notice ends
    sender: Sender | None = None  # of a notice that is a message
    said: str = ""  # that message, as one line
    bookkeeping: bool = False  # a record of an unknown type that holds no message


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: Arguments
    input_json: bytes
    state: Literal["open", "done", "failed", "denied"] = "open"
    result: str = ""
    outcome: Outcome = Outcome()
    started: float = 0.0
    ended: float = 0.0

    @property
    def target(self) -> str:
        given = self.arguments
        words = given.file or aimed_at(self.input_json)
        return words or given.description or given.subject or given.skill or self.outcome.summary

    @property
    def input_text(self) -> str:
        return pretty(self.input_json)


Entry = Said | Marker | ToolCall


def prompt_in(entries: Iterable[Entry]) -> str:
    return next((e.text for e in entries if isinstance(e, Said) and e.who == "person"), "")


def message_in(entries: Iterable[Entry]) -> str:
    """The whole of the first message that a sender other than a person put in."""
    messages = (e for e in entries if isinstance(e, Marker) and e.sender)
    return next((message.detail or message.said for message in messages), "")


def reply_in(entries: Iterable[Entry]) -> str:
    return "\n\n".join(e.text for e in entries if isinstance(e, Said) and e.who == "agent")


def pretty(data: bytes) -> str:
    """Indented, unless deep nesting would make it many times as long."""
    pieces, room = [], 8 * len(data) + 2**12
    with suppress(ValueError, RecursionError):
        for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(json.loads(data)):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                break
        else:
            return "".join(pieces)
    return data.decode(errors="replace")


def result_text(content: object) -> str:
    if not isinstance(content, list):
        return "" if content is None else str(content)
    blocks = [block if isinstance(block, dict) else {"text": block} for block in content]
    return "\n".join(str(block.get("text", f"[{block.get('type')}]")) for block in blocks)
