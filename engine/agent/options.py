"""SDK options that every use of the CLI shares."""

import logging
import os
import warnings

from claude_agent_sdk import CanUseToolShadowedWarning, ClaudeAgentOptions

from turnback.storage.folders import claude_folder

# These would be printed over the screen. What matters in them comes back as a run's result.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=CanUseToolShadowedWarning)


def base_options(cwd: str, errors: list[str]) -> ClaudeAgentOptions:
    """Returns the options that every start of the CLI has. Its stderr collects in `errors`."""
    options = ClaudeAgentOptions(
        cwd=cwd,
        system_prompt={"type": "preset", "preset": "claude_code"},
        max_buffer_size=2**28,  # one image in a tool result is past the default
        stderr=errors.append,
        env={"TURNBACK_OWN_RUN": "1"},  # which keeps the plugin idle
    )
    if os.environ.get("CLAUDE_CONFIG_DIR"):  # a relative one would mean another place in `cwd`
        options.env["CLAUDE_CONFIG_DIR"] = str(claude_folder())
    return options


def cli_failure(error: Exception, errors: list[str]) -> str:
    """Says why the CLI stopped: by the last lines of its stderr, or else by the SDK's error."""
    said = " ".join(line.strip() for line in errors[-3:] if line.strip())
    first_line, _, _ = str(error).partition("\n")
    return f"Claude Code stopped unexpectedly: {said or first_line}"
