"""All that is uncommitted in a project, to read, keep and comment on."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Static

from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.review.series import agents_lines
from turnback.engine.review.threads import Thread, read_threads, resolve_kept
from turnback.storage.errors import Failure, explain
from turnback.storage.text.picked_lines import lines_of
from turnback.storage.threads import reading, writing
from turnback.tui import keys
from turnback.tui.drawing.review import heading, labels_of
from turnback.tui.screens import review_remarks
from turnback.tui.screens.files import FilesScreen
from turnback.tui.screens.filter_line import FilterLine
from turnback.tui.screens.held_keys import HeldKeys
from turnback.tui.screens.note_editor import NoteEditor
from turnback.tui.screens.review_commits import CommitList
from turnback.tui.screens.review_finding import WORDING, Finding
from turnback.tui.screens.review_lists import THREAD_LABELS, ReviewLists
from turnback.tui.screens.review_order import Stop, unread_from, what_is_left
from turnback.tui.screens.review_place import (
    CONTEXTS,
    Place,
    Pointed,
    diff_in_view,
    hunks_in_view,
    prepare_view,
)
from turnback.tui.screens.toast_placing import place_toasts
from turnback.tui.widgets.diff_view import Subject
from turnback.tui.widgets.rows import Rows, run_later

_LOOKS_EVERY = 2.0  # seconds
_DECIDING = ("keep", "keep_agents", "reject")
_KEYS_WAIT_FOR = ("reject", "comment")  # during any other action they are dropped
_ON_A_FILE = ("keep", "keep_agents", "reject", "pick_lines", "comment", "its_turn", "open_line")


Act = Callable[[str, Pointed | Thread | None], Awaitable[None]]


class ReviewScreen(FilesScreen[None]):
    BINDINGS = keys.bindings(keys.REVIEW, keys.COMMITS)

    def __init__(self, review: Review, place: Place, act: Act) -> None:
        """`act` does what a key asks for, where that is more than moving or marking."""
        super().__init__("Review", *keys.REVIEW, *keys.COMMITS)
        self.review, self.place, self._act = review, place, act
        self.threads: list[Thread] = []
        self._unfolded: set[str] = set()
        self._doing = ""  # the action that is running
        self.held_keys = HeldKeys(self, self._file_moved, for_text=(NoteEditor, FilterLine))
        self._finding = Finding(self.diff, place, self._open_file)
        self._heading = Static(classes="heading")
        self.commits = CommitList(review, place)
        self.lists = ReviewLists(self.files, self.commits)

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
        elif first := next(unread_from(self.review, self.place, Stop()), None):
            await self._go_to(first)
        self.set_interval(_LOOKS_EVERY, self._look_again)
        self.screen_layout_refresh_signal.subscribe(self, lambda _: place_toasts(self))

    def on_screen_suspend(self) -> None:
        self.held_keys.release()

    def on_screen_resume(self) -> None:
        if self._doing in _KEYS_WAIT_FOR:
            self.held_keys.hold()
        else:
            self.held_keys.release()

    def on_rows_moved(self) -> None:
        place_toasts(self)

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
        return labels | ({"other_list": "diff"} if self.focused is not self.diff else {})

    async def reread(self) -> None:
        await self.show(await self.commits.read_again(self.review))

    async def choose(self, row: str) -> None:
        """Shows what is uncommitted, one commit or all as one, from its start."""
        self.workers.cancel_group(self, "look")
        self.place.reading, self.place.path = row, ""
        review = await self.commits.read_chosen(self.review)
        self.diff.show_summary("")
        await self.show(review)

    async def with_writers(self) -> Review:
        """The review, once it is known who wrote each of its lines."""
        self.key_bar.report("reading who wrote it… · esc cancels")
        await (review := self.review).find_writers()
        self.key_bar.report("")
        return review

    async def show(self, review: Review) -> None:
        """The cursor stays on its file and its row."""
        self.threads = await read_threads(review)
        await reading(prepare_view, review, self.place)
        await self._finding.look_for(self._finding.text, review)
        self.review = review
        self._list()
        await self._load_diff()
        run_later(self, self._name_writers, "writers")

    async def action_keep(self) -> None:
        """It is done before the next key is read, so that each press is for the next hunk."""
        await self._file_moved()
        if self._doing or not isinstance(pointed := self._pointed(), Pointed):
            return
        file, names, lines = pointed.file, pointed.hunks, pointed.lines
        if lines and names[0] not in file.unread:  # these are no longer kept, and the others stay
            lines = pointed.rest_of_kept_hunk
        keeps = bool(lines) or not set(file.unread).isdisjoint(names)
        mark = partial(self.review.mark, {file.path: names}, keeps or None, lines)
        if await self._mark(mark, {file.path: names} if keeps else {}) and keeps and not lines:
            await self.go_on_from(pointed)

    async def action_keep_agents(self) -> None:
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
            self.warn(f"That is for whole hunks. {keys.first_of('keep')} keeps selected lines.")
        elif not (lines := await reading(agents_lines, review, path, pointed.hunks)):
            self.warn("No line here is surely a session's and can be parted from yours.")
            self.held_keys.drop()
        elif await self._mark(partial(review.keep_exactly, path, lines), {path: list(lines)}):
            await self.go_on_from(pointed)

    async def _mark(self, write: Callable[[], None], kept: Mapping[str, list[str]]) -> bool:
        """Changes the marks and shows them. `kept` are the hunks that gain. False if it failed."""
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
        """After a decision on whole hunks, to the next unread one. At the end it stays."""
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

    async def action_first_unread(self) -> None:
        if first := next(unread_from(self.review, self.place, Stop()), None):
            await self._go_to(first)
        else:
            self.warn(what_is_left(self.review, self.place))

    async def action_more_context(self) -> None:
        self.place.context = next((n for n in CONTEXTS if n > self.place.context), CONTEXTS[-1])
        await self._change_view()

    async def action_less_context(self) -> None:
        self.place.context = max(
            (n for n in CONTEXTS if n < self.place.context), default=CONTEXTS[0]
        )
        await self._change_view()

    async def action_white_space(self) -> None:
        self.place.ignores_white_space = not self.place.ignores_white_space
        await self._change_view()

    async def _change_view(self) -> None:
        """The cursor stays on its line, or else goes to the start of its hunk."""
        await self._file_moved()
        path, hunk = self.place.path, self.diff.hunk
        self.diff.selected_from = None
        lines, _ = self.diff.lines_at_cursor
        await self.show(self.review)
        if self.place.path == path and (rows := self.diff.rows_with(lines)):
            self.diff.centre_on(rows[0])
        elif hunk:
            self.diff.go_to_id(hunk.id)

    async def action_review_find(self) -> None:
        await self._file_moved()
        path, row = self.place.path, self.diff.cursor

        async def typed(text: str) -> None:
            await self._finding.look_for(text, self.review)
            await self._go_to(Stop(path))
            self.diff.move_to(row)
            await self._finding.step(1, may_stay=True)

        def step(rows: int) -> None:
            run_later(self, partial(self._finding.step, 1 if rows > 0 else -1), "find")

        self.set_focus(self.diff)
        self.app.clear_notifications()
        await self.app.push_screen(FilterLine("", step, typed, WORDING))

    async def action_review_next_match(self) -> None:
        await self._go_to_match(1)

    async def action_review_previous_match(self) -> None:
        await self._go_to_match(-1)

    async def _go_to_match(self, by: int) -> None:
        await self._file_moved()
        await self._finding.look_for(self._finding.text, self.review)  # marks change what shows
        await self._finding.step(by)

    async def action_older_commit(self) -> None:
        self.commits.step(1)
        await self._commit_moved()

    async def action_newer_commit(self) -> None:
        self.commits.step(-1)
        await self._commit_moved()

    def action_pick_lines(self) -> None:
        self.set_focus(self.diff)
        self.diff.toggle_selection()

    def action_other_list(self) -> None:
        self.focus_next()

    def action_list_before(self) -> None:
        self.focus_previous()

    def action_close(self) -> None:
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
        self.place.row = self.diff.cursor
        self.dismiss(None)

    async def action_do(self, name: str) -> None:
        await self._file_moved()  # a key may come before the message that the cursor has moved
        file = self.file
        if name == "its_turn" and file and self._is_folded(file):
            self._unfolded.add(file.path)
            await self._load_diff()
        elif name == "its_turn" and self.focused in (self.files, self.commits):
            self.set_focus(self.diff)
        elif (
            name != "comment"
            and self.diff.selected_from is not None
            and not self.diff.lines_at_cursor[1]
        ):
            self.warn("Select a line that was added or removed.")
        elif not self._doing:
            self._doing = name
            if name in _KEYS_WAIT_FOR:
                self.held_keys.hold()
            else:
                self.held_keys.drop()
            self.workers.cancel_group(self, "look")
            run_later(self, partial(self._perform, name, self._pointed()), "act")

    async def _perform(self, name: str, pointed: Pointed | Thread | None) -> None:
        try:
            await self._act(name, pointed)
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
        """Nothing until it is on screen, so that a key never acts on what nobody has seen."""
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

    def _hunks_in_view(self, file: ReviewedFile) -> list[str]:
        return hunks_in_view(self.review, file, self.place)

    def _is_folded(self, file: ReviewedFile) -> bool:
        return file.is_generated and file.path not in self._unfolded

    def _list(self) -> None:
        self.commits.show(self.review)
        self.lists.show_files(self.review, self.place, self.threads)
        if not self.threads and self.focused is self.lists.comments:
            self.set_focus(self.diff)
        self.lists.show_comments(self.review, self.threads)
        remarks = [*review_remarks.on_the_view(self.review, self.place), self._finding.summary]
        self._heading.update(heading(self.review, self.place.only, [*filter(None, remarks)]))
        self.refresh_bindings()

    async def _load_diff(self) -> None:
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
        if self._doing or self.commits.at_cursor == self.place.reading:
            return
        try:
            await self.choose(self.commits.at_cursor)
        except (Failure, OSError) as error:
            self.warn(explain(error))

    @on(Rows.Moved, "#files")
    async def _file_moved(self) -> None:
        await self._commit_moved()
        if self.file and self.file.path != self.place.path:
            await self._load_diff()

    async def _go_to(self, stop: Stop) -> None:
        self.place.path = stop.path
        self._list()
        await self._load_diff()
        self.diff.go_to_id(stop.hunk)

    async def _open_file(self, path: str) -> None:
        """Also if it is generated."""
        self._unfolded.add(path)
        await self._go_to(Stop(path))

    async def _name_writers(self) -> None:
        """The file on screen comes first."""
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
        is_looking = any(w.group == "look" and not w.is_finished for w in self.workers)
        if self.is_active and not (
            self._doing or is_looking or self.diff.selected_from is not None
        ):
            run_later(self, self._follow_disk, "look")

    async def _follow_disk(self) -> None:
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
