"""The indexed text of a record: what was said, and what tools were aimed at."""

from turnback.storage.transcripts.records import Record
from turnback.storage.transcripts.speech import Speech, classify, classify_text, text_of
from turnback.storage.transcripts.tools import aimed_at


def searchable(record: Record) -> str:
    if record.attachment and record.attachment.type == "queued_command":
        speech, text = classify_text(text_of(record.attachment.prompt))
        return text if speech is Speech.PROMPT else ""
    if record.message is None:
        return ""
    if record.type == "user":
        speech, text = classify(record)
        return text if speech in (Speech.PROMPT, Speech.COMMAND, Speech.SHELL) else ""
    content = record.message.content
    if isinstance(content, str):
        return content
    texts = [aimed_at(block.input) if block.name else block.text for block in content]
    return "\n".join(filter(None, texts))
