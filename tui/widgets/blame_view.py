"""One version of a file, whole, with the turn that wrote each line beside it."""

from bisect import bisect_left, bisect_right
from functools import partial
from typing import NamedTuple

from pygments.lexer import Lexer
from rich.style import Style
from rich.text import Text

from turnback.engine.files.blame import BlamedLine, blamed_lines
from turnback.engine.files.versions.texts import VersionStore
from turnback.engine.files.versions.version import Version
from turnback.storage.text.line_diff import Lines, diff_lines, unchanged
from turnback.storage.threads import reading
from turnback.tui.drawing.code import coloured, lexer_for
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.drawing.versions import gutter, turn_ink
from turnback.tui.widgets.rows import Rows, run_later

_COLOUR_WHOLE = 3000  # lines; in a longer file each line is coloured alone, as it comes into view


class _Page(NamedTuple):
    version: Version
    lines: list[BlamedLine]
    summary: str  # why there are no lines
    new: set[int]  # the lines that the version before did not have
    changes: list[int]  # where lines came or went
    lexer: Lexer | None


class BlameView(Rows):
    def __init__(self, store: VersionStore, home: str, line: int) -> None:
        super().__init__(classes="pane")
        self._store, self._home, self.cursor = store, home, line
        self._page: _Page | None = None
        self._colours: list[Text] = []
        self._pan = 0
        self._resting_at: int | None = 0  # None once the person has chosen a line
        self._loading = False
        self._waiting_steps: list[int] = []  # to changes of a version that is still being read

    @property
    def line(self) -> BlamedLine | None:
        return self._page.lines[self.cursor] if self._page and self._page.lines else None

    @property
    def shows_cursor(self) -> bool:
        return self.line is not None

    def show(self, version: Version) -> None:
        self._loading, self._waiting_steps = True, []
        run_later(self, partial(self._load, version), "load")

    def go_to_change(self, step: int) -> bool:
        """Goes to the version's next or previous change, wrapping round. False if it has none."""
        if self._loading:
            self._waiting_steps.append(step)
            return True
        changes = self._page.changes if self._page else []
        at = (
            bisect_right(changes, self.cursor)
            if step > 0
            else bisect_left(changes, self.cursor) - 1
        )
        if changes:
            self.move_to(changes[at % len(changes)])
        return bool(changes)

    def pan(self, columns: int) -> None:
        self._pan = max(0, self._pan + columns)
        self.redraw()

    def draw(self, index: int, width: int) -> Text:
        page, palette = self._page, self.palette
        assert page
        if not page.lines:
            return plain(f" {page.summary}", palette.muted)
        number, text, by, _ = page.lines[index]
        code = self._colours[index] if self._colours else coloured([text], page.lexer, palette)[0]
        is_new = index in page.new
        author = gutter(
            by,
            begins=index == 0 or page.lines[index - 1].by is not by,
            width=min(32, max(14, width // 4)),
            ink=turn_ink(by, self._home, palette) if by else palette.faint,
            muted=palette.muted if by else palette.faint,
        )
        rest = Text.assemble(
            (f"{number:>{len(str(len(page.lines)))}}", palette.faint),
            (" + " if is_new else "   ", palette.good),
            code[self._pan :] if self._pan else code,
            style=palette.added if is_new else Style(),
        )
        room = width - author.cell_len - 2
        return Text.assemble(author, ("│ ", palette.faint), spread(rest, Text(), room))

    async def _load(self, version: Version) -> None:
        """Reads and shows a version, with the cursor on the same code, and then colours it."""
        shown = self._page.version if self._page else version
        page, cursor = await reading(_prepare, self._store, version, shown, self.cursor)
        self._put(page, cursor)
        self._loading = False
        for step in self._waiting_steps:
            self.go_to_change(step)
        self.post_message(self.Moved(self))
        if page.lexer and len(page.lines) <= _COLOUR_WHOLE:
            await self.wait_for_refresh()  # a key that is held down then colours nothing
            texts = [line.text for line in page.lines]
            self._colours = await reading(coloured, texts, page.lexer, self.palette)
            self.redraw()

    def _put(self, page: _Page, cursor: int) -> None:
        """Shows a version with the cursor on this line, at the height that the cursor had.

        Until the person has moved it, the cursor goes to the version's change if that is out of
        view.
        """
        height = self.cursor - self.scroll_offset.y
        is_free, top = self.cursor == self._resting_at, cursor - height
        in_view = any(top <= line < top + self.size.height for line in page.changes)
        if is_free and page.changes and not in_view:
            cursor, height = page.changes[0], self.size.height // 3
        self._resting_at = cursor if is_free else None
        self._page, self._colours = page, []
        self.reset(max(1, len(page.lines)), cursor)
        self.scroll_row_to_top(cursor - height)
        self.reveal_cursor()


def _prepare(
    store: VersionStore, version: Version, shown: Version, cursor: int
) -> tuple[_Page, int]:
    """Reads a version, and finds its line that matches the cursor's in the one shown. It blocks."""
    lines, texts = blamed_lines(store, version) or [], store.lines(version.state) or []
    new, changes = set[int](), list[int]()
    if version.previous and lines:
        for edit in diff_lines(store.lines(version.previous.state) or [], texts):
            new.update(range(edit.new_start, edit.new_end))
            changes.append(min(edit.new_start, len(texts) - 1))
    cursor = _follow_line(cursor, store.lines(shown.state) or [], texts)
    summary = "" if lines else _why_no_lines(store, version)
    page = _Page(version, lines, summary, new, changes, lexer_for(version.path))
    return page, min(cursor, max(0, len(lines) - 1))


def _follow_line(line: int, old: Lines, new: Lines) -> int:
    """Where a line of the old text is in the new. A changed one goes to the start of its change."""
    followed = line
    for old_start, new_start, length in unchanged(old, new):
        if old_start <= line:
            followed = new_start + min(line - old_start, length)
    return followed


def _why_no_lines(store: VersionStore, version: Version) -> str:
    state = version.state
    if state is None:
        return "The file does not exist in this version."
    if state.kind in ("link", "folder"):
        return f"It is a {state.kind} in this version."
    if store.lines(state) is not None:
        return "The file is empty."
    if state.kind == "file" and not store.has(state.blob):
        return "This version is no longer saved."
    return "It is binary, or too large to show."
