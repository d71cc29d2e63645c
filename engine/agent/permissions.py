"""Putting the agent's requests to a person, and refusing those that would write a mask."""

import dataclasses
from typing import Any

from claude_agent_sdk import (
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    ToolPermissionContext,
)
from msgspec.structs import replace

from turnback.engine.agent.contract import Grants, Listener, Request
from turnback.engine.agent.stream import tool_call
from turnback.engine.recording.mask_refusal import refusal_of_mask
from turnback.engine.recording.recorder import WRITING_TOOLS
from turnback.storage.threads import reading

_ACCEPT_EDITS = PermissionUpdate("setMode", mode="acceptEdits")


class PermissionGate:
    def __init__(self, listener: Listener, grants: Grants) -> None:
        self.listener = listener
        self.grants = grants

    def begin_run(self, listener: Listener) -> None:
        self.listener = listener
        self.forget_mode()

    def forget_mode(self) -> None:
        """`grants.mode` is set only while an answer is the person's latest word on the mode."""
        self.grants = replace(self.grants, mode=None)

    async def decide(
        self, tool: str, given: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        call = tool_call(context.tool_use_id or "", tool, given)
        updates = [_ACCEPT_EDITS] if tool == "ExitPlanMode" else _narrowest(context.suggestions)
        request = Request("permission", call, context.decision_reason or "", _describe(updates))
        if tool in ("AskUserQuestion", "ExitPlanMode"):
            request = replace(request, kind="plan" if tool == "ExitPlanMode" else "questions")
        answer = await self.listener.ask(request)
        if answer.verdict == "deny":
            return PermissionResultDeny(message=answer.message or "The user said no to this.")
        if request.kind == "questions":
            return PermissionResultAllow(updated_input=given | {"answers": answer.answers})
        if answer.verdict == "once":
            updates = (
                [PermissionUpdate("setMode", mode="default")] if request.kind == "plan" else []
            )
        for update in updates:
            self._remember(update)
        # Claude suggests saving some rules to a settings file, which would outlast the session.
        kept = [dataclasses.replace(update, destination="session") for update in updates]
        return PermissionResultAllow(updated_permissions=kept or None)

    def _remember(self, update: PermissionUpdate) -> None:
        self.grants = Grants(
            (*self.grants.rules, *_rules(update)),
            (*self.grants.directories, *(update.directories or ())),
            update.mode or self.grants.mode,
        )


def mask_refusal() -> HookMatcher:
    """For `PreToolUse`, which comes before every call, whatever the permission mode allows."""

    async def refuse(event: Any, *_: object) -> Any:
        return await reading(refusal_of_mask, event)

    return HookMatcher(WRITING_TOOLS, [refuse])


def _narrowest(suggestions: list[PermissionUpdate]) -> list[PermissionUpdate]:
    rules = [s for s in suggestions if s.type == "addRules" and s.behavior == "allow"]
    folders = [s for s in suggestions if s.type == "addDirectories"]
    edits = [s for s in suggestions if s.type == "setMode" and s.mode == "acceptEdits"]
    return (rules or edits) + folders


def _rules(update: PermissionUpdate) -> list[str]:
    def escaped(content: str) -> str:
        return content.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")

    return [
        f"{rule.tool_name}({escaped(rule.rule_content)})" if rule.rule_content else rule.tool_name
        for rule in update.rules or ()
    ]


def _describe(updates: list[PermissionUpdate]) -> str:
    parts = []
    for update in updates:
        parts += [*_rules(update), "all edits"] if update.mode else _rules(update)
        parts += [f"access to {folder}" for folder in update.directories or ()]
    return ", ".join(parts)
