"""Turning the recording of plain `claude` on and off, and the first run's offer."""

from turnback.engine.plugin.offering import is_plugin_to_be_offered, note_plugin_offered
from turnback.engine.recording.first_run import note_welcomed
from turnback.engine.recording.install_hooks import (
    hook_status,
    install_hooks,
    recording_problem,
    uninstall_hooks,
)
from turnback.storage.config import save_setting
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.strings import from_home
from turnback.storage.threads import reading, writing
from turnback.tui.browser.actions import plugin
from turnback.tui.browser.context import Context
from turnback.tui.keys import way_to
from turnback.tui.screens.dialogs import Menu
from turnback.tui.screens.first_run import FirstRun


async def offer(context: Context) -> None:
    """Shows the first run's screen, and does each thing that the person left ticked."""
    folders = context.catalog.folders
    with_plugin = await reading(is_plugin_to_be_offered, folders, is_first_run=True)
    screen = FirstRun(folders, with_plugin=with_plugin)
    chosen = await context.app.push_screen_wait(screen) or set()
    await writing(note_welcomed, folders)
    if with_plugin:
        await writing(note_plugin_offered, folders)
    told, has_failed = [], False
    for name, accept in (
        ("record", _turn_on),
        ("plugin", plugin.install),
        ("keep", _turn_on_archiving),
    ):
        try:
            if name in chosen:
                told.append(await accept(context))
        except (Failure, OSError) as error:  # one that fails is no reason to leave the others
            told.append(explain(error))
            has_failed = True
    if any(told):
        context.say(*filter(None, told), severity="warning" if has_failed else "information")


async def _turn_on_archiving(context: Context) -> str:
    """Turns on the automatic archive, and starts it. It returns nothing to tell the person."""
    await writing(save_setting, context.catalog.folders.config, "archive.auto", True)
    await reading(context.catalog.read_config)
    await context.archive_in_background()
    return ""


async def turn_on(context: Context) -> None:
    context.say(await _turn_on(context))


async def _turn_on(context: Context) -> str:
    """Installs the hooks that record plain claude, and returns what to tell the person."""
    with context.busy("Turning recording on", cancellable=False):
        status = await writing(install_hooks, context.catalog.folders)
    await context.check_recording()
    if status.disabled_by:
        raise Refusal(f"Claude runs no hooks until you change {status.disabled_by}.")
    return (
        f"Recording is on, by hooks in {from_home(status.settings)}, for each claude that starts "
        f"from now on. {way_to('hooks')} turns it off."
    )


async def switch(context: Context) -> None:
    """Asks whether to turn the recording of plain claude on or off, and does that."""
    folders = context.catalog.folders
    status = await reading(hook_status, folders)
    is_on = status.installed and (
        status.disabled_by or not await reading(recording_problem, folders)
    )
    told = [
        f"Hooks in {from_home(status.settings)} take a snapshot around each turn and each tool "
        "call that can write, so undo covers shell commands and subagents in your own claude too.",
        *([] if is_on else [status.version_note]),
    ]
    choices = [f"Turn it {'off' if is_on else 'on'}", "Cancel"]
    if await context.ask(Menu("Recording of your own claude", choices, told)) != 0:
        return
    if is_on:
        await writing(uninstall_hooks, folders)
        await context.check_recording()
    else:
        await turn_on(context)
