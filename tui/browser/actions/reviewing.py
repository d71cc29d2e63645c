"""What the keys of the review screen do: reject, comment, send, check and commit."""

import os
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from turnback.engine.operations.flow import MakePlan, Option
from turnback.engine.operations.redo import plan_latest_redo
from turnback.engine.review import comments
from turnback.engine.review.rejecting import plan_reject
from turnback.engine.review.review import Review, read_review
from turnback.storage.errors import Refusal
from turnback.storage.git.commits import fork_point
from turnback.storage.notices import texts
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.storage.workspace.plan import NO_CHOICE
from turnback.storage.workspace.review_notes import Comment
from turnback.tui.browser.actions.checking_commits import Checking
from turnback.tui.browser.actions.committing import Committing
from turnback.tui.browser.actions.operating import operate
from turnback.tui.browser.actions.sending_comments import choose_recipients, offer_prompts
from turnback.tui.browser.context import Context
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Menu, Reading
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import Place, Pointed
from turnback.tui.terminal import edit_file


async def review(context: Context) -> None:
    branch = context.selection.branch
    directory = branch.cwd if branch else context.project or os.getcwd()
    if not (os.path.isabs(directory) and os.path.isdir(directory)):
        raise Refusal(f"{directory} is not on this machine, so there is nothing to review.")
    await _open(context, await reading(workspace_root, directory))


async def _open(context: Context, root: str) -> None:
    place = context.review_places.setdefault(root, Place())
    with context.busy("Reading what is uncommitted"):
        workspace = Workspace(context.catalog.folders.data, root)
        reviewing = _Reviewing(
            context, await read_review(context.catalog, workspace, place.since), place
        )
    await context.ask(reviewing.screen)
    await context.show_outcome()
    if reviewing.afterwards:
        await reviewing.afterwards()


class _Reviewing:
    def __init__(self, context: Context, review: Review, place: Place) -> None:
        self.context, self.place, self.root = context, place, review.workspace.root
        self.screen = ReviewScreen(review, place, self._act)
        self._committing = Committing(context, self.screen)
        self.afterwards: Callable[[], Awaitable[None]] | None = None  # on the main screen

    @property
    def review(self) -> Review:
        return self.screen.review

    async def _act(self, name: str, pointed: Pointed | Comment | None) -> None:
        on_a_file = {
            "reject": self._reject,
            "comment": self._comment,
            "its_turn": self._go_to_turn,
            "open_line": self._open_editor,
        }
        others: dict[str, Callable[[], Awaitable[None]]] = {
            "send_comments": self._send,
            "check_kept": Checking(self.context, self.screen).check,
            "commit": self._committing.commit,
            "split": self._committing.split,
            "review_redo": partial(
                self._operate,
                "Redo",
                partial(plan_latest_redo, self.context.catalog, self.review.workspace),
            ),
            "review_caveats": self._show_caveats,
            "review_base": self._widen,
            "review_only": self._narrow,
        }
        if name in others:
            await others[name]()
        elif isinstance(pointed, Comment) and name == "open_line":
            await self._edit(pointed.path, pointed.line)
        elif isinstance(pointed, Comment):
            await (self._save(pointed, "") if name == "reject" else self._edit_comment(pointed))
        elif pointed:
            await on_a_file[name](pointed)

    async def _operate(self, title: str, make: MakePlan) -> None:
        await operate(
            self.context, self.review.workspace, title, Option("", make), at_once=NO_CHOICE
        )
        await self.screen.reread()

    async def _reject(self, pointed: Pointed) -> None:
        make = partial(plan_reject, self.review, {pointed.file.path: pointed.hunks}, pointed.lines)
        await self._operate(f"Reject · {pointed.file.path}", make)

    async def _comment(self, pointed: Pointed) -> None:
        """The editor opens before the lines' authors are looked up, so that no typing is lost."""
        file, numbers = pointed.file, sorted(at + 1 for side, at in pointed.span if side)
        removed = sorted(at for side, at in pointed.span if not side)
        if removed and not numbers and file.shown.new:
            hunk = next(hunk for hunk in file.shown.hunks if hunk.id in pointed.hunks)
            edit = next(edit for edit in hunk.edits if removed[0] < edit.old_end)
            numbers = [min(edit.new_start + 1, len(file.shown.new))]
        line, end = (numbers[0], numbers[-1]) if numbers else (0, 0)
        there = (c for c in self.screen.comments if c.path == file.path and not c.outdated)
        if found := next((c for c in there if c.line <= line <= end <= c.end), None):
            await self._edit_comment(found)
        elif text := await self._ask_for_text(Comment(file.path, line, end, "")):
            await self._save(
                await comments.new_comment(self.review, file.path, line, end, removed), text
            )

    async def _edit_comment(self, comment: Comment) -> None:
        if (text := await self._ask_for_text(comment)) is not None:
            await self._save(comment, text)

    async def _ask_for_text(self, comment: Comment) -> str | None:
        title, told = f"Comment on {comments.place_of(comment)}", ["Empty it to delete it."]
        return await self.context.ask(NoteEditor(comment.text, title, told * bool(comment.text)))

    async def _save(self, comment: Comment, text: str) -> None:
        await writing(comments.save_comment, self.review, replace(comment, text=text))
        await self.screen.show(self.review)
        if not text:
            self.context.say("Deleted this comment:", comment.text)

    async def _go_to_turn(self, pointed: Pointed) -> None:
        review, path = self.review, pointed.file.path
        await review.find_writers([path])
        under = [review.writers[path].lines.get(line) for line in pointed.span if line[0]]
        writers = [*filter(None, under), *review.writers_of(path, pointed.hunks[0])]
        if not (owned := next((writer.owned for writer in writers if writer.owned), None)):
            raise Refusal("No session wrote that.")

        async def go() -> None:
            await self.context.go_to(owned.branch.id, owned.turn.number)
            self.context.read()
            self.context.way_back = partial(_open, self.context, self.root)

        self._leave(go)

    async def _open_editor(self, pointed: Pointed) -> None:
        await self._edit(pointed.file.path, self.screen.diff.line_at_cursor)

    async def _edit(self, path: str, line: int) -> None:
        await edit_file(self.context.app, self.review.workspace.absolute(path), line)
        await self.screen.reread()

    async def _send(self) -> None:
        if grouped := await choose_recipients(self.context, self.review, self.screen.comments):
            self._leave(partial(offer_prompts, self.context, self.review, grouped))

    async def _show_caveats(self) -> None:
        title, notices = self.context.last_caveats
        if not notices:
            raise Refusal("The last operation had no caveats.")
        await self._read(title, "\n\n".join(texts(notices)))

    async def _widen(self) -> None:
        since = (
            ""
            if self.place.since
            else await reading(fork_point, self.root)
            if self.review.base
            else ""
        )
        if not (since or self.place.since):
            raise Refusal(
                "This git branch has no commits beyond its upstream or the default branch."
            )
        self.place.since = since
        await self.screen.reread()

    async def _narrow(self) -> None:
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
        self.afterwards = afterwards
        self.screen.call_later(self.screen.leave)
