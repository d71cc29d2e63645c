"""The SDK's messages as the same entries that a transcript gives."""

import json
import time
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    RateLimitEvent,
    RateLimitInfo,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from msgspec.structs import replace

from turnback.storage.transcripts.denials import was_denied
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall, result_text
from turnback.storage.transcripts.model import Status
from turnback.storage.transcripts.records import SYNTHETIC, decode_or
from turnback.storage.transcripts.tools import Arguments, Outcome
from turnback.storage.transcripts.user_records import Speech, classify_text

_LIMITS: dict[str, Status] = {"error_max_turns": "max_turns", "error_max_budget_usd": "budget"}
_RETRY_CAUSES = {429: "Rate limited (429)", 529: "The API is overloaded (529)"}
_NO_LOGIN = (
    "Claude Code is not logged in. Set ANTHROPIC_API_KEY or your provider's variables, "
    "or log in with `claude`, and send the prompt again."
)


def tool_call(call_id: str, name: str, given: dict[str, Any]) -> ToolCall:
    """Makes a transcript's kind of entry for a tool call that the SDK reports."""
    data = json.dumps(given).encode()
    return ToolCall(call_id, name, decode_or(data, Arguments, Arguments()), data)


class LiveTurn:
    """A turn that is being run, built up from the SDK's messages as they arrive."""

    def __init__(self, prompt: str) -> None:
        first = Said("person", prompt) if prompt else Marker("notice", "Woken by background work")
        self._entries: list[Entry] = [first]
        self._calls: dict[str, int] = {}
        self._arriving = ""
        self._error = ""  # the SDK's name for it, such as "authentication_failed"
        self.output = ""  # of a slash command that the CLI answers itself
        self.result: ResultMessage | None = None  # the last: background work brings several
        self.worked = False

    @property
    def entries(self) -> list[Entry]:
        """The turn's entries so far, with the text that is still arriving as the last."""
        return [*self._entries, *([Said("agent", self._arriving)] if self._arriving else [])]

    def take(self, message: Message) -> bool:
        """Adds one message to the turn, unless it is a subagent's.

        Returns whether to show it anew.
        """
        if getattr(message, "parent_tool_use_id", None):
            return False
        if isinstance(message, StreamEvent):
            text = message.event.get("delta", {}).get("text", "")
            self._arriving += text
            return bool(text)
        if isinstance(message, AssistantMessage):
            self._take_reply(message)
        elif isinstance(message, UserMessage):
            self._take_results(message)
        elif isinstance(message, ResultMessage):
            self.result = message
            for denial in message.permission_denials or ():  # a person's own words do not say so
                if index := self._calls.get(denial.get("tool_use_id")):
                    self._entries[index] = replace(self._entries[index], state="denied")
        elif notice := _notice_of(message):
            self._entries.append(Marker("notice", notice))
        else:
            return False
        return True

    def verdict(self, *, stopped: bool) -> tuple[Status, str]:
        """Returns how the turn ended, and the problem to tell if that was an error."""
        result = self.result
        if result is None:
            if stopped:
                return "interrupted", ""
            return "error", "Claude Code ended without an answer. Try again."
        if result.subtype in _LIMITS:
            return _LIMITS[result.subtype], ""
        if (result.terminal_reason or "").startswith("aborted"):
            return "interrupted", ""
        if not result.is_error:
            return "done", ""
        if self._error == "authentication_failed":
            return "error", _NO_LOGIN
        return "error", result.result or "; ".join(result.errors or ["The run failed."])

    def _take_reply(self, message: AssistantMessage) -> None:
        """Adds a message of the model's, or keeps it as output if a slash command made it up."""
        self._arriving, self._error = "", message.error or ""
        if message.model == SYNTHETIC and not message.error:
            self.output = "\n".join(b.text for b in message.content if isinstance(b, TextBlock))
            return
        self.worked |= not message.error
        for block in message.content:
            self._add(block, failed=bool(message.error))

    def _take_results(self, message: UserMessage) -> None:
        """Fills in the results of the turn's tool calls, or keeps a slash command's output."""
        if isinstance(message.content, str):
            speech, text = classify_text(message.content)
            self.output = text if speech is Speech.OUTPUT else self.output
            return
        outcome = decode_or(json.dumps(message.tool_use_result).encode(), Outcome, Outcome())
        for block in message.content:
            if isinstance(block, ToolResultBlock) and block.tool_use_id in self._calls:
                index = self._calls[block.tool_use_id]
                call, text = self._entries[index], result_text(block.content)
                assert isinstance(call, ToolCall)
                failed = "denied" if was_denied(call.name, text) else "failed"
                state = failed if block.is_error else "done"
                self._entries[index] = replace(call, state=state, result=text, outcome=outcome)

    def _add(self, block: object, *, failed: bool) -> None:
        """Appends one block of a reply as an entry. The text of a `failed` reply is an error's."""
        if isinstance(block, TextBlock):
            self._entries.append(
                Marker("stop", block.text) if failed else Said("agent", block.text)
            )
        elif isinstance(block, ThinkingBlock) and block.thinking:
            self._entries.append(Said("thinking", block.thinking))
        elif isinstance(block, ToolUseBlock):
            self._calls[block.id] = len(self._entries)
            self._entries.append(tool_call(block.id, block.name, block.input))


def _notice_of(message: Message) -> str:
    """Returns why the reply is slow to come, if a message tells: a limit, a retry or compacting."""
    if isinstance(message, RateLimitEvent):
        return _rate_limit(message.rate_limit_info)
    if not isinstance(message, SystemMessage):
        return ""
    if message.subtype == "api_retry":
        return _retry(message.data)
    return "Summarizing the conversation…" if message.data.get("status") == "compacting" else ""


def _retry(data: dict[str, Any]) -> str:
    """Words the CLI's message that an API request failed and will be tried again."""
    cause = "No answer from the API"
    if status := data.get("error_status"):
        cause = _RETRY_CAUSES.get(status, f"API error {status}")
    wait = max(1, round(data.get("retry_delay_ms", 0) / 1000))
    return f"{cause}. Retry {data.get('attempt')} of {data.get('max_retries')} in {wait} s."


def _rate_limit(limit: RateLimitInfo) -> str:
    """Returns a notice that the usage limit is near or reached, or "" if it is neither."""
    if limit.status == "allowed":
        return ""
    notice = (
        "The usage limit is reached." if limit.status == "rejected" else "The usage limit is near."
    )
    if limit.resets_at:
        notice += time.strftime(" It resets on %a at %H:%M.", time.localtime(limit.resets_at))
    return notice
