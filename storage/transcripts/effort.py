"""The calls and tokens that a turn took. Counting them would slow the index, so it does not."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import Turn
from turnback.storage.transcripts.records import SYNTHETIC, Block, Record, decode_or

_Tokens = Annotated[int, Meta(ge=0, lt=2**40)]


class Effort(NamedTuple):
    """How many tool calls a turn made, how many of those failed, and its tokens."""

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
    """Count a turn's tool calls, failures and tokens from its records, without its subagents'."""
    tally = _Tally()
    for start, _, record, data in read_spans(file, turn.spans):
        message = record.message
        if message is None or record.is_sidechain or message.model == SYNTHETIC:
            continue
        if not isinstance(message.content, str):
            tally.add_calls(record, message.content)
        if record.type == "assistant":
            tally.add_usage(data, start)
    return tally.total()


class _Tally:
    """The calls and the token counts of a turn, each kept once however often it is recorded."""

    def __init__(self) -> None:
        self.calls: set[str] = set()
        self.failed: set[str] = set()
        self.usages: dict[str | int, _Usage] = {}  # by the reply's id, or else by its offset

    def add_calls(self, record: Record, blocks: list[Block]) -> None:
        """Note the calls and the failed results in a record. An interrupted call did not fail."""
        for block in blocks:
            if block.type == "tool_use":
                self.calls.add(block.id)
            elif block.is_error and record.tool_denial_kind != "interrupted":
                self.failed.add(block.tool_use_id)

    def add_usage(self, data: bytes, offset: int) -> None:
        """Note a reply's tokens. Each record of one reply repeats them, and the last is right."""
        reply = decode_or(data, _Reply, _Reply()).message
        if reply and reply.usage:
            self.usages[reply.id or offset] = reply.usage

    def total(self) -> Effort:
        """Add up the turn's effort. The tokens read include those that came from the cache."""
        read = sum(
            usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
            for usage in self.usages.values()
        )
        written = sum(usage.output_tokens for usage in self.usages.values())
        return Effort(len(self.calls), len(self.failed & self.calls), read, written)
