"""The SDK's messages as the same entries that a transcript gives."""

import json
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    StreamEvent,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from msgspec.structs import replace

from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall, result_text
from turnback.storage.transcripts.records import decode_or
from turnback.storage.transcripts.tools import Arguments, Outcome


def tool_call(call_id: str, name: str, given: dict[str, Any]) -> ToolCall:
    data = json.dumps(given).encode()
    return ToolCall(call_id, name, decode_or(data, Arguments, Arguments()), data)


class LiveTurn:
    def __init__(self, prompt: str) -> None:
        self._entries: list[Entry] = [Said("person", prompt)]
        self._calls: dict[str, int] = {}
        self._arriving = ""
        self.error = ""  # the SDK's name for it, such as "authentication_failed"
        self.worked = False

    @property
    def entries(self) -> list[Entry]:
        return [*self._entries, *([Said("agent", self._arriving)] if self._arriving else [])]

    def take(self, message: Message) -> None:
        if getattr(message, "parent_tool_use_id", None):
            return
        if isinstance(message, StreamEvent):
            self._arriving += message.event.get("delta", {}).get("text", "")
        elif isinstance(message, AssistantMessage):
            self._arriving = ""
            self.error = message.error or ""
            self.worked |= not message.error
            for block in message.content:
                self._add(block, failed=bool(message.error))
        elif isinstance(message, UserMessage) and isinstance(message.content, list):
            outcome = decode_or(json.dumps(message.tool_use_result).encode(), Outcome, Outcome())
            for block in message.content:
                if isinstance(block, ToolResultBlock) and block.tool_use_id in self._calls:
                    index = self._calls[block.tool_use_id]
                    self._entries[index] = replace(
                        self._entries[index],
                        state="failed" if block.is_error else "done",
                        result=result_text(block.content),
                        outcome=outcome,
                    )

    def _add(self, block: object, *, failed: bool) -> None:
        if isinstance(block, TextBlock):
            self._entries.append(
                Marker("stop", block.text) if failed else Said("agent", block.text)
            )
        elif isinstance(block, ThinkingBlock) and block.thinking:
            self._entries.append(Said("thinking", block.thinking))
        elif isinstance(block, ToolUseBlock):
            self._calls[block.id] = len(self._entries)
            self._entries.append(tool_call(block.id, block.name, block.input))
