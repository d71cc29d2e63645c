"""Installing and removing the plugin that brings /turnback to plain `claude`."""

from turnback.engine.plugin.installing import (
    install_plugin,
    plugin_folder,
    plugin_status,
    uninstall_plugin,
)
from turnback.engine.plugin.offering import note_plugin_offered
from turnback.storage.errors import Refusal
from turnback.storage.folders import Folders
from turnback.storage.strings import from_home
from turnback.storage.threads import reading, writing
from turnback.tui.browser.context import Context
from turnback.tui.keys import first_of
from turnback.tui.screens.dialogs import Menu

_TITLE = "/turnback in your own claude"


async def offer(context: Context) -> None:
    """Offers the plugin once, after the first run. It comes unasked, so a stray enter declines."""
    folders = context.catalog.folders
    told = [_about(folders), f"To do it later, press {first_of('help')} and type plugin."]
    chosen = await context.ask(Menu(_TITLE, ["Install it", "Not now"], told, start=1))
    await writing(note_plugin_offered, folders)
    if chosen == 0:
        context.say(await install(context))


async def switch(context: Context) -> None:
    """Asks whether to install or remove the plugin, and does that."""
    folders = context.catalog.folders
    status = await reading(plugin_status, folders)
    choices = [] if status.current else ["Install it"]
    choices += ["Remove it", "Cancel"] if status.installed else ["Cancel"]
    told = [_about(folders), *filter(None, [status.problem])]
    chosen = await context.ask(Menu(_TITLE, choices, told))
    await writing(note_plugin_offered, folders)
    match "Cancel" if chosen is None else choices[chosen]:
        case "Install it":
            context.say(await install(context))
        case "Remove it":
            await writing(uninstall_plugin, folders)
            context.say("The plugin is removed.")


async def install(context: Context) -> str:
    """Installs the plugin, and returns what to tell the person."""
    with context.busy("Installing the plugin", cancellable=False):
        status = await writing(install_plugin, context.catalog.folders)
    if status.problem:
        raise Refusal(status.problem)
    return "Each claude that starts from now on has /turnback undo and /turnback review."


def _about(folders: Folders) -> str:
    return (
        f"A plugin in {from_home(str(plugin_folder(folders)))} adds /turnback undo, redo and "
        "review to your own claude, and a line that counts what is unread."
    )
