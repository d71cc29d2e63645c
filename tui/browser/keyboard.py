"""The way from a key of the main screen to what it does."""

import importlib
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from inspect import isawaitable

from turnback.storage.threads import reading
from turnback.tui import keys
from turnback.tui.browser.availability import Situation, why_not
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.context import Context
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.key_hints import labels_in_pane
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.browser.tree_keys import TreeKeys

_REPEATABLE = {"undo", "redo", "next_match", "previous_match"}


class Keyboard:
    def __init__(
        self, context: Context, panes: Panes, sync: CatalogSync, loader: SelectionLoader, jobs: Jobs
    ) -> None:
        self._context, self._panes, self._loader, self._jobs = context, panes, loader, jobs
        self.tree = tree = TreeKeys(panes, sync)
        self._view_keys: dict[str, Callable[[], object]] = {
            "next_pane": partial(panes.step_focus, 1),
            "previous_pane": partial(panes.step_focus, -1),
            "next_turn": lambda: panes.turn_list.step(1),
            "previous_turn": lambda: panes.turn_list.step(-1),
            "changes": partial(panes.focus_pane, panes.changes),
            "widen": context.changes.toggle_wide,
            "mark_turn": context.changes.toggle_mark,
            "detail": panes.transcript.next_detail,
            "zoom": panes.toggle_zoom,
            "stopped": tree.only_stopped,
            "filter": tree.filter,
            "only_project": tree.only_project,
            "by_time": tree.by_time,
            "fold_all": tree.fold_all,
            "escape": self._escape,
            "help": self._show_keys,
            "theme": lambda: panes.app.action_change_theme(),
            **{name: partial(self._offer, name) for name in ("fork_menu", "compare_menu", "more")},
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
        can_redo = self._loader.can_redo
        labels = labels_in_pane(self._context, self._panes, self.tree, can_redo=can_redo)
        return [self._here(keys.BY_ID[id])._replace(label=label) for id, label in labels.items()]

    def why_not(self, key: keys.Key) -> str:
        return why_not(self._here(key), self.situation)

    def _here(self, key: keys.Key) -> keys.Key:
        """The key with the job that it has where the cursor is."""
        return keys.IN_TIMELINE.get(key.id, key) if self._panes.selection.timeline_of else key

    async def press(self, key: keys.Key) -> None:
        jobs = self._jobs
        if reason := self.why_not(key):
            jobs.say(reason, severity="warning")
            return
        if key.instant:
            await jobs.run(partial(self._perform, key))
        elif not jobs.queued or jobs.queued | {key.id} <= _REPEATABLE:
            jobs.enqueue(partial(self._perform, key), key.id)
        else:
            jobs.say("Still working on the last key.", severity="warning")

    async def _perform(self, key: keys.Key) -> None:
        does = self._here(key).does
        if does == keys.VIEW:
            if isawaitable(result := self._view_keys[key.id]()):
                await result
            return
        action = await load_action(does)
        if does == self._here(key).does and not self.why_not(key):  # the cursor may have moved
            await action(self._context)

    async def _escape(self) -> None:
        panes = self._panes
        panes.app.clear_notifications()
        if self._jobs.can_cancel:
            self._jobs.cancel()
        elif self._context.is_on_hit:
            panes.transcript.stop_finding()
            await self._perform(keys.BY_ID["search"])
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
        elif self.tree.can_go_back:
            await self.tree.go_back()
        else:
            panes.focus_pane(panes.sessions)

    async def _offer(self, name: str) -> None:
        from turnback.tui.screens.key_menu import choices_under  # late: not for the first frame

        title, app = keys.BY_ID[name].help.rstrip("…"), self._panes.app
        app.clear_notifications()
        await app.push_screen(choices_under(name, title, self.why_not, self.press))

    async def _show_keys(self) -> None:
        from turnback.tui.screens.key_menu import show_keys

        panes, menus = self._panes, {key.under for key in keys.MAIN} | {"help"}
        own = {panes.transcript: keys.TRANSCRIPT, panes.diff: keys.DIFF}.get(panes.current, ())
        here = [*self.keys_of_pane, *own, *(key for key in keys.AT_TIMES if not self.why_not(key))]
        sections: dict[str, Sequence[keys.Key]] = {"Here": here}
        sections |= {
            title: [self._here(key) for key in job if key.id not in menus]
            for title, job in keys.JOBS.items()
        }
        sections["Move around"] = [*sections["Move around"], *keys.LISTS]
        await show_keys(panes.screen, sections | {"Composer": keys.COMPOSER}, self.why_not)


async def load_action(name: str) -> Callable[[Context], Awaitable[None]]:
    """Imported on first use, in a thread: together, the actions bring in the whole engine."""
    module, _, function = f"turnback.tui.browser.actions.{name}".rpartition(".")
    if not hasattr(sys.modules.get(module), function):
        await reading(importlib.import_module, module)
    action: Callable[[Context], Awaitable[None]] = getattr(sys.modules[module], function)
    return action
