"""What the review's keys do with comments: write, answer, read, delete, resolve and reopen."""

from functools import partial

from msgspec.structs import replace

from turnback.engine.review.comment_prompts import place_of
from turnback.engine.review.comments import new_comment, next_message, save_comment
from turnback.engine.review.threads import Thread, set_resolved
from turnback.storage.errors import Refusal
from turnback.storage.strings import one_line
from turnback.storage.text.picked_lines import NEW, OLD
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.review_notes import Comment
from turnback.tui import keys
from turnback.tui.browser.context import Context
from turnback.tui.drawing.threads import thread_title, whole_thread
from turnback.tui.screens.dialogs import Reading
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.screens.review import ReviewScreen
from turnback.tui.screens.review_place import Pointed
from turnback.tui.themes import palette_of

_MOST_RECALLED = 400  # characters of a reply, above the answer to it


class Commenting:
    def __init__(self, context: Context, screen: ReviewScreen) -> None:
        self.context, self.screen = context, screen

    async def write(self) -> None:
        """Writes in the thread under the cursor, or begins a comment on the lines there."""
        match self.screen.pointed:
            case Thread() as thread:
                await self._write_in(thread)
            case Pointed() as pointed:
                find = self._thread_on_row if pointed.thread else self._thread_around
                if found := find(pointed):
                    await self._write_in(found)
                else:
                    await self._begin(pointed)

    async def resolve(self) -> None:
        """Resolves the thread under the cursor, or reopens it if it is resolved."""
        if (pointed := self.screen.pointed) is None:
            return
        thread = self._require_thread(pointed)
        review, is_resolved = self.screen.review, thread.state != "resolved"
        await writing(partial(set_resolved, review, [thread.id], is_resolved=is_resolved))
        await self.screen.show(review)

    async def read(self, pointed: Pointed | Thread) -> None:
        """Shows the whole of the thread under the cursor."""
        thread = self._require_thread(pointed)
        draw = partial(whole_thread, thread, palette_of(self.context.app))
        await self.context.ask(Reading(thread_title(thread), draw))

    def _require_thread(self, pointed: Pointed | Thread) -> Thread:
        """The thread whose row the cursor is on, or the only open one on the lines pointed at."""
        if isinstance(pointed, Thread):
            return pointed
        thread = self._thread_on_row(pointed) if pointed.thread else self._only_thread_on(pointed)
        if thread is None:
            raise Refusal("Move to a comment first, in the diff or in the list of comments.")
        return thread

    def _thread_on_row(self, pointed: Pointed) -> Thread | None:
        """The thread that is drawn on the cursor's row of the diff."""
        in_file = (thread for thread in self.screen.threads if thread.path == pointed.file.path)
        return next((thread for thread in in_file if thread.id == pointed.thread), None)

    def _thread_around(self, pointed: Pointed) -> Thread | None:
        """The first open thread whose lines include all the lines pointed at."""
        line, end = _lines_of(pointed)
        threads = self._open_threads(pointed.file.path)
        return next(
            (one for one in threads if one.shown.line <= line <= end <= one.shown.end), None
        )

    def _only_thread_on(self, pointed: Pointed) -> Thread | None:
        """The open thread on any of the lines pointed at. None if there are several, or none."""
        line, end = _lines_of(pointed)
        threads = self._open_threads(pointed.file.path)
        touched = [one for one in threads if one.shown.line <= end and line <= one.shown.end]
        return touched[0] if len(touched) == 1 else None

    def _open_threads(self, path: str) -> list[Thread]:
        return [one for one in self.screen.threads if one.path == path and one.state != "resolved"]

    async def _begin(self, pointed: Pointed) -> None:
        """Writes a new comment. Its lines' authors are looked up last, so no typing is lost."""
        path, (line, end) = pointed.file.path, _lines_of(pointed)
        review = self.screen.review
        if text := await self.context.ask(
            NoteEditor("", f"Comment on {place_of(path, line, end)}")
        ):
            commit = review.commit.name if review.commit else None
            comment = await new_comment(
                review, path, line, end, _removed_in(pointed), commit=commit
            )
            await self._save(comment, text)

    async def _write_in(self, thread: Thread) -> None:
        """Edits a thread's draft, or writes an answer to its last reply."""
        comment = await reading(next_message, self.screen.review, thread)
        title = f"{'Answer' if comment.previous else 'Comment'} on {thread.place}"
        answers = comment.previous.answers[-1:] if comment.previous else ()
        told = [f"↳ {one_line(one.reply, _MOST_RECALLED)}" for one in answers if one.reply]
        told += ["Clear the text to delete the comment."] if comment.text else []
        text = await self.context.ask(NoteEditor(comment.text, title, told))
        if text is not None and text != comment.text:
            await self._save(comment, text)

    async def delete(self, thread: Thread) -> None:
        """Deletes a draft comment. One that was sent can only be resolved."""
        if thread.state != "draft":
            key = keys.first_of("resolve")
            raise Refusal(f"Only a draft can be deleted. {key} resolves a thread, or reopens it.")
        await self._save(thread.comment, "")

    async def _save(self, comment: Comment, text: str) -> None:
        """Saves a comment with this text, or deletes it if the text is empty."""
        await writing(save_comment, self.screen.review, replace(comment, text=text))
        await self.screen.show(self.screen.review)
        if not text:
            self.context.say("Deleted this comment:", comment.text)


def _removed_in(pointed: Pointed) -> list[int]:
    """The indexes, in the old text, of the lines pointed at that are on the old side."""
    return sorted(at for side, at in pointed.span if side == OLD)


def _lines_of(pointed: Pointed) -> tuple[int, int]:
    """The first and last line that a comment here is about, counted from 1 in the new text.

    Removed lines count as the line in their place. (0, 0) stands for the whole file.
    """
    shown, removed = pointed.file.shown, _removed_in(pointed)
    if numbers := [at + 1 for side, at in pointed.span if side == NEW]:
        return min(numbers), max(numbers)
    if not (removed and shown.new):
        return 0, 0
    hunk = next(hunk for hunk in shown.hunks if hunk.id in pointed.hunks)
    edit = next(edit for edit in hunk.edits if removed[0] < edit.old_end)
    line = min(edit.new_start + 1, len(shown.new))
    return line, line
