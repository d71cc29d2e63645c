"""The calls and tokens that a turn took. Counting them would slow the index, so it does not."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import SYNTHETIC, decode_or

_Tokens = Annotated[int, Meta(ge=0, lt=2**40)]


class Effort(NamedTuple):
    calls: int
    failures: int
    tokens_in: int
    tokens_out: int


class _Usage(Struct):
    input_tokens: _Tokens = 0
    cache_creation_input_tokens: _Tokens = 0
    cache_read_input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0


class _Message(Struct):
    id: str | None = None
    usage: _Usage | None = None


class _Reply(Struct):
    message: _Message | None = None


def read_effort(file: str, turn: Turn) -> Effort:
    calls, failed = set(), set()
    usages: dict[str | int, _Usage] = {}
    for start, _, record, data in read_spans(file, turn.spans):
        message = record.message
        if message is None or record.is_sidechain or message.model == SYNTHETIC:
            continue
        for block in () if isinstance(message.content, str) else message.content:
            if block.type == "tool_use":
                calls.add(block.id)
            elif block.is_error and record.tool_denial_kind != "interrupted":
                failed.add(block.tool_use_id)
        if record.type == "assistant":
            reply = decode_or(data, _Reply, _Reply()).message
            if reply and reply.usage:  # each block of a reply repeats it, and the last is right
                usages[reply.id or start] = reply.usage
    read = sum(
        usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        for usage in usages.values()
    )
    written = sum(usage.output_tokens for usage in usages.values())
    return Effort(len(calls), len(failed & calls), read, written)
