"""The keys that change what the Sessions list shows."""

from turnback.storage.errors import Refusal
from turnback.tui.browser.catalog_sync import CatalogSync
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.browser.tree_view import View
from turnback.tui.screens.filter_line import FilterLine, Wording


class TreeKeys:
    def __init__(self, panes: Panes, sync: CatalogSync) -> None:
        self._panes, self._sessions, self._sync = panes, panes.sessions, sync
        self._last_seen = ""  # where the cursor was before a view hid that session

    @property
    def can_go_back(self) -> bool:
        """Whether Sessions has the focus, and a view or a fold that esc would take off."""
        sessions = self._sessions
        has_view = sessions.view != sessions.view.one_back() or sessions.is_all_folded
        return has_view and self._panes.current is sessions

    async def go_back(self) -> None:
        if self._sessions.is_all_folded:
            await self.fold_all()
        else:
            await self._show(self._sync.view.one_back())

    async def filter(self) -> None:
        async def apply(text: str) -> None:
            await self._show(self._sync.view._replace(text=text))

        self._panes.focus_pane(self._sessions)
        self._panes.app.clear_notifications()
        line = FilterLine(self._sync.view.text, self._sessions.step, apply, Wording())
        await self._panes.app.push_screen(line)

    async def only_stopped(self) -> None:
        view = self._sync.view
        await self._show(view._replace(only_stopped=not view.only_stopped))

    async def only_project(self) -> None:
        view = self._sync.view
        project = "" if view.project else self._sessions.project
        if project is None:
            raise Refusal("Choose a project first.")
        await self._show(view._replace(project=project))
        if project and self._sessions.is_all_folded:
            await self.fold_all()

    async def by_time(self) -> None:
        await self._show(self._sync.view._replace(is_flat=not self._sync.view.is_flat))

    async def fold_all(self) -> None:
        """Folds or unfolds all projects. Unfolding returns to the last session in this one."""
        sessions = self._sessions
        await self._show(self._sync.view._replace(is_flat=False), to_session=False)
        project = sessions.project
        sessions.toggle_all_folds()
        if not sessions.is_all_folded:
            if sessions.select(self._last_seen) and sessions.project != project:
                sessions.select(project or "")
            if not sessions.branch:
                sessions.step(1)
        sessions.post_message(sessions.Moved(sessions))

    async def _show(self, view: View, *, to_session: bool = True) -> None:
        """Applies a view to Sessions. With `to_session`, the cursor then leaves a heading."""
        sessions = self._sessions
        self._panes.focus_pane(sessions)
        was_empty = not sessions.count
        self._last_seen = sessions.branch.id if sessions.branch else self._last_seen
        await self._sync.show_view(view)
        if was_empty:
            sessions.select(self._last_seen)
        if to_session and not sessions.branch and sessions.cursor + 1 not in sessions.headings:
            sessions.step(1)  # off the project's heading
