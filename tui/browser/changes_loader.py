"""Fills Changes, and the diff beside it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.notices import Kind, by_urgency
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING, READING
from turnback.tui import keys
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.changes import Scope
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.panes.pages import Page
from turnback.tui.widgets.diff_view import Subject

if TYPE_CHECKING:
    from turnback.engine.files.diff import FileDiff
    from turnback.storage.text.picked_lines import Line
    from turnback.tui.browser.changes_reading import BranchReading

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
    def __init__(self, catalog: Catalog, panes: Panes, jobs: Jobs) -> None:
        self._catalog, self._panes, self._jobs = catalog, panes, jobs
        self._widened: str | None = None  # the branch on which the list is wider than a turn
        self._reading: BranchReading | None = None
        self._listed: History | None = None  # from which the list's scope was read
        self._turns: Sequence[NumberedTurn] = ()

    @property
    def wider(self) -> str:
        """What the key that widens would show next."""
        turns = self._panes.turns
        if turns.branch and self._widened == turns.branch.id:
            return "one turn"
        return f"from turn {turns.marked}" if turns.marked else "whole session"

    @property
    def pointed(self) -> Pointed:
        """Refuses unless it is on screen, so that a key never acts on what nobody has seen."""
        panes, file = self._panes, self._panes.changes.file
        scope, in_diff = panes.changes.scope, panes.current is panes.diff
        if scope != self._scope() or not panes.changes.is_loaded:
            raise Refusal("These changes are still being read.")
        if file is None:
            raise Refusal("Put the cursor on a file first.")
        if in_diff and not (panes.diff.subject and panes.diff.subject.key == self._key(file)):
            raise Refusal("This diff is still being read.")
        hunk = panes.diff.hunk if in_diff else None
        if not (hunk and panes.diff.selected_from is not None):
            return Pointed(self._turns, file, hunk.id if hunk else None)
        if not (lines := panes.diff.lines_at_cursor[1]):
            raise Refusal("Select a line that was added or removed.")
        panes.diff.toggle_selection()
        return Pointed(self._turns, file, hunk.id, lines)

    def toggle_wide(self) -> None:
        branch = self._panes.selection.branch
        self._widened = None if branch is None or self._widened == branch.id else branch.id
        if not self._panes.in_changes:
            self._panes.focus_pane(self._panes.changes)
        self.load()

    def toggle_mark(self) -> None:
        if self._panes.current is self._panes.diff:
            self._panes.diff.toggle_selection()
            return
        turns = self._panes.turns
        turns.marked = None if turns.marked == turns.number else turns.number
        turns.redraw()
        if turns.marked and not self._widened:
            widen = keys.first_of("widen")
            self._jobs.say(f"Go to another turn, and {widen} shows the changes from here to there.")
        self.load()

    def load(self) -> None:
        """Call when the selection has changed, or the branch was read again."""
        panes, scope, history = self._panes, self._scope(), self._panes.turns.history
        if scope is None or scope.branch_id != self._widened:
            self._widened = None
        if scope != panes.changes.scope:
            self._listed = None
            panes.changes.await_scope(scope)
        panes.refresh_bindings()
        if history and scope and self._listed is not history:
            self._jobs.background(partial(self._list, history, scope), "changes", alone=True)
        elif scope is None:
            self._jobs.cancel_group("changes")
            self.show_diff()

    def show_diff(self, *, at_last_hunk: bool = False) -> None:
        panes, file = self._panes, self._panes.changes.file
        if not panes.in_changes:
            return
        panes.refresh_bindings()
        if file and self._reading and panes.changes.scope:
            subtitle = panes.changes.scope.name
            subtitle += _BY[file.author]
            subtitle += "" if file.change.is_recorded else " · as the transcript tells it"
            make = partial(self._reading.labelled, file)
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

    def _scope(self) -> Scope | None:
        turns, selection = self._panes.turns, self._panes.selection
        if turns.history is None or not selection.is_on(turns.history.branch.id):
            return None
        name, number = turns.history.branch.id, min(selection.turn, len(turns.history.turns))
        if self._widened != name:
            return Scope(name, (number, number)) if turns.turn else None
        if turns.marked is None:
            return Scope(name, None)
        marked = min(turns.marked, len(turns.history.turns))
        return Scope(name, (min(number, marked), max(number, marked)))

    def _key(self, file: "FileDiff") -> object:
        return self._panes.changes.scope, file.path, file.by_agent

    async def reading_of(self, history: History) -> "BranchReading":
        if (opened := self._reading) is None or opened.history is not history:
            # Late: slow to import, so that happens in a thread, once the first frame is painted.
            await reading(import_module, "turnback.tui.browser.changes_reading")
            from turnback.tui.browser.changes_reading import read_branch

            opened = self._reading = await read_branch(self._catalog, history)
        return opened

    async def _list(self, history: History, scope: Scope) -> None:
        changes = self._panes.changes
        # The old diff stays for a moment, since a blank between two quick diffs would flicker.
        slow = asyncio.get_running_loop().call_later(_PATIENCE, self.show_diff)
        try:
            self._turns, files, notices = await (await self.reading_of(history)).listing(scope)
        except (Failure, OSError) as error:
            self._turns, files, notices = (), [], [Kind.CANNOT_DIFF.about(why=explain(error))]
        finally:
            slow.cancel()
        if changes.scope == scope:
            self._listed = history
            changes.show(files, notices)
            self.show_diff()
