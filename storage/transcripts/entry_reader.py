"""From a turn's records to its entries."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from turnback.storage.strings import one_line
from turnback.storage.transcripts.denials import was_denied
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall, pretty, result_text
from turnback.storage.transcripts.headlines import headline
from turnback.storage.transcripts.lines import Located, read_spans
from turnback.storage.transcripts.model import SENDERS, Sender, Turn
from turnback.storage.transcripts.records import (
    DAMAGED,
    KNOWN,
    SYNTHETIC,
    Block,
    Origin,
    Record,
    decode_or,
    seconds,
)
from turnback.storage.transcripts.tools import Arguments, Outcome
from turnback.storage.transcripts.user_records import (
    Speech,
    classify,
    classify_text,
    sender_of,
    tagged,
    text_of,
)


class _Payload(Struct):
    thinking: str = ""
    content: Any = None


class _RawMessage(Struct):
    content: str | list[Raw] = ""


class _RawRecord(Struct):
    message: _RawMessage | None = None


def read_entries(file: str, turn: Turn, *, lead: bool = True) -> list[Entry]:
    """`lead` is what a file holds before its first turn, such as the summary it starts from."""
    reader = EntryReader(turn)
    if turn.gap:
        reader.entries.append(
            Marker("gap", "A link is missing here; the order of the file fills the gap")
        )
    reader.read(found for found in read_spans(file, turn.spans) if not found[2].is_sidechain)
    return reader.entries if lead else reader.entries[reader.opened_at :]


class EntryReader:
    def __init__(self, turn: Turn | None = None) -> None:
        self.entries: list[Entry] = []
        self.opened_at = 0  # the entry that set the model to work
        self._opener = turn.uuid if turn else ""
        self._calls: dict[str, int] = {}
        self._queued: list[str] = []
        self._nudge: Marker | None = None  # shown only if the model goes on because of it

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
        if self._nudge:
            self.entries.append(self._nudge)
            self._nudge = None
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
                call = ToolCall(block.id, block.name, arguments, bytes(block.input))
                self.entries.append(replace(call, started=seconds(record.timestamp or "")))
            elif block.type == "thinking":
                if thought := decode_or(raw, _Payload, _Payload()).thinking.strip():
                    self.entries.append(Said("thinking", thought))
            elif block.type != "redacted_thinking":
                self.entries.append(Marker("unknown", f"{block.type} block", pretty(bytes(raw))))

    def _user(self, record: Record, data: bytes) -> None:
        content = record.message.content if record.message else ""
        speech, text = classify(record)
        has_results = False
        if isinstance(content, list):
            for block, raw in zip(content, _raw_blocks(data), strict=False):
                if block.type == "tool_result":
                    self._result(record, data, block, raw)
                    has_results = True
                elif block.type not in ("text", "image", "document"):
                    self.entries.append(
                        Marker("unknown", f"{block.type} block", pretty(bytes(raw)))
                    )
        if has_results and speech is not Speech.INTERRUPT:
            if speech is Speech.PROMPT:  # typed along with a permission
                self._mid_turn(text)
        elif record.uuid == self._opener:
            self.opened_at = len(self.entries)
            if speech is Speech.META:
                self.entries.append(_message(speech, text, text_of(content), record.origin))
            else:
                typed = Speech.PROMPT if speech is Speech.COMMAND else speech
                self._speech(typed, text, text_of(content), record.origin)
        else:
            self._speech(speech, text, text_of(content), record.origin)

    def _result(self, record: Record, data: bytes, block: Block, raw: Raw) -> None:
        text = result_text(decode_or(raw, _Payload, _Payload()).content)
        index = self._calls.get(block.tool_use_id)
        if index is None:
            self.entries.append(Marker("notice", "Result of a call made elsewhere", text))
            return
        call = self.entries[index]
        assert isinstance(call, ToolCall)
        state = "done"
        if block.is_error or record.tool_denial_kind:
            state = "denied" if was_denied(call.name, text, data) else "failed"
        outcome = decode_or(record.tool_use_result, Outcome, Outcome())
        # After a kill, Claude fills in a result when it resumes, which is not when the call ended.
        is_filler = record.tool_denial_kind == "interrupted"
        ended = 0.0 if is_filler else seconds(record.timestamp or "")
        self.entries[index] = replace(call, state=state, result=text, outcome=outcome, ended=ended)

    def _speech(self, speech: Speech, text: str, whole: str, origin: Origin | None = None) -> None:
        entries = self.entries
        last = entries[-1] if entries else None
        if speech not in (Speech.HIDDEN, Speech.META):
            self._nudge = None
        if speech is Speech.PROMPT:
            entries.append(Said("person", text))
        elif speech in (Speech.COMMAND, Speech.SHELL):
            entries.append(Marker("command", text if speech is Speech.COMMAND else f"! {text}"))
        elif speech is Speech.OUTPUT and isinstance(last, Marker) and last.kind == "command":
            entries[-1] = replace(last, detail=f"{last.detail}\n{text}".strip())
        elif speech is Speech.OUTPUT and text:
            entries.append(Marker("notice", text.partition("\n")[0], text))
        elif speech in (Speech.NOTICE, Speech.RELAYED) and text:
            if (message := _message(speech, text, whole, origin)) not in entries[-20:]:
                entries.append(message)
        elif speech is Speech.META and _ends_work(last):
            self._nudge = _notice("claude", "", text, text)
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
            title = f"{record.type or 'untyped'} record"
            is_bookkeeping = not record.is_conversation
            self.entries.append(Marker("unknown", title, pretty(data), bookkeeping=is_bookkeeping))
        elif record.subtype == "compact_boundary":
            self.entries.append(Marker("compaction", "Summarized"))
        elif record.subtype == "local_command":
            text = decode_or(record.content, str, "")
            speech, shown = classify_text(text)
            self._speech(Speech.OUTPUT if speech is Speech.PROMPT else speech, shown, text)
        elif attachment and attachment.type == "max_turns_reached":
            self.entries.append(Marker("stop", "Stopped at the turn limit"))
        elif attachment and attachment.type == "queued_command":
            self._mid_turn(text_of(attachment.prompt))
        elif record.type == "queue-operation":
            self._queue(record)

    def _queue(self, record: Record) -> None:
        if record.operation == "enqueue":
            self._queued.append(decode_or(record.content, str, ""))
        elif record.operation == "popAll":
            self._queued.clear()
        elif record.operation and self._queued:
            text = self._queued.pop(0)
            if record.operation == "remove":  # taken into the running turn, not made a new one
                self._mid_turn(text_of(text))

    def _mid_turn(self, whole: str) -> None:
        speech, text = classify_text(whole)
        if speech is not Speech.PROMPT:
            self._speech(speech, text, whole)
        elif text and Said("mid-turn", text) not in self.entries[-20:]:
            self.entries.append(Said("mid-turn", text))


def _ends_work(entry: Entry | None) -> bool:
    if isinstance(entry, Said):
        return entry.who == "agent"
    return isinstance(entry, Marker) and entry.kind == "stop"


def _message(speech: Speech, text: str, whole: str, origin: Origin | None) -> Marker:
    return _notice(*sender_of(speech, whole, origin), text, whole)


def _notice(sender: Sender, name: str, text: str, whole: str) -> Marker:
    who = f"{SENDERS[sender]} ({one_line(name, 40)})" if name else SENDERS[sender]
    line = headline(text)
    body = tagged(whole, "result") if sender == "task" else ""
    detail = f"{text}\n\n{body}" if body else text if text != line else ""
    return Marker("notice", f"From {who}: {line}", detail, tagged(whole, "task-id"), sender, line)


def _raw_blocks(data: bytes) -> list[Raw]:
    message = decode_or(data, _RawRecord, _RawRecord()).message
    blocks = message.content if message and isinstance(message.content, list) else []
    return [block for block in blocks if memoryview(block)[0] == ord("{")]
