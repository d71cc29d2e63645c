"""What a review has on screen, kept up to date with the disk."""

import asyncio
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.threads import Thread, read_threads
from turnback.storage.errors import Failure, explain
from turnback.storage.threads import reading
from turnback.tui import keys
from turnback.tui.drawing.review import heading, labels_of
from turnback.tui.screens import review_remarks
from turnback.tui.screens.files import FilesScreen
from turnback.tui.screens.review_commits import CommitList
from turnback.tui.screens.review_finding import Finding
from turnback.tui.screens.review_lists import ReviewLists
from turnback.tui.screens.review_order import Stop, unread_from
from turnback.tui.screens.review_place import (
    Place,
    diff_in_view,
    hunks_in_view,
    prepare_view,
)
from turnback.tui.widgets.diff_view import Subject
from turnback.tui.widgets.rows import Rows, run_later

_LOOKS_EVERY = 2.0  # seconds


class ReviewDisplay(FilesScreen[None]):
    def __init__(self, review: Review, place: Place) -> None:
        super().__init__("Review", *keys.REVIEW, *keys.COMMITS)
        self.review, self.place = review, place
        self.threads: list[Thread] = []
        self.commits = CommitList(review, place)
        self.lists = ReviewLists(self.files, self.commits)
        self._heading = Static(classes="heading")
        self._finding = Finding(self.diff, place, self._open_file)
        self._unfolded: set[str] = set()
        self._loading = asyncio.Lock()
        self._doing = ""  # the action that is running, during which the disk is not followed

    @property
    def file(self) -> ReviewedFile | None:
        paths = self.lists.paths
        return self.review.files[paths[self.files.cursor]] if paths else None

    def compose(self) -> ComposeResult:
        yield self._heading
        with Container(id="plan"):
            yield self.lists
            yield self.diff
        yield self.key_bar

    async def on_mount(self) -> None:
        self.set_focus(self.diff)
        row, path = self.place.row, self.place.path
        await (self.reread() if self.place.since else self.show(self.review))
        if self.file and self.file.path == path:
            self.call_after_refresh(self.diff.move_to, row)
        else:
            await self._go_to_first_unread()
        self.set_interval(_LOOKS_EVERY, self._look_again)
        self.screen_layout_refresh_signal.subscribe(self, lambda _: _place_toasts(self))

    def on_rows_moved(self) -> None:
        _place_toasts(self)

    async def reread(self) -> None:
        """Reads the review again from the disk and from git, and shows it."""
        await self.show(await self.commits.read_again(self.review))

    async def choose(self, row: str) -> None:
        """Shows what is uncommitted, one commit or all as one, at its first unread hunk."""
        self.workers.cancel_group(self, "look")
        self.place.reading, self.place.path = row, ""
        review = await self.commits.read_chosen(self.review)
        self.diff.show_summary("")
        await self.show(review)
        await self._go_to_first_unread()

    async def with_writers(self) -> Review:
        """The review, once it is known who wrote each of its lines."""
        self.key_bar.report("reading who wrote it… · esc cancels")
        await (review := self.review).find_writers()
        self.key_bar.report("")
        return review

    async def show(self, review: Review) -> None:
        """Shows a review with its comments. The cursor stays on its file and its row."""
        self.threads = await read_threads(review)
        await reading(prepare_view, review, self.place)
        await self._finding.look_for(self._finding.text, review)
        self.review = review
        self._list()
        await self._load_diff()
        run_later(self, self._name_writers, "writers")

    def _hunks_in_view(self, file: ReviewedFile) -> list[str]:
        return hunks_in_view(self.review, file, self.place)

    def _is_folded(self, file: ReviewedFile) -> bool:
        return file.is_generated and file.path not in self._unfolded

    def _list(self) -> None:
        """Redraws the lists and the heading."""
        self.commits.show(self.review)
        self.lists.show_files(self.review, self.place, self.threads)
        if not self.threads and self.focused is self.lists.comments:
            self.set_focus(self.diff)
        self.lists.show_comments(self.review, self.threads)
        remarks = [*review_remarks.on_the_view(self.review, self.place), self._finding.summary]
        self._heading.update(heading(self.review, self.place.only, [*filter(None, remarks)]))
        self.refresh_bindings()

    async def _load_diff(self) -> None:
        async with self._loading:  # else a slow load of the last file could cover this one
            await self._load_diff_now()

    async def _load_diff_now(self) -> None:
        """Shows the diff of the file under the cursor. The caller holds the lock for loading."""
        if not (file := self.file):
            self.diff.show_summary("Nothing to review" + " here" * bool(self.review.files) + ".")
            return
        self.place.path, review, threads = file.path, self.review, self.threads
        shown = diff_in_view(review, file, self.place)
        if self._is_folded(file):
            folded = f"A generated file. {keys.first_of('its_turn')} shows it."
            await self.diff.load_subject(Subject(file.path, "", lambda: folded, file.path))
        else:
            labels = labels_of(review, file, shown, threads)
            made = shown, review_remarks.with_hidden_lines(labels, file, self.place)
            await self.diff.load_subject(Subject(file.path, "", lambda: made, file.path))

    @on(Rows.Moved, "#commits")
    async def _commit_moved(self) -> None:
        """Shows the commit under the cursor in their list, if another one is shown."""
        if self._doing or self.commits.at_cursor == self.place.reading:
            return
        try:
            await self.choose(self.commits.at_cursor)
        except (Failure, OSError) as error:
            self.warn(explain(error))

    @on(Rows.Moved, "#files")
    async def _file_moved(self) -> None:
        """Brings the diff in line with the cursors of the lists. Keys call it before they act."""
        await self._commit_moved()
        if self.file and self.file.path != self.place.path:
            await self._load_diff()

    async def _go_to(self, stop: Stop) -> None:
        self.place.path = stop.path
        self._list()
        await self._load_diff()
        self.diff.go_to_id(stop.hunk)

    async def _go_to_first_unread(self) -> bool:
        """Goes to the first hunk that is not kept. Returns False if there is none."""
        if first := next(unread_from(self.review, self.place, Stop()), None):
            await self._go_to(first)
        return first is not None

    async def _open_file(self, path: str) -> None:
        """Goes to a file and shows its diff, even if it is generated."""
        self._unfolded.add(path)
        await self._go_to(Stop(path))

    async def _name_writers(self) -> None:
        """Finds out who wrote each file's lines, beginning with the file on screen."""
        review = self.review
        try:
            while missing := [path for path in review.files if path not in review.writers]:
                path = self.place.path if self.place.path in missing else missing[0]
                await review.find_writers([path])
                if self.place.only:
                    self._list()
                if self.file and (self.place.only or path == self.file.path):
                    await self._load_diff()
        except (Failure, OSError) as error:
            self.warn(explain(error))

    def _look_again(self) -> None:
        """Starts a look at the disk, unless the person is in the middle of something."""
        is_looking = any(w.group == "look" and not w.is_finished for w in self.workers)
        if self.is_active and not (
            self._doing or is_looking or self.diff.selected_from is not None
        ):
            run_later(self, self._follow_disk, "look")

    async def _follow_disk(self) -> None:
        """Reads the review again, and shows it only if something in it has changed."""
        old = self.review
        try:
            new = await self.commits.read_again(old)
            threads = await read_threads(new)
        except (Failure, OSError):  # as in the middle of an agent's git command
            return
        has_changed = (old.found, old.notes, old.as_of) != (new.found, new.notes, new.as_of)
        if (has_changed or threads != self.threads) and self.diff.selected_from is None:
            await self.show(new)
        else:
            self.commits.show(old)


def _place_toasts(screen: Screen[Any]) -> None:
    """Moves notifications to the top while the cursor is in the lower half, and else back."""
    rows = screen.focused
    if not isinstance(rows, Rows):
        return
    cursor = rows.content_region.y + rows.cursor - rows.scroll_offset.y
    for rack in screen.query_children("ToastRack"):
        rack.set_class(cursor >= screen.size.height // 2, "-on-top")
