"""From a turn's records to its entries."""

from collections.abc import Iterable
from typing import Any, NamedTuple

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

_RECENT = 20  # entries among which a message is looked for, since Claude may record it twice


class _Payload(Struct):
    """The fields of a block that a scan leaves undecoded, and that showing it needs."""

    thinking: str = ""
    content: Any = None


class _RawMessage(Struct):
    content: str | list[Raw] = ""


class _RawRecord(Struct):
    """A record whose blocks are still JSON, so that one of an unknown type can be shown whole."""

    message: _RawMessage | None = None


class _Heard(NamedTuple):
    """A message that reached the model, from a person or from anything else."""

    speech: Speech
    text: str  # as it is shown
    whole: str  # with the tags that it came in
    origin: Origin | None = None


def read_entries(file: str, turn: Turn, *, lead: bool = True) -> list[Entry]:
    """Read one turn from its transcript, as the entries that are shown. Subagents' are left out.

    With `lead`, a first turn includes what its file holds before it, such as an opening summary.
    """
    reader = EntryReader(turn)
    if turn.gap:
        reader.entries.append(
            Marker(
                "gap", "The transcript has a gap here, so messages are shown in the order written"
            )
        )
    reader.read(
        (start, end, record, data)
        for start, end, record, data in read_spans(file, turn.spans)
        if not record.is_sidechain
    )
    return reader.entries if lead else reader.entries[reader.opened_at :]


class EntryReader:
    """Turns records, given in order, into `entries`. A tool's result goes into its call's entry."""

    def __init__(self, turn: Turn | None = None) -> None:
        self.entries: list[Entry] = []
        self.opened_at = 0  # the entry that set the model to work
        self._opener = turn.uuid if turn else ""
        self._calls: dict[str, int] = {}  # the entry of each call, by its id
        self._queued: list[str] = []  # messages that wait in Claude's queue
        self._nudge: Marker | None = None  # shown only if the model goes on because of it

    def read(self, records: Iterable[Located]) -> None:
        """Add the entries of these records to those read so far."""
        for _, _, record, data in records:
            if record.type == "assistant":
                self._read_reply(record, data)
            elif record.type == "user":
                self._read_user(record, data)
            elif record.type == DAMAGED:
                self.entries.append(Marker("gap", f"Skipped {record.subtype}"))
            elif record.type not in KNOWN:
                self.entries.append(_unknown_record(record, data))
            else:
                self._read_event(record)

    def _read_reply(self, record: Record, data: bytes) -> None:
        """Add the entries of one reply of the model. The filler that a resume writes adds none."""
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
            self._read_reply_block(record, block, raw)

    def _read_reply_block(self, record: Record, block: Block, raw: Raw) -> None:
        """Add one block of a reply: words, a tool call or thinking. Empty ones are left out."""
        if block.type == "text":
            if block.text.strip():
                self.entries.append(Said("agent", block.text))
        elif block.type == "tool_use":
            self._calls[block.id] = len(self.entries)
            arguments = decode_or(block.input, Arguments, Arguments())
            started = seconds(record.timestamp or "")
            call = ToolCall(block.id, block.name, arguments, bytes(block.input), started=started)
            self.entries.append(call)
        elif block.type == "thinking":
            if thought := decode_or(raw, _Payload, _Payload()).thinking.strip():
                self.entries.append(Said("thinking", thought))
        elif block.type != "redacted_thinking":
            self.entries.append(_unknown_block(block, raw))

    def _read_user(self, record: Record, data: bytes) -> None:
        """Read a `user` record: tools' results, the turn's opening message or another message."""
        content = record.message.content if record.message else ""
        speech, text = classify(record)
        has_results = isinstance(content, list) and self._read_results(record, data, content)
        if has_results and speech is not Speech.INTERRUPT:
            if speech is Speech.PROMPT:  # typed along with a permission
                self._add_mid_turn(text)
            return
        heard = _Heard(speech, text, text_of(content), record.origin)
        if record.uuid == self._opener:
            self._add_opening(heard)
        else:
            self._add_heard(heard)

    def _read_results(self, record: Record, data: bytes, blocks: list[Block]) -> bool:
        """Take in a `user` record's results and unknown blocks, and say whether it has results."""
        has_results = False
        for block, raw in zip(blocks, _raw_blocks(data), strict=False):
            if block.type == "tool_result":
                self._close_call(record, data, block, raw)
                has_results = True
            elif block.type not in ("text", "image", "document"):
                self.entries.append(_unknown_block(block, raw))
        return has_results

    def _close_call(self, record: Record, data: bytes, block: Block, raw: Raw) -> None:
        """Put a tool's result into the entry of its call, or show it alone if there is none."""
        text = result_text(decode_or(raw, _Payload, _Payload()).content)
        index = self._calls.get(block.tool_use_id)
        if index is None:
            self.entries.append(
                Marker("notice", "Result of a tool call from outside this turn", text)
            )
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

    def _add_opening(self, heard: _Heard) -> None:
        """Add the message that began the turn.

        A slash command that did so shows as a prompt, and a message that is normally hidden, such
        as a scheduled prompt, shows as a notice.
        """
        self.opened_at = len(self.entries)
        if heard.speech is Speech.META:
            self.entries.append(_notice_of(heard))
        elif heard.speech is Speech.COMMAND:
            self._add_heard(heard._replace(speech=Speech.PROMPT))
        else:
            self._add_heard(heard)

    def _add_heard(self, heard: _Heard) -> None:
        """Add the entry that shows a message, as its kind requires. Some kinds are not shown."""
        if heard.speech is Speech.HIDDEN:
            return
        if heard.speech is Speech.META:
            self._hold_nudge(heard.text)
            return
        self._nudge = None
        match heard.speech:
            case Speech.PROMPT:
                self.entries.append(Said("person", heard.text))
            case Speech.COMMAND:
                self.entries.append(Marker("command", heard.text))
            case Speech.SHELL:
                self.entries.append(Marker("command", f"! {heard.text}"))
            case Speech.OUTPUT:
                self._add_output(heard.text)
            case Speech.NOTICE | Speech.RELAYED if heard.text:
                self._add_once(_notice_of(heard))
            case Speech.INTERRUPT:
                self.entries.append(Marker("stop", "Interrupted"))
            case Speech.SUMMARY:
                self._add_summary(heard.text)

    def _hold_nudge(self, text: str) -> None:
        """Keep back a hidden message that follows the model's last word, such as a hook's feedback.

        It is shown if the model replies again, which would otherwise seem to have no cause.
        """
        if self.entries and _ends_work(self.entries[-1]):
            self._nudge = _notice("claude", "", text, text)

    def _add_output(self, text: str) -> None:
        """Add what a local command printed to that command's entry, or else as a notice."""
        if command := self._last_marker("command"):
            self.entries[-1] = replace(command, detail=f"{command.detail}\n{text}".strip())
        elif text:
            first_line, _, _ = text.partition("\n")
            self.entries.append(Marker("notice", first_line, text))

    def _add_summary(self, text: str) -> None:
        """Add a compaction's summary, in place of the bare marker that its boundary has added."""
        if self._last_marker("compaction"):
            self.entries.pop()
        self.entries.append(Marker("compaction", "Summarized", text))

    def _last_marker(self, kind: str) -> Marker | None:
        """The last entry, if it is a marker of this kind."""
        last = self.entries[-1] if self.entries else None
        return last if isinstance(last, Marker) and last.kind == kind else None

    def _add_once(self, entry: Entry) -> None:
        """Add a message unless it was just added: Claude may record it in its queue and again."""
        if entry not in self.entries[-_RECENT:]:
            self.entries.append(entry)

    def _read_event(self, record: Record) -> None:
        """Add the entry, if any, for a record that is no message, such as a compaction's."""
        attachment = record.attachment
        if record.subtype == "compact_boundary":
            self.entries.append(Marker("compaction", "Summarized"))
        elif record.subtype == "local_command":
            whole = decode_or(record.content, str, "")
            speech, text = classify_text(whole)
            is_untagged = speech is Speech.PROMPT
            self._add_heard(_Heard(Speech.OUTPUT if is_untagged else speech, text, whole))
        elif attachment and attachment.type == "max_turns_reached":
            self.entries.append(Marker("stop", "Stopped at the turn limit"))
        elif attachment and attachment.type == "queued_command":
            self._add_mid_turn(text_of(attachment.prompt))
        elif record.type == "queue-operation":
            self._follow_queue(record)

    def _follow_queue(self, record: Record) -> None:
        """Follow Claude's queue of waiting messages, and show those that this turn took in."""
        if record.operation == "enqueue":
            self._queued.append(decode_or(record.content, str, ""))
        elif record.operation == "popAll":
            self._queued.clear()
        elif record.operation and self._queued:
            text = self._queued.pop(0)
            if record.operation == "remove":  # taken into the running turn, not made a new one
                self._add_mid_turn(text_of(text))

    def _add_mid_turn(self, whole: str) -> None:
        """Add a message that arrived while the model was at work, and so began no turn."""
        speech, text = classify_text(whole)
        if speech is not Speech.PROMPT:
            self._add_heard(_Heard(speech, text, whole))
        elif text:
            self._add_once(Said("mid-turn", text))


def _ends_work(entry: Entry) -> bool:
    """Whether an entry can be the end of the model's work: its own words, or a stop."""
    if isinstance(entry, Said):
        return entry.who == "agent"
    return isinstance(entry, Marker) and entry.kind == "stop"


def _notice_of(heard: _Heard) -> Marker:
    """Work out who sent a message that is no prompt, and make the notice that shows it."""
    sender, name = sender_of(heard.speech, heard.whole, heard.origin)
    return _notice(sender, name, heard.text, heard.whole)


def _notice(sender: Sender, name: str, text: str, whole: str) -> Marker:
    """Make the marker for a message: one line that names the sender, and the rest as its detail.

    `whole` is the message with its tags, which hold a background task's id and result.
    """
    who = f"{SENDERS[sender]} ({one_line(name, 40)})" if name else SENDERS[sender]
    line = headline(text)
    if sender == "task" and (result := tagged(whole, "result")):
        detail = f"{text}\n\n{result}"
    else:
        detail = "" if text == line else text
    task = tagged(whole, "task-id")
    return Marker("notice", f"From {who}: {line}", detail, task=task, sender=sender, said=line)


def _unknown_record(record: Record, data: bytes) -> Marker:
    """Show a record of a type that turnback does not know as JSON, so that nothing is hidden."""
    title = f"{record.type or 'untyped'} record"
    return Marker("unknown", title, pretty(data), bookkeeping=not record.is_conversation)


def _unknown_block(block: Block, raw: Raw) -> Marker:
    """Show a block of a type that turnback does not know as its JSON, so that nothing is hidden."""
    return Marker("unknown", f"{block.type} block", pretty(bytes(raw)))


def _raw_blocks(data: bytes) -> list[Raw]:
    """List the JSON of each block of a record's message, in step with its decoded blocks.

    Decoding drops a block that is no object, so that is left out here too.
    """
    message = decode_or(data, _RawRecord, _RawRecord()).message
    blocks = message.content if message and isinstance(message.content, list) else []
    return [block for block in blocks if memoryview(block)[0] == ord("{")]
