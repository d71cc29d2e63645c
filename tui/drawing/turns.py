"""Drawing a turn's prompts, replies and tool calls as lines, with some of them folded."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.style import Style
from rich.text import Text

from turnback.engine.search.deep import text_in
from turnback.storage.strings import count, one_line
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall
from turnback.storage.transcripts.model import FileChange
from turnback.storage.transcripts.patches import patches_of
from turnback.storage.transcripts.tool_names import EDITING
from turnback.tui.drawing.code import coloured, lexer_for, markdown_lines
from turnback.tui.drawing.invisibles import point_out, spelled_out
from turnback.tui.drawing.lines import MOST_LINES, change_counts, folded, plain, spread, wrapped
from turnback.tui.themes import Palette
from turnback.tui.wording import questions_text

# An entry's index in its turn. (3, 0) is the first entry of the subagent that entry 3 started.
EntryPath = tuple[int, ...]
SubagentEntries = Callable[[ToolCall], list[Entry]]  # what the subagent did that a call started
_OPEN_DIFF = 40  # lines; a longer edit starts folded
_OPEN_FILES = 4  # of those that a folded call changed
_SHORT_PROMPT = 300  # characters; up to here, and three lines, a prompt shows as it was typed
_OPEN_PROMPT, _FOLDED_PROMPT = 12, 6  # lines: the most that stay open, and what shows of more
_BOLD, _ITALIC = Style(bold=True), Style(italic=True)
_MARKS = {"compaction": "≡", "command": "·", "notice": "·", "stop": "■", "gap": "!", "unknown": "?"}


class Line(NamedTuple):
    """One drawn line of a turn, with the entry and the fold that it belongs to."""

    text: Text
    fold: EntryPath | None = None  # what Enter on this line folds or unfolds
    place: EntryPath = ()  # of the entry that it belongs to
    is_head: bool = False  # the first line of its fold

    @property
    def entry(self) -> int:
        """The index in the turn of the entry that this line is part of, or -1 if there is none."""
        return self.place[0] if self.place else -1


class TurnDrawing(NamedTuple):
    """Draws turns at one width, with one choice of what is folded."""

    width: int
    palette: Palette
    homes: Sequence[str]  # directories that paths are shown relative to
    toggled: frozenset[EntryPath] = frozenset()  # entries folded or unfolded against their default
    subagent: SubagentEntries = lambda _: []
    changed: Mapping[str, Sequence[FileChange]] = {}  # what a command was seen to do, by its id
    detail: Literal["brief", "usual", "full"] = "usual"
    waits: bool = False  # whether the turn waits for the person, who must then see its open calls

    def lines(self, entries: Sequence[Entry], above: EntryPath = ()) -> list[Line]:
        """Draw a turn's entries, with an empty line around each prompt and reply.

        For a subagent's entries, `above` is the place of the call that started it.
        """
        lines: list[Line] = []
        was_prose = False
        left_out = _workings(entries) if self.detail == "brief" and not above else set()
        for index, entry in enumerate(entries):
            stop_if_abandoned()
            place, is_prose = (*above, index), _is_prose(entry)
            if index in left_out and place not in self.toggled:
                continue
            if lines and (is_prose or was_prose):
                lines.append(Line(Text(), place=lines[-1].place))
            was_prose = is_prose
            lines += _placed(self._entry(entry, place), place)
        return lines

    def is_open(self, entry: Entry, place: EntryPath) -> bool:
        """Whether an entry is unfolded, by its default and by whether the person toggled it."""
        is_asked = self.waits and isinstance(entry, ToolCall) and entry.state == "open"
        starts_open = (
            is_asked or self.detail == "full" or (self.detail == "usual" and _is_small_edit(entry))
        )
        return starts_open != (place in self.toggled)

    def _entry(self, entry: Entry, place: EntryPath) -> list[Line]:
        """Draw one entry of a turn, in the way that its kind needs."""
        if isinstance(entry, ToolCall):
            return self._call(entry, place)
        if isinstance(entry, Marker):
            return self._marker(entry, place)
        if entry.who == "thinking":
            head = Text("Thinking", self.palette.muted + _ITALIC)
            return self._foldable(head, entry, entry.text, place)
        return self._message(entry, place)

    def _marker(self, marker: Marker, place: EntryPath) -> list[Line]:
        """Draw an event in a turn, such as a stop or a compaction. Any detail goes in a fold."""
        if marker.sender:
            mark, style = "❯", self.palette.fork + _BOLD
        elif marker.kind in ("stop", "gap"):
            mark, style = _MARKS[marker.kind], self.palette.warning
        else:
            mark, style = _MARKS[marker.kind], self.palette.muted
        if not marker.detail:
            return [Line(text) for text in wrapped(f"{mark} {marker.title}", self.width, style)]
        title = marker.title if mark == "·" else f"{mark} {marker.title}"
        return self._foldable(plain(one_line(title), style), marker, marker.detail, place)

    def _message(self, said: Said, place: EntryPath) -> list[Line]:
        """Draw a prompt or a reply. A long prompt can be folded down to its first lines."""
        texts = _message_texts(said, self.width, self.palette)
        if said.who == "agent" or len(texts) <= _OPEN_PROMPT:
            return [Line(text) for text in texts]
        if not self.is_open(said, place):
            rest = (f"▸ {len(texts) - _FOLDED_PROMPT:,} more lines", self.palette.muted)
            texts = [*texts[:_FOLDED_PROMPT], Text.assemble(("┃ ", self.palette.primary), rest)]
        return [Line(text, place) for text in texts]

    def _foldable(self, head: Text, entry: Entry, detail: str, place: EntryPath) -> list[Line]:
        """Draw a heading with an arrow, and under it the `detail` if the entry is unfolded."""
        is_open = self.is_open(entry, place)
        body = wrapped(detail, self.width, self.palette.muted, "  ") if is_open else []
        head = Text.assemble(("▾ " if is_open else "▸ ", self.palette.muted), head)
        return [Line(text, place) for text in (spread(head, Text(), self.width), *body)]

    def _call(self, call: ToolCall, place: EntryPath) -> list[Line]:
        """Draw a tool call: a heading, the files that it changed, and if unfolded what it did."""
        patch, is_open = patch_of(call), self.is_open(call, place)
        files = self._files(self.changed.get(call.id, ()), all_of_them=is_open)
        heading = self._call_heading(call, patch, is_open=is_open)
        lines = [Line(text, place) for text in (heading, *files)]
        return lines + self._call_body(call, patch, place) if is_open else lines

    def _call_heading(self, call: ToolCall, patch: list[str], *, is_open: bool) -> Text:
        """Draw a tool call's first line: its tool, target, counts of lines and state."""
        palette, target = self.palette, label_of(call)
        for home in sorted(filter(None, self.homes), key=len, reverse=True):
            target = target.replace(f"{home}/", "")
        left = Text.assemble(
            ("▾ " if is_open else "▸ ", palette.muted),
            plain(call.name, palette.secondary),
            " ",
            (one_line(target), palette.muted),
        )
        signs = [line[:1] for line in patch]
        state = {
            "open": (" …", palette.warning),
            "done": (" ✓", palette.faint),
            "failed": (" ✗", palette.bad),
            "denied": (" denied", palette.warning),
        }[call.state]
        right = Text.assemble(change_counts(signs.count("+"), signs.count("-"), palette), state)
        return spread(left, right, self.width)

    def _call_body(self, call: ToolCall, patch: list[str], place: EntryPath) -> list[Line]:
        """Draw an unfolded call: an edit's diff, a subagent's steps, or else input and result."""
        if patch:
            texts = patch_lines(patch, call.arguments.file, self.width, self.palette)
        elif steps := self.subagent(call):
            return self._subagent_lines(steps, place)
        else:
            texts = wrapped(given_to(call), self.width, "", "  ")
            if call.result:
                texts += wrapped(call.result.rstrip(), self.width, self.palette.muted, "  │ ")
        return [Line(text, place) for text in texts]

    def _subagent_lines(self, steps: list[Entry], call: EntryPath) -> list[Line]:
        """Draw a subagent's steps behind a bar. A line with no fold of its own folds the call."""
        nested = self._replace(width=self.width - 2).lines(steps, call)
        return [
            Line(Text.assemble(("│ ", self.palette.fork), text), fold or call, place, is_head)
            for text, fold, place, is_head in nested
        ]

    def _files(self, files: Sequence[FileChange], *, all_of_them: bool) -> list[Text]:
        """Draw the files that a command changed, with their counts: all, or only the first few."""
        palette, lines = self.palette, []
        most = MOST_LINES if all_of_them else _OPEN_FILES
        for file in files[:most]:
            counts = Text.assemble(change_counts(file.added, file.removed, palette), "  ")
            left = Text.assemble(("  ± ", palette.faint), plain(file.path))
            lines.append(spread(left, counts, self.width))
        if len(files) > most:
            lines.append(Text(f"  … {count(len(files) - most, 'more file')}", palette.faint))
        return lines


def _placed(lines: list[Line], place: EntryPath) -> Iterator[Line]:
    """Mark an entry's lines with its place, and the first as the head of its fold, if it has one.

    The lines of a subagent's steps keep the places and heads that they have.
    """
    for row, line in enumerate(lines):
        is_head = line.is_head or (row == 0 and bool(line.fold))
        yield Line(line.text, line.fold, line.place or place, is_head)


def label_of(call: ToolCall) -> str:
    """The words after a tool's name: a shell command's description, or else the call's target."""
    return (call.arguments.command and call.arguments.description) or call.target


def given_to(call: ToolCall) -> str:
    """The input to show in an unfolded call: its command, plan or questions, or else all of it."""
    given = call.arguments
    return given.command or given.plan or questions_text(given.questions) or call.input_text


def _is_prose(entry: Entry) -> bool:
    """Whether an entry is a prompt, reply or message, and not thinking, a call or an event."""
    if isinstance(entry, Marker):
        return entry.sender is not None
    return isinstance(entry, Said) and entry.who != "thinking"


def _is_small_edit(entry: Entry) -> bool:
    """Whether an entry is an edit whose diff is short enough to be unfolded from the start."""
    return isinstance(entry, ToolCall) and 0 < len(patch_of(entry)) <= _OPEN_DIFF


def _workings(entries: Sequence[Entry]) -> set[int]:
    """Find the indexes of the entries that the brief view leaves out of a turn.

    It keeps the prompts, the stops and each prompt's answer, which is what the agent said last,
    with no tool call in between. Of a prompt, "Let me look", a call, "Found it" and "Done", it
    leaves out "Let me look" and the call. The entries are read backwards, so that the answer comes
    first.
    """
    left_out, has_answer, is_past_answer = set(), False, False
    for index, entry in reversed(list(enumerate(entries))):
        if isinstance(entry, Said) and entry.who == "agent":
            has_answer = True
            if is_past_answer:
                left_out.add(index)
        elif _is_prose(entry):
            has_answer = is_past_answer = False
        elif not (isinstance(entry, Marker) and entry.kind in ("stop", "gap", "compaction")):
            left_out.add(index)
            is_past_answer = is_past_answer or (has_answer and isinstance(entry, ToolCall))
    return left_out


def patch_of(call: ToolCall) -> list[str]:
    """Return an edit's diff as signed lines, with ⋯ between hunks. Empty if nothing was edited."""
    if call.name not in EDITING or call.state in ("failed", "denied"):
        return []
    lines: list[str] = []
    for index, hunk in enumerate(patches_of(call)):
        if index:
            lines.append("⋯")
        lines += hunk.lines
    return lines


def patch_lines(patch: list[str], path: str, width: int, palette: Palette) -> list[Text]:
    """Draw a diff's signed lines, wrapped, in red and green and with the file's syntax colours."""
    lines = []
    shown = patch[:MOST_LINES]
    texts = [spelled_out(line[1:]) for line in shown]
    codes = coloured(texts, lexer_for(path), palette)
    inks = {"+": (palette.good, palette.added), "-": (palette.bad, palette.removed)}
    for line, text, code in zip(shown, texts, codes, strict=True):
        sign = line[:1] or " "
        point_out(code, text, palette, is_changed=sign in inks)
        ink, paper = inks.get(sign, (palette.faint, Style()))
        for number, piece in enumerate(folded(code, width - 4)):
            row = Text.assemble((f"  {' ' if number else sign} ", ink), piece, style=paper)
            lines.append(spread(row, Text(), width))
    if len(patch) > len(shown):
        lines.append(Text(f"  … {len(patch) - len(shown):,} more lines", _ITALIC))
    return lines


def folds_hiding(
    entries: Sequence[Entry],
    patterns: Sequence[re.Pattern[str]],
    subagent: SubagentEntries,
    *,
    every: bool,
) -> set[EntryPath]:
    """Find the entries to unfold, so that the preview of a search hit shows why the turn matched.

    Those are the entries that match in what the search index holds. With `every`, or if there are
    none, they are all that match anywhere, as in a tool's output or in a subagent's steps.
    """
    if not every:
        indexed = [at for at, entry in enumerate(entries) if _matches_in_index(entry, patterns)]
        if indexed:
            return {(at,) for at in indexed if not _is_small_edit(entries[at])}
    places = _folded_matches(entries, patterns)
    for index, entry in enumerate(entries):
        if isinstance(entry, ToolCall):
            places |= _folds_in_subagent(index, subagent(entry), patterns)
    return places


def _folded_matches(
    entries: Sequence[Entry], patterns: Sequence[re.Pattern[str]]
) -> set[EntryPath]:
    """Find the entries that match a search anywhere in their text, and that start folded."""
    return {
        (index,)
        for index, entry in enumerate(entries)
        if _matches(text_in(entry), patterns) and not _is_small_edit(entry)
    }


def _folds_in_subagent(
    call: int, steps: Sequence[Entry], patterns: Sequence[re.Pattern[str]]
) -> set[EntryPath]:
    """Find what to unfold to show the matches in a subagent's steps: its call, and those steps."""
    if not any(_matches(text_in(step), patterns) for step in steps):
        return set()
    return {(call,), *((call, *place) for place in _folded_matches(steps, patterns))}


def _matches_in_index(entry: Entry, patterns: Sequence[re.Pattern[str]]) -> bool:
    """Whether an entry matches in what the search index holds: prompts, replies and targets."""
    if isinstance(entry, ToolCall):
        return _matches(entry.target, patterns)
    return isinstance(entry, Said) and entry.who != "thinking" and _matches(entry.text, patterns)


def _matches(text: str, patterns: Sequence[re.Pattern[str]]) -> bool:
    """Whether any word of a search is found in a text."""
    return any(pattern.search(text) for pattern in patterns)


@lru_cache(256)
def _message_texts(said: Said, width: int, palette: Palette) -> list[Text]:
    """Render a reply as Markdown, or a prompt behind a bar. A short prompt shows as typed."""
    if said.who == "agent":
        return markdown_lines(said.text, width, palette)
    text = said.text if said.who == "person" else f"(mid-turn) {said.text}"
    style = palette.primary + _BOLD
    if len(text) <= _SHORT_PROMPT and text.count("\n") < 3:
        lines = wrapped(text, width - 2, style)
    else:
        lines = markdown_lines(text, width - 2, palette, typed=True) or [Text()]
    return [
        Text.assemble(("┃ ", palette.primary) if number else ("❯ ", style), line)
        for number, line in enumerate(lines)
    ]
