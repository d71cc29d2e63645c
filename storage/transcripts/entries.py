"""A turn as a person reads it: what was said, each tool call with its result, and markers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from turnback.storage.transcripts.model import Sender
from turnback.storage.transcripts.tools import Arguments, Outcome, aimed_at


class Said(Struct, frozen=True):
    """Words of a person or of the model. "mid-turn" is a person's, sent while the model worked."""

    who: Literal["person", "agent", "thinking", "mid-turn"]
    text: str


class Marker(Struct, frozen=True):
    """Anything in a turn that is neither speech nor a tool call, as a title and some detail."""

    kind: Literal["compaction", "command", "notice", "stop", "gap", "unknown"]
    title: str
    detail: str = ""
    task: str = ""  # the background task that a notice ends
    sender: Sender | None = None  # of a notice that is a message
    said: str = ""  # that message, as one line
    bookkeeping: bool = False  # a record of an unknown type that holds no message


class ToolCall(Struct, frozen=True):
    """A call of a tool, with its result once that has come."""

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
        """What to show beside the tool's name: its file or command, or else a description."""
        given = self.arguments
        words = given.file or aimed_at(self.input_json)
        return words or given.description or given.subject or given.skill or self.outcome.summary

    @property
    def input_text(self) -> str:
        """The call's whole input, as JSON for reading."""
        return pretty(self.input_json)


Entry = Said | Marker | ToolCall


def prompt_in(entries: Iterable[Entry]) -> str:
    """The whole text of the first prompt among the entries, or "" if a person sent none."""
    for entry in entries:
        if isinstance(entry, Said) and entry.who == "person":
            return entry.text
    return ""


def message_in(entries: Iterable[Entry]) -> str:
    """The whole text of the first notice that has a sender, such as another agent or a task.

    It stands in for the prompt of a turn that no person began.
    """
    for entry in entries:
        if isinstance(entry, Marker) and entry.sender:
            return entry.detail or entry.said
    return ""


def reply_in(entries: Iterable[Entry]) -> str:
    """All that the model said in these entries, as one text, without its thinking or calls."""
    return "\n\n".join(e.text for e in entries if isinstance(e, Said) and e.who == "agent")


def pretty(data: bytes) -> str:
    """Indent JSON for reading. It stays as it is if it is damaged, or would grow many times over.

    Deep nesting makes indented JSON quadratic in length, so it is built in pieces, up to a limit.
    """
    pieces, room = [], 8 * len(data) + 2**12
    with suppress(ValueError, RecursionError):
        for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(json.loads(data)):
            pieces.append(piece)
            room -= len(piece)
            if room < 0:
                break
        else:
            return "".join(pieces)
    return data.decode(errors="replace")


def result_text(content: object) -> str:
    """Flatten a tool result's content to text. A block with no text shows its type: `[image]`."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    blocks = [block if isinstance(block, dict) else {"text": block} for block in content]
    return "\n".join(str(block.get("text", f"[{block.get('type')}]")) for block in blocks)
