"""Asking the CLI which permission mode it would start in."""

from claude_agent_sdk import ClaudeSDKClient

from turnback.engine.agent.options import base_options
from turnback.storage.claude.settings import known_mode
from turnback.storage.config import PermissionMode


async def starting_mode(cwd: str, errors: list[str]) -> PermissionMode:
    """The mode of a new session in `cwd`, by every setting and policy that Claude knows.

    It connects and leaves: no prompt is sent, no hook or MCP server starts, and no file stays.
    """
    options = base_options(cwd, errors)
    options.extra_args = {"no-session-persistence": None}
    options.strict_mcp_config = True
    options.settings = '{"disableAllHooks": true}'
    async with ClaudeSDKClient(options) as client:
        info = await client.get_server_info() or {}
    return known_mode(info.get("current_permission_mode"))
