"""What is written on and around the composer: its title, hint, status line and queue."""

from textual.content import Content

from turnback.engine.agent.contract import Vitals
from turnback.storage.strings import one_line
from turnback.tui import keys
from turnback.tui.browser.active_runs import ActiveRuns
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.conversation.outbox import Outbox
from turnback.tui.browser.conversation.status_line import StatusLine, placeholder
from turnback.tui.browser.conversation.trays import QueuedPrompts


class Captions:
    def __init__(self, composer: Composer, runs: ActiveRuns, outbox: Outbox) -> None:
        self._composer, self._runs, self._outbox = composer, runs, outbox
        self.queue = QueuedPrompts()
        self.status = StatusLine("default", Vitals())
        self._shown: object = None

    def aim(self, intent: Intent) -> None:
        """Shows the title and the mode of the prompt that the composer is now for."""
        self.status.mode = intent.settings.permission_mode or self.status.mode
        self._composer.border_title = Content(one_line(intent.title))

    def show(self, intent: Intent) -> bool:
        """Redraws the captions, and returns whether any changed. Each streamed frame calls it."""
        conversation = self._runs.conversations.get(intent.session)
        if vitals := conversation and conversation.vitals:
            self.status.hear(vitals, intent, is_running=intent.session in self._runs.by_branch)
        hint = placeholder(intent, is_busy=self._outbox.is_busy(intent))
        status, queued = self.status.text(intent), list(self._outbox.queued[intent.draft])
        if (hint, status, queued) == self._shown:
            return False
        self._shown = (hint, status, queued)
        self._composer.placeholder, self._composer.border_subtitle = hint, Content(status)
        self.queue.line_up(queued)
        return True

    def hide(self) -> None:
        self.queue.display, self._shown = False, None

    def keys_for_bar(self, intent: Intent | None, *, is_completing: bool) -> list[keys.Key]:
        """The composer's keys for the footer, labelled with what they would do now."""
        labels = self._labels_of_extras(intent)
        if is_completing:
            labels |= {"complete": "complete"}
        elif intent and self._outbox.is_busy(intent):
            tab = "answer" if self._runs.waiting else "browse"
            labels |= {"send": "queue", "put_away": "interrupt", "complete": tab}
        return [key._replace(label=labels.get(key.id, key.label)) for key in keys.COMPOSER]

    def _labels_of_extras(self, intent: Intent | None) -> dict[str, str]:
        """The labels of the keys that only some prompts have a use for."""
        labels = {}
        if self._composer.has_paste:
            labels["unfold"] = "unfold paste"
        if intent and intent.switch:
            labels["directory"] = "directory"
        if intent and intent.is_for_elsewhere:
            labels["mode"] = ""
        return labels
