"""Asking the CLI what a session would start with: its mode, commands and models."""

from typing import Any

from claude_agent_sdk import ClaudeSDKClient

from turnback.engine.agent.contract import Offered, SlashCommand
from turnback.engine.agent.options import base_options
from turnback.storage.claude.settings import known_mode


async def ask_about(cwd: str, errors: list[str]) -> Offered:
    """Asks the CLI which mode, commands and models a new session in `cwd` would have.

    Only Claude knows all its settings and policies. This connects and leaves: no prompt is sent, no
    hook or MCP server starts, and no file stays.
    """
    options = base_options(cwd, errors)
    options.extra_args = {"no-session-persistence": None}
    options.strict_mcp_config = True
    options.settings = '{"disableAllHooks": true}'
    async with ClaudeSDKClient(options) as client:
        info = await client.get_server_info() or {}
    return offered_in(info)


def offered_in(info: dict[str, Any]) -> Offered:
    """Picks the mode, the slash commands and the models out of what the CLI says on connecting."""
    commands = (
        SlashCommand(name, command.get("description", ""), command.get("argumentHint") or "")
        for command in info.get("commands", ())
        for name in (command["name"], *command.get("aliases", ()))
    )
    return Offered(
        mode=known_mode(info.get("current_permission_mode")),
        commands=tuple(commands),
        models={model["value"]: model.get("description", "") for model in info.get("models", ())},
    )
