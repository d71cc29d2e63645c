"""The `plugin` command, which installs the plugin that brings `/turnback` to plain `claude`."""

import click

from turnback.engine.plugin.installing import (
    PluginStatus,
    install_plugin,
    plugin_status,
    uninstall_plugin,
)
from turnback.engine.plugin.offering import note_plugin_offered
from turnback.tui.commands.frame import Console, command

_ACTIONS = {"install": install_plugin, "uninstall": uninstall_plugin, "status": plugin_status}


@command("plugin")
@click.argument("action", type=click.Choice(list(_ACTIONS)))
async def plugin_command(console: Console, action: str) -> None:
    """Add /turnback undo and /turnback review to your own `claude`."""
    status = _ACTIONS[action](console.catalog.folders)
    if action != "status":  # the person has made up their mind
        note_plugin_offered(console.catalog.folders)
    where = f"The plugin is {'' if status.installed else 'not '}installed in {status.path}."
    console.result(status, filter(None, [where, _next_step(status)]))


def _next_step(status: PluginStatus) -> str:
    """Say that an installed plugin will work, or else what to do. Empty if none is installed."""
    if not status.installed:
        return ""
    if status.problem:
        return status.problem
    if not status.current:
        return (
            "It is out of date, or belongs to another installation: run `turnback plugin install`."
        )
    return "Each `claude` that starts from now on has /turnback undo, redo and review."
