"""All that an action may know of the main screen, and ask of it."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from textual.app import App
from textual.screen import Screen

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.active_runs import ActiveRun, ActiveRuns
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.jobs import Job, Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.panes.transcript import Transcript
from turnback.tui.browser.selection import Selection
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.keys import Key

if TYPE_CHECKING:
    from turnback.engine.sessions.needs import Need
    from turnback.storage.notices import Notice
    from turnback.tui.browser.conversation.prompt_area import PromptArea
    from turnback.tui.screens.review_place import Place

T = TypeVar("T")


class Context:
    def __init__(
        self,
        catalog: Catalog,
        clock: Callable[[], float],
        runs: ActiveRuns,
        jobs: Jobs,
        panes: Panes,
        sync: CatalogSync,
        loader: SelectionLoader,
    ) -> None:
        self.catalog, self.clock, self.runs = catalog, clock, runs
        self.say, self.busy, self.now_doing = jobs.say, jobs.busy, jobs.now_doing
        self.enqueue, self.background = jobs.enqueue, jobs.background
        self.transcript: Transcript = panes.transcript
        self.changes = loader.changes
        self._jobs, self._panes, self._sync, self._loader = jobs, panes, sync, loader
        self.opened_hit: tuple[str, list[re.Pattern[str]]] | None = None  # its branch and words
        self.review_places: dict[str, Place] = {}  # by workspace
        self.way_back: Job | None = None  # to the screen that led to the transcript
        # The last operation's title, and its caveats.
        self.last_caveats: tuple[str, Sequence[Notice]] = ("", ())
        self._prompt_area: PromptArea | None = None

    @property
    def app(self) -> App[object]:
        return self._panes.app

    @property
    def is_open(self) -> bool:
        """Whether the app is still running, and has not begun to close."""
        return self.app.is_running and self._panes.is_running

    async def ask(self, screen: Screen[T]) -> T:
        """Shows a dialog or a screen, and waits for what it is dismissed with."""
        self.app.clear_notifications()
        return await self.app.push_screen_wait(screen)

    async def ask_at_once(
        self, dialog: Screen[T | None], then: Callable[[T], Awaitable[None]]
    ) -> None:
        """Shows a dialog without waiting for it, and queues `then` for its answer, if one comes.

        An instant action asks this way, so that what is typed right after its key is not lost.
        """

        def queue(answer: T | None) -> None:
            if answer is not None:
                self.enqueue(partial(then, answer), "answer")

        self.app.clear_notifications()
        await self.app.push_screen(dialog, queue)

    # What is selected

    @property
    def selection(self) -> Selection:
        return self._panes.selection

    @property
    def selected_at(self) -> float:
        """When the selection last moved."""
        return self._panes.selected_at

    @property
    def branch(self) -> Branch:
        """The selected branch, which an action may count on if its key `needs` one."""
        branch = self.selection.branch
        assert branch
        return self.catalog.branches.get(branch.id, branch)

    @property
    def turn_number(self) -> int:
        """The selected turn's number, or while that turn is not in the file yet, the one before."""
        return min(self.selection.turn, self.branch.turns)

    @property
    def project(self) -> str | None:
        """The directory where the selected branch's family began, or else the selected project."""
        branch = self.selection.branch
        return self.catalog.directory(branch) if branch else self._panes.sessions.project

    @property
    def is_on_hit(self) -> bool:
        """Whether the person is still reading where a search led."""
        branch, panes = self.selection.branch, self._panes
        is_there = branch and self.opened_hit == (branch.id, panes.transcript.patterns)
        return bool(is_there) and panes.current is panes.transcript

    @property
    def needs(self) -> "Sequence[Need]":
        return self._panes.needs.needs

    def visit_next_need(self) -> "Need | None":
        return self._panes.needs.visit_next()

    @property
    def marked(self) -> str | None:
        return self._panes.sessions.marked

    @property
    def points_at_earlier_changes(self) -> bool:
        """Whether the person is looking at a turn that undoing the latest one would pass over."""
        panes = self._panes
        return panes.current is not panes.sessions and panes.turns.undo_would_pass_over

    @property
    def is_in_sessions(self) -> bool:
        return self._panes.current is self._panes.sessions

    @property
    def is_on_call(self) -> bool:
        """Whether the transcript has the focus, and its cursor is on a tool call."""
        return self._panes.current is self.transcript and self.transcript.is_on_call

    @property
    def caveats(self) -> "tuple[str, Sequence[Notice]]":
        """A heading for the changes that are listed in Changes, and their caveats."""
        changes = self._panes.changes
        return changes.scope.name if changes.scope else "", changes.notices

    @property
    def file_at_hand(self) -> str | None:
        """The path under the cursor, while Changes or its diff has the focus."""
        file = self._panes.changes.file
        return file.path if file and self._panes.in_changes else None

    @property
    def line_at_hand(self) -> int:
        return self._panes.diff.line_at_cursor if self._panes.in_changes else 0

    @property
    def run_at_hand(self) -> ActiveRun | None:
        """The run whose request has the focus, else the selected branch's."""
        if self.runs.waiting and not self._panes.has_focus_within:
            return self.runs.waiting[0].run
        branch = self.selection.branch
        return self.runs.by_branch.get(branch.id) if branch else None

    # Changing what is shown

    def mark(self, branch_id: str | None) -> None:
        self._panes.sessions.mark(branch_id)

    def show_verdicts(self, branch_id: str, marks: dict[int, str]) -> None:
        self._panes.turns.show_verdicts(branch_id, marks)

    async def go_to(self, branch_id: str, turn: int | None = None, *, at_end: bool = False) -> None:
        """Selects a session and a turn. With `at_end`, the transcript opens on the turn's end."""
        self.way_back = None
        self._panes.transcript.open_next_page(at_end=at_end)
        await self._sync.go_to(branch_id, turn)

    async def note_read(self, branches: list[Branch]) -> None:
        await self._sync.attention.note_read(branches)

    def read(self) -> None:
        """Gives the transcript the focus."""
        self._panes.focus_pane(self._panes.transcript)

    async def rescan(self) -> None:
        """Catches up with what other programs have written."""
        await self._sync.rescan()

    async def show_outcome(self) -> None:
        """Brings every pane up to date. Call it after the engine changed sessions or files."""
        await self._sync.show_catalog()
        self._loader.load_branch()
        await (await self._sync.chores()).show_badges()

    async def check_recording(self) -> None:
        await (await self._sync.chores()).check_recording()

    async def archive_in_background(self) -> None:
        (await self._sync.chores()).archive_in_background()

    @property
    def composer_keys(self) -> list[Key]:
        return self._prompt_area.keys_for_bar() if self._prompt_area else []

    async def prompt_area(self) -> "PromptArea":
        """The composer and the panel of requests, which are mounted on first use."""
        if self._prompt_area is None:
            # Late: Textual's text editor is slow to import and to mount.
            from turnback.tui.browser.conversation.prompt_area import PromptArea

            self._prompt_area = PromptArea(self.catalog, self.runs, self._jobs, self._panes)
            await self._panes.screen.mount(self._prompt_area)
        return self._prompt_area
