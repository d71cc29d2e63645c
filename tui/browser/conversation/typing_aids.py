"""The composer's keys that find text to type: completing, and recalling."""

from turnback.engine.agent.contract import Offered
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, load_history
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import prompt_in
from turnback.storage.transcripts.model import Branch
from turnback.tui.browser.conversation.completing import Completer
from turnback.tui.browser.conversation.composer import Composer
from turnback.tui.browser.conversation.intent import Intent
from turnback.tui.browser.conversation.trays import Suggestions
from turnback.tui.browser.jobs import Jobs

_MOST_TURNS = 50


class _Recall:
    def __init__(self) -> None:
        self._sent: list[tuple[tuple[str, ...], str]] = []  # commands too, which are no turns
        self._prompts: list[str] = []  # the draft, then the newest first
        self._at = 0

    def note_sent(self, draft: tuple[str, ...], prompt: str) -> None:
        self._sent.append((draft, prompt))
        self._at = 0

    def is_showing(self, text: str) -> bool:
        """Whether the composer's text is a recalled prompt that has not been edited."""
        return self._at > 0 and self._prompts[self._at] == text

    async def begin(self, draft: tuple[str, ...], text: str, history: History | None) -> None:
        """Lists the prompts to recall: this conversation's first, then those sent to others."""
        turns = history.turns[-_MOST_TURNS:] if history else ()
        filed = await reading(lambda: [prompt_in(turn.entries()) for turn in turns])
        here = [prompt for name, prompt in self._sent if name == draft]
        earlier = reversed([*(prompt for _, prompt in self._sent), *filed, *here])
        self._prompts, self._at = list(dict.fromkeys([text, *filter(None, earlier)])), 0

    def step(self, back: int) -> str:
        """Goes back one prompt, or with -1 forward, and returns it. The newest is the draft."""
        self._at = max(0, min(self._at + back, len(self._prompts) - 1))
        return self._prompts[self._at]


class TypingAids:
    def __init__(self, catalog: Catalog, composer: Composer, jobs: Jobs) -> None:
        self._catalog, self._composer, self._jobs = catalog, composer, jobs
        self.suggestions, self.recall = Suggestions(), _Recall()
        self._completer = Completer("")

    def look_in(self, cwd: str) -> None:
        """Completes from this directory, and forgets its list of files, which may have changed."""
        if cwd != self._completer.cwd:
            self._completer = Completer(cwd)
        self._completer.forget_files()

    def suggest(self, offered: Offered | None) -> None:
        """Starts looking for completions of what is typed before the cursor."""

        async def look_up() -> None:
            typed = self._composer.before_cursor
            self.suggestions.offer(await self._completer.complete(typed, offered))

        if self.recall.is_showing(self._composer.text):  # or a recalled command would stop Up
            self.dismiss()
        else:
            self._jobs.background(look_up, "completing", alone=True)

    def dismiss(self) -> bool:
        """Hides the suggestions, and returns whether any were shown."""
        was_shown = self.suggestions.display
        self._jobs.cancel_group("completing")
        self.suggestions.offer(None)
        return was_shown

    def complete(self, *, unless_whole: bool = False) -> bool:
        """Takes the highlighted suggestion, and returns whether it did.

        With `unless_whole`, a word that is typed out in full is left alone, so that enter sends it.
        """
        chosen = self.suggestions.chosen_for(self._composer.before_cursor)
        if chosen is None or (unless_whole and chosen.word == chosen.completed):
            return False
        self._composer.replace_before_cursor(len(chosen.word), f"{chosen.completed} ")
        self.dismiss()
        return True

    async def up(self, intent: Intent, branch: Branch | None) -> None:
        """Handles the up key: in the suggestions, else in the text, else to an earlier prompt."""
        composer, is_recalling = self._composer, self.recall.is_showing(self._composer.text)
        if self.suggestions.display:
            self.suggestions.step(-1)
        elif not (is_recalling or composer.is_on_first_row):
            composer.action_cursor_up()
        else:
            if not is_recalling:
                history = await load_history(self._catalog, branch) if branch else None
                await self.recall.begin(intent.draft, composer.text, history)
            composer.put(self.recall.step(1))

    def down(self) -> None:
        """Handles the down key: in the suggestions, else to a later prompt, else in the text."""
        if self.suggestions.display:
            self.suggestions.step(1)
        elif self.recall.is_showing(self._composer.text):
            self._composer.put(self.recall.step(-1))
        else:
            self._composer.action_cursor_down()
