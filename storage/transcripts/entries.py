"""A turn as a person reads it: what was said, each tool call with its result, and markers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from msgspec import Raw, Struct
from msgspec.structs import replace

from turnback.storage.transcripts.lines import Located, read_spans
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import (
    DAMAGED,
    KNOWN,
    SYNTHETIC,
    Details,
    Record,
    decode_or,
    details_of,
    seconds,
)
from turnback.storage.transcripts.speech import Speech, classify, classify_text, tagged, text_of
from turnback.storage.transcripts.tools import Arguments, Outcome, aimed_at


class Said(Struct, frozen=True):
    who: Literal["person", "agent", "thinking", "mid-turn"]
    text: str


class Marker(Struct, frozen=True):
    kind: Literal["compaction", "command", "notice", "stop", "gap", "unknown"]
    title: str
    detail: str = ""
    task: str = ""  # the background task that a notice ends


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: Arguments
    input_json: bytes
    state: Literal["open", "done", "failed", "denied"] = "open"
    result: str = ""
    outcome: Outcome = Outcome()
    ended: float = 0.0

    @property
    def target(self) -> str:
        given = self.arguments
        words = given.file or aimed_at(self.input_json)
        return words or given.description or given.subject or given.skill

    @property
    def input_text(self) -> str:
        return pretty(self.input_json)


Entry = Said | Marker | ToolCall


class _Payload(Struct):
    thinking: str = ""
    content: Any = None


class _RawMessage(Struct):
    content: str | list[Raw] = ""


class _RawRecord(Struct):
    message: _RawMessage | None = None


def read_entries(file: str, turn: Turn) -> list[Entry]:
    reader = EntryReader()
    if turn.gap:
        reader.entries.append(
            Marker("gap", "A link is missing here; the order of the file fills the gap")
        )
    reader.read(found for found in read_spans(file, turn.spans) if not found[2].is_sidechain)
    return reader.entries


def prompt_in(entries: Iterable[Entry]) -> str:
    return next((e.text for e in entries if isinstance(e, Said) and e.who == "person"), "")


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


class EntryReader:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._calls: dict[str, int] = {}
        self._queued: list[str] = []
        self._command: int | None = None

    def read(self, records: Iterable[Located]) -> None:
        for _, _, record, data in records:
            if record.type == "assistant":
                self._assistant(record, data)
            elif record.type == "user":
                self._user(record, data)
            else:
                self._other(record, data)

    def _assistant(self, record: Record, data: bytes) -> None:
        message = record.message
        if message is None:
            return
        if record.is_api_error_message:
            self.entries.append(Marker("stop", text_of(message.content)))
            return
        if message.model == SYNTHETIC:
            return
        if self._command is not None:  # the command set the model to work, so it was a prompt
            command = self.entries[self._command]
            assert isinstance(command, Marker)
            self.entries[self._command], self._command = Said("person", command.title), None
        if isinstance(message.content, str):
            self.entries.append(Said("agent", message.content))
            return
        for block, raw in zip(message.content, _raw_blocks(data), strict=False):
            if block.type == "text":
                if block.text.strip():
                    self.entries.append(Said("agent", block.text))
            elif block.type == "tool_use":
                self._calls[block.id] = len(self.entries)
                arguments = decode_or(block.input, Arguments, Arguments())
                self.entries.append(ToolCall(block.id, block.name, arguments, bytes(block.input)))
            elif block.type == "thinking":
                if thought := decode_or(raw, _Payload, _Payload()).thinking.strip():
                    self.entries.append(Said("thinking", thought))
            elif block.type != "redacted_thinking":
                self.entries.append(Marker("unknown", f"{block.type} block", pretty(bytes(raw))))

    def _user(self, record: Record, data: bytes) -> None:
        content = record.message.content if record.message else ""
        speech, text = classify(record)
        if isinstance(content, list):
            for block, raw in zip(content, _raw_blocks(data), strict=False):
                if block.type == "tool_result":
                    self._result(record, block.tool_use_id, bool(block.is_error), raw)
                    speech = speech if speech is Speech.INTERRUPT else Speech.HIDDEN
                elif block.type not in ("text", "image", "document"):
                    self.entries.append(
                        Marker("unknown", f"{block.type} block", pretty(bytes(raw)))
                    )
        self._speech(speech, text, text_of(content))

    def _result(self, record: Record, call_id: str, failed: bool, raw: Raw) -> None:
        text = result_text(decode_or(raw, _Payload, _Payload()).content)
        index = self._calls.get(call_id)
        if index is None:
            self.entries.append(Marker("notice", "Result of a call made elsewhere", text))
            return
        call = self.entries[index]
        assert isinstance(call, ToolCall)
        state = "failed" if failed else "done"
        if record.tool_denial_kind:
            # An interrupt is recorded as a rejection, though the command may have run for a while.
            cut_short = record.tool_denial_kind in ("interrupted", "user-rejected")
            state = "failed" if cut_short else "denied"
        outcome = decode_or(record.tool_use_result, Outcome, Outcome())
        ended = seconds(record.timestamp or "")
        self.entries[index] = replace(call, state=state, result=text, outcome=outcome, ended=ended)

    def _speech(self, speech: Speech, text: str, whole: str) -> None:
        entries = self.entries
        last = entries[-1] if entries else None
        if speech is not Speech.HIDDEN:
            self._command = len(entries) if speech is Speech.COMMAND else None
        if speech is Speech.PROMPT:
            entries.append(Said("person", text))
        elif speech in (Speech.COMMAND, Speech.SHELL):
            entries.append(Marker("command", text if speech is Speech.COMMAND else f"! {text}"))
        elif speech is Speech.OUTPUT and isinstance(last, Marker) and last.kind == "command":
            entries[-1] = replace(last, detail=f"{last.detail}\n{text}".strip())
        elif speech in (Speech.OUTPUT, Speech.NOTICE) and text:
            entries.append(
                Marker("notice", text.partition("\n")[0], whole, tagged(whole, "task-id"))
            )
        elif speech is Speech.INTERRUPT:
            entries.append(Marker("stop", "Interrupted"))
        elif speech is Speech.SUMMARY:
            if isinstance(last, Marker) and last.kind == "compaction":
                entries.pop()
            entries.append(Marker("compaction", "Summarized", text))

    def _other(self, record: Record, data: bytes) -> None:
        attachment = record.attachment
        if record.type == DAMAGED:
            self.entries.append(Marker("gap", f"Skipped {record.subtype}"))
        elif record.type not in KNOWN:
            self.entries.append(
                Marker("unknown", f"{record.type or 'untyped'} record", pretty(data))
            )
        elif record.subtype == "compact_boundary":
            self.entries.append(Marker("compaction", "Summarized"))
        elif record.subtype == "local_command":
            text = decode_or(details_of(data).content, str, "")
            speech, shown = classify_text(text)
            self._speech(Speech.OUTPUT if speech is Speech.PROMPT else speech, shown, text)
            self._command = None
        elif attachment and attachment.type == "max_turns_reached":
            self.entries.append(Marker("stop", "Stopped at the turn limit"))
        elif attachment and attachment.type == "queued_command":
            self._mid_turn(text_of(attachment.prompt))
        elif record.type == "queue-operation":
            self._queue(details_of(data))

    def _queue(self, details: Details) -> None:
        if details.operation == "enqueue":
            self._queued.append(decode_or(details.content, str, ""))
        elif details.operation and self._queued:
            text = self._queued.pop(0)
            if details.operation == "remove":  # taken into the running turn, not made a new one
                self._mid_turn(text)

    def _mid_turn(self, whole: str) -> None:
        speech, text = classify_text(whole.strip())
        if speech is not Speech.PROMPT:
            self._speech(speech, text, whole)
        elif text and Said("mid-turn", text) not in self.entries[-20:]:
            self.entries.append(Said("mid-turn", text))


def _raw_blocks(data: bytes) -> list[Raw]:
    message = decode_or(data, _RawRecord, _RawRecord()).message
    blocks = message.content if message and isinstance(message.content, list) else []
    return [block for block in blocks if memoryview(block)[0] == ord("{")]
