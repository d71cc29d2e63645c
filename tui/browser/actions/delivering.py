"""Prompts for a session that is open in the person's own `claude`, with the plugin."""

from functools import partial

from turnback.engine.delivery.posting import post, take_back
from turnback.storage.claude.letters import LetterState
from turnback.storage.config import RunSettings
from turnback.storage.strings import one_line
from turnback.storage.threads import writing
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.context import Context
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.conversation.outbox import joined


def delivery_intent(context: Context, branch: Branch) -> Intent:
    """Aims the composer at the outbox of a session that is open in the person's own claude."""

    async def send(prompt: str, _: RunSettings) -> bool:
        await writing(post, context.catalog.folders, branch, prompt)
        return True

    return Intent(
        f"Send to “{one_line(branch.title, 40)}”, in your claude",
        branch.cwd,
        context.catalog.config.run,
        send,
        ("resume", branch.id),
        hint="Type a prompt. It arrives when the session is idle.",
        is_for_elsewhere=True,
        withdraw=partial(_withdraw, context, branch, "waiting"),
    )


async def restore_undelivered(context: Context, branch: Branch, *states: LetterState) -> None:
    """Moves the session's prompts that are in these states into the open composer."""
    area = await context.prompt_area()
    await area.add_to_draft(partial(_withdraw, context, branch, *states))


async def _withdraw(context: Context, branch: Branch, *states: LetterState) -> str:
    """Takes a session's prompts that are in these states out of the outbox, as one text."""
    # By its id, since an abandoned path shares its session with the live one.
    return joined(*await writing(take_back, context.catalog.folders, branch.id, *states))
