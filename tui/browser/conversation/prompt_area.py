"""The bottom of the main screen: the composer, and the requests of running agents."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Vertical

from turnback.engine.agent.contract import Vitals
from turnback.engine.agent.loading import load_sdk
from turnback.engine.runs.conversation import Conversation
from turnback.engine.runs.model_and_mode import last_vitals
from turnback.engine.runs.resume import with_mode
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.conversations import remember
from turnback.storage.strings import one_line
from turnback.storage.threads import reading, writing
from turnback.tui import dispatch, keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.asking import Asking
from turnback.tui.browser.conversation.captions import Captions
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.conversation.outbox import Outbox, joined
from turnback.tui.browser.conversation.status_line import StatusLine
from turnback.tui.browser.conversation.trays import CommandOutput
from turnback.tui.browser.conversation.typing_aids import TypingAids
from turnback.tui.browser.jobs import Jobs
from turnback.tui.browser.panes.layout import Panes
from turnback.tui.dispatch import Handlers
from turnback.tui.widgets.rows import Rows


class PromptArea(Vertical):
    """The composer is open from `arm` until a pane gets the focus."""

    def __init__(self, catalog: Catalog, runs: ActiveRuns, jobs: Jobs, panes: Panes) -> None:
        super().__init__()
        self._catalog, self._runs, self._jobs, self._panes = catalog, runs, jobs, panes
        self._composer = Composer(self._handlers, lambda number: self._asking.takes_digit(number))
        self._asking: Asking = Asking(runs, panes, self._composer, lambda: self._session)
        self._requests = self._asking.panel
        self._output = CommandOutput()
        self._aids = TypingAids(catalog, self._composer, jobs)
        self._outbox = Outbox(runs, jobs, self._no_run_began)
        self._intent: Intent | None = None
        self._captions = Captions(self._composer, runs, self._outbox)
        self._came_from: Rows | None = None

    def compose(self) -> ComposeResult:
        yield from (self._requests, self._output, self._captions.queue, self._aids.suggestions)
        yield self._composer

    def on_mount(self) -> None:
        self._runs.subscribe(self._show_runs)
        self._jobs.background(load_sdk, "sdk")  # while the first prompt is typed

    @property
    def is_composing(self) -> bool:
        return self._intent is not None

    async def arm(self, intent: Intent) -> None:
        """Opens the composer for an intent, with the draft that was last left for it."""
        expected = await reading(with_mode, self._catalog, intent.cwd, intent.settings)
        vitals = await reading(last_vitals, self._catalog, intent.session)
        if not self.is_running:  # the app has closed meanwhile
            return
        self._keep_draft()
        self._captions.status = StatusLine(expected.permission_mode or "default", vitals)
        text = self._outbox.drafts.pop(intent.draft, "") or intent.text
        self._composer.put(text or intent.suggestion, replaceable=not text)
        self._composer.display = True
        self._aim(intent)
        self.screen.add_class("-composing")
        self.screen.set_focus(self._composer)

    def began_run(self, going_on: Intent) -> bool:
        """Notes that the last prompt began a run. Returns whether the composer stays with it."""
        sent = self._outbox.began_run(going_on)
        if not (self._intent and self._intent.draft == sent):
            return False
        self._aim(going_on)
        if not self._came_from:
            self._came_from = self._panes.current
            self._panes.focus_pane(self._panes.transcript)  # which a narrow screen shows alone
            self.screen.set_focus(self._composer)
        return True

    def hold_prompts(self, intent: Intent) -> None:
        """Makes new prompts for this intent wait in the queue, until `ended_run`."""
        self._outbox.held.add(intent.draft)

    async def ended_run(self, before: Intent, now: Intent, *, unsent: str | None) -> None:
        """Aims the composer from `before` to `now` after a run, and sends the next queued prompt.

        If `unsent` is not None, nothing is sent: that text and the queue go back to the composer.
        """
        self._outbox.held.discard(before.draft)
        self._outbox.move(before.draft, now.draft)
        if self._intent and self._intent.draft == before.draft:
            if now.session != before.session:
                self._captions.status.vitals = Vitals()
            self._aim(now)
            if now.suggestion and not self._composer.text:
                self._composer.put(now.suggestion, replaceable=True)
        if unsent is None:
            self._outbox.send_next(now)
        elif text := self._outbox.take_back(now, unsent):
            await self._give_back(now, text)
        self._show_state()

    async def show_output(self, intent: Intent, command: str, output: str) -> None:
        """Shows a command's output above the composer, or in a notification if that moved on."""
        if self._intent and self._intent.draft == intent.draft:
            await self._output.tell(command, output)
        else:
            self._jobs.say(one_line(output, 300))

    async def add_to_draft(self, fetch: Callable[[], Awaitable[str]]) -> bool:
        """Puts a text before what is typed, and returns whether there was one.

        It is fetched only if the composer is open.
        """
        if (intent := self._intent) and (text := await fetch()):
            await self._give_back(intent, text)
            return True
        return False

    def focus_request(self) -> None:
        self._requests.take_focus()

    def keys_for_bar(self) -> list[keys.Key]:
        return self._captions.keys_for_bar(
            self._intent, is_completing=self._aids.suggestions.display
        )

    # What it shows

    @property
    def _session(self) -> str:
        return self._intent.session if self._intent else ""

    @property
    def _conversation(self) -> Conversation | None:
        return self._runs.conversations.get(self._session)

    def _aim(self, intent: Intent) -> None:
        """Makes the open composer stand for this intent, leaving its text alone."""
        self._intent = intent
        self._captions.aim(intent)
        self._aids.look_in(intent.cwd)
        self._show_state()

    def _show_state(self) -> None:
        if self._intent and self.is_running and self._captions.show(self._intent):
            self.refresh_bindings()

    async def _show_runs(self) -> None:
        if self.is_running:  # runs end after the screen has been taken apart
            await self._asking.show()
        self._show_state()

    def on_text_area_changed(self) -> None:
        if self._intent:
            self._aids.suggest(self._conversation.offered if self._conversation else None)
            self._asking.show_way()
            self.refresh_bindings()

    def on_descendant_blur(self) -> None:
        if self._intent and self._panes.has_focus_within:
            self._came_from = None
            self._close()

    # What its keys do

    def _handlers(self) -> Handlers:
        by_name: dict[str, Callable[[Intent], object]] = {
            "send": self._send,
            "complete": self._complete_or_leave,
            "put_away": self._escape,
            "recall": self._recall_earlier,
            "recall_later": lambda _: self._aids.down(),
            "mode": self._change_mode,
            "directory": self._switch_directory,
            "read_up": lambda _: self._scroll_text(-1),
            "read_down": lambda _: self._scroll_text(1),
        }
        return {name: partial(self._handle, handler) for name, handler in by_name.items()}

    async def _handle(self, handler: Callable[[Intent], object]) -> None:
        """Runs a key's handler for the prompt being written, unless the composer has closed."""
        if intent := self._intent:
            await dispatch.call(partial(handler, intent))
            self._show_state()

    def _complete_or_leave(self, _intent: Intent) -> None:
        """Takes the suggestion. With none, it goes to a waiting request, or closes the composer."""
        if self._aids.complete() or self._aids.suggestions.display:
            return
        if self._requests.waiting:
            self.focus_request()
        else:
            self._close()

    async def _recall_earlier(self, intent: Intent) -> None:
        """Takes the last queued prompt back into the composer, or else recalls an earlier one."""
        composer, queued = self._composer, self._outbox.queued[intent.draft]
        if queued and composer.is_on_first_row and not self._aids.suggestions.display:
            composer.put(joined(queued.pop(), composer.text))
        else:
            await self._jobs.run(partial(self._recall, intent))

    async def _recall(self, intent: Intent) -> None:
        """Takes back a prompt that waits for the person's own claude, or else goes up a prompt."""
        withdraw = None if self._composer.text else intent.withdraw
        if not (withdraw and await self.add_to_draft(withdraw)):
            await self._aids.up(intent, self._panes.selection.branch)

    async def _switch_directory(self, intent: Intent) -> None:
        """Aims a new session's prompt at the other directory, keeping its text and settings."""
        if intent.switch:
            text, other = self._composer.text, intent.switch()._replace(settings=intent.settings)
            self._composer.put("")
            await self.arm(other._replace(text=text))

    def _scroll_text(self, pages: int) -> None:
        """Scrolls the waiting request, or else a command's output, or else the transcript."""
        shown = self._requests.asked if self._requests.display else self._output
        rows = shown if shown.display else self._panes.transcript
        rows.scroll_row_to_top(rows.scroll_offset.y + pages * max(1, rows.size.height - 1))

    def _send(self, intent: Intent) -> None:
        """Sends or queues the prompt, unless it ends in a half-typed word that can be completed."""
        if self._aids.complete(unless_whole=True):
            return
        prompt = self._composer.prompt.strip()
        if prompt or (intent.may_be_empty and not self._outbox.is_busy(intent)):
            self._aids.recall.note_sent(intent.draft, prompt)
            self._aids.dismiss()
            self._composer.put("")
            self._output.display = False
            self._outbox.post(intent, prompt)

    def _escape(self, intent: Intent) -> None:
        """Backs out of one thing: the suggestions, work in progress, the run, or the composer."""
        if self._aids.dismiss():
            return
        run = self._runs.by_branch.get(intent.session)
        if self._jobs.can_cancel:
            self._jobs.cancel()
        elif run and not run.stop.is_set():
            run.interrupt()
        else:
            self._close()

    def _change_mode(self, intent: Intent) -> None:
        """Goes on to the next permission mode, for this prompt and for the session from now on."""
        mode, conversation = self._captions.status.next_mode, self._conversation
        self._aim(intent._replace(settings=replace(intent.settings, permission_mode=mode)))

        async def hold() -> None:
            await writing(remember, self._catalog.folders.data, intent.session, mode=mode)
            if conversation:
                await conversation.set_mode(mode)

        if intent.session:
            self._jobs.enqueue(hold)

    def _keep_draft(self) -> None:
        """Keeps the unsent text, for the next time that the composer opens on this intent."""
        if intent := self._intent:
            text = self._composer.text
            self._outbox.drafts[intent.draft] = "" if text == intent.suggestion else text

    def _close(self) -> None:
        self._keep_draft()
        pane, self._came_from, self._intent = self._came_from, None, None
        self._aids.dismiss()
        self._panes.focus_pane(pane)
        self._composer.display = self._output.display = False
        self._captions.hide()
        self.screen.remove_class("-composing")
        self._asking.show_way()

    async def _no_run_began(self, intent: Intent, unsent: str) -> None:
        """Gives back the text of a prompt that began no run, or with none, closes the composer."""
        if unsent and self.is_running:
            await self._give_back(intent, unsent)
        elif self._intent and self._intent.draft == intent.draft:
            self._close()

    async def _give_back(self, intent: Intent, text: str) -> None:
        """Puts a text before what was typed since. If another prompt is open, it is a draft."""
        if self._intent and self._intent.draft == intent.draft:
            self._composer.put(joined(text, self._composer.text))
            self._show_state()
            return
        self._outbox.drafts[intent.draft] = joined(text, self._outbox.drafts.get(intent.draft, ""))
        if self._intent is None:
            await self.arm(intent)
