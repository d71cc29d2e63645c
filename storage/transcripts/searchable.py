"""The indexed text of a record: what was said or typed, and what tools were aimed at."""

import re

from msgspec import Struct

from turnback.storage.transcripts.records import Block, Record, decode_or, results_in
from turnback.storage.transcripts.tools import aimed_at
from turnback.storage.transcripts.user_records import Speech, classify, classify_text, text_of

_UNSAID = (Speech.OUTPUT, Speech.INTERRUPT, Speech.SUMMARY, Speech.HIDDEN)
_BEFORE_FEEDBACK = r"[Tt]he user (?:said|provided the following reason[^:\n]*):"
_BEFORE_ANSWERS = r"has answered your questions?:|questions have been answered:"
_HEAD = 600  # bytes of a result, within which Claude's own words end


class _Note(Struct):
    notes: str = ""


class _Answers(Struct):
    answers: dict[str, str | list[str]] = {}
    annotations: dict[str, _Note] = {}


def searchable(record: Record) -> str:
    """Pick out a record's text for search: what was said or typed, and what tools were aimed at.

    What tools and commands printed is left out, since it is most of a transcript.
    """
    if record.attachment and record.attachment.type == "queued_command":
        return _said_in(record.attachment.prompt)
    if record.type == "queue-operation":
        return _said_in(decode_or(record.content, str, ""))
    if record.message is None:
        return ""
    content = record.message.content
    if record.type == "user":
        return _user_text(record, content)
    if isinstance(content, str):
        return content
    texts = [aimed_at(block.input) if block.name else block.text for block in content]
    return "\n".join(filter(None, texts))


def _user_text(record: Record, content: str | list[Block]) -> str:
    """Pick out of a `user` record its message, or what a person typed in or beside its results."""
    results = results_in(record)
    if isinstance(content, str) or not results:
        speech, text = classify(record)
        return "" if speech in _UNSAID else text
    texts = [typed_in(record, result) for result in results]
    if not record.is_meta:
        texts += [_said_in(block.text) for block in content if block.type == "text"]
    return "\n".join(filter(None, texts))


def typed_in(record: Record, result: Block) -> str:
    """Pick a person's words out of a tool's result: their reason for a rejection, or answers."""
    if result.is_error:
        return _text_after(_BEFORE_FEEDBACK, result)
    given = decode_or(record.tool_use_result, _Answers, _Answers())
    if not given.answers:
        return _text_after(_BEFORE_ANSWERS, result)
    answers = [
        each if isinstance(each, str) else ", ".join(each) for each in given.answers.values()
    ]
    notes = [note.notes for note in given.annotations.values()]
    return "\n".join(answers + notes).strip()


def _text_after(lead: str, result: Block) -> str:
    """Return what follows Claude's words `lead` in a result, or "" if they are not near its start.

    Only the start is searched, so that a long output need not be decoded.
    """
    head = bytes(memoryview(result.content)[:_HEAD]).decode(errors="replace")
    if re.search(lead, head) is None:
        return ""
    text = decode_or(result.content, str, "") or text_of(decode_or(result.content, list[Block], []))
    return re.split(lead, text, maxsplit=1)[-1].strip()


def _said_in(content: str | list[Block]) -> str:
    """Unwrap a message that arrived mid-turn. Gives "" for what nobody said, such as output."""
    speech, text = classify_text(text_of(content))
    return "" if speech in _UNSAID else text
