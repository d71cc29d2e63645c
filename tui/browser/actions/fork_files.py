"""Asking which files a fork's worktree starts from."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from turnback.engine.forking.start import Files, Start
from turnback.storage.notices import Kind, Notice, texts
from turnback.storage.progress import Progress
from turnback.tui.browser.context import Context
from turnback.tui.screens.dialogs import Menu


@dataclass
class ChoosingFiles:
    context: Context
    after: int

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        return self.context.busy(activity, cancellable=cancellable)

    def tell(self, notices: Sequence[Notice]) -> None:
        if notices:
            self.context.say(*texts(notices), severity="warning")

    async def choose_files(self, start: Start) -> Files | None:
        causes = {notice.kind for notice in start.since}
        title = "That state is only partly known"
        ways: dict[str, Files | None] = {"Make the worktree": "turn"}
        if causes:
            title = f"The files have changed since turn {self.after}"
            ways = {"Take the files as they are now": "now"}
            if causes > {Kind.EDITED_SINCE}:
                ways[f"Take turn {self.after}'s files, with your edits"] = "edited"
            ways[f"Take turn {self.after}'s files"] = "turn"
        ways["Cancel"] = None
        told = [*texts(start.since), *start.trees["turn"].gaps]
        first = int(Kind.WRITTEN_SINCE in causes)  # a second try should not hold the first
        chosen = await self.context.ask(Menu(title, list(ways), told, first))
        return None if chosen is None else list(ways.values())[chosen]
