"""Taking a review's comments to their sessions, through the composer."""

from collections.abc import Sequence

from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.review.comments import by_session, note_sent, prompt_for
from turnback.engine.review.review import Review
from turnback.engine.runs.resume import OpenElsewhere, require_no_writer
from turnback.storage.config import RunSettings
from turnback.storage.errors import Refusal
from turnback.storage.strings import count, harmless, one_line, some
from turnback.storage.threads import reading
from turnback.storage.workspace.review_notes import Comment
from turnback.tui.browser.actions.running import arm
from turnback.tui.browser.actions.talking import resume_intent
from turnback.tui.browser.context import Context
from turnback.tui.clipboard import copy_text
from turnback.tui.screens.dialogs import Menu

Grouped = dict[str, list[Comment]]


async def choose_recipients(
    context: Context, review: Review, comments: Sequence[Comment]
) -> Grouped | None:
    found, branches = by_session(review, comments), context.catalog.branches
    grouped = {name: its for name, its in found.items() if name}
    loose, what = found.get(None, []), "the comments on lines that no session wrote"
    if grouped:
        titles = some([f"“{one_line(branches[name].title, 24)}”" for name in grouped], 2)
        choices = [f"To who wrote the lines: {titles}", "All to another session"]
        chosen = await context.ask(Menu(f"Send {count(len(comments), 'comment')}", choices))
        if chosen is None:
            return None
        if chosen:
            grouped, loose, what = {}, list(comments), "the comments"
    if loose:
        here = await reading(branches_in, context.catalog, review.workspace)
        here.sort(key=lambda branch: -branch.updated)
        if not here:
            raise Refusal("This project has no session to send them to.")
        chosen = await context.ask(Menu(f"Who gets {what}?", [branch.title for branch in here]))
        if chosen is None:
            return None
        grouped[here[chosen].id] = grouped.get(here[chosen].id, []) + loose
    return grouped


async def offer_prompts(context: Context, review: Review, grouped: Grouped) -> None:
    """One session at a time. Sending its prompt brings up the next one's."""
    (name, comments), *rest = grouped.items()
    branch, prompt = context.catalog.find(name), prompt_for(comments)
    title = f"“{one_line(branch.title, 40)}”"

    async def go_on() -> None:
        if rest:
            await offer_prompts(context, review, dict(rest))

    if name in context.runs.by_branch:
        context.say(f"{title} is running. Send its comments when it is done.", severity="warning")
        await go_on()
        return
    try:
        require_no_writer(context.catalog, branch)
    except OpenElsewhere:
        told = [f"{title} is open in your own claude, so paste the comments there."]
        told.append(await copy_text(context.app, harmless(prompt)))
        if await context.ask(Menu("Comments copied", ["I have sent them", "Keep them"], told)) == 0:
            await note_sent(review, comments, name)
        await go_on()
        return
    intent = resume_intent(context, branch)

    async def send(text: str, settings: RunSettings) -> bool:
        if was_sent := await intent.send(text, settings):
            await note_sent(review, comments, name)
            context.enqueue(go_on, "review")
        return was_sent

    await context.go_to(name, branch.turns)
    more = f", and then {count(len(rest), 'more session')}" if rest else ""
    heading = f"Send {count(len(comments), 'comment')} to {title}{more}"
    await arm(
        context, intent._replace(title=heading, send=send, text=prompt, draft=("review", prompt))
    )
