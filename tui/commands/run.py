"""The `run` and `resume` commands, which give the agent a prompt with nobody there to ask."""

from typing import Any

import click

from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.runs.resume import continuation, lost_history, new_run, resumed_run
from turnback.engine.sessions.history import load_history
from turnback.storage.errors import BadRequest
from turnback.tui.commands.frame import Console, command, id_argument
from turnback.tui.commands.running import (
    RUN_ON_ERROR,
    require_prompt,
    run_and_report,
    run_options,
    run_settings,
)


@command("run", on_error=RUN_ON_ERROR)
@click.argument("prompt")
@click.option(
    "--cwd", metavar="DIR", default=".", type=click.Path(), help="Where to run. Default: here."
)
@run_options
async def run_command(console: Console, prompt: str, cwd: str, **flags: Any) -> None:
    """Start a session."""
    require_prompt(prompt)
    settings = run_settings(console.catalog.config.run, flags)
    await run_and_report(console, new_run(cwd, prompt, settings))


@command("resume", on_error=RUN_ON_ERROR)
@id_argument()
@click.argument("prompt", required=False)
@run_options
async def resume_command(
    console: Console, name: str | None, prompt: str | None, **flags: Any
) -> None:
    """Continue a session.

    With no PROMPT, a run that stopped early is told to continue, with twice its limit.
    """
    branch, catalog = await console.find(name), console.catalog
    history, settings = await load_history(catalog, branch), settings_for(catalog, branch.session)
    if prompt is None:
        going_on = continuation(history, settings)
        if going_on is None:
            raise BadRequest(
                "This session did not stop early, so there is nothing to continue. Give a prompt."
            )
        prompt, settings = going_on.prompt, going_on.settings
    console.warn(*filter(None, [lost_history(history)]))
    require_prompt(prompt)
    spec = await resumed_run(catalog, branch, prompt, run_settings(settings, flags))
    await run_and_report(console, spec)
