"""The composer's bottom border: what the next prompt will run with, and what is used so far."""

from collections.abc import Iterator

from turnback.engine.agent.contract import Vitals
from turnback.storage.config import PermissionMode
from turnback.storage.strings import from_home, one_line
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.keys import first_of

_MODES: tuple[PermissionMode, ...] = ("default", "acceptEdits", "plan")


class StatusLine:
    def __init__(self, mode: PermissionMode, vitals: Vitals) -> None:
        self.mode, self.vitals = mode, vitals
        self._modes = (mode, *_MODES)  # any other comes from the settings, never from a key

    @property
    def next_mode(self) -> PermissionMode:
        """The permission mode that the key for changing it goes on to."""
        modes = tuple(dict.fromkeys((*self._modes, self.mode)))
        return modes[(modes.index(self.mode) + 1) % len(modes)]

    def hear(self, vitals: Vitals, intent: Intent, *, is_running: bool) -> None:
        """Takes in a run's news. A mode that the person named stands until the run changes it."""
        has_changed = is_running and self.vitals.mode not in (None, vitals.mode)
        if vitals.mode and (has_changed or not intent.settings.permission_mode):
            self.mode = vitals.mode
        self.vitals = vitals

    def text(self, intent: Intent) -> str:
        if intent.is_for_elsewhere:
            return "as plain text, with the model and mode that it has there"
        settings, vitals = intent.settings, self.vitals
        model = (vitals.model or settings.model or "default model").removeprefix("claude-")
        parts = [model, f"{self.mode} mode", *_used_so_far(vitals)]
        if settings.max_turns:
            parts.append(f"up to {settings.max_turns} turns")
        if settings.max_budget_usd:
            parts.append(f"up to ${settings.max_budget_usd}")
        parts.append(f"in {intent.place or intent.cwd.rpartition('/')[2]}")
        return one_line(" · ".join(filter(None, parts)))


def _used_so_far(vitals: Vitals) -> Iterator[str]:
    """Yields what a session has used, as far as that is known: context, money and tasks."""
    if vitals.context_used and vitals.context_size:
        left = max(0, 100 - 100 * vitals.context_used // vitals.context_size)
        yield f"{left}% context left"
    if vitals.cost:
        yield f"${vitals.cost:,.2f}" if vitals.cost >= 0.01 else "<$0.01"
    if vitals.background:
        yield f"{vitals.background} in the background"


def placeholder(intent: Intent, *, is_busy: bool) -> str:
    """The hint that an empty composer shows."""
    if is_busy:
        return "Type the next prompt, to send when this one is done"
    if intent.hint:
        return intent.hint
    if intent.may_be_empty:
        return f"Type a prompt, or press {first_of('send')} to fork without one"
    if intent.switch:
        other = one_line(from_home(intent.other_directory))
        return f"Type a prompt, or press {first_of('directory')} to start in {other}"
    return "Type a prompt, / for commands, @ for files"
