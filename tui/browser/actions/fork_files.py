"""Settling which files a fork's worktree starts from, and showing the work of making it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from turnback.engine.forking.start import Files, Start
from turnback.storage.notices import Kind, Notice, texts
from turnback.storage.progress import Progress
from turnback.tui.browser.context import Context
from turnback.tui.screens.attempts_form import files_to_start_from
from turnback.tui.screens.dialogs import Menu


@dataclass
class _Forking:
    """The half of a `ForkPrompter` that only reports."""

    context: Context

    def busy(self, activity: str, *, cancellable: bool = True) -> AbstractContextManager[Progress]:
        return self.context.busy(activity, cancellable=cancellable)

    def tell(self, notices: Sequence[Notice]) -> None:
        if notices:
            self.context.say(*texts(notices), severity="warning")


@dataclass
class ChosenFiles(_Forking):
    """A `ForkPrompter` for attempts, whose form has settled the files already."""

    files: Files

    async def choose_files(self, start: Start) -> Files:
        return self.files


@dataclass
class ChoosingFiles(_Forking):
    """A `ForkPrompter` that asks in a dialog which files to take."""

    after: int  # the turn that the fork leaves after

    async def choose_files(self, start: Start) -> Files | None:
        title = "The files of that moment are only partly known"
        ways: dict[Files, str] = {"turn": "Make the worktree"}
        if start.since:
            title = f"The files have changed since turn {self.after}"
            offered = files_to_start_from(start, self.after)
            ways = {files: f"Take {name}" for files, name in offered.items()}
        told = [*texts(start.since), *start.trees["turn"].gaps]
        # A second try should not hold the first, so then the cursor starts below today's files.
        has_other_fork = any(notice.kind is Kind.WRITTEN_SINCE for notice in start.since)
        menu = Menu(title, [*ways.values(), "Cancel"], told, start=int(has_other_fork))
        chosen = await self.context.ask(menu)
        return None if chosen is None or chosen == len(ways) else list(ways)[chosen]
