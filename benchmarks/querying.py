"""Prints the time of a query as the app makes it, and what one appended turn costs."""

import asyncio
import os
import statistics
import time
from pathlib import Path

from benchmarks.corpus import QUERIES, Writer
from benchmarks.sizes import rounds
from turnback.engine.search.indexed import search
from turnback.engine.search.query import parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache.scanning import Job, scan_file
from turnback.tui.screens.search import FIRST_HITS


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


async def main() -> None:
    catalog, times = Catalog(), []
    await catalog.refresh()
    for query in QUERIES * rounds(7):
        began = time.perf_counter()
        assert await search(catalog, parse_query(query), FIRST_HITS)
        times.append(time.perf_counter() - began)

    branch = max(catalog.branches.values(), key=lambda branch: branch.turns)
    tip = (await catalog.outline(branch)).turns[branch.leaf].tip
    text, _ = Writer(seed=2).turn(branch.session, branch.cwd, tip, calls=11)
    path, size = branch.file, os.path.getsize(branch.file)
    progress = scan_file(Job(path)).progress
    try:
        with open(path, "a") as file:
            file.write(text)
        before = bytes_read()
        scan_file(Job(path, progress))
        read = bytes_read() - before
        began = time.perf_counter()
        await catalog.refresh()
        refresh = time.perf_counter() - began
        assert catalog.find(branch.id).turns == branch.turns + 1
    finally:
        os.truncate(path, size)
    print(statistics.median(times), len(text), read, refresh)


asyncio.run(main())
