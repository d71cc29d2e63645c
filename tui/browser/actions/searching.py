"""Searching every project."""

from weakref import WeakKeyDictionary

from turnback.tui.browser.context import Context
from turnback.tui.browser.panes.sheets import Seek
from turnback.tui.screens.search import Found, Search

_last_found: WeakKeyDictionary[Context, Found] = WeakKeyDictionary()  # search opens on it again


async def search(context: Context) -> None:
    """Opens the search on the last one, and then goes to the hit that the person opens."""

    async def land(found: Found | None) -> None:
        if found:
            hit, patterns = found.hit, found.query.patterns
            context.transcript.look_for(patterns)
            context.transcript.land_on_match(Seek((hit.id, hit.turn), like=hit.snippet))
            _last_found[context], context.opened_hit = found, (hit.id, patterns)
            context.read()
            await context.go_to(hit.id, hit.turn)

    context.opened_hit = None
    context.app.clear_notifications()
    await context.app.push_screen(
        Search(context.catalog, context.clock, _last_found.get(context)), land
    )
