"""A file `a` of numbered lines, edits of it, and the hunks that they make."""

import asyncio

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.moments import ForkPoint, Result, resolve
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.text.hunks import hunks_of

LINES = "".join(f"line {n}\n" for n in range(1, 13))


def files_of(name):
    async def load():
        catalog = Catalog()
        await catalog.refresh()
        return await open_files(catalog, catalog.find(name))

    return asyncio.run(load())


def hunks(name, turn=None):
    files = files_of(name)
    if turn:
        changes = files.record(files.history.turn(turn)).changes.values()
    else:
        changes = resolve(files, ForkPoint()).diff(resolve(files, Result()))
    return [hunk.id for change in changes for hunk in hunks_of(files.store, change)]


def edit(*numbers, to="new"):
    return "sed -i '" + "; ".join(f"{n}s/.*/{to} {n}/" for n in numbers) + "' a"


def changed(lab):
    return [line for line in lab.text("a").splitlines() if not line.startswith("line")]
