"""All that is uncommitted in a project, to read, keep and comment on."""

from collections.abc import Callable, Mapping
from functools import partial

from turnback.engine.review.review import Review
from turnback.engine.review.series import agents_lines
from turnback.engine.review.threads import Thread, read_threads, resolve_kept
from turnback.storage.errors import Failure, explain
from turnback.storage.text.picked_lines import lines_of
from turnback.storage.threads import reading, writing
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.screens import review_remarks
from turnback.tui.screens.filter_line import FilterLine
from turnback.tui.screens.held_keys import HeldKeys
from turnback.tui.screens.keyed import Actions
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.screens.review_lists import THREAD_LABELS
from turnback.tui.screens.review_order import Stop, unread_from, what_is_left
from turnback.tui.screens.review_place import (
    Place,
    Pointed,
    prepare_view,
)
from turnback.tui.screens.review_reader import ReviewReader
from turnback.tui.widgets.rows import run_later

_DECIDING = ("keep", "keep_agents", "reject")
_KEYS_WAIT_FOR = ("reject", "comment", "review_base")  # during other actions they are dropped
_ON_A_FILE = ("keep", "keep_agents", "reject", "pick_lines", "comment", "its_turn", "open_line")


class ReviewScreen(ReviewReader):
    """The screen keeps and marks by itself. Whoever opens it fills in `actions` for the rest."""

    def __init__(self, review: Review, place: Place) -> None:
        super().__init__(review, place)
        self.actions: Actions = {}
        self.pointed: Pointed | Thread | None = None  # where the running action's key was pressed
        self.held_keys = HeldKeys(self, self._file_moved, for_text=(NoteEditor, FilterLine))

    def on_screen_suspend(self) -> None:
        self.held_keys.release()

    def on_screen_resume(self) -> None:
        if self._doing in _KEYS_WAIT_FOR:
            self.held_keys.hold()
        else:
            self.held_keys.release()

    def why_not(self, name: str) -> str:
        is_on_comment = name not in ("keep", "keep_agents") and self.focused is self.lists.comments
        if name in _ON_A_FILE and not (self.file or is_on_comment):
            return "There is nothing to review here."
        if reason := self.commits.why_not(name):
            return reason
        if name in ("review_next_match", "review_previous_match") and not self._finding.text:
            return f"{keys.first_of('review_find')} starts a find."
        if name in ("send_comments", "resolve") and not self.threads:
            return f"There are no comments yet. {keys.first_of('comment')} writes one."
        return ""

    def labels(self) -> dict[str, str]:
        labels = {"next_hunk": "", "next_file": ""} | self.commits.labels()
        if self.focused is self.lists.comments:
            return labels | THREAD_LABELS
        if any(thread.state == "answered" for thread in self.threads):
            labels |= {"pick_lines": "", "resolve": "resolve"}
        if self.diff.selected_from is not None:
            hunk, file = self.diff.hunk, self.file
            verb = "keep" if hunk and file and hunk.id in file.unread else "do not keep"
            labels |= dict.fromkeys(
                ("pick_lines", "resolve", "send_comments", "commit", "split", "other_list"), ""
            )
            return labels | {
                "keep": f"{verb} these lines",
                "reject": "reject them",
                "close": "cancel",
            }
        if self._finding.text:
            labels |= {"pick_lines": "", "commit": "", "split": "", "close": "end the find"}
        return labels | ({"other_list": "diff"} if self.focused is self.files else {})

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "keep": self._keep,
            "keep_agents": self._keep_agents_lines,
            "pick_lines": self._toggle_selection,
            **{name: partial(self._start, name) for name in self.actions},
        }

    async def _keep(self) -> None:
        """Keeps the hunk, file or lines under the cursor, or takes that back if they are kept.

        It is done before the next key is read, so that each press is for the next hunk.
        """
        await self._file_moved()
        if self._doing or not isinstance(pointed := self._pointed(), Pointed):
            return
        hunks, lines = {pointed.file.path: pointed.hunks}, pointed.lines
        is_unread = not set(pointed.file.unread).isdisjoint(pointed.hunks)
        if lines and not is_unread:  # these are no longer kept, and the hunk's others stay
            lines = pointed.rest_of_kept_hunk
        if lines:
            await self._mark(partial(self.review.mark, hunks, True, lines), hunks)
        elif not is_unread:
            await self._mark(partial(self.review.mark, hunks, None, lines), {})
        elif await self._mark(partial(self.review.mark, hunks, True, lines), hunks):
            await self.go_on_from(pointed)

    async def _keep_agents_lines(self) -> None:
        """Keeps only those lines under the cursor that a session surely wrote."""
        await self._file_moved()
        if self._doing or not isinstance(pointed := self._pointed(), Pointed):
            return
        review, path = self.review, pointed.file.path
        try:
            await review.find_writers([path])
        except (Failure, OSError) as error:
            self.warn(explain(error))
            return
        if pointed.lines:
            self.warn(
                f"That key works on whole hunks. {keys.first_of('keep')} keeps selected lines."
            )
        elif not (lines := await reading(agents_lines, review, path, pointed.hunks)):
            self.warn("No line here is surely an agent's and separate from yours.")
            self.held_keys.drop()
        elif await self._mark(partial(review.keep_exactly, path, lines), {path: list(lines)}):
            await self.go_on_from(pointed)

    async def _mark(self, write: Callable[[], None], kept: Mapping[str, list[str]]) -> bool:
        """Writes marks, resolves the comments on `kept` hunks, and redraws. False on failure."""
        self.workers.cancel_group(self, "look")
        self.app.clear_notifications()
        try:
            await writing(write)
            if kept and await resolve_kept(self.review, kept):
                self.threads = await read_threads(self.review)
        except (Failure, OSError) as error:
            self.warn(explain(error))
            self.held_keys.drop()
            return False
        self.diff.selected_from = None
        await reading(prepare_view, self.review, self.place)
        self._list()
        await self._load_diff()
        return True

    async def go_on_from(self, pointed: Pointed, *, is_gone: bool = False) -> None:
        """Moves to the next unread hunk after a decision on whole hunks, or says what is left."""
        if pointed.lines:
            return
        positions = [list(pointed.file.hunks).index(name) for name in pointed.hunks]
        start = Stop(pointed.file.path, min(positions) if is_gone else max(positions) + 1)
        told = [review_remarks.on_what_went_along(pointed, self.place)]
        if ahead := next(unread_from(self.review, self.place, start), None):
            await self._go_to(ahead)
        else:
            told.append(what_is_left(self.review, self.place))
            self.held_keys.drop_if_any_is(_DECIDING)  # they were meant for hunks further down
        if any(told):
            self.notify(" ".join(filter(None, told)), markup=False)

    def _toggle_selection(self) -> None:
        self.set_focus(self.diff)
        self.diff.toggle_selection()

    def close(self) -> None:
        """Backs out of one thing: a selection, the running action, a find, or the review."""
        if self.diff.selected_from is not None:
            self.diff.toggle_selection()
        elif self._doing:
            self.workers.cancel_group(self, "act")
        elif self._finding.text:
            self._finding.stop()
            self._list()
        else:
            self.leave()

    def leave(self) -> None:
        """Closes the review, and notes the cursor's row for the next time."""
        self.place.row = self.diff.cursor
        self.dismiss(None)

    async def _start(self, name: str) -> None:
        """Starts one of `actions` on what the cursor is on, unless another one is running."""
        await self._file_moved()  # a key may come before the message that the cursor has moved
        if name == "its_turn" and await self._go_into_diff():
            return
        if name != "comment" and self._selects_no_change:
            self.warn("Select a line that was added or removed.")
        elif not self._doing:
            self._doing, self.pointed = name, self._pointed()
            if name in _KEYS_WAIT_FOR:
                self.held_keys.hold()
            else:
                self.held_keys.drop()
            self.workers.cancel_group(self, "look")
            run_later(self, partial(self._perform, name), "act")

    async def _go_into_diff(self) -> bool:
        """Unfolds a generated file, or moves from a list to the diff. Returns whether it did."""
        if self.file and self._is_folded(self.file):
            self._unfolded.add(self.file.path)
            await self._load_diff()
            return True
        if self.focused in (self.files, self.commits):
            self.set_focus(self.diff)
            return True
        return False

    @property
    def _selects_no_change(self) -> bool:
        """Whether lines are selected, and none of them was added or removed."""
        return self.diff.selected_from is not None and not self.diff.lines_at_cursor.changed

    async def _perform(self, name: str) -> None:
        """Runs an action to its end, tells of a failure, and lets the waiting keys through."""
        try:
            await self.actions[name]()
        except (Failure, OSError) as error:
            self.warn(explain(error))
            self.held_keys.drop()
        finally:
            self._doing, self.diff.selected_from = "", None
            self.held_keys.release()
            self.diff.redraw()
            self.refresh_bindings()
            self.key_bar.report("")

    def _pointed(self) -> Pointed | Thread | None:
        """What the cursor is on. None until that is on screen, so no key acts on the unseen."""
        file, diff = self.file, self.diff
        if self.focused is self.lists.comments and self.threads:
            return self.threads[self.lists.comments.cursor]
        if not file or not diff.subject or diff.subject.key != file.path:
            return None
        if self.focused is self.files or not (hunk := diff.hunk):
            return Pointed(file, self._hunks_in_view(file))
        span, changed = diff.lines_at_cursor
        if diff.selected_from is None:
            return Pointed(
                file,
                [hunk.id],
                span=span or frozenset(lines_of(hunk.edits)),
                thread=diff.note_at_cursor,
            )
        return Pointed(file, [hunk.id], changed, span)
