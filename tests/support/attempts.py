"""Attempts whose turns are made without the CLI."""

import asyncio

from tests.support.recorded import recorded
from turnback.engine.forking.start import Unasked
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.attempts import Batch, fork_attempts
from turnback.storage.config import RunSettings


def attempts(lab, parent, *commands, check="", after=None):
    """One attempt of the prompt "Go" for each shell command, by id. With None, it has not run."""

    async def fork():
        catalog = Catalog()
        await catalog.refresh()
        branch = catalog.find(parent)
        batch = Batch(("Go",), RunSettings(), len(commands), 1, check=check)
        return await fork_attempts(catalog, branch, after or branch.turns, batch, Unasked())

    names = [fork.id for fork in asyncio.run(fork())]
    for name, command in zip(names, commands, strict=True):
        if command:
            recorded(lab, command, on=name, prompt="Go")
    return names
