"""What the keys of the review screen do: reject, comment, send, check and commit."""

import os
from collections.abc import Awaitable, Callable
from functools import partial

from turnback.engine.operations.flow import Option
from turnback.engine.operations.redo import plan_latest_redo
from turnback.engine.review.rejecting import plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.engine.review.threads import Thread
from turnback.storage.errors import Refusal
from turnback.storage.notices import texts
from turnback.storage.text.picked_lines import NEW
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.plan import NO_CHOICE
from turnback.tui.browser.actions.checking_commits import Checking
from turnback.tui.browser.actions.commenting import Commenting
from turnback.tui.browser.actions.committing import Committing
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.actions.rewriting import Rewrites
from turnback.tui.browser.actions.sending_comments import (
    choose_recipients,
    deliver_to_open,
    offer_prompts,
)
from turnback.tui.browser.context import Context
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Menu, Reading
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import Place, Pointed
from turnback.tui.terminal import edit_file


async def review(context: Context) -> None:
    """Opens the review of the selected session's directory, or of the selected project."""
    branch = context.selection.branch
    await _open(context, branch.cwd if branch else context.project or os.getcwd())


async def review_and_quit(context: Context, directory: str) -> None:
    """Opens a directory's review, and ends the app with it unless it leads to the main screen."""
    await context.rescan()
    if not await _open(context, directory):
        context.app.call_later(context.app.action_quit)


async def _open(context: Context, directory: str) -> bool:
    """Shows the review until it is left. Returns whether that was to do something elsewhere."""
    if not (os.path.isabs(directory) and os.path.isdir(directory)):
        raise Refusal(f"{directory} is not on this machine, so there is nothing to review.")
    root = await reading(workspace_root, directory)
    place = context.review_places.setdefault(root, Place())
    with context.busy("Reading what is uncommitted"):
        workspace = Workspace(context.catalog.folders.data, root)
        reviewing = _Reviewing(context, await read_review(context.catalog, workspace), place)
    await context.ask(reviewing.screen)
    await context.show_outcome()
    if reviewing.afterwards:
        await reviewing.afterwards()
    return reviewing.afterwards is not None


class _Reviewing:
    """One visit to the review: its screen, and the actions behind the screen's keys."""

    def __init__(self, context: Context, review: Review, place: Place) -> None:
        self.context, self.place, self.root = context, place, review.workspace.root
        self.screen = ReviewScreen(review, place)
        self._committing = Committing(context, self.screen)
        self._rewrites = Rewrites(context, self.screen, self._committing)
        self._commenting = Commenting(context, self.screen)
        self.afterwards: Callable[[], Awaitable[None]] | None = None  # on the main screen
        self.screen.actions = {
            "reject": self._reject_or_delete,
            "comment": self._commenting.write,
            "resolve": self._commenting.resolve,
            "send_comments": self._send,
            "commit": self._committing.commit,
            "split": self._committing.split,
            "check_kept": Checking(context, self.screen).check,
            "its_turn": self._go_to_turn_or_read,
            "open_line": self._open_editor,
            "review_redo": self._redo,
            "review_caveats": self._show_caveats,
            "review_base": self._rewrites.list_commits,
            "review_only": self._narrow,
            "fold": self._rewrites.fold,
            "reword": self._rewrites.reword,
            "drop": self._rewrites.drop,
        }

    @property
    def review(self) -> Review:
        return self.screen.review

    async def _redo(self) -> None:
        workspace = self.review.workspace
        make = partial(plan_latest_redo, self.context.catalog, workspace)
        await operate(self.context, workspace, "Redo", Option("", make), at_once=NO_CHOICE)
        await self.screen.reread()

    async def _reject_or_delete(self) -> None:
        """Rejects the lines under the cursor, or in the list of comments deletes a draft."""
        match self.screen.pointed:
            case Thread() as thread:
                await self._commenting.delete(thread)
            case Pointed() as pointed:
                await self._reject(pointed)

    async def _go_to_turn_or_read(self) -> None:
        """Goes to the turn that wrote the lines under the cursor, or shows the thread there."""
        match self.screen.pointed:
            case Pointed(thread="") as pointed:
                await self._go_to_turn(pointed)
            case Pointed() | Thread() as on_a_thread:
                await self._commenting.read(on_a_thread)

    async def _reject(self, pointed: Pointed) -> None:
        """Undoes the hunks or lines under the cursor, in the file and in their commits."""
        if await self._rewrites.reject(pointed):
            return
        make = partial(plan_reject, self.review, {pointed.file.path: pointed.hunks}, pointed.lines)
        review, title = self.review, f"Reject · {pointed.file.path}"
        done = await operate(
            self.context, review.workspace, title, Option("", make), at_once=NO_CHOICE
        )
        if done and (rest := pointed.rest_of_kept_hunk):
            await writing(review.mark, {pointed.file.path: pointed.hunks}, True, rest)
        await self.screen.reread()
        if done:
            await self.screen.go_on_from(pointed, is_gone=True)

    async def _go_to_turn(self, pointed: Pointed) -> None:
        """Leaves the review for the turn that wrote the lines under the cursor. esc comes back."""
        review, path = self.review, pointed.file.path
        await review.find_writers([path])
        new_lines = [(side, at) for side, at in pointed.span if side == NEW]
        under = [review.writers[path].lines.get(line) for line in new_lines]
        writers = [*filter(None, under), *review.writers_of(path, pointed.hunks[0])]
        if not (owned := next((writer.owned for writer in writers if writer.owned), None)):
            raise Refusal("No session wrote that.")

        async def go() -> None:
            await self.context.go_to(owned.branch.id, owned.turn.number)
            self.context.read()
            self.context.way_back = partial(_open, self.context, self.root)

        self._leave(go)

    async def _open_editor(self) -> None:
        """Opens $EDITOR at the line, or at the comment, that the cursor is on."""
        match self.screen.pointed:
            case Thread() as thread:
                await self._edit(thread.path, thread.spot.line)
            case Pointed() as pointed:
                await self._edit(pointed.file.path, self.screen.diff.line_at_cursor)

    async def _edit(self, path: str, line: int) -> None:
        await edit_file(self.context.app, self.review.workspace.absolute(path), line)
        await self.screen.reread()

    async def _send(self) -> None:
        """Sends the draft comments. Those that need the composer make the review close first."""
        await self.screen.reread()  # so that the prompts have today's lines
        parcels = await choose_recipients(self.context, self.review, self.screen.threads)
        if others := await deliver_to_open(self.context, self.review, parcels):
            self._leave(partial(offer_prompts, self.context, self.review, others))
        elif parcels:
            await self.screen.reread()

    async def _show_caveats(self) -> None:
        title, notices = self.context.last_caveats
        if not notices:
            raise Refusal("The last operation had no caveats.")
        await self._read(title, "\n\n".join(texts(notices)))

    async def _narrow(self) -> None:
        """Asks whether to show everything, only what is unread, or only one session's hunks."""
        review = await self.screen.with_writers()
        writers = (
            w for p, f in review.files.items() for h in f.hunks for w in review.writers_of(p, h)
        )
        titles = {
            writer.id: writer.owned.branch.title for writer in writers if writer.id and writer.owned
        }
        choices = {"": "Everything", "unread": "What is unread", **titles}
        if (chosen := await self.context.ask(Menu("Show", list(choices.values())))) is not None:
            self.place.only = list(choices)[chosen]
            await self.screen.show(review)

    async def _read(self, title: str, text: str) -> None:
        self.screen.key_bar.report("")
        await self.context.ask(Reading(title, lambda width: wrapped(text, width)))

    def _leave(self, afterwards: Callable[[], Awaitable[None]]) -> None:
        """Closes the review, and has `afterwards` run on the main screen."""
        self.afterwards = afterwards
        self.screen.call_later(self.screen.leave)
