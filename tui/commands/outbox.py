"""The hidden `outbox` command, which the plugin runs to get prompts for its session.

Its other half is hooks/delivery.ts in the plugin. The parent process is that plugin's `claude`.
"""

import json
import os

import click

from turnback.engine.delivery.taking import take
from turnback.storage.claude.letters import bells_folder
from turnback.storage.claude.listeners import start_pulse
from turnback.storage.errors import Failure, explain
from turnback.storage.folders import find_folders


@click.group("outbox", hidden=True)
def outbox_command() -> None:
    """Each of these prints one JSON object."""


@outbox_command.command("listen")
def _listen() -> None:
    """Tells the plugin which files to watch, and which one is its pulse."""
    folders, pid = find_folders(), os.getppid()
    mailbox = {
        "pid": pid,
        "pulse": str(start_pulse(folders, pid)),
        "bells": str(bells_folder(folders.data)),
        "status": str(folders.claude / "sessions" / f"{pid}.json"),
    }
    click.echo(json.dumps(mailbox))


@outbox_command.command("take")
def _take() -> None:
    """Hands over the session's next prompt, if one is due."""
    try:
        text = take(find_folders(), os.getppid())
    except (Failure, OSError) as error:
        raise click.ClickException(explain(error)) from error
    click.echo(json.dumps({"text": text}))
