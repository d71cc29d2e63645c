"""One command, run on each side of a comparison and on their fork point, and what came of it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest

from rich.style import Style
from rich.text import Text

from turnback.engine.files.compare import Side
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check import Checked
from turnback.engine.trials.memory import offered_command, remember_command
from turnback.engine.trials.sides import FORK_POINT, subjects_of
from turnback.storage.errors import Failure, explain
from turnback.storage.notices import texts
from turnback.storage.threads import writing
from turnback.tui.drawing.lines import wrapped
from turnback.tui.drawing.verdicts import OLD_FAILURE, ending, fails, verdict
from turnback.tui.keys import first_of
from turnback.tui.themes import Palette
from turnback.tui.widgets.columns import Columns, Pairs
from turnback.tui.widgets.rows import run_later

Results = Mapping[str, Checked | str]  # by name; text says why there is no result
_END_ROWS = 10
_MOST_LINES = 2000


class CheckView(Columns):
    def __init__(
        self, catalog: Catalog, sides: Sequence[Side], report: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.catalog, self.sides, self.report = catalog, sides, report
        self._ran = ""
        self.border_title = f"{first_of('check')} runs a command, such as pytest -q, on both sides"

    @property
    def command(self) -> str:
        """The one to offer."""
        return self._ran or offered_command(self.catalog, self.sides[0].files.branch)

    def start(self, command: str) -> None:
        """Giving the same command twice running asks for new results."""
        again, self._ran = command == self._ran, command
        run_later(self, partial(self._run, command, again), "check")

    def cancel(self) -> None:
        self.workers.cancel_group(self, "check")

    async def _run(self, command: str, again: bool) -> None:
        subjects = subjects_of(self.sides)
        results: dict[str, Checked | str] = {subject.name: "Waiting…" for subject in subjects}

        def show() -> None:
            # A run that was replaced takes a moment to stop, and has nothing to say meanwhile.
            if self.is_attached and command == self._ran:
                self.show(partial(_pairs, dict(results), self.palette), f"$ {command}")

        def progress(name: str, activity: str) -> None:
            results[name] = f"{activity[:1].upper()}{activity[1:]}…"
            self.report(f"checking {name} · {first_of('close')} cancels")
            show()

        try:
            for subject in subjects:
                name = subject.name
                try:
                    await writing(remember_command, self.catalog, subject.files.branch, command)
                    results[name] = await subject.check(
                        command, partial(progress, name), again=again
                    )
                except (Failure, OSError) as error:
                    results[name] = explain(error)
        except asyncio.CancelledError:
            results |= {name: "Cancelled." for name, r in results.items() if isinstance(r, str)}
            raise
        finally:
            if self.is_attached:
                self.report("")
            show()


def _pairs(results: Results, palette: Palette, width: int) -> Pairs:
    """The verdicts and the ends of the outputs come first, and the whole outputs after them."""
    a, b, start = results["A"], results["B"], results.get(FORK_POINT)

    def heading(text: str) -> list[Text]:
        return [Text(), Text(f"── {text}", palette.muted)]

    def whole(result: Checked | str | None) -> list[Text]:
        output = result.output if isinstance(result, Checked) else ""
        return wrapped(ending(output, _MOST_LINES)[1], width) if output.strip() else []

    outputs = [whole(a), whole(b)]
    blocks = [[_summary(result, start, width, palette) for result in (a, b)]]
    blocks.append([[Text(), *rows[-_END_ROWS:]] for rows in outputs])
    if rows := whole(start):
        blocks.append([heading(f"the {FORK_POINT}'s output ends") + rows[-_END_ROWS:], []])
    blocks.append([heading("all of the output") + r if r[_END_ROWS:] else [] for r in outputs])
    return [pair for left, right in blocks for pair in zip_longest(left, right, fillvalue=Text())]


def _summary(
    result: Checked | str, start: Checked | str | None, width: int, palette: Palette
) -> list[Text]:
    if isinstance(result, str):
        return wrapped(result, width, palette.muted)
    ink = palette.good if result.passed else palette.bad if fails(result) else palette.muted
    rows = wrapped(verdict(result), width, ink + Style(bold=True))
    told = list(texts(result.notices))
    if isinstance(start, Checked):
        told[:0] = [OLD_FAILURE] if fails(start) and fails(result) else []
        told.insert(0, f"{FORK_POINT}: {verdict(start)}")
    elif start:
        told.insert(0, f"{FORK_POINT}: {start}")
    return rows + [row for text in told for row in wrapped(text, width, palette.muted)]
