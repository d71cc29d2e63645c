"""What the SDK does to sessions without running a turn."""

import asyncio
from contextlib import suppress
from typing import Any, cast

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    InMemorySessionStore,
    ResultMessage,
    SessionKey,
    fork_session_via_store,
    project_key_for_directory,
    rename_session,
    tag_session,
)

from turnback.engine.agent.contract import SideAnswer
from turnback.engine.agent.options import base_options, cli_failure
from turnback.storage.errors import Failure
from turnback.storage.transcripts.copying import Json, forked_from, in_session

__all__ = [
    "ask_aside",
    "forked_records",
    "project_key_for_directory",
    "rename_session",
    "rewind_files",
    "tag_session",
]
_SECONDS_TO_INTERRUPT = 2
_STAND_IN = "00000000-0000-4000-8000-000000000000"


async def forked_records(records: list[Json], source: str, title: str) -> tuple[str, list[Json]]:
    """Has the SDK fork exactly these records in memory. Returns the new id and the new records.

    Going through a store lets turnback choose the records, which `fork_session` does not.
    """
    store = InMemorySessionStore()
    key: SessionKey = {"project_key": project_key_for_directory(), "session_id": _STAND_IN}
    await store.append(key, cast(Any, in_session(records, _STAND_IN)))
    session = (await fork_session_via_store(store, _STAND_IN, title=title)).session_id
    copies = cast(list[Json], await store.load({**key, "session_id": session}))
    return session, forked_from(copies, source)


async def rewind_files(session: str, cwd: str, prompt_uuid: str) -> None:
    """Has Claude's own rewind restore a session's files to its checkpoint at one prompt."""
    errors: list[str] = []
    options = _quiet_options(session, cwd, errors)
    options.enable_file_checkpointing = True
    options.setting_sources = []  # or merely connecting would run the project's hooks
    try:
        async with ClaudeSDKClient(options) as client:
            await client.rewind_files(prompt_uuid)
    except Exception as error:
        raise Failure(f"Claude's own rewind failed: {error}. Try turnback's rewind.") from error


async def ask_aside(
    session: str, cwd: str, question: str, model: str | None, spent: float = 0.0
) -> SideAnswer:
    """Asks the model a question about a session. It gets no tools, and no file is left.

    `spent` is the session's saved cost, from which the CLI counts on.
    """
    errors: list[str] = []
    options = _quiet_options(session, cwd, errors)
    options.fork_session = True
    options.extra_args = {"no-session-persistence": None}
    options.tools = []
    options.strict_mcp_config = True
    options.settings = '{"disableAllHooks": true}'
    options.verbatim_prompts = True
    options.model = model
    try:
        async with ClaudeSDKClient(options) as client:
            result = await _result_of(client, question)
    except Exception as error:
        raise Failure(f"{cli_failure(error, errors)}. Nothing was changed.") from error
    if not result or result.is_error or not result.result:
        said = result.result if result else None
        raise Failure(f"The model gave no answer ({said or 'it was empty'}). Nothing was changed.")
    return SideAnswer(result.result, max(0.0, (result.total_cost_usd or 0.0) - spent))


async def _result_of(client: ClaudeSDKClient, question: str) -> ResultMessage | None:
    """Sends a question and waits for the model's result. A cancel interrupts the model."""
    try:
        await client.query(question)
        async for message in client.receive_messages():
            # After a killed background task, a resume first sends an empty result.
            if isinstance(message, ResultMessage) and (message.num_turns or message.is_error):
                return message
    except asyncio.CancelledError:  # on merely disconnecting, the model would go on answering
        with suppress(Exception):
            await asyncio.wait_for(client.interrupt(), _SECONDS_TO_INTERRUPT)
        raise
    return None


def _quiet_options(session: str, cwd: str, errors: list[str]) -> ClaudeAgentOptions:
    """Returns options that resume a session in a mode in which nobody is asked for permission."""
    options = base_options(cwd, errors)
    options.resume = session
    options.permission_mode = "dontAsk"
    return options
