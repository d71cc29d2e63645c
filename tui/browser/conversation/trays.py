"""The lines above the composer: suggestions, a command's output, and queued prompts."""

from typing import NamedTuple

from rich.text import Text
from textual.content import Content

from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.tui.browser.conversation.completing import Completion
from turnback.tui.drawing.code import markdown_lines
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.keys import first_of
from turnback.tui.widgets.rows import Lines

_MOST_OF_SCREEN = 0.45  # as in the style sheet


class Replacement(NamedTuple):
    word: str  # just before the cursor
    completed: str


class Tray(Lines, can_focus=False):
    def __init__(self, *, has_cursor: bool = False) -> None:
        super().__init__(has_cursor=has_cursor)
        self.display = False


class Suggestions(Tray):
    def __init__(self) -> None:
        super().__init__(has_cursor=True)
        self._completion: Completion | None = None

    def offer(self, completion: Completion | None) -> None:
        self._completion = completion
        self.display = bool(completion and completion.suggestions)
        if completion and completion.suggestions:
            column = max(len(suggestion.text) for suggestion in completion.suggestions) + 2
            rows = [
                plain(text.ljust(column)) + plain(one_line(about), self.palette.muted)
                for text, about in completion.suggestions
            ]
            self.show(lambda width: [spread(row, Text(), width) for row in rows], 0)
            self.scroll_row_to_top(0)

    def chosen_for(self, before_cursor: str) -> Replacement | None:
        """What taking the highlighted suggestion would replace. None if typing has outrun it."""
        completion = self._completion
        if not (self.display and completion and completion.before_cursor == before_cursor):
            return None
        return Replacement(completion.word, completion.suggestions[self.cursor].text)


class CommandOutput(Tray):
    async def tell(self, command: str, output: str) -> None:
        """Shows a slash command's output above the composer."""
        width, palette = self.app.size.width - 5, self.palette
        # Some commands answer in Markdown, with a heading. The rest line up their own columns.
        if output.startswith("#"):
            lines = await reading(markdown_lines, output, width, palette)
        else:
            lines = await reading(wrapped, output, width)
        self.border_title = Content(one_line(command, 60))
        if len(lines) + 2 > self.app.size.height * _MOST_OF_SCREEN:
            self.border_subtitle = f"{first_of('read_up')} {first_of('read_down')} scroll"
        else:
            self.border_subtitle = None
        self.show(lambda _: lines)
        self.scroll_row_to_top(0)
        self.display = True


class QueuedPrompts(Tray):
    def line_up(self, prompts: list[str]) -> None:
        """Shows the prompts that wait for the run to end, and hides itself if there are none."""
        self.display = bool(prompts)
        palette = self.palette
        rows = [Text("queued ", palette.warning) + plain(one_line(text)) for text in prompts]
        hint = Text(f" {first_of('recall')} takes it back", palette.muted)
        self.show(
            lambda width: [spread(row, hint if row is rows[-1] else Text(), width) for row in rows]
        )
        self.scroll_row_to_top(len(rows))
