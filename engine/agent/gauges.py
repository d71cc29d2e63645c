"""What a connected CLI tells about itself: its model, mode, context, cost and background work."""

import asyncio
from contextlib import suppress
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeSDKClient,
    Message,
    ResultMessage,
    SystemMessage,
)
from msgspec.structs import replace

from turnback.engine.agent.contract import Vitals
from turnback.storage.claude.settings import known_mode
from turnback.storage.transcripts.records import SYNTHETIC

_INPUT_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Gauges:
    """Follows the CLI's messages to keep a session's vitals, and one run's tokens and cost."""

    def __init__(self, model: str | None, cost: float) -> None:
        self.vitals = Vitals(cost=cost)
        self.chosen_model = model  # as the person named it
        self.session = ""  # `/clear` changes it
        self.prompt_id = ""
        self._scheduled = 0
        self._tasks = 0
        self.begin_run()

    def begin_run(self) -> None:
        """Resets what is counted for one run alone: its tokens and its costs."""
        self.tokens_in = self.tokens_out = 0
        self.costs: dict[str, float] = {}  # by prompt id
        self.prompt_id = ""

    def note(self, **changes: Any) -> None:
        self.vitals = replace(self.vitals, **changes)

    def take(self, message: Message) -> None:
        """Updates the gauges from one message of the CLI's."""
        if isinstance(message, SystemMessage):
            self._take_system(message.subtype, message.data)
        elif isinstance(message, ResultMessage):
            self._take_result(message)
        elif isinstance(message, AssistantMessage) and message.model != SYNTHETIC:
            usage = message.usage
            if usage and not message.parent_tool_use_id:
                self.note(context_used=_input_tokens(usage) + usage.get("output_tokens", 0))

    async def ask_context_size(self, client: ClaudeSDKClient) -> None:
        """Asks the CLI for the context limit that `/context` shows, for the status line.

        That is often far below the model's own window. The SDK's `get_context_usage` has the API
        count every part, which takes a second or more. The CLI can answer at once from what it
        knows, but the SDK has no public way to ask that.
        """
        request = {"subtype": "get_context_usage", "detail": "summary"}
        with suppress(Exception):  # the status line then goes without
            assert client._query
            answer = await asyncio.wait_for(client._query._send_control_request(request), 2)
            self.note(context_size=answer["maxTokens"])

    async def on_model_switch(self, event: Any, *_: object) -> Any:
        """The hook for a change of model. Only `/model` changes the one that the person chose."""
        if event.get("source") == "command":  # and not the CLI falling back by itself
            self.chosen_model = event.get("requested_model") or "default"
        self.note(model=event.get("to_model") or "")
        return {}

    async def on_stop(self, event: Any, *_: object) -> Any:
        """The hook at a turn's end, which counts the session's schedules as background work."""
        self._scheduled = len(event.get("session_crons") or ())
        self.note(background=self._tasks + self._scheduled)
        return {}

    def _take_system(self, kind: str, data: dict[str, Any]) -> None:
        """Updates the model, mode, background work or context from one system message."""
        if kind == "init" and not self.vitals.model:  # after `/model`, it names the old one
            self.note(model=data.get("model", ""))
        elif kind == "status" and "permissionMode" in data:
            self.note(mode=known_mode(data["permissionMode"]))
        elif kind == "background_tasks_changed":
            self._tasks = len(data.get("tasks") or ())
            self.note(background=self._tasks + self._scheduled)
        elif kind == "compact_boundary":
            self.note(context_used=0)  # not known until the next reply

    def _take_result(self, result: ResultMessage) -> None:
        """Adds a finished reply's tokens, and charges the rise in total cost to its prompt."""
        self.session, total = result.session_id, result.total_cost_usd or 0.0
        if total > self.vitals.cost:
            spent = self.costs.get(self.prompt_id, 0) + total - self.vitals.cost
            self.costs[self.prompt_id] = spent
        self.tokens_in += _input_tokens(result.usage or {})
        self.tokens_out += (result.usage or {}).get("output_tokens", 0)
        self.note(cost=total)


def _input_tokens(usage: dict[str, Any]) -> int:
    """Returns how many tokens the model read for a reply, cached ones included."""
    return sum(usage.get(name) or 0 for name in _INPUT_FIELDS)
