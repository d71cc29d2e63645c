"""What a `user` record is. Few of them are prompts."""

import re
from enum import Enum

from turnback.storage.transcripts.records import Block, Record


class Speech(Enum):
    PROMPT = "prompt"
    COMMAND = "command"  # a slash command; it starts a turn only if the model answers it
    OUTPUT = "output"  # of a local command or a `!` shell line
    SHELL = "shell"
    NOTICE = "notice"
    INTERRUPT = "interrupt"
    SUMMARY = "summary"
    HIDDEN = "hidden"


_BY_TAG = {
    "command-name": Speech.COMMAND,
    "command-message": Speech.COMMAND,
    "local-command-stdout": Speech.OUTPUT,
    "local-command-stderr": Speech.OUTPUT,
    "bash-stdout": Speech.OUTPUT,
    "bash-stderr": Speech.OUTPUT,
    "bash-input": Speech.SHELL,
    "task-notification": Speech.NOTICE,
    "teammate-message": Speech.NOTICE,
    "user-memory-input": Speech.NOTICE,
    "local-command-caveat": Speech.HIDDEN,
    "user-prompt-submit-hook": Speech.HIDDEN,
}
_FIRST_TAG = re.compile(r"<([\w-]+)[ >]")
_CONTEXT = re.compile(r"\s*<(ide_\w+|system-reminder)>.*?</\1>", re.DOTALL)
_ANY_TAG = re.compile(r"</?(?:" + "|".join(_BY_TAG) + r")(?: [^<>]*)?>")


def text_of(content: str | list[Block]) -> str:
    """What was said, without the context that Claude Code puts in front of it."""
    if isinstance(content, str):
        return _without_context(content)
    parts = (
        _without_context(block.text) if block.type == "text" else f"[{block.type}]"
        for block in content
        if block.type in ("text", "image", "document")
    )
    return "\n".join(part for part in parts if part)


def classify(record: Record) -> tuple[Speech, str]:
    text = text_of(record.message.content) if record.message else ""
    if record.is_compact_summary:
        return Speech.SUMMARY, text
    if record.is_meta or not text:
        return Speech.HIDDEN, text
    speech, text = classify_text(text)
    if speech is Speech.PROMPT and record.origin and record.origin.kind not in ("", "human"):
        return Speech.NOTICE, text
    return speech, text


def classify_text(text: str) -> tuple[Speech, str]:
    if text.startswith("[Request interrupted by user"):
        return Speech.INTERRUPT, text
    tag = _FIRST_TAG.match(text)
    speech = _BY_TAG.get(tag[1], Speech.PROMPT) if tag else Speech.PROMPT
    if speech is Speech.PROMPT:
        return speech, text
    if speech is Speech.COMMAND:
        name = tagged(text, "command-name") or tagged(text, "command-message")
        return speech, f"/{name.lstrip('/')} {tagged(text, 'command-args')}".strip()
    summary = tagged(text, "summary") if speech is Speech.NOTICE else ""
    return speech, summary or _ANY_TAG.sub("", text).strip()


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _without_context(text: str) -> str:
    at = 0
    while match := _CONTEXT.match(text, at):
        at = match.end()
    return text[at:].strip()
