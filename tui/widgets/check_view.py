"""One command, run on each side of a comparison, and what came of it."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import zip_longest

from rich.style import Style
from rich.text import Text

from turnback.engine.files.compare import Side
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check import Checked, check
from turnback.storage.errors import Failure, explain
from turnback.tui.drawing.lines import wrapped
from turnback.tui.keys import first_of
from turnback.tui.themes import Palette
from turnback.tui.widgets.columns import Columns, Pairs
from turnback.tui.widgets.rows import run_later


class CheckView(Columns):
    def __init__(
        self, catalog: Catalog, sides: Sequence[Side], report: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.catalog, self.sides, self.report = catalog, sides, report
        self.command = ""
        self.border_title = f"{first_of('check')} runs a command, such as pytest -q, on both sides"

    def start(self, command: str) -> None:
        self.command = command
        run_later(self, self._run, "check")

    def cancel(self) -> None:
        self.workers.cancel_group(self, "check")

    async def _run(self) -> None:
        results: list[Checked | str] = ["Waiting…", "Waiting…"]
        try:
            for index, side in enumerate(self.sides):
                results[index] = "Running…"
                self.report(f"checking {'AB'[index]} · {first_of('close')} cancels")
                self._show_results(results)
                try:
                    results[index] = await check(self.catalog, side, self.command)
                except (Failure, OSError) as error:
                    results[index] = explain(error)
        except asyncio.CancelledError:
            results = ["Cancelled." if isinstance(result, str) else result for result in results]
            raise
        finally:
            if self.is_attached:
                self.report("")
                self._show_results(results)

    def _show_results(self, results: list[Checked | str]) -> None:
        palette, (a, b) = self.palette, results

        def pairs(width: int) -> Pairs:
            left, right = _lines(a, width, palette), _lines(b, width, palette)
            return list(zip_longest(left, right, fillvalue=Text()))

        self.show(pairs, f"$ {self.command}")


def _lines(result: Checked | str, width: int, palette: Palette) -> list[Text]:
    if isinstance(result, str):
        return wrapped(result, width, palette.muted)
    mark, ink = ("✗", palette.bad) if result.exit_code else ("✓", palette.good)
    verdict = f"{mark} exit {result.exit_code} in {result.seconds:.1f} s"
    return [Text(verdict, ink + Style(bold=True)), Text(), *wrapped(result.output.rstrip(), width)]
