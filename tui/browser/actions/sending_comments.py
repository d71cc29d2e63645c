"""Taking a review's comments to their sessions, by the outbox, composer or clipboard."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from turnback.engine.delivery.posting import why_withheld
from turnback.engine.files.records.path_mapper import branches_in
from turnback.engine.review.handing_over import Parcel, by_session, deliver, expect, hand_over
from turnback.engine.review.review import Review
from turnback.engine.review.threads import Thread
from turnback.storage.config import RunSettings
from turnback.storage.errors import Refusal
from turnback.storage.strings import count, harmless, one_line, some
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.tui import keys
from turnback.tui.browser.actions.running import arm
from turnback.tui.browser.actions.talking import resume_intent
from turnback.tui.browser.context import Context
from turnback.tui.clipboard import copy_text
from turnback.tui.screens.dialogs import Menu

_ALL_TO_ANOTHER = 1  # the second choice of `_writers_or_another`


async def choose_recipients(
    context: Context, review: Review, threads: Sequence[Thread]
) -> list[Parcel]:
    """Asks which sessions get the review's draft comments. Empty if the person cancels."""
    found = by_session(review, threads)
    if not found:
        raise Refusal(f"There is no draft to send. {keys.first_of('comment')} answers a reply.")
    drafts = _each_once(found.values())
    by_writer = {name: its for name, its in found.items() if name}
    if by_writer:
        chosen = await context.ask(_writers_or_another(context, by_writer, len(drafts)))
        if chosen is None:
            return []
        if chosen == _ALL_TO_ANOTHER:
            other = await _choose_session(context, review, "the comments")
            return [Parcel(other, drafts, is_redirected=True)] if other else []
    return await _parcels_for_writers(context, review, by_writer, found.get(None))


async def _parcels_for_writers(
    context: Context,
    review: Review,
    by_writer: dict[str, list[Thread]],
    on_nobodys_lines: list[Thread] | None,
) -> list[Parcel]:
    """A parcel for each writer. It asks who gets the comments on lines that no session wrote."""
    if on_nobodys_lines is not None:
        what = "the comments on lines that no session wrote"
        if not (other := await _choose_session(context, review, what)):
            return []
        by_writer = by_writer | {other.id: by_writer.get(other.id, []) + on_nobodys_lines}
    return [Parcel(context.catalog.find(name), its) for name, its in by_writer.items()]


def _each_once(lists: Iterable[list[Thread]]) -> list[Thread]:
    """The threads of all these lists. One on lines that several sessions wrote is in several."""
    return list({thread.id: thread for threads in lists for thread in threads}.values())


def _writers_or_another(context: Context, writers: Iterable[str], comments: int) -> Menu:
    """The question whether the comments go to the sessions that wrote the lines."""
    branches = context.catalog.branches
    titles = some([f"“{one_line(branches[name].title, 24)}”" for name in writers], 2)
    choices = [f"To the sessions that wrote the lines: {titles}", "All to one other session"]
    return Menu(f"Send {count(comments, 'comment')}", choices)


async def _choose_session(context: Context, review: Review, what: str) -> Branch | None:
    """Asks which of the project's sessions gets some comments. None if the person cancels."""
    here = await reading(branches_in, context.catalog, review.workspace)
    here.sort(key=lambda branch: -branch.updated)
    if not here:
        raise Refusal("This project has no session to send them to.")
    chosen = await context.ask(Menu(f"Who gets {what}?", [branch.title for branch in here]))
    return None if chosen is None else here[chosen]


async def deliver_to_open(
    context: Context, review: Review, parcels: Sequence[Parcel]
) -> list[Parcel]:
    """Delivers the parcels whose sessions are open with the plugin, and returns the others."""
    delivered = [parcel for parcel in parcels if await deliver(review, parcel)]
    if delivered:
        context.say(_on_their_way(delivered))
    return [parcel for parcel in parcels if parcel not in delivered]


async def offer_prompts(context: Context, review: Review, parcels: Sequence[Parcel]) -> None:
    """Offers the first parcel's prompt to send. Sending it brings up the next parcel's."""
    parcel, *rest = parcels
    courier = _InTheApp(context, review, rest)
    if parcel.branch.id in context.runs.by_branch:
        told = f"{_title(parcel)} is running. Send its comments when it is done."
        context.say(told, severity="warning")
        await courier.go_on()
    else:
        await hand_over(review, parcel, courier)


@dataclass
class _InTheApp:
    """How the app hands over one parcel, for `hand_over`. `rest` are those that come after it."""

    context: Context
    review: Review
    rest: Sequence[Parcel]

    async def go_on(self) -> None:
        if self.rest:
            await offer_prompts(self.context, self.review, self.rest)

    async def resume(self, parcel: Parcel, settings: RunSettings) -> None:
        """Opens the composer on the parcel's session, with the comments as its prompt."""
        context, branch, prompt = self.context, parcel.branch, parcel.prompt
        intent = resume_intent(context, branch)

        async def send(text: str, chosen: RunSettings) -> bool:
            if was_sent := await intent.send(text, chosen):
                await writing(expect, self.review, parcel)
                context.enqueue(self.go_on, "review")
            return was_sent

        await context.go_to(branch.id, branch.turns)
        more = f", and then {count(len(self.rest), 'more session')}" if self.rest else ""
        heading = f"Send {count(len(parcel.threads), 'comment')} to {_title(parcel)}{more}"
        draft = ("review", prompt)
        await arm(
            context,
            intent._replace(title=heading, settings=settings, send=send, text=prompt, draft=draft),
        )

    async def leave_to_paste(self, parcel: Parcel) -> None:
        """Copies the comments, for a session that is open in the person's own claude."""
        told = [
            *await reading(why_withheld, self.context.catalog.folders, parcel.branch),
            f"{_title(parcel)} is open in your own claude, so paste the comments there.",
            await copy_text(self.context.app, harmless(parcel.prompt)),
            "They stay drafts until it has them.",
        ]
        choice = "Go on to the next session" if self.rest else "OK"
        if await self.context.ask(Menu("Comments copied", [choice], told)) is not None:
            await self.go_on()

    async def delivered(self, parcel: Parcel) -> None:
        self.context.say(_on_their_way([parcel]))
        await self.go_on()


def _on_their_way(parcels: Sequence[Parcel]) -> str:
    if len(parcels) == 1:
        return f"{_title(parcels[0])} gets them in your claude, when it is idle."
    return f"{len(parcels)} sessions get them in your claude, each when it is idle."


def _title(parcel: Parcel) -> str:
    return f"“{one_line(parcel.branch.title, 40)}”"
