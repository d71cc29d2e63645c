"""Fills the turn list and the transcript with what is under the cursor."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.errors import Failure, explain
from turnback.storage.text import from_home
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.panes.transcript import Page

if TYPE_CHECKING:
    from turnback.engine.files.deltas.reader import Summary
    from turnback.tui.browser.screen import Browser

_SETTLE = 0.04  # seconds; a held key should not load every row it passes
_SUMMARIZED_AROUND = 60  # turns


class Loader:
    def __init__(self, browser: "Browser") -> None:
        self.browser, self.catalog = browser, browser.catalog
        self.redoable = ""  # the kind of operation that redo would reverse
        self.wanted: tuple[str, int] | None = None  # the turn to land on when its branch loads
        self._last_move = 0.0

    def show_branch(self, *, only_if_changed: bool = False) -> None:
        browser = self.browser
        browser.key_bar.refresh()
        shown = browser.turns.history.branch if browser.turns.history else None
        if not only_if_changed or shown is None or shown != browser.sessions.branch:
            self._soon(self._load_branch, "branch")

    def show_turn(self) -> None:
        self._soon(self._load_turn, "turn")

    def live_page(self) -> Page | None:
        """The selected turn, if this app is running it."""
        history = self.browser.turns.history
        run = self.browser.runs.by_branch.get(history.branch.id) if history else None
        if history is None or run is None or self.browser.turns.cursor + 1 != run.number:
            return None
        return Page(
            key=(run.branch.id, run.number),
            title=f"Turn {run.number} · running",
            place=from_home(run.cwd),
            homes=[run.cwd, *history.homes],
            entries=run.entries,
            growing=True,
        )

    def _soon(self, load: Callable[[], Awaitable[None]], group: str) -> None:
        now = time.monotonic()
        pause, self._last_move = _SETTLE if now - self._last_move < 3 * _SETTLE else 0, now

        async def settle_then_load() -> None:
            await self.browser.wait_for_refresh()  # the cursor moves first
            await asyncio.sleep(pause)
            try:
                await load()
            except (Failure, OSError) as error:
                self.browser.transcript.show_notice(explain(error))

        self.browser.background(settle_then_load, group, alone=True)

    async def _load_branch(self) -> None:
        browser, branch = self.browser, self.browser.sessions.branch
        if branch is None or branch.unread:
            browser.turns.show(None, Counter(), "", None)
            nothing = "No run has stopped early." if browser.follower.only_stopped else ""
            notice = "Reading this session…" if branch else browser.sessions.project or nothing
            browser.transcript.show_notice(notice)
            return
        history = await load_history(self.catalog, branch)
        run = browser.runs.by_branch.get(branch.id)
        starting = run.prompt if run and len(history.turns) < run.number else ""
        leaving = Counter(child.shared_turns for child in self.catalog.children(branch))
        wanted, self.wanted = self.wanted, None
        number = wanted[1] if wanted and wanted[0] == branch.id else None
        browser.turns.show(history, leaving, starting, number)
        browser.background(partial(self._load_turn, fresh=True), "turn", alone=True)

    async def _load_turn(self, *, fresh: bool = False) -> None:
        transcript, turns = self.browser.transcript, self.browser.turns
        history, turn = turns.history, turns.turn
        if history is None:
            return
        if page := self.live_page():
            await transcript.show(page)
        elif turn:
            await transcript.show(await asyncio.to_thread(_page_of, history, turn))
        else:
            transcript.show_notice("This branch has no turns yet. Resume it to send the first.")
        await self._summarize(history, fresh)

    async def _summarize(self, history: History, fresh: bool) -> None:
        turns = self.browser.turns
        first = max(0, turns.cursor - _SUMMARIZED_AROUND)
        near = history.turns[first : turns.cursor + _SUMMARIZED_AROUND]
        wanted = [turn for turn in near if fresh or turn.number not in turns.summaries]
        if not wanted and not fresh:
            return
        found, redoable = await asyncio.to_thread(_summaries, self.catalog, history.branch, wanted)
        if turns.history is history:
            turns.summaries = found if fresh else turns.summaries | found
            turns.redraw()
            self.redoable = redoable
            self.browser.key_bar.refresh()


def _page_of(history: History, turn: NumberedTurn) -> Page:
    title = [f"Turn {turn.number} of {len(history.turns)}", history.branch.title]
    if turn.as_filed.started:
        title.insert(1, time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.as_filed.started)))
    return Page(
        key=(history.branch.id, turn.number),
        title=" · ".join(title),
        place=from_home(history.branch.cwd),
        homes=history.homes,
        entries=turn.entries(),
        subagent=turn.steps_of,
        growing=turn.status == "running",
    )


def _summaries(
    catalog: Catalog, branch: Branch, turns: list[NumberedTurn]
) -> "tuple[dict[int, Summary], str]":
    """What these turns' rows show, and what the branch has to redo."""
    # Slow to import, so that happens here, in a thread, once the first frame is painted.
    from turnback.engine.files.deltas.reader import DeltaReader
    from turnback.engine.operations.redo import next_to_redo

    reader = DeltaReader(catalog, branch)
    summaries = {turn.number: reader.summary(turn) for turn in turns}
    operation = next_to_redo(catalog, branch)
    return summaries, operation.kind if operation else ""
