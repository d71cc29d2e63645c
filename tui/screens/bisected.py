"""Where a bisect ends: who broke it, the change, and the check's output."""

from functools import partial
from typing import Literal, get_args

from rich.style import Style
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.trials.bisect_result import Bisection
from turnback.storage.notices import texts
from turnback.storage.strings import count, one_line
from turnback.tui import keys
from turnback.tui.dispatch import Handlers
from turnback.tui.drawing import bisect_wording
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.screens.files import DIFF_KEYS, FilesScreen
from turnback.tui.themes import palette_of
from turnback.tui.widgets.rows import Lines, Rows

_OUTPUT_LINES = 300
Next = Literal["take_step_out", "rewind_project", "start_later"]


class Bisected(FilesScreen[Next]):
    """Dismissed with what the person wants done next, if anything."""

    DEFAULT_CSS = """
    Bisected #verdict { max-height: 45%; padding: 0 1; }
    Bisected.-diff-alone #verdict { display: none; }
    """

    def __init__(self, result: Bisection) -> None:
        super().__init__("Bisect", *keys.BISECT)
        self.result = result
        self.verdict = Lines(id="verdict", has_cursor=False)
        self.verdict.can_focus, self.verdict.styles.height = False, "auto"
        self.change = Vertical(id="files-tab")
        self.output = Lines(classes="pane", has_cursor=False)

    def compose(self) -> ComposeResult:
        result = self.result
        effort = f"{count(result.moments, 'moment')}, {count(len(result.trials), 'check')}"
        yield Static(plain(f"Bisect · {effort} · {one_line(result.command)}"), classes="heading")
        yield self.verdict
        with self.change:
            yield self.files
            yield self.diff
        yield self.output
        yield self.key_bar

    def on_mount(self) -> None:
        changes = self.result.changes
        self.verdict.show(self._verdict_lines)
        self.files.show(lambda _: [plain(f" {change.path}") for change in changes])
        self.files.border_title = count(len(changes), "file")
        self.files.display = len(changes) > 1
        self.output.show(self._output_lines)
        self.output.border_title = Content("The checks")
        self._show_diff()
        self._show(diff=bool(changes))

    def why_not(self, name: str) -> str:
        if name in get_args(Next):
            return _why_not_next(self.result, name)
        if name in ("next_file", "previous_file") and len(self.result.changes) < 2:
            return "There is no other file."
        has_no_diff = not self.result.changes if name == "check_output" else not self.change.display
        return "No diff is shown." if has_no_diff and name in {*DIFF_KEYS, "check_output"} else ""

    def handlers(self) -> Handlers:
        return super().handlers() | {
            "take_step_out": partial(self.dismiss, "take_step_out"),
            "rewind_project": partial(self.dismiss, "rewind_project"),
            "start_later": partial(self.dismiss, "start_later"),
            "check_output": self._toggle_output,
        }

    def _toggle_output(self) -> None:
        self._show(diff=not self.change.display)

    def _show(self, *, diff: bool) -> None:
        """Shows either the diff or the output of the checks."""
        self.unzoom()
        self.change.display, self.output.display = diff, not diff
        self.set_focus(self.diff if diff else self.output)
        self.call_after_refresh(self.output.go_to_bottom)
        self.refresh_bindings()

    @on(Rows.Moved, "#files")
    def _show_diff(self) -> None:
        if changes := self.result.changes:
            path, before, after = changes[self.files.cursor]
            self.diff.show(
                self.result.place.workspace.store, path, before, after, "- passes  + fails"
            )

    def _verdict_lines(self, width: int) -> list[Text]:
        result, palette = self.result, palette_of(self.app)
        ink = palette.bad if result.culprit else palette.warning
        lines = wrapped(bisect_wording.headline(result), width, ink + Style(bold=True))
        for line in bisect_wording.explanation(result):
            lines += wrapped(line, width)
        if said := bisect_wording.without_the_step(result):
            passes = result.today and result.today.verdict == "pass"
            lines += wrapped(said, width, palette.good if passes else palette.warning)
        for notice in texts(result.notices):
            lines += wrapped(notice, width, palette.muted)
        return lines

    def _output_lines(self, width: int) -> list[Text]:
        """The checks and their output. The one behind the verdict is last, where the pane opens."""
        result, palette = self.result, palette_of(self.app)
        inks = {"pass": palette.good, "skip": palette.warning}
        lines: list[Text] = []
        for trial in sorted(result.trials, key=lambda trial: trial is result.evidence):
            lines += wrapped(
                bisect_wording.trial_line(trial), width, inks.get(trial.verdict, palette.bad)
            )
            is_shown = trial is result.evidence or (
                trial is result.today and trial.verdict != "pass"
            )
            if is_shown and (output := trial.checked.output.rstrip()):
                tail = "\n".join(output.split("\n")[-_OUTPUT_LINES:])
                lines += wrapped(tail, width, indent="  ")
        return lines


def _why_not_next(result: Bisection, name: str) -> str:
    """The reason why a result does not allow an undo, a rewind or a later start."""
    if name == "rewind_project":
        return "" if result.turn_to_blame else "No turn is to blame."
    if name == "start_later":
        has_later = isinstance(result.place, BranchFiles) and len(result.place.history.turns) > 1
        helps = has_later and result.ending == "start_fails"
        return "" if helps else "A later start helps only if the command fails at the start."
    if not result.step:
        return "No single step is to blame."
    return "That step is undone already." if result.is_out else ""
