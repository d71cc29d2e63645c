"""One process of the real CLI, which runs any number of prompts of one session."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    ResultMessage,
    SystemMessage,
)
from msgspec.structs import replace

from turnback.engine.agent.contract import Listener, Offered, RunResult, RunSpec, Unattended
from turnback.engine.agent.gauges import Gauges
from turnback.engine.agent.options import base_options, cli_failure
from turnback.engine.agent.permissions import PermissionGate, mask_refusal
from turnback.engine.agent.recording import RecordingHooks
from turnback.engine.agent.session_defaults import ask_about, offered_in
from turnback.engine.agent.stream import LiveTurn
from turnback.engine.recording.recorder import Recorder
from turnback.storage.capture.walk import NoSnapshot
from turnback.storage.config import PermissionMode
from turnback.storage.end_with_parent import tethered
from turnback.storage.folders import Folders
from turnback.storage.progress import Doing
from turnback.storage.snapshots.limits import Limits
from turnback.storage.transcripts.entries import reply_in

_QUICK_SNAPSHOT = 500  # files to read; such a one is neither shown nor cancelled


class Connection:
    """A process of Claude's CLI, driven through the SDK, with its turns recorded.

    It connects for its first prompt. `cost` is the session's total until now.
    """

    def __init__(self, folders: Folders, limits: Limits, spec: RunSpec, cost: float) -> None:
        self.pid, self.transcript = 0, ""
        self.offered: Offered | None = None
        self.gauges = Gauges(spec.settings.model, cost)
        self._spec = spec  # that it was started with
        self._client: ClaudeSDKClient | None = None
        self._gate = PermissionGate(Unattended(), spec.grants)
        self._recording = RecordingHooks(
            Recorder(folders, limits, spec.cwd, spec.guard, self._snapshot_progress)
        )
        self._stop, self._attended = asyncio.Event(), asyncio.Event()
        self._context = ""
        self._errors: list[str] = []
        self._tether = ExitStack()

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def fits(self, spec: RunSpec) -> bool:
        """Whether this process can run another prompt too. Most settings are fixed as it starts."""

        def fixed(spec: RunSpec) -> RunSpec:
            settings = replace(spec.settings, model=None, permission_mode=None)
            return replace(
                spec, is_new=False, prompt="", context="", warnings=(), settings=settings
            )

        mode = spec.settings.permission_mode
        return (
            replace(fixed(spec), grants=self._spec.grants) == fixed(self._spec)
            and spec.settings.model == self.gauges.chosen_model
            and spec.settings.max_budget_usd is None  # it counts all that a process spends
            and (mode is not None or self._spec.settings.permission_mode is None)
            and (mode != "bypassPermissions" or self._spec.settings.permission_mode == mode)
        )

    async def run(self, spec: RunSpec, listener: Listener, stop: asyncio.Event) -> RunResult:
        """Runs one prompt until the CLI is idle, and returns how it went, an error included.

        With no prompt, it follows a turn that the CLI began itself. Setting `stop` interrupts the
        turn.
        """
        turn = LiveTurn(spec.prompt)
        announcement = spec.guard.announcement() if spec.guard else ""
        self._gate.begin_run(listener)
        self._stop = stop
        self._context = "\n".join(filter(None, [announcement, spec.context]))
        self.gauges.begin_run()
        self._attended.set()
        listener.show(turn.entries)
        try:
            await self._converse(spec, turn)
            status, problem = turn.verdict(stopped=stop.is_set())
        except Exception as error:  # the SDK raises bare Exceptions too
            status, problem = "error", f"{cli_failure(error, self._errors)}. Try again."
        finally:
            self._attended.clear()
            # Closing is what ends the background work that an interrupt leaves.
            if turn.result is None or (stop.is_set() and self.gauges.vitals.background):
                await self.close()
            await asyncio.shield(self._recording.finish(interrupted=False))
        if stop.is_set() and status == "error":  # Ctrl+C reaches the CLI as well
            status, problem = "interrupted", ""

        return RunResult(
            id=self.gauges.session or spec.session,
            cwd=spec.cwd,
            status=status,
            reply=reply_in(turn.entries) or turn.output,
            problem=problem,
            worked=turn.worked,
            warnings=self._take_recording_warning(),
            grants=self._gate.grants,
            tokens_in=self.gauges.tokens_in,
            tokens_out=self.gauges.tokens_out,
            cost=sum(self.gauges.costs.values()),
        )

    async def until_woken(self) -> bool:
        """Waits between prompts. Returns True if the CLI begins a turn itself, False if it ends."""
        assert self._client
        with suppress(Exception):
            async for message in self._client.receive_messages():
                self.gauges.take(message)
                if isinstance(message, SystemMessage) and message.data.get("state") == "running":
                    return True
        return False

    async def set_mode(self, mode: PermissionMode) -> None:
        """Switches the running CLI to a permission mode, in place of any that an answer set."""
        if self._client and mode != self.gauges.vitals.mode:
            await self._client.set_permission_mode(mode)
            self.gauges.note(mode=mode)
            self._gate.forget_mode()

    async def close(self) -> None:
        """Ends the CLI's process, and with it any background work. It may be called twice."""
        client, self._client = self._client, None
        if client:
            with suppress(Exception):  # it may have died
                await client.disconnect()
            self._tether.close()
            self.gauges.note(background=0)

    def _take_recording_warning(self) -> tuple[str, ...]:
        """Returns a warning of the run's first failed snapshot, if any, and clears the failures."""
        failures, self._recording.failures = self._recording.failures, []
        if not failures:
            return ()
        return (f"No snapshot, because {failures[0]}. Undo will have only Claude's checkpoints.",)

    async def _connect(self) -> ClaudeSDKClient:
        """Starts the CLI, notes what it offers, and ties its life to that of this process."""
        options = self._options()
        if options.resume and not options.permission_mode:
            # Left to itself, a resume can take a mode from the transcript, which is only input.
            options.permission_mode = (await ask_about(self._spec.cwd, self._errors)).mode
        client = self._client = ClaudeSDKClient(options)
        await client.connect()
        info = await client.get_server_info() or {}
        self.pid, self.offered = info.get("pid", 0), offered_in(info)
        if self.pid:  # on SIGTERM it ends its commands too
            self._tether.enter_context(tethered(self.pid, "TERM"))
        self.gauges.note(mode=self.offered.mode)
        return client

    async def _converse(self, spec: RunSpec, turn: LiveTurn) -> None:
        """Sends the prompt, connecting first if need be, and follows the turn to its end."""
        if self._client and spec.prompt and spec.settings.permission_mode:
            await self.set_mode(spec.settings.permission_mode)
        client = self._client or await self._connect()
        if spec.prompt:
            if self._stop.is_set():
                return
            await client.query(spec.prompt if spec.ask_model else _context_only(spec.prompt))
        await self._follow_reply(client, turn)
        await self._recording.finish(interrupted=self._stop.is_set())
        if turn.result:
            await self.gauges.ask_context_size(client)

    async def _follow_reply(self, client: ClaudeSDKClient, turn: LiveTurn) -> None:
        """Shows the CLI's messages to the listener as they come, and interrupts it when asked."""
        interrupter = asyncio.create_task(self._interrupt_when_asked(client))
        try:
            async for message in client.receive_response():
                before = self.gauges.vitals
                self.gauges.take(message)
                if turn.take(message) or self.gauges.vitals != before:
                    self._gate.listener.show(turn.entries)
                if isinstance(message, ResultMessage) and self._stop.is_set():
                    break
        finally:
            interrupter.cancel()

    async def _interrupt_when_asked(self, client: ClaudeSDKClient) -> None:
        await self._stop.wait()
        with suppress(Exception):  # the CLI may have gone already, which the reader reports
            await client.interrupt()

    def _snapshot_progress(self, doing: Doing) -> None:
        """Shows how far a long snapshot has got, and cancels it if the run is being stopped."""
        if doing.total <= _QUICK_SNAPSHOT:
            return
        if self._stop.is_set():
            raise NoSnapshot("it was cancelled")
        if doing.done % 100 == 0:
            self._gate.listener.report(f"snapshot {doing.share:.0%}")

    async def _begin_turn(self, event: Any, *_: object) -> Any:
        """The hook at each prompt: notes the turn's ids, and gives the model the run's context."""
        await self._attended.wait()  # a turn that the CLI began itself may not be allowed to go on
        self.gauges.prompt_id = event.get("prompt_id", "")
        self.transcript = event.get("transcript_path", "")
        context, self._context = self._context, ""
        output = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
        return {"hookSpecificOutput": output} if context else {}

    async def _keep_in_worktree(self, event: Any, *_: object) -> Any:
        """The hook before each tool call, which has the guard redirect or deny it."""
        assert self._spec.guard
        return self._spec.guard.decide(event)

    def _options(self) -> ClaudeAgentOptions:
        """Builds the session's SDK options: its settings, grants, hooks and environment."""
        spec, settings = self._spec, self._spec.settings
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
        options.can_use_tool = self._gate.decide
        hooks: dict[Any, Any] = {
            "UserPromptSubmit": self._begin_turn,
            "PostModelSwitch": self.gauges.on_model_switch,
            "Stop": self.gauges.on_stop,
        }
        if spec.guard:  # in this process, where `disableAllHooks` cannot turn it off
            hooks["PreToolUse"] = self._keep_in_worktree
        options.hooks = {event: [HookMatcher(hooks=[hook])] for event, hook in hooks.items()}
        options.hooks.setdefault("PreToolUse", []).append(mask_refusal())
        options.env.update(spec.variables)
        options.env["TURNBACK_RECORDS_SESSION"] = spec.session  # installed hooks stand down
        options.env["CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS"] = "1"  # for `until_woken`
        if spec.grants.rules or spec.claude_settings:
            permissions = spec.claude_settings.get("permissions", {}) | {"allow": spec.grants.rules}
            options.settings = json.dumps(spec.claude_settings | {"permissions": permissions})
        return self._recording.added_to(options)


async def _context_only(text: str) -> AsyncIterator[dict[str, Any]]:
    """Yields a message that is added to the conversation without the model being asked."""
    message = {"role": "user", "content": text}
    # "client_composed" keeps an @path in transcript text from attaching that file.
    yield {"type": "user", "message": message, "shouldQuery": False, "client_composed": True}
