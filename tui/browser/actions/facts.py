"""Showing every caveat that is in force, and all that is known about a session as a whole."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.text import Text

from turnback.engine.sessions.facts import load_facts
from turnback.engine.sessions.history import load_history
from turnback.storage.strings import from_home
from turnback.tui.browser.context import Context
from turnback.tui.drawing.caveats import all_caveats
from turnback.tui.drawing.headings import short_facts
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.screens.dialogs import Reading
from turnback.tui.themes import palette_of
from turnback.tui.wording import sentence

_LABELS = 15  # columns


async def show(context: Context) -> None:
    """Opens the Info dialog, with the caveats in force and the facts of the selected session."""
    branch, palette = context.branch, palette_of(context.app)
    with context.busy("Counting tokens"):
        facts = await load_facts(context.catalog, await load_history(context.catalog, branch))
    context.transcript.show_facts(branch.id, short_facts(facts))
    rows = {"Title": branch.title, "Turns": f"{branch.turns:,}", **facts.labelled()}
    rows |= {"Directory": from_home(branch.cwd), "Id": branch.id}

    def lines(width: int) -> Iterator[Text]:
        for heading, notices in (context.last_caveats, context.caveats):
            if notices:
                yield plain(sentence(heading), "bold")
                yield from (*all_caveats(notices, width, palette), Text())
        for name, value in rows.items():
            for label, line in zip_longest([name], wrapped(value, width - _LABELS)):
                yield Text.assemble((f"{label or '':{_LABELS}}", palette.muted), line or "")

    await context.app.push_screen(Reading("Info", lambda width: list(lines(width))))
