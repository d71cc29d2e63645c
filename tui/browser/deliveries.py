"""A strip of what waits for the person's own `claude`, and of what came back from it."""

from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text
from textual.widget import Widget

from turnback.engine.delivery.progress import current_letters
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.letters import Letter
from turnback.storage.errors import Failure
from turnback.storage.strings import count, one_line
from turnback.storage.threads import writing
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.keys import first_of
from turnback.tui.themes import palette_of

_MOST_ROWS = 3
_LOOK_EVERY = 1.0  # seconds


class DeliveriesStrip(Widget):
    ALLOW_SELECT = False

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self._catalog, self.display = catalog, False
        self._letters: Sequence[Letter] = ()

    async def on_mount(self) -> None:
        self.set_interval(_LOOK_EVERY, self.look_again)
        await self.look_again()

    async def look_again(self) -> None:
        """Reads the outbox, and shows the prompts that have not arrived."""
        with suppress(Failure, OSError):  # sending says what is wrong
            letters = await writing(current_letters, self._catalog.folders)
            known = self._catalog.branches
            shown = [one for one in letters if one.state != "arrived" and one.session in known]
            if shown != self._letters:
                self._letters = shown
                self.display, self.styles.height = bool(shown), min(len(shown), _MOST_ROWS)
                self.refresh()

    def render(self) -> Text:
        latest, hidden = self._letters[-_MOST_ROWS:], len(self._letters[:-_MOST_ROWS])
        rows = [self._row(letter, hidden if letter is latest[0] else 0) for letter in latest]
        return Text("\n", no_wrap=True).join(rows)

    def _row(self, letter: Letter, hidden: int) -> Text:
        """One prompt with its state. `hidden` is how many older ones have no row."""
        palette, width = palette_of(self.app), self.size.width
        branch = self._catalog.branches.get(letter.session)
        title = one_line(branch.title if branch else letter.session, width // 4)
        what = count(len(letter.tags), "comment") if letter.tags else one_line(letter.text, width)
        if letter.is_under_way:
            state, hint = Text(" → waiting for ", palette.muted), ""
        else:
            state = Text(" ✎ not delivered to ", palette.warning)
            hint = f"{first_of('review' if letter.tags else 'resume')} has the draft"
        hint = f"{hidden} more" if hidden else hint
        left = Text.assemble(state, plain(f"“{title}”: {what}"))
        return spread(left, Text(f" {hint} ", palette.primary), width)
