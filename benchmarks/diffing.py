"""Opening and scrolling a 10,000-line diff, beside `git diff` and a short diff."""

import asyncio
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.measuring import FRAME, fresh_home, inside, medians, table, timed, versus
from benchmarks.sizes import rounds, sized

_LONG, _SHORT = sized(10_000, tiny=400), 400  # lines


def report() -> None:
    home = fresh_home("diff")
    by_git, opening, long_page, short_page, long_line, short_line = inside(__name__, home)
    rows = [
        (
            "open and draw / 10 times `git diff` plus a frame (goal 1)",
            versus(opening, 10 * by_git + FRAME, 1),
        ),
        ("scroll a line / in a 400-line diff (about 1)", versus(long_line, short_line, 1.5)),
        ("scroll a page / in a 400-line diff (about 1)", versus(long_page, short_page, 1.5)),
    ]
    table(["10,000-line diff", ""], rows)


def _version(lines: int, changed: bool) -> bytes:
    """Two lines in every four change, so the diff adds and removes `lines` in all."""
    rows = (
        f"    total_{n} = price({n}, {'rate' if changed and n % 4 < 2 else 'tax'}) + 1\n"
        for n in range(lines)
    )
    return "".join(rows).encode()


async def _measure() -> None:
    from textual.app import App, ComposeResult

    from turnback.storage.snapshots.objects import ObjectStore
    from turnback.storage.snapshots.state import State
    from turnback.tui.widgets.diff_view import DiffView

    store, view = ObjectStore(Path.home()), DiffView()

    class Host(App[None]):
        CSS = "DiffView { height: 1fr; }"

        def compose(self) -> ComposeResult:
            yield view

    def draw() -> None:
        view.refresh()
        assert "total_" in "".join(view.render_line(y).text for y in range(view.size.height))

    async def settled() -> None:
        await pilot.pause()
        while any(not worker.is_finished for worker in pilot.app.workers):
            await pilot.pause()

    async def opened(lines: int) -> float:
        await settled()
        old, new = (
            State("file", 0o644, store.put(_version(lines, side))) for side in (False, True)
        )
        began = time.perf_counter()
        await view.load(store, "pricing.py", old, new, "")
        draw()
        return time.perf_counter() - began

    async def scrolled(lines: int, step: int, times: int) -> float:
        await opened(lines)
        frames = []
        for _ in range(rounds(times)):
            await settled()
            frames.append(timed(lambda: (view.step(step), draw())))
        return statistics.median(frames)

    for side in (False, True):
        Path(str(side)).write_bytes(_version(_LONG, side))
    command = ["git", "diff", "--no-index", "False", "True"]
    by_git = medians(9, lambda: timed(lambda: subprocess.run(command, capture_output=True)))[0]
    async with Host().run_test(size=(160, 50)) as pilot:
        opening = statistics.median([await opened(_LONG) for _ in range(rounds(9))])
        scrolling = [
            await scrolled(lines, *how) for how in ((50, 6), (1, 100)) for lines in (_LONG, _SHORT)
        ]
    print(by_git, opening, *scrolling)


if __name__ == "__main__":
    asyncio.run(_measure())
