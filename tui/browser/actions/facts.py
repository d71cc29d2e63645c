"""Showing all that is known about a branch as a whole."""

from itertools import zip_longest

from rich.text import Text

from turnback.engine.sessions.facts import load_facts
from turnback.engine.sessions.history import load_history
from turnback.storage.strings import from_home
from turnback.tui.browser.context import Context
from turnback.tui.drawing.headings import short_facts
from turnback.tui.drawing.lines import wrapped
from turnback.tui.screens.dialogs import Reading
from turnback.tui.themes import palette_of

_LABELS = 15  # columns


async def show(context: Context) -> None:
    branch, muted = context.branch, palette_of(context.app).muted
    with context.busy("Counting tokens"):
        facts = await load_facts(context.catalog, await load_history(context.catalog, branch))
    context.transcript.show_facts(branch.id, short_facts(facts))
    rows = {"Title": branch.title, "Turns": f"{branch.turns:,}", **facts.labelled()}
    rows |= {"Directory": from_home(branch.cwd), "Id": branch.id}

    def lines(width: int) -> list[Text]:
        return [
            Text.assemble((f"{label or '':{_LABELS}}", muted), line or "")
            for name, value in rows.items()
            for label, line in zip_longest([name], wrapped(value, width - _LABELS))
        ]

    await context.app.push_screen(Reading("About this branch", lines))
