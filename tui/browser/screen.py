"""The main screen. It makes the parts and connects them; none of them knows it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from turnback.engine.sessions.catalog import Catalog
from turnback.tui import keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.availability import why_not
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.context import Context
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.keyboard import Keyboard
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.selection_loader import SelectionLoader
from turnback.tui.widgets.key_bar import KeyBar
from turnback.tui.widgets.rows import Rows

_DEMO = "Demo: the model is scripted. The CLI, its tools and the files are real."
_LAST_WAIT = 10  # seconds


class Browser(Screen[None]):
    BINDINGS = keys.bindings(keys.AT_TIMES, keys.MAIN, keys.MORE)

    def __init__(
        self, catalog: Catalog, start_at: str | None, demo: bool, clock: Callable[[], float]
    ) -> None:
        super().__init__()
        self.catalog, self._start_at, self._demo = catalog, start_at, demo
        self.panes = panes = Panes(clock, catalog.folders.projects)
        self.key_bar = KeyBar(self._keys_for_bar)
        self.jobs = jobs = Jobs(self, self.key_bar.report)
        self.runs = runs = ActiveRuns()
        self._loader = loader = SelectionLoader(catalog, panes, runs, jobs)
        self._sync = sync = CatalogSync(catalog, panes, loader, runs, jobs, clock)
        self.context = Context(catalog, clock, runs, jobs, panes, sync, loader)
        self.keyboard = Keyboard(self.context, panes, sync, jobs)

    def compose(self) -> ComposeResult:
        if self._demo:
            yield Static(_DEMO, id="banner")
        yield self.panes
        yield self.key_bar

    async def on_mount(self) -> None:
        self.set_focus(self.panes.sessions)
        self.jobs.background(self.runs.tell_subscribers, "follow")
        await self._sync.start(self._start_at)

    async def on_unmount(self) -> None:
        self._sync.stop()
        for worker in self.workers:  # the panes are gone, so nothing may draw during the wait
            if worker.node is self and worker.group not in ("run", "action"):
                worker.cancel()
        with suppress(TimeoutError):  # however the app ends, no agent should outlive it
            await asyncio.wait_for(self.runs.stop_all(), _LAST_WAIT)

    def on_panes_branch_selected(self) -> None:
        self._loader.load_branch()

    def on_panes_turn_selected(self) -> None:
        self._loader.load_turn()

    def on_panes_file_selected(self, event: Panes.FileSelected) -> None:
        self._loader.changes.show_diff(at_last_hunk=event.at_last_hunk)

    @property
    def typing(self) -> bool:
        return self.focused is not None and not isinstance(self.focused, Rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "do":
            return True
        key = keys.BY_ID[str(parameters[0])]
        # These share their keys, or mean nothing at other times, so they stay silent.
        return not self.typing and not (
            key.needs in ("find", "run", "empty") and why_not(key, self.keyboard.situation)
        )

    async def action_do(self, name: str) -> None:
        await self.keyboard.press(keys.BY_ID[name])

    def _keys_for_bar(self) -> list[keys.Key]:
        if self.typing:
            return self.context.composer_keys
        now, redoable = self.keyboard.situation, self._loader.redoable
        pointless = {"redo": not redoable, "answer": not self.panes.has_focus_within}
        labels = {"redo": "un-adopt"} if redoable == "adopt" else {}
        labels |= (of_pane := self._labels_of_pane())
        return [
            key._replace(label=labels.get(key.id, key.label))
            for key in (*keys.AT_TIMES, *(keys.BY_ID[name] for name in of_pane), *keys.MAIN)
            if not why_not(key, now) and not pointless.get(key.id)
        ]

    def _labels_of_pane(self) -> dict[str, str]:
        """The keys that matter most where the focus is, which the bar shows first."""
        panes, changes = self.panes, self._loader.changes
        if panes.current is panes.transcript:
            back = {"escape": "hits"} if self.context.is_on_hit else {}
            step = {"rewind_step": "rewind to here"} if panes.transcript.is_on_call else {}
            return back | step | {"detail": "detail", "facts": "info"}
        if panes.current is panes.sessions:
            return self.keyboard.tree.labels
        if not panes.in_changes:
            return {}
        file, in_diff = panes.changes.file, panes.current is panes.diff
        can_take = file and file.by_agent and file.change.is_recorded and file.undone != "yes"
        labels = {
            "take_out": f"take out {'hunk' if in_diff else 'file'}" if can_take else "",
            "choose": "hunks" if file and not in_diff else "",
            "hunk_down": "next hunk" if in_diff else "",
            "blame": "blame" if file else "",
            "redo": "un-adopt" if self._loader.redoable == "adopt" else "redo",
            "widen": changes.wider,
            "mark_turn": "lines" if in_diff else "mark turn",
            "escape": "files" if in_diff else "",
        }
        return {name: label for name, label in labels.items() if label}
