"""The indexed text of a record: what was said or typed, and what tools were aimed at."""

import re

from msgspec import Struct

from turnback.storage.transcripts.records import Block, Record, decode_or
from turnback.storage.transcripts.tools import aimed_at
from turnback.storage.transcripts.user_records import Speech, classify, classify_text, text_of

_UNSAID = (Speech.OUTPUT, Speech.INTERRUPT, Speech.SUMMARY, Speech.HIDDEN)
_BEFORE_FEEDBACK = r"[Tt]he user (?:said|provided the following reason[^:\n]*):"
_ANSWERED = r"has answered your questions?:|questions have been answered:"
_HEAD = 600  # bytes of a result, within which Claude's own words end


class _Note(Struct):
    notes: str = ""


class _Answers(Struct):
    answers: dict[str, str | list[str]] = {}
    annotations: dict[str, _Note] = {}


def searchable(record: Record) -> str:
    if record.attachment and record.attachment.type == "queued_command":
        return _queued(text_of(record.attachment.prompt))
    if record.type == "queue-operation":
        return _queued(text_of(decode_or(record.content, str, "")))
    if record.message is None:
        return ""
    content = record.message.content
    if record.type == "user":
        blocks = () if isinstance(content, str) else content
        if results := [block for block in blocks if block.type == "tool_result"]:
            texts = [block.text for block in blocks if block.type == "text"]
            beside = [_queued(text_of(text)) for text in texts if not record.is_meta]
            return "\n".join(filter(None, [*(typed_in(record, r) for r in results), *beside]))
        speech, text = classify(record)
        return "" if speech in _UNSAID else text
    if isinstance(content, str):
        return content
    texts = [aimed_at(block.input) if block.name else block.text for block in content]
    return "\n".join(filter(None, texts))


def typed_in(record: Record, result: Block) -> str:
    """A person's words in a tool's result: why they rejected the call, or their answers."""
    head = bytes(memoryview(result.content)[:_HEAD]).decode(errors="replace")
    lead = _BEFORE_FEEDBACK if result.is_error else _ANSWERED
    given = (
        _Answers() if result.is_error else decode_or(record.tool_use_result, _Answers, _Answers())
    )
    if given.answers:
        answers = (a if isinstance(a, str) else ", ".join(a) for a in given.answers.values())
        return "\n".join([*answers, *(note.notes for note in given.annotations.values())]).strip()
    if re.search(lead, head) is None:
        return ""
    text = decode_or(result.content, str, "") or text_of(decode_or(result.content, list[Block], []))
    return re.split(lead, text, maxsplit=1)[-1].strip()


def _queued(whole: str) -> str:
    speech, text = classify_text(whole)
    return "" if speech in _UNSAID else text
