"""New, resume, fork and edit: what each arms the composer to do."""

import os
from functools import partial

from msgspec.structs import replace

from turnback.engine.delivery.posting import can_deliver, why_withheld
from turnback.engine.forking.start import changes_beyond, start_fork
from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.runs.resume import OpenElsewhere, lost_history, require_no_writer, resumed_run
from turnback.engine.sessions.history import load_history
from turnback.storage.config import RunSettings
from turnback.storage.errors import Refusal
from turnback.storage.files import is_within
from turnback.storage.strings import from_home, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import prompt_in
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.actions.delivering import delivery_intent, restore_undelivered
from turnback.tui.browser.actions.fork_files import ChoosingFiles
from turnback.tui.browser.actions.managing import located
from turnback.tui.browser.actions.talking import launch, new_intent, resume_intent
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.keys import first_of, way_to


async def arm(context: Context, intent: Intent) -> None:
    """Opens the composer, for a prompt that will do what the intent says."""
    await (await context.prompt_area()).arm(intent)


async def new(context: Context) -> None:
    """Opens the composer for a new session, in the selected project or the current directory.

    The current directory comes first if it has no session yet, since the list then cannot lead
    there, unless it is the home directory or above. A key switches to the other.
    """
    project, here = context.project, os.getcwd()
    if not project or project == here:
        intent = new_intent(context, here)
    elif not os.path.isdir(project):
        context.say(f"{from_home(project)} is gone, so this starts in the current directory.")
        intent = new_intent(context, here)
    elif is_within(os.path.realpath(os.path.expanduser("~")), here) or any(
        branch.cwd == here for branch in context.catalog.branches.values()
    ):
        intent = new_intent(context, project, here)
    else:
        intent = new_intent(context, here, project)
    await arm(context, intent)


async def resume(context: Context) -> None:
    """Opens the composer on the selected session, with its undelivered prompts as the draft.

    If the person's own claude has the session open with the plugin, the prompt goes there.
    """
    branch = context.branch
    if await reading(can_deliver, context.catalog.folders, branch):
        await arm(context, delivery_intent(context, branch))
        await restore_undelivered(context, branch, "returned")
    else:
        await _resume_here(context, branch)
        await restore_undelivered(context, branch, "returned", "waiting")


async def _resume_here(context: Context, branch: Branch) -> None:
    """Opens the composer to run a session in this app, or a fork if another process has it."""
    if run := context.runs.by_branch.get(branch.id):
        if branch.id not in context.runs.conversations:
            raise Refusal("This session is running. Wait for it, interrupt it, or fork it.")
        await arm(context, resume_intent(context, replace(branch, title=run.title)))
        return
    try:
        await reading(require_no_writer, context.catalog, branch)
    except OpenElsewhere as refusal:
        context.say(
            *await reading(why_withheld, context.catalog.folders, branch),
            f"This session is open in another process ({refusal.place.text}), and resuming it "
            "here too would split it. Your prompt will go to a fork.",
            severity="warning",
        )
        await _arm_fork(context, branch.turns, "Fork this open session")
        return
    history = await load_history(context.catalog, branch)
    intent = resume_intent(context, branch, history)
    warnings = [lost_history(history)]
    if not branch.worktree and not os.path.isdir(branch.cwd):
        warnings.append(f"{from_home(branch.cwd)} is gone, so sending will ask where it is now.")
    if any(warnings):
        context.say(*filter(None, warnings), severity="warning")
    await arm(context, intent)


async def fork(context: Context) -> None:
    await _arm_fork(context, context.turn_number, f"Fork after turn {context.turn_number}")


async def fork_worktree(context: Context) -> None:
    number = context.turn_number
    await _arm_fork(context, number, f"Fork into a worktree after turn {number}", worktree=True)


async def edit(context: Context) -> None:
    """Opens the composer with the selected turn's prompt, to retry that turn in a fork."""
    number = context.turn_number
    prompt = await prompt_of(context, context.branch, number)
    await _arm_fork(
        context,
        number - 1,
        f"Retry turn {number} in a fork",
        prompt,
    )


async def interrupt(context: Context) -> None:
    if run := context.run_at_hand:
        run.interrupt()


async def prompt_of(context: Context, branch: Branch, number: int) -> str:
    turn = (await load_history(context.catalog, branch)).turn(number)
    return prompt_in(await reading(turn.entries))


async def _arm_fork(
    context: Context, after: int, title: str, text: str = "", *, worktree: bool = False
) -> None:
    """Opens the composer for a fork after a turn. The fork is made when the prompt is sent."""
    branch, catalog = context.branch, context.catalog

    async def send(prompt: str, settings: RunSettings) -> bool:
        parent = await located(context, branch) if prompt or worktree else branch
        if parent is None:
            return False
        made = await start_fork(
            catalog, parent, after, ChoosingFiles(context, after), worktree=worktree
        )
        if made is None:
            return False
        if prompt:
            await launch(context, await resumed_run(catalog, made, prompt, settings))
        else:
            await context.go_to(made.id)
        return True

    shared = "the same worktree" if branch.worktree else branch.cwd.rpartition("/")[2]
    intent = Intent(
        f"{title} · “{one_line(branch.title, 30)}”",
        branch.cwd,
        settings_for(catalog, branch.session),
        send,
        (title, branch.id),
        text,
        may_be_empty=not text,
        place="a new worktree" if worktree else f"{shared}, with the files as they are now",
    )
    await arm(context, intent)
    if not worktree:
        context.background(
            partial(_name_other_changes, context, branch, after), "others", alone=True
        )


async def _name_other_changes(context: Context, branch: Branch, after: int) -> None:
    """Warns if a fork in the same directory would find other turns' changes in its files."""
    others = await changes_beyond(context.catalog, branch, after)
    if others and (await context.prompt_area()).is_composing:
        apart = f"{way_to('fork_worktree')} gives a fork its own files."
        if after < branch.turns:
            apart = f"{first_of('rewind')} rewinds the files first, and {apart}"
        context.say(f"{others[0].text} {apart}", severity="warning")
