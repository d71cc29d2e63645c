"""Going back through earlier prompts, as in a shell."""

from turnback.engine.sessions.history import History
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import prompt_in

_MOST_TURNS = 50


class Recall:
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
