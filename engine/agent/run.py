"""One prompt, run to its end through the real CLI."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, ResultMessage

from turnback.engine.agent.contract import Listener, RunResult, RunSpec
from turnback.engine.agent.mode import starting_mode
from turnback.engine.agent.options import base_options, cli_failure
from turnback.engine.agent.permissions import PermissionGate
from turnback.engine.agent.recording import RecordingHooks
from turnback.engine.agent.stream import LiveTurn
from turnback.engine.recording.recorder import Recorder
from turnback.storage.capture.walk import NoSnapshot
from turnback.storage.folders import Folders
from turnback.storage.snapshots.limits import Limits
from turnback.storage.transcripts.entries import reply_in
from turnback.storage.transcripts.model import Status

_LIMITS: dict[str, Status] = {"error_max_turns": "max_turns", "error_max_budget_usd": "budget"}
_NO_LOGIN = (
    "Claude Code is not logged in. Set ANTHROPIC_API_KEY or your provider's variables, "
    "or log in with `claude`, and send the prompt again."
)


class Run:
    def __init__(
        self,
        folders: Folders,
        limits: Limits,
        spec: RunSpec,
        listener: Listener,
        stop: asyncio.Event,
    ) -> None:
        self.spec = spec
        self.listener = listener
        self.stop = stop
        self.turn = LiveTurn(spec.prompt)
        self.gate = PermissionGate(listener, spec.grants)
        self.recording = RecordingHooks(
            Recorder(folders, limits, spec.cwd, spec.guard, self._snapshot_progress)
        )
        announcement = spec.guard.announcement() if spec.guard else ""
        self._context = "\n".join(filter(None, [announcement, spec.context]))
        self._errors: list[str] = []

    async def finish(self) -> RunResult:
        self.listener.show(self.turn.entries)
        try:
            status, problem = self._verdict(await self._converse())
        except Exception as error:  # the SDK raises bare Exceptions too
            status, problem = "error", f"{cli_failure(error, self._errors)}. Try again."
        finally:
            await asyncio.shield(self.recording.finish(interrupted=False))
        if self.stop.is_set() and status == "error":  # Ctrl+C reaches the CLI as well
            status, problem = "interrupted", ""
        warnings = [
            f"No snapshot, because {why}. Undo will have only Claude's checkpoints."
            for why in self.recording.failures[:1]
        ]
        return RunResult(
            id=self.spec.session,
            cwd=self.spec.cwd,
            status=status,
            reply=reply_in(self.turn.entries),
            problem=problem,
            worked=self.turn.worked,
            warnings=tuple(warnings),
            grants=self.gate.grants,
        )

    async def _converse(self) -> ResultMessage | None:
        result, options = None, self._options()
        if options.resume and not options.permission_mode:
            # Left to itself, a resume can take a mode from the transcript, which is only input.
            options.permission_mode = await starting_mode(self.spec.cwd, self._errors)
        async with ClaudeSDKClient(options) as client:
            if self.stop.is_set():
                return None
            await client.query(self.spec.prompt if self.spec.ask_model else self._context_only())
            interrupter = asyncio.create_task(self._interrupt_when_asked(client))
            try:
                async for message in client.receive_response():
                    self.turn.take(message)
                    self.listener.show(self.turn.entries)
                    if isinstance(message, ResultMessage):
                        result = message
                        if self.stop.is_set():
                            break
            finally:
                interrupter.cancel()
            await self.recording.finish(interrupted=self.stop.is_set())
        return result

    async def _context_only(self) -> AsyncIterator[dict[str, Any]]:
        message = {"role": "user", "content": self.spec.prompt}
        # "client_composed" keeps an @path in transcript text from attaching that file.
        yield {"type": "user", "message": message, "shouldQuery": False, "client_composed": True}

    async def _interrupt_when_asked(self, client: ClaudeSDKClient) -> None:
        await self.stop.wait()
        with suppress(Exception):  # the CLI may have gone already, which the reader reports
            await client.interrupt()

    def _verdict(self, result: ResultMessage | None) -> tuple[Status, str]:
        if result is None:
            if self.stop.is_set():
                return "interrupted", ""
            return "error", "Claude Code ended without an answer. Try again."
        if result.subtype in _LIMITS:
            return _LIMITS[result.subtype], ""
        if (result.terminal_reason or "").startswith("aborted"):
            return "interrupted", ""
        if not result.is_error:
            return "done", ""
        if self.turn.error == "authentication_failed":
            return "error", _NO_LOGIN
        return "error", result.result or "; ".join(result.errors or ["The run failed."])

    def _snapshot_progress(self, read: int, total: int) -> None:
        if total > 500 and self.stop.is_set():
            raise NoSnapshot("it was cancelled")
        if total > 500 and read % 100 == 0:
            self.listener.report(f"snapshot {read / total:.0%}")

    async def _add_context(self, *_: object) -> Any:
        context, self._context = self._context, ""
        output = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
        return {"hookSpecificOutput": output} if context else {}

    async def _keep_in_worktree(self, event: Any, *_: object) -> Any:
        assert self.spec.guard
        return self.spec.guard.decide(event)

    def _options(self) -> ClaudeAgentOptions:
        spec, settings = self.spec, self.spec.settings
        options = base_options(spec.cwd, self._errors)
        if spec.is_new:
            options.session_id = spec.session
        else:
            options.resume = spec.session
        options.model = settings.model
        options.permission_mode = settings.permission_mode
        options.allowed_tools = list(settings.allow)
        options.max_turns = settings.max_turns
        options.max_budget_usd = settings.max_budget_usd
        options.add_dirs = list(spec.grants.directories)
        options.enable_file_checkpointing = True
        options.include_partial_messages = True
        options.wait_for_background_agents = spec.ask_model
        options.can_use_tool = self.gate.decide
        options.hooks = {"UserPromptSubmit": [HookMatcher(hooks=[self._add_context])]}
        if spec.guard:  # in this process, where `disableAllHooks` cannot turn it off
            options.hooks["PreToolUse"] = [HookMatcher(hooks=[self._keep_in_worktree])]
        options.env["TURNBACK_RECORDS_SESSION"] = spec.session  # installed hooks stand down
        if spec.grants.rules:
            options.settings = json.dumps({"permissions": {"allow": spec.grants.rules}})
        return self.recording.added_to(options)
