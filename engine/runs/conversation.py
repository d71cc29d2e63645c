"""Prompt after prompt on one connected client. A single run is a conversation of one prompt."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from turnback.engine.agent.contract import Grants, Listener, Offered, RunResult, RunSpec, Vitals
from turnback.engine.agent.loading import load_sdk
from turnback.engine.recording.rewind_notice import rewound_since
from turnback.engine.runs.after_a_run import hold_place, note_started, transcript_of
from turnback.engine.sessions.archive import archive_automatically
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude import idle
from turnback.storage.config import PermissionMode
from turnback.storage.conversations import only_run, remember
from turnback.storage.errors import Failure
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.tail import saved_cost
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.directory import Workspace, workspace_root

if TYPE_CHECKING:
    from turnback.engine.agent.connection import Connection

IDLE_LIMIT = 300.0  # seconds until a client with no background work is closed
_LOOK_EVERY = 0.5  # seconds, for another process in the session of an idle client


class Conversation:
    """Runs a session's prompts. With `on_wake`, the client stays connected between them.

    A client can begin a turn by itself, as when a background command ends. `on_wake` then gets a
    spec with no prompt, to pass to `send`. The turn waits for that.
    """

    def __init__(self, catalog: Catalog, on_wake: Callable[[RunSpec], None] | None = None) -> None:
        self._catalog, self._folders, self._on_wake = catalog, catalog.folders, on_wake
        self._connection: Connection | None = None
        self._resting: asyncio.Task[None] | None = None
        self._is_parked = False
        self._changing = asyncio.Lock()  # held to take the client out of its rest, or close it
        self._grants: Grants | None = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    @property
    def vitals(self) -> Vitals | None:
        """The model, mode, context and cost as last heard, which outlast the connection."""
        return self._connection.gauges.vitals if self._connection else None

    @property
    def offered(self) -> Offered | None:
        return self._connection.offered if self._connection else None

    async def send(self, spec: RunSpec, listener: Listener, stop: asyncio.Event) -> RunResult:
        """Runs one prompt, while no other run of this session can, and returns how it went.

        The result's id is that of a new session if the prompt began one, as `/clear` does.
        """
        self._catalog.require_config()
        with only_run(self._folders.data, spec.session):
            return await self._send(spec, listener, stop)

    async def _send(self, spec: RunSpec, listener: Listener, stop: asyncio.Event) -> RunResult:
        """Rolls back any unfinished operation, runs the prompt, and brings the catalog up to date.

        Afterwards the client is closed, or else parked to wait for the next prompt.
        """
        began = time.time()
        try:
            await self._end_rest()
            if not spec.prompt and not self.is_connected:
                return RunResult(spec.session, spec.cwd, "done")
            warnings = await writing(lambda: recover(self._workspace(spec)))
            connection = await self._connection_for(spec)
            result = await connection.run(spec, listener, stop)
            await writing(self._keep_outcome, connection, spec, result)
            # Installed hooks stand down for the session that the CLI started in, and no other.
            if self._on_wake and connection.is_open and result.id == spec.session:
                await writing(self._park, connection, spec.session)
        finally:
            if not self._is_parked:
                await self.close()
        if result.id != spec.session:
            self._connection = None
        await self._update_catalog(spec, result)
        warnings += await archive_automatically(self._catalog)
        if self._is_parked:
            self._resting = asyncio.create_task(self._rest(connection, spec, began))
        return replace(result, warnings=(*spec.warnings, *warnings, *result.warnings))

    async def set_mode(self, mode: PermissionMode) -> None:
        """Changes the permission mode of a run that is under way.

        Between runs, the next spec says.
        """
        if self._connection and not self._is_parked:
            try:
                await self._connection.set_mode(mode)
            except Exception as error:  # the SDK raises bare Exceptions
                raise Failure(
                    f"The permission mode changes only with the next prompt. {error}"
                ) from error

    async def close(self) -> None:
        await self._end_rest(close=True)

    async def _connection_for(self, spec: RunSpec) -> "Connection":
        """Returns the open connection if it can run this prompt, or else makes a new one."""
        held = self._connection
        if held and held.is_open and (not spec.prompt or held.fits(spec)):
            return held
        await self.close()
        await load_sdk()
        from turnback.engine.agent.connection import Connection

        await writing(idle.close_idle_session, self._folders, spec.session)
        file = await reading(transcript_of, self._catalog, spec.session)
        cost = await reading(saved_cost, file) if file else 0.0
        spec = replace(spec, is_new=spec.is_new and not file, grants=self._grants or spec.grants)
        limits = self._catalog.config.snapshots.limits
        self._connection = Connection(self._folders, limits, spec, cost)
        return self._connection

    def _workspace(self, spec: RunSpec) -> Workspace:
        return Workspace(self._folders.data, workspace_root(spec.cwd))

    def _keep_outcome(self, connection: "Connection", spec: RunSpec, result: RunResult) -> None:
        """Saves a run's cost, and any model or mode chosen during it, for the next run."""
        data, gauges = self._folders.data, connection.gauges
        self._grants = replace(result.grants, mode=None)
        model = gauges.chosen_model if gauges.chosen_model != spec.settings.model else None
        mode = result.grants.mode  # from the person's answer to a request
        if self._on_wake and gauges.vitals.mode == "plan":  # the agent can enter it by itself
            mode = "plan"
        remember(data, spec.session, model=model, mode=mode, costs=gauges.costs)

    def _park(self, connection: "Connection", session: str) -> None:
        """Notes the client as idle, so that whoever else needs the session can close it."""
        transcript = connection.transcript or transcript_of(self._catalog, session)
        self._is_parked = idle.park(self._folders, connection.pid, transcript)

    async def _update_catalog(self, spec: RunSpec, result: RunResult) -> None:
        """Refreshes the catalog after a run, and keeps a session that has no turn yet listed."""
        catalog = self._catalog
        await catalog.refresh()
        goes_on = result.status == "done" and (self._on_wake or result.id != spec.session)
        if goes_on and result.id not in catalog.branches:
            await writing(hold_place, catalog, spec, result.id)
            await catalog.refresh()
        await writing(note_started, catalog, spec.session)

    async def _end_rest(self, *, close: bool = False) -> None:
        """Stops watching the idle client and takes it back.

        It is closed if asked, or if it was lost.
        """
        resting, self._resting = self._resting, None
        async with self._changing:
            if resting and resting is not asyncio.current_task():
                resting.cancel()
                await asyncio.wait([resting])
            if connection := self._connection:
                was_parked, self._is_parked = self._is_parked, False
                lost = was_parked and not await writing(idle.unpark, self._folders, connection.pid)
                if lost or close:
                    await connection.close()

    async def _rest(self, connection: "Connection", last: RunSpec, began: float) -> None:
        """Watches the idle client until it begins a turn itself, which is passed to `on_wake`.

        The client is closed if it is idle for too long, has ended, or another process is in its
        session. `last` is the run before, which `began` at that time.
        """
        woken = asyncio.create_task(connection.until_woken())
        deadline = time.monotonic() + IDLE_LIMIT
        try:
            while not await _ends_within(woken, _LOOK_EVERY):
                is_due = time.monotonic() > deadline and not connection.gauges.vitals.background
                if is_due or not await reading(idle.is_undisturbed, self._folders, connection.pid):
                    break
        finally:
            woken.cancel()
            await asyncio.wait([woken])
        if woken.cancelled() or not woken.result():
            await self.close()
        elif self._on_wake:
            context = ""
            with suppress(Failure, OSError):  # a damaged journal must not hold up the turn
                context = await reading(rewound_since, self._workspace(last), began)
            self._on_wake(replace(last, prompt="", context=context, warnings=(), is_new=False))


async def _ends_within(task: asyncio.Task[bool], seconds: float) -> bool:
    done, _ = await asyncio.wait([task], timeout=seconds)
    return bool(done)


async def offered_in(cwd: str) -> Offered:
    """Asks the CLI for the commands and models that a session in this directory would have."""
    await load_sdk()
    from turnback.engine.agent.options import cli_failure
    from turnback.engine.agent.session_defaults import ask_about

    errors: list[str] = []
    try:
        return await ask_about(cwd, errors)
    except Exception as error:  # the SDK raises bare Exceptions
        raise Failure(f"{cli_failure(error, errors)}. Its commands cannot be listed.") from error
