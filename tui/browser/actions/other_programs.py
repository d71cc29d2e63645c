"""Things that leave the app: the user's own claude, their editor, their clipboard."""

import os

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.line_counts import summary_of
from turnback.engine.runs.resume import (
    OpenElsewhere,
    claude_command,
    make_resumable,
    require_closed,
    shell_line,
)
from turnback.storage.errors import Refusal
from turnback.storage.strings import harmless, one_line
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.entries import prompt_in, reply_in
from turnback.tui.browser.actions.going_there import switch_to
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.context import Context
from turnback.tui.clipboard import copy_text
from turnback.tui.drawing.code import code_blocks
from turnback.tui.screens.dialogs import Menu
from turnback.tui.terminal import edit_file, hand_over


async def resume_in_claude(context: Context) -> None:
    """Resumes the session in the person's own claude, or goes to the tmux pane that has it open."""
    try:
        await _resume_here(context)
    except OpenElsewhere as refusal:
        if not await switch_to(refusal.place):
            raise


async def _resume_here(context: Context) -> None:
    """Gives this terminal to the person's own claude, and afterwards shows the last turn."""
    if branch := await located(context, context.branch):
        with context.busy("Resuming", cancellable=False):
            await writing(require_closed, context.catalog, branch)
            branch = await make_resumable(context.catalog, branch)
        status = await hand_over(context.app, claude_command(context.catalog, branch), branch.cwd)
        await context.rescan()
        await context.go_to(branch.id, context.catalog.find(branch.id).turns)
        if status:
            context.say(f"claude ended with status {status}.", severity="warning")


async def copy(context: Context) -> None:
    """Copies the person's choice of the turn's reply, prompt or code, the id or a command."""
    branch, page = context.branch, context.transcript.page
    entries = page.entries if page else []
    reply = reply_in(entries)
    choices = {"The reply": reply, "The prompt": prompt_in(entries), "The id": branch.id}
    choices["The resume command"] = (
        f"turnback {branch.id}"
        if branch.abandoned or branch.archived
        else shell_line(context.catalog, branch)
    )
    choices |= {
        f"Code block {n}: {one_line(code, 50)}": code
        for n, code in enumerate(code_blocks(reply), 1)
    }
    labels = [label for label, text in choices.items() if text]
    if (chosen := await context.ask(Menu("Copy", labels))) is not None:
        context.say(await copy_text(context.app, harmless(choices[labels[chosen]])))


async def open_file(context: Context) -> None:
    """Opens the file under the cursor in $EDITOR, or else one that the selected turn changed."""
    branch, number = context.branch, context.turn_number
    files = await open_files(context.catalog, branch)
    changed = (await reading(summary_of, files, files.history.turn(number))).files
    paths = [file.path for file in changed if os.path.isfile(files.workspace.absolute(file.path))]
    if (at_hand := context.file_at_hand) and os.path.isfile(files.workspace.absolute(at_hand)):
        paths = [at_hand]
    if not paths:
        raise Refusal(f"Turn {number} changed no file that is there now.")
    chosen = 0 if len(paths) == 1 else await context.ask(Menu("Open in your editor", paths))
    if chosen is not None:
        await edit_file(context.app, files.workspace.absolute(paths[chosen]), context.line_at_hand)
        if branch.worktree:
            context.say(
                "That was the copy in the fork's worktree. Adopt the fork to bring your edit "
                "into the project."
            )
