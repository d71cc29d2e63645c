"""Snapshots for agents run through the SDK, by way of in-process hooks."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

from claude_agent_sdk import (
    CanUseTool,
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResult,
    ToolPermissionContext,
)

from turnback.engine.recording.configured import configured_recorder
from turnback.engine.recording.recorder import HOOK_TIMEOUT, MOMENTS, Recorder, matcher_for
from turnback.engine.recording.upkeep_trigger import start_upkeep_if_due
from turnback.storage.folders import find_folders
from turnback.storage.threads import writing


def record_turns(options: ClaudeAgentOptions) -> ClaudeAgentOptions:
    """Returns a copy of `options` whose turns `turnback undo` can take out whole.

    Hooks already in `options` are kept. Recording never raises and never blocks a tool.
    """
    directory = str(options.cwd) if options.cwd else None
    return RecordingHooks(configured_recorder(find_folders(), directory)).added_to(options)


class RecordingHooks:
    """Passes an SDK session's hook events to a recorder, and makes up those that never fire."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.failures: list[str] = []
        self._open: dict[str, Mapping[str, Any]] = {}
        self._last: Mapping[str, Any] | None = None

    def added_to(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        """Returns a copy of `options` with the recording hooks after any that it has."""
        hooks: dict[Any, list[HookMatcher]] = dict(options.hooks or {})
        for event in MOMENTS:
            ours = HookMatcher(matcher_for(event), [self._on_event], HOOK_TIMEOUT)
            hooks[event] = [*hooks.get(event, ()), ours]
        ask = options.can_use_tool
        return dataclasses.replace(options, hooks=hooks, can_use_tool=ask and self._reopening(ask))

    async def finish(self, *, interrupted: bool) -> None:
        """Takes a turn's closing snapshots: no hook fires for an interrupt or a turn limit."""
        for event in list(self._open.values()) if interrupted else ():
            await self._record({**event, "hook_event_name": "PostToolUseFailure"})
        if self._last and MOMENTS[self._last["hook_event_name"]] != "end":
            kept = {name: self._last.get(name) for name in ("prompt_id", "cwd")}
            await self._record({**kept, "hook_event_name": "Stop"})
        self._open.clear()  # or a later turn's interrupt would close this one's denied calls

    async def _on_event(self, event: object, *_: object) -> Any:
        await self._record(cast(Mapping[str, Any], event))
        return {}

    async def _record(self, event: Mapping[str, Any]) -> None:
        """Records one hook event in a thread, and keeps track of which tool calls are open."""
        self._last = event
        call = event.get("tool_use_id", "")
        self._open.pop(call, None)
        if failure := await writing(self.recorder.record, event):
            self.failures.append(failure)
        await writing(start_upkeep_if_due, self.recorder.folders, event)
        if event["hook_event_name"] == "PreToolUse":
            self._open[call] = event

    def _reopening(self, ask: CanUseTool) -> CanUseTool:
        """Wraps a permission callback so that an allowed call's opening snapshot is taken again.

        What the person saved while deciding is theirs, and must not count as the call's work.
        """

        async def ask_then_reopen(
            tool: str, given: dict[str, Any], context: ToolPermissionContext
        ) -> PermissionResult:
            opening = self._open.pop(context.tool_use_id or "", None)
            result = await ask(tool, given, context)
            if opening and result.behavior == "allow":
                await self._record({**opening, "tool_input": result.updated_input or given})
            return result

        return ask_then_reopen
