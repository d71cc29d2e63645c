"""Fills Changes, and the diff beside it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from turnback.engine.files.versions.writer import names_of
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.notices import Kind, Notice, by_urgency
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING, READING
from turnback.tui import keys
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.changes import Listed, RowScope, Scope
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.panes.pages import Page
from turnback.tui.browser.timeline_loader import TimelineLoader
from turnback.tui.drawing.timeline_wording import span_name
from turnback.tui.widgets.diff_view import Subject

if TYPE_CHECKING:
    from turnback.engine.files.diff import FileDiff
    from turnback.engine.files.timeline.entries import Entry
    from turnback.storage.text.picked_lines import Line
    from turnback.tui.browser.changes_reading import BranchReading
    from turnback.tui.browser.timeline_reading import RowsReading, TimelineReading

_PATIENCE = 0.15  # seconds

_BY = {
    "agent": "",
    "unsure": " · changed during a slow command",
    "git": " · brought in by git",
    "unknown": " · changed outside the agent's calls",
}


class Pointed(NamedTuple):
    """What the cursor is on in Changes."""

    turns: Sequence[NumberedTurn]
    file: "FileDiff"
    hunk: str | None  # None for the whole file
    lines: "frozenset[Line]" = frozenset()  # if only some of the hunk's are selected


class ChangesLoader:
    def __init__(
        self, catalog: Catalog, panes: Panes, jobs: Jobs, timeline: TimelineLoader
    ) -> None:
        self._catalog, self._panes, self._jobs = catalog, panes, jobs
        self._timeline = timeline
        self._widened: str | None = None  # the branch or project where it lists more than a row
        self._reading: BranchReading | None = None
        self._listed: History | TimelineReading | None = None  # from which the list was read
        self._diffs: BranchReading | RowsReading | None = None  # of the files in the list
        self._turns: Sequence[NumberedTurn] = ()

    @property
    def wider(self) -> str:
        """What the key that widens would show next."""
        turns = self._panes.turns
        if project := self._panes.selection.timeline_of:
            span = "from the mark" if self._panes.timeline.marked else "from here on"
            return "one row" if self._widened == project else span
        if turns.branch and self._widened == turns.branch.id:
            return "one turn"
        return f"from turn {turns.marked}" if turns.marked else "whole session"

    @property
    def _owner(self) -> str | None:
        """The project whose timeline is shown, else the selected branch."""
        selection = self._panes.selection
        return selection.timeline_of or (selection.branch.id if selection.branch else None)

    @property
    def pointed(self) -> Pointed:
        """The file, hunk or selected lines under the cursor. Reading it ends the selection."""
        file, diff = self._file_on_screen(), self._panes.diff
        hunk = diff.hunk if self._panes.current is diff else None
        if hunk is None:
            return Pointed(self._turns, file, None)
        if diff.selected_from is None:
            return Pointed(self._turns, file, hunk.id)
        if not (lines := diff.lines_at_cursor.changed):
            raise Refusal("Select a line that was added or removed.")
        diff.toggle_selection()
        return Pointed(self._turns, file, hunk.id, lines)

    def _file_on_screen(self) -> "FileDiff":
        """The file under the cursor. It refuses while that loads: no key acts on the unseen."""
        changes, diff = self._panes.changes, self._panes.diff
        if changes.scope != self._scope() or not changes.is_loaded:
            raise Refusal("These changes are still being read.")
        if (file := changes.file) is None:
            raise Refusal("Put the cursor on a file first.")
        shows_file = diff.subject and diff.subject.key == self._key(file)
        if self._panes.current is diff and not shows_file:
            raise Refusal("This diff is still being read.")
        return file

    def toggle_wide(self) -> None:
        """Switches Changes between the selected turn or row, and a span of them."""
        self._widened = None if self._widened == self._owner else self._owner
        if not self._panes.in_changes:
            self._panes.focus_pane(self._panes.changes)
        self.load()

    def toggle_mark(self) -> None:
        """Selects lines in the diff. Elsewhere it marks the selected row as one end of a span."""
        if self._panes.current is self._panes.diff:
            self._panes.diff.toggle_selection()
            return
        in_timeline = bool(self._panes.selection.timeline_of)
        rows = self._panes.timeline if in_timeline else self._panes.turns
        rows.toggle_mark()
        if rows.marked and not self._widened:
            other, widen = "row" if in_timeline else "turn", keys.first_of("widen")
            self._jobs.say(
                f"Go to another {other}, and {widen} shows the changes from here to there."
            )
        self.load()

    def load(self) -> None:
        """Lists the changes of what is selected. Call it when that changed, or was read again."""
        if self._widened != self._owner:
            self._widened = None
        panes, scope = self._panes, self._scope()
        if scope != panes.changes.scope:
            self._listed = None
            panes.changes.await_scope(scope)
        panes.refresh_bindings()
        source = self._timeline.reading if isinstance(scope, RowScope) else panes.turns.history
        if source and scope and self._listed is not source:
            self._jobs.background(partial(self._list, source, scope), "changes", alone=True)
        elif scope is None:
            self._jobs.cancel_group("changes")
            self.show_diff()

    def show_diff(self, *, at_last_hunk: bool = False) -> None:
        """Shows the diff of the file under the cursor in Changes, or why there is none."""
        panes, file = self._panes, self._panes.changes.file
        if not panes.in_changes:
            return
        panes.refresh_bindings()
        if file and self._diffs and panes.changes.scope:
            subtitle = panes.changes.scope.name + _about_authors(file)
            make = partial(self._diffs.labelled, file)
            subject = Subject(file.path, subtitle, make, self._key(file), at_last_hunk)
            panes.diff.show_subject(subject)
        elif notices := panes.changes.notices:
            panes.diff.show_summary("\n\n".join(notice.text for notice in by_urgency(notices)))
        else:
            is_due = panes.changes.scope and not panes.changes.is_loaded
            panes.diff.show_summary("Reading…" if is_due else "There is no diff to show.")

    async def with_shell_changes(self, page: Page, history: History, turn: NumberedTurn) -> Page:
        """The page, with the files that snapshots saw its shell commands change."""
        names = {entry.name for entry in page.entries if isinstance(entry, ToolCall)}
        if not names - EDITING - READING:
            return page
        with suppress(Failure, OSError):  # Changes says what went wrong
            changed = await reading((await self.reading_of(history)).changed_by_calls, turn)
            return page._replace(changed=changed)
        return page

    def _scope(self) -> Scope | RowScope | None:
        """The turns or timeline rows whose changes should be listed. None while none are loaded."""
        turns, selection = self._panes.turns, self._panes.selection
        if selection.entry and (selection.entry.kind != "turn" or self._widened == self._owner):
            return _scope_of_rows(*self._ends(selection.entry))
        if turns.history is None or not selection.is_on(turns.history.branch.id):
            return None
        name, number = turns.history.branch.id, min(selection.turn, len(turns.history.turns))
        if self._widened != name:
            return Scope(name, (number, number)) if turns.turn else None
        if turns.marked is None:
            return Scope(name, None)
        marked = min(turns.marked, len(turns.history.turns))
        return Scope(name, (min(number, marked), max(number, marked)))

    def _ends(self, selected: "Entry") -> "list[Entry]":
        """The first and the last of the timeline's rows whose changes are to be listed."""
        pane = self._panes.timeline
        if self._widened != self._owner:
            return [selected, selected]
        other = pane.index_of(pane.marked) if pane.marked else pane.count - 1
        return [pane.entries[index] for index in sorted((pane.cursor, other))]

    def _key(self, file: "FileDiff") -> object:
        """What tells one diff from another, so that the cursor keeps its place in the same one."""
        return self._panes.changes.scope, file.path, file.by_agent

    async def reading_of(self, history: History) -> "BranchReading":
        """The reader of a branch's changes, which is kept until the branch is read again."""
        if (opened := self._reading) is None or opened.history is not history:
            # Late: slow to import, so that happens in a thread, once the first frame is painted.
            await reading(import_module, "turnback.tui.browser.changes_reading")
            from turnback.tui.browser.changes_reading import read_branch

            opened = self._reading = await read_branch(self._catalog, history)
        return opened

    async def _list(self, source: "History | TimelineReading", scope: Scope | RowScope) -> None:
        """Reads the changes of a scope, and lists them unless the selection has moved on."""
        changes = self._panes.changes
        # The old diff stays for a moment, since a blank between two quick diffs would flicker.
        slow = asyncio.get_running_loop().call_later(_PATIENCE, self.show_diff)
        try:
            self._turns, files, notices = await self._listing(source, scope)
        except (Failure, OSError) as error:
            self._turns, files, notices = (), [], [Kind.CANNOT_DIFF.about(why=explain(error))]
        finally:
            slow.cancel()
        if changes.scope == scope:
            self._listed = source
            changes.show(files, notices)
            self.show_diff()

    async def _listing(
        self, source: "History | TimelineReading", scope: Scope | RowScope
    ) -> tuple[Sequence[NumberedTurn], list[Listed], list[Notice]]:
        """Reads the turns that a scope covers, the files that they changed, and the caveats."""
        if isinstance(source, History):
            assert isinstance(scope, Scope)
            self._diffs = branch = await self.reading_of(source)
            return await branch.listing(scope)
        if (selected := self._panes.selection.entry) is None:
            return (), [], []
        self._diffs = rows = await reading(source.changes, *self._ends(selected))
        return (), rows.files, rows.notices


def _scope_of_rows(first: "Entry", last: "Entry") -> RowScope:
    return RowScope(first.key, last.key, span_name(first, last))


def _about_authors(file: "FileDiff") -> str:
    """The end of a diff's subtitle: who else made the change, and whether it was recorded."""
    authors = f" · by {names_of(file.other_writers)}" if file.other_writers else _BY[file.author]
    return authors if file.change.is_recorded else f"{authors} · known only from the transcript"
