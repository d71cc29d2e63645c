"""Where the panes go, which one has the focus, and what their cursors select together."""

import time
from collections.abc import Callable
from pathlib import Path

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Static

from turnback.tui.browser.panes.changes import ChangeList
from turnback.tui.browser.panes.diff import DiffPane
from turnback.tui.browser.panes.needs import NeedsStrip
from turnback.tui.browser.panes.sessions import SessionTree
from turnback.tui.browser.panes.timeline import TimelineList
from turnback.tui.browser.panes.transcript import Transcript
from turnback.tui.browser.panes.turns import TurnList
from turnback.tui.browser.panes.welcome import welcome
from turnback.tui.browser.selection import Selection
from turnback.tui.drawing.lines import plain
from turnback.tui.keys import way_to
from turnback.tui.widgets.rows import Rows

# Terminal widths: below these the wide pane, while it has the focus, and then the lists, go alone.
_WIDE_PANE_ALONE_BELOW, _LISTS_ALONE_BELOW = 100, 60


class Panes(Horizontal):
    """Three lists share a column, and the wide pane shows what their cursors are on."""

    class BranchSelected(Message):
        pass

    class TurnSelected(Message):
        pass

    class EntrySelected(Message):
        """The timeline's cursor moved."""

    class FileSelected(Message):
        """Changes got the focus, or its cursor moved."""

        def __init__(self, *, at_last_hunk: bool = False) -> None:
            super().__init__()
            self.at_last_hunk = at_last_hunk

    def __init__(self, clock: Callable[[], float], looked_in: Path) -> None:
        super().__init__()
        self.sessions, self.turns, self.changes = SessionTree(clock), TurnList(clock), ChangeList()
        self.timeline = TimelineList(clock)
        self.timeline.display = False
        self.transcript = Transcript(self._turn_reached)
        self.diff = DiffPane()
        self.diff.display = False
        self._column = Vertical(self.sessions, self.turns, self.timeline, self.changes, id="lists")
        self._welcome = welcome(looked_in)
        # The screen puts these two above and below the panes.
        self.needs, self.recording = NeedsStrip(clock), Static(id="recording")
        self.recording_problem = ""
        self.current: Rows = self.sessions  # has the focus, or gets it back from the composer
        self._grown: Rows = self.sessions  # the list that had the focus last
        self.selected_at = time.time()  # when the person last chose a session or a turn
        self.is_zoomed = self.shows_welcome = False
        self.sessions.add_class("-grown")

    def compose(self) -> ComposeResult:
        yield self._column
        yield self.transcript
        yield self.diff
        yield self._welcome

    @property
    def selection(self) -> Selection:
        """What the cursors select. It is right even for a key that outruns the loading."""
        branch, shown = self.sessions.branch, self.turns.branch
        if branch is None:
            return self._in_timeline(self.sessions.project or "")
        is_loaded = shown is not None and shown.id == branch.id
        return Selection(branch, self.turns.number if is_loaded else branch.turns)

    def _in_timeline(self, project: str) -> Selection:
        """The selection while the cursor in Sessions is on a project's own row."""
        entry = self.timeline.entry if self.timeline.project == project else None
        if entry and entry.kind == "turn":
            return Selection(entry.owned.branch, entry.owned.turn.number, project, entry)
        return Selection(timeline_of=project, entry=entry)

    @property
    def turn_list(self) -> Rows:
        """The list in the middle: a session's turns, or a project's timeline."""
        is_on_project = self.sessions.branch is None and self.sessions.project
        return self.timeline if is_on_project else self.turns

    @property
    def _lists(self) -> tuple[Rows, ...]:
        return self.sessions, self.turn_list, self.changes

    def show_turn_list(self) -> None:
        """Swaps Turns and the timeline if the cursor in Sessions entered or left a project row."""
        hidden = self.turns if self.turn_list is self.timeline else self.timeline
        if self._grown is hidden:
            hidden.remove_class("-grown")
            self._grown = self.turn_list.add_class("-grown")
        if self.current is hidden:
            self.current = self.turn_list
        has_lost_focus = hidden.has_focus
        if hidden.display:
            self._arrange()
        if has_lost_focus:
            self.focus_pane()

    def _turn_reached(self, number: int) -> None:
        """Selects the turn that the transcript has been scrolled into."""
        self.turns.move_to(number - 1)
        if self.turn_list is self.timeline and self.turns.turn:
            self.timeline.go_to_turn(self.turns.turn.key)

    @property
    def in_changes(self) -> bool:
        return self.current in (self.changes, self.diff)

    @property
    def _wide(self) -> Rows:
        """The pane beside the lists."""
        return self.diff if self.in_changes else self.transcript

    def focus_pane(self, pane: Rows | None = None) -> None:
        self._make_current(pane or self.current)
        self.screen.set_focus(self.current)

    def step_focus(self, step: int) -> None:
        """Moves the focus to the next or previous pane. From a request, it returns to the last."""
        self.show_turn_list()
        has_diff = self.current is self.diff or (self.in_changes and self.changes.file)
        order = (*self._lists, *([self.diff] if has_diff else []), self.transcript)
        index = order.index(self.current) + (step if self.has_focus_within else 0)
        self.focus_pane(order[index % len(order)])

    def toggle_zoom(self) -> None:
        self.is_zoomed = not self.is_zoomed
        self._arrange()

    def set_welcome(self, shows_welcome: bool) -> None:
        """While there are no sessions, a welcome takes the place of all the panes."""
        if shows_welcome != self.shows_welcome:
            self.shows_welcome = shows_welcome
            self._arrange()
            if not shows_welcome and self.screen.focused is None:
                self.focus_pane()
            self.refresh_bindings()

    def show_recording(self, problem: str) -> None:
        """Shows under the panes why plain claude is not recorded, or hides that line."""
        if problem != self.recording_problem:
            self.recording_problem = problem
            key = (f"Press {way_to('record')} to record.", "bold")
            self.recording.update(Text.assemble(plain(f"{problem} "), key))
            self.recording.set_class(bool(problem), "-off")

    def _make_current(self, pane: Rows) -> None:
        """Notes which pane has the focus, grows it if it is a list, and arranges the others."""
        was_in_changes, self.current = self.in_changes, pane
        if self.in_changes and not was_in_changes:
            self.post_message(self.FileSelected())
        if pane in self._lists and pane is not self._grown:
            self._grown.remove_class("-grown")
            self._grown = pane.add_class("-grown")
        self._arrange()

    def _arrange(self) -> None:
        """Shows and hides the panes, to suit the focus, the zoom and the terminal's width."""
        in_lists = self.current in self._lists
        too_narrow = _LISTS_ALONE_BELOW if in_lists else _WIDE_PANE_ALONE_BELOW
        is_alone = self.is_zoomed or self.app.size.width < too_narrow
        self._arrange_lists(is_alone=is_alone)
        self._column.display = not self.shows_welcome and (in_lists or not is_alone)
        shows_wide = not self.shows_welcome and not (in_lists and is_alone)
        for wide in (self.transcript, self.diff):
            wide.display = shows_wide and wide is self._wide
        self._welcome.display = self.shows_welcome

    def _arrange_lists(self, *, is_alone: bool) -> None:
        """Shows the column's three lists, or when zoomed only the one with the focus."""
        self._column.set_class(is_alone, "-alone").set_class(self.is_zoomed, "-zoomed")
        for pane in (self.sessions, self.turns, self.timeline, self.changes):
            pane.display = pane is self.current or (pane in self._lists and not self.is_zoomed)

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Rows) and event.widget.has_focus:  # as after a click
            self._make_current(event.widget)

    @on(Rows.Moved, "SessionTree")
    def _branch_moved(self) -> None:
        self.selected_at = time.time()
        self.post_message(self.BranchSelected())

    @on(Rows.Moved, "TurnList")
    def _turn_moved(self) -> None:
        self.selected_at = time.time()
        self.post_message(self.TurnSelected())

    @on(Rows.Moved, "TimelineList")
    def _entry_moved(self) -> None:
        self.selected_at = time.time()
        self.post_message(self.EntrySelected())

    @on(Rows.Moved, "ChangeList")
    def _file_moved(self) -> None:
        self.post_message(self.FileSelected())

    @on(Rows.Chosen)
    def _go_deeper(self, event: Rows.Chosen) -> None:
        """Handles enter in a list, by moving the focus to what its row leads to."""
        if event.rows is self.sessions:
            self.focus_pane(self.turns)
        elif event.rows is self.timeline and not self.selection.branch:
            self.focus_pane(self.changes)  # there is no conversation to read
        else:
            self.focus_pane(self._wide)

    def on_diff_pane_past_edge(self, event: DiffPane.PastEdge) -> None:
        """Goes on to the next or previous file when the diff has no more hunks that way."""
        if 0 <= self.changes.cursor + event.step < len(self.changes.files):
            with self.changes.prevent(Rows.Moved):
                self.changes.step(event.step)
            self.post_message(self.FileSelected(at_last_hunk=event.step < 0))
