"""What the keys of the main screen do, and when."""

import sys
from functools import partial
from importlib import import_module

from turnback.storage.threads import reading
from turnback.tui import dispatch, keys
from turnback.tui.browser.actions.viewing import leave
from turnback.tui.browser.availability import Situation, why_not
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.context import Context
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.key_hints import PaneHints
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.browser.tree_keys import TreeKeys
from turnback.tui.dispatch import Handler, Handlers
from turnback.tui.screens.key_menu import Sections, choices_under

_REPEATABLE = {"undo", "redo", "next_match", "previous_match"}  # these may queue behind each other
_MENUS = ("fork_menu", "compare_menu", "more")
_ALL_ACTIONS = "turnback.tui.browser.actions.by_key"


class Keyboard:
    """A key either changes the view at once, or starts one of the functions in `actions/`."""

    def __init__(
        self, context: Context, panes: Panes, sync: CatalogSync, loader: SelectionLoader, jobs: Jobs
    ) -> None:
        self._context, self._panes, self._jobs = context, panes, jobs
        self._tree = TreeKeys(panes, sync)
        self._hints = PaneHints(context, panes, self._tree, loader)
        self.handlers: Handlers = {}
        at_once = self.done_at_once()
        for key in (*keys.AT_TIMES, *keys.MAIN):
            if key.id in at_once:
                self.handlers[key.id] = partial(self._run_now, at_once[key.id])
            elif key.id != "help":  # which every screen handles alike
                self.handlers[key.id] = partial(self._start, key.id)

    def done_at_once(self) -> Handlers:
        """The handlers of the keys that need nothing from the engine, such as moving the focus."""
        panes, tree, changes = self._panes, self._tree, self._context.changes
        return {
            "next_pane": partial(panes.step_focus, 1),
            "previous_pane": partial(panes.step_focus, -1),
            "next_turn": lambda: panes.turn_list.step(1),
            "previous_turn": lambda: panes.turn_list.step(-1),
            "changes": partial(panes.focus_pane, panes.changes),
            "widen": changes.toggle_wide,
            "mark_turn": changes.toggle_mark,
            "detail": panes.transcript.next_detail,
            "zoom": panes.toggle_zoom,
            "stopped": tree.only_stopped,
            "filter": tree.filter,
            "only_project": tree.only_project,
            "by_time": tree.by_time,
            "fold_all": tree.fold_all,
            "escape": self._escape,
            "theme": lambda: panes.app.action_change_theme(),
            "quit": partial(leave, self._context),
            **{name: partial(self._offer_choices, name) for name in _MENUS},
        }

    @property
    def situation(self) -> Situation:
        context, sessions, turns = self._context, self._panes.sessions, self._panes.turns
        selection = context.selection
        branch, is_finding = selection.branch, bool(context.transcript.patterns)
        escape_is_taken = is_finding or self._jobs.can_cancel
        return Situation(
            branch=branch,
            in_timeline=bool(selection.timeline_of),
            has_entry=selection.entry is not None,
            marked=sessions.marked,
            has_rows=bool(sessions.count),
            why_empty=sessions.view.why_empty,
            shows_welcome=self._panes.shows_welcome,
            is_running=branch is not None and branch.id in context.runs.by_branch,
            may_have_forks=turns.branch != branch or turns.has_forks,
            can_interrupt=context.run_at_hand is not None and not escape_is_taken,
            is_finding=is_finding,
            is_needed=bool(context.needs or context.runs.waiting),
            is_recording=not self._panes.recording_problem,
            in_changes=self._panes.in_changes,
            is_on_call=context.is_on_call,
            has_expiring=sessions.has_expiring,
        )

    @property
    def keys_of_pane(self) -> list[keys.Key]:
        """The keys that matter in the pane with the focus, each with its label for the footer."""
        labels = self._hints.labels()
        return [self._key_here(name)._replace(label=label) for name, label in labels.items()]

    def menu_sections(self) -> Sections:
        """All keys of the main screen for its menu, beginning with those that matter here."""
        panes, openers = self._panes, {*_MENUS, "help"}  # the menu lists what these would offer
        own = {panes.transcript: keys.TRANSCRIPT, panes.diff: keys.DIFF}.get(panes.current, ())
        just_now = [key for key in keys.AT_TIMES if not self.why_not(key.id)]
        sections = {"Here": [*self.keys_of_pane, *own, *just_now]}
        for title, job in keys.JOBS.items():
            sections[title] = [self._key_here(key.id) for key in job if key.id not in openers]
        sections["Move around"] += keys.LISTS
        sections["Composer"] = list(keys.COMPOSER)
        return sections

    def why_not(self, name: str) -> str:
        """The reason why an action cannot act now, or an empty string if it can."""
        return why_not(self._key_here(name), self.situation)

    def _key_here(self, name: str) -> keys.Key:
        """An action's row in `keys.py`. Some have a second row, which applies in a timeline."""
        if name in keys.IN_TIMELINE and self._panes.selection.timeline_of:
            return keys.IN_TIMELINE[name]
        return keys.BY_ID[name]

    async def _run_now(self, handler: Handler) -> None:
        """Runs a handler as a job, so that a failure becomes a notification."""
        await self._jobs.run(partial(dispatch.call, handler))

    async def _start(self, name: str) -> None:
        """Runs an instant action now, and queues any other unless an earlier one is under way."""
        jobs, perform = self._jobs, partial(self._perform, name)
        if self._key_here(name).instant:
            await jobs.run(perform)
        elif not jobs.queued or jobs.queued | {name} <= _REPEATABLE:
            jobs.enqueue(perform, name)
        else:
            jobs.say("Still working on the last key.", severity="warning")

    async def _perform(self, name: str) -> None:
        """Calls a key's function in `actions/`, unless the key no longer applies once it loaded."""
        key = self._key_here(name)
        await load_actions()
        from turnback.tui.browser.actions import by_key

        if key == self._key_here(name) and not self.why_not(name):
            actions = by_key.IN_TIMELINE if key in keys.TIMELINE else by_key.ACTIONS
            await actions[name](self._context)

    async def _escape(self) -> None:
        """Backs out of one thing: work in progress, a find, a selection, a zoom or a view."""
        panes = self._panes
        panes.app.clear_notifications()
        if self._jobs.can_cancel:
            self._jobs.cancel()
        elif self._context.is_on_hit:
            panes.transcript.stop_finding()
            await self._perform("search")
        elif panes.transcript.patterns:
            panes.transcript.stop_finding()
        elif panes.diff.selected_from is not None:
            panes.diff.toggle_selection()
        elif (way_back := self._context.way_back) and panes.current is panes.transcript:
            self._context.way_back = None
            self._jobs.enqueue(way_back, "review")
        elif panes.is_zoomed:
            panes.toggle_zoom()
        elif panes.current is panes.diff:
            panes.focus_pane(panes.changes)
        elif self._tree.can_go_back:
            await self._tree.go_back()
        else:
            panes.focus_pane(panes.sessions)

    async def _offer_choices(self, name: str) -> None:
        """Opens the menu of the actions that `keys.py` lists under this one."""
        title, app = keys.BY_ID[name].help.rstrip("…"), self._panes.app
        app.clear_notifications()
        await app.push_screen(choices_under(name, title, self._panes.screen, self.why_not))


async def load_actions() -> None:
    """Imports the actions in a thread, so that the screen stays alive. Call it before using one.

    They bring in the whole engine, which would nearly double the imports before the first frame.
    """
    if not hasattr(sys.modules.get(_ALL_ACTIONS), "IN_TIMELINE"):  # the last name that it defines
        await reading(import_module, _ALL_ACTIONS)
