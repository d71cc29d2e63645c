"""Turning the recording of plain `claude` on and off, and the first run's offer."""

from turnback.engine.recording.first_run import note_welcomed
from turnback.engine.recording.install_hooks import (
    hook_status,
    install_hooks,
    recording_problem,
    uninstall_hooks,
)
from turnback.storage.config import save_setting
from turnback.storage.errors import Refusal
from turnback.storage.strings import from_home
from turnback.storage.threads import reading, writing
from turnback.tui.browser.context import Context
from turnback.tui.keys import way_to
from turnback.tui.screens.dialogs import Menu
from turnback.tui.screens.first_run import FirstRun


async def offer(context: Context) -> None:
    catalog, folders = context.catalog, context.catalog.folders
    chosen = await context.app.push_screen_wait(FirstRun(folders)) or set()
    await writing(note_welcomed, folders)
    try:
        if "keep" in chosen:
            await writing(save_setting, folders.config, "archive.auto", True)
            await reading(catalog.read_config)
            await context.archive_in_background()
    finally:  # a config that cannot be written is no reason not to record
        if "record" in chosen:
            await turn_on(context)


async def turn_on(context: Context) -> None:
    with context.busy("Turning recording on", cancellable=False):
        status = await writing(install_hooks, context.catalog.folders)
    await context.check_recording()
    if status.disabled_by:
        raise Refusal(f"Claude runs no hooks until you change {status.disabled_by}.")
    context.say(
        f"Recording is on, by hooks in {from_home(status.settings)}, for each claude that starts "
        f"from now on. {way_to('hooks')} turns it off."
    )


async def switch(context: Context) -> None:
    folders = context.catalog.folders
    status = await reading(hook_status, folders)
    is_on = status.installed and (
        status.disabled_by or not await reading(recording_problem, folders)
    )
    told = [
        f"Hooks in {from_home(status.settings)} take a snapshot around each turn and each tool "
        "call that can write, so undo covers shell commands and subagents in plain claude too.",
        *([] if is_on else [status.version_note]),
    ]
    choices = [f"Turn it {'off' if is_on else 'on'}", "Cancel"]
    if await context.ask(Menu("Recording of plain claude", choices, told)) != 0:
        return
    if is_on:
        await writing(uninstall_hooks, folders)
        await context.check_recording()
    else:
        await turn_on(context)
