"""What a running agent is waiting for: a permission, answers, or approval of a plan."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from turnback.engine.agent.contract import Answer, Request
from turnback.storage.strings import one_line
from turnback.storage.text.line_diff import signed_lines
from turnback.storage.text.lines import MAX_DIFF_BYTES, as_text
from turnback.storage.threads import reading
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.transcripts.tools import Question
from turnback.tui.browser.active_runs import Waiting
from turnback.tui.dispatch import Handlers, TakesKeys
from turnback.tui.drawing.code import markdown_lines
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.drawing.turns import patch_lines, patch_of
from turnback.tui.screens.dialogs import Ask
from turnback.tui.themes import Palette, palette_of
from turnback.tui.widgets.rows import Lines, Rows, number_keys, paging_keys

_NOTHING = -1  # no choice is under the cursor at first, so a stray Enter allows nothing
_NO_GRANT = (
    "(This cannot be allowed for the whole session)"  # so that each number keeps its meaning
)


class RequestPanel(Vertical, TakesKeys):
    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self.waiting: Waiting | None = None
        self.asked = Lines(id="asked", has_cursor=False)
        self.choices = Lines(id="choices")
        self.asked.can_focus = False
        self._answers: dict[str, str] = {}
        self._ticked: list[str] = []
        self._queued = 0
        self._way = ""

    def compose(self) -> ComposeResult:
        yield self.asked
        yield self.choices

    async def show(self, waiting: Waiting, queued: int) -> None:
        self._queued = queued
        self._show_hints()
        if waiting is self.waiting:
            return
        palette, request = palette_of(self.app), waiting.request
        drawn = await reading(_draw, waiting, self.app.size.width - 5, palette)
        self.waiting, self._answers, self._ticked = waiting, {}, []
        given = request.call.arguments
        wants = {
            "permission": f"wants to use {request.call.name}",
            "plan": "has a plan",
            "questions": "asks",
        }
        self.border_title = Content(
            one_line(f"“{one_line(waiting.run.title, 32)}” {wants[request.kind]}")
        )

        def asked(width: int) -> list[Text]:
            lines = wrapped(request.reason, width, palette.warning) if request.reason else []
            if drawn:
                return lines + drawn
            return lines + wrapped(
                f"$ {given.command}" if given.command else request.call.input_text,
                width,
                Style(bold=True),
            )

        self.asked.show(asked)
        self.asked.scroll_row_to_top(0)
        self._show_choices(_NOTHING)
        self.display = True

    def hide(self) -> None:
        self.display, self.waiting = False, None

    def take_focus(self) -> None:
        self.screen.set_focus(self.choices)

    def tell_way(self, way: str) -> None:
        """Sets the hint on how to answer from where the focus is. Empty if a number does it."""
        if way != self._way:
            self._way = way
            self._show_hints()

    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    def _show_hints(self) -> None:
        hints = [f"{self._queued} more waiting"] if self._queued else []
        if self.has_focus_within or not self._way:
            hints += ["a number answers", "pgup pgdn scroll"]
        else:
            hints.append(self._way)
        self.border_subtitle = " · ".join(hints)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        self.pick(event.index)

    def fixed_keys(self) -> Handlers:
        return number_keys(self.pick) | paging_keys(self.asked)

    def pick(self, index: int) -> None:
        """Acts on the request's choice with this index, which may first ask for a text."""
        if self.waiting is None or index >= len(labels := self._labels()):
            return
        if question := self._question():
            self._pick_answer(question, index)
        elif index == len(labels) - 1:
            self._ask("What should it do instead?", lambda text: self._answer(Answer("deny", text)))
        elif index == len(labels) - 2:
            self._answer(Answer("deny"))
        elif labels[index] != _NO_GRANT:
            self._answer(Answer("session" if index else "once"))

    def _question(self) -> Question | None:
        """The first of the agent's questions that is not answered yet. None for other requests."""
        questions = self.waiting.request.call.arguments.questions if self.waiting else ()
        asking = self.waiting and self.waiting.request.kind == "questions"
        return next((q for q in questions if asking and q.question not in self._answers), None)

    def _labels(self) -> list[str]:
        """The choices for the waiting request. For a permission or a plan, the last two refuse."""
        assert self.waiting
        request = self.waiting.request
        if question := self._question():
            labels = [f"{option.label}  {option.description}" for option in question.options]
            if not question.multi_select:
                return [*labels, "Something else…"]
            boxes = ("[x]" if o.label in self._ticked else "[ ]" for o in question.options)
            return [*map(" ".join, zip(boxes, labels, strict=True)), "Something else…", "Done"]
        if request.kind == "plan":
            return [
                "Approve",
                "Approve, and accept its edits",
                "Keep planning",
                "Keep planning, and say why…",
            ]
        for_session = f"Allow for this session: {request.grant}" if request.grant else _NO_GRANT
        return ["Allow once", for_session, "Deny", "Deny, and say what to do instead…"]

    def _show_choices(self, cursor: int) -> None:
        palette = palette_of(self.app)
        if question := self._question():
            self.asked.show(lambda width: wrapped(question.question, width, Style(bold=True)))
        rows = [
            Text.assemble(
                (f"{n} ", palette.primary),
                plain(label, palette.faint if label == _NO_GRANT else ""),
            )
            for n, label in enumerate(self._labels(), 1)
        ]
        self.choices.show(lambda width: [spread(row, Text(), width) for row in rows], cursor)

    def _pick_answer(self, question: Question, index: int) -> None:
        """Answers a question with an option, a typed text or the ticked options, or ticks one."""

        def settle(*answers: str) -> None:
            self._answers[question.question], self._ticked = ", ".join(filter(None, answers)), []
            if self._question():
                self._show_choices(_NOTHING)
            else:
                self._answer(Answer("once", answers=self._answers))

        if index == len(question.options):
            self._ask(question.question, lambda text: settle(*self._ticked, text))
        elif index > len(question.options):
            settle(*self._ticked)
        elif question.multi_select:
            label = question.options[index].label
            if label in self._ticked:
                self._ticked.remove(label)
            else:
                self._ticked.append(label)
            self._show_choices(index)
        else:
            settle(question.options[index].label)

    def _ask(self, question: str, then: Callable[[str], None]) -> None:
        """Asks for a line of text, and passes it on if the same request is still waiting."""
        asked = self.waiting

        def answered(text: str | None) -> None:
            if text is not None and self.waiting is asked:
                then(text)

        self.app.push_screen(Ask(question), answered)

    def _answer(self, answer: Answer) -> None:
        waiting, self.waiting = self.waiting, None
        if waiting and not waiting.answer.done():
            waiting.answer.set_result(answer)


def _draw(waiting: Waiting, width: int, palette: Palette) -> list[Text]:
    """Draws the plan or the edit of a request, which can be slow. Empty for any other."""
    given = waiting.request.call.arguments
    if waiting.request.kind == "plan":
        return markdown_lines(given.plan, width, palette)
    name, patch = given.file.removeprefix(f"{waiting.run.cwd}/"), _patch(waiting.request)
    head = wrapped(name, width, Style(bold=True))
    return [*head, *patch_lines(patch, name, width, palette)] if patch else []


def _patch(request: Request) -> list[str]:
    """The lines of an edit's patch. For a Write over a file, that is the difference from it."""
    call = request.call
    if call.name not in EDITING:
        return []
    path, content = Path(call.arguments.file), call.arguments.content
    with suppress(OSError):
        if content is not None and path.is_file() and path.stat().st_size < MAX_DIFF_BYTES:
            old = as_text(path.read_bytes()) or ""
            return list(signed_lines(old, content)) or patch_of(call)
    return patch_of(call)
