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

from turnback.engine.agent.contract import Grants, Listener, Request, RequestKind
from turnback.engine.agent.stream import tool_call
from turnback.engine.recording.mask_refusal import refusal_of_mask
from turnback.engine.recording.recorder import WRITING_TOOLS
from turnback.storage.threads import reading

_ACCEPT_EDITS = PermissionUpdate("setMode", mode="acceptEdits")
_ASK_FOR_EDITS = PermissionUpdate("setMode", mode="default")
_KINDS: dict[str, RequestKind] = {"AskUserQuestion": "questions", "ExitPlanMode": "plan"}


class PermissionGate:
    """Asks the listener about the agent's requests, and keeps what was allowed for the session."""

    def __init__(self, listener: Listener, grants: Grants) -> None:
        self.listener = listener
        self.grants = grants

    def begin_run(self, listener: Listener) -> None:
        self.listener = listener
        self.forget_mode()

    def forget_mode(self) -> None:
        """Drops the permission mode that an answer granted, once the person has set one since."""
        self.grants = replace(self.grants, mode=None)

    async def decide(
        self, tool: str, given: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        """Puts a tool call that needs consent to the person, and returns the answer for the SDK."""
        kind = _KINDS.get(tool, "permission")
        call = tool_call(context.tool_use_id or "", tool, given)
        for_session = [_ACCEPT_EDITS] if kind == "plan" else _narrowest(context.suggestions)
        request = Request(kind, call, context.decision_reason or "", _describe(for_session))
        answer = await self.listener.ask(request)
        if answer.verdict == "deny":
            return PermissionResultDeny(message=answer.message or "The user said no to this.")
        if kind == "questions":
            return PermissionResultAllow(updated_input=given | {"answers": answer.answers})
        if answer.verdict == "once":
            return self._allow([_ASK_FOR_EDITS] if kind == "plan" else [])
        return self._allow(for_session)

    def _allow(self, updates: list[PermissionUpdate]) -> PermissionResultAllow:
        """Allows a call, and grants the updates for the rest of the session and no longer."""
        for update in updates:
            self._remember(update)
        # Claude suggests saving some rules to a settings file, which would outlast the session.
        kept = [dataclasses.replace(update, destination="session") for update in updates]
        return PermissionResultAllow(updated_permissions=kept or None)

    def _remember(self, update: PermissionUpdate) -> None:
        """Adds an update to the grants, which a later process of this session is started with."""
        self.grants = Grants(
            (*self.grants.rules, *_rules(update)),
            (*self.grants.directories, *(update.directories or ())),
            update.mode or self.grants.mode,
        )


def mask_refusal() -> HookMatcher:
    """Returns a `PreToolUse` hook that denies a call which would write the secret mask.

    A hook comes before every call, whatever the permission mode allows.
    """

    async def refuse(event: Any, *_: object) -> Any:
        return await reading(refusal_of_mask, event)

    return HookMatcher(WRITING_TOOLS, [refuse])


def _narrowest(suggestions: list[PermissionUpdate]) -> list[PermissionUpdate]:
    """Picks from Claude's suggestions what "allow for the session" grants.

    That is the suggested folders and allow rules. The mode that accepts all edits is wider, so it
    is taken only if there is no rule.
    """
    rules = [s for s in suggestions if s.type == "addRules" and s.behavior == "allow"]
    folders = [s for s in suggestions if s.type == "addDirectories"]
    edits = [s for s in suggestions if s.type == "setMode" and s.mode == "acceptEdits"]
    return (rules or edits) + folders


def _rules(update: PermissionUpdate) -> list[str]:
    """Returns an update's rules as Claude's settings spell them, such as `Bash(npm test)`."""

    def escaped(content: str) -> str:
        return content.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")

    return [
        f"{rule.tool_name}({escaped(rule.rule_content)})" if rule.rule_content else rule.tool_name
        for rule in update.rules or ()
    ]


def _describe(updates: list[PermissionUpdate]) -> str:
    """Says in words what the updates would allow, for the person who is asked."""
    parts = []
    for update in updates:
        parts += _rules(update)
        if update.mode:
            parts.append("all edits")
        parts += [f"access to {folder}" for folder in update.directories or ()]
    return ", ".join(parts)
