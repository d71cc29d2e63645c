"""A turn's entries as lines."""

import re
from collections.abc import Callable, Mapping, Sequence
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

EntryPath = tuple[int, ...]  # of an entry in its turn, and then within subagents
SubagentEntries = Callable[[ToolCall], list[Entry]]  # what the subagent did that a call started
_OPEN_DIFF = 40  # lines; a longer edit starts folded
_OPEN_FILES = 4  # of those that a folded call changed
_SHORT_PROMPT = 300  # characters; up to here, and three lines, a prompt shows as it was typed
_OPEN_PROMPT, _FOLDED_PROMPT = 12, 6  # lines: the most that stay open, and what shows of more
_BOLD, _ITALIC = Style(bold=True), Style(italic=True)
_MARKS = {"compaction": "≡", "command": "·", "notice": "·", "stop": "■", "gap": "!", "unknown": "?"}


class Line(NamedTuple):
    text: Text
    fold: EntryPath | None = None  # what Enter on this line folds or unfolds
    place: EntryPath = ()  # of the entry that it belongs to
    is_head: bool = False  # the first line of its fold

    @property
    def entry(self) -> int:
        return self.place[0] if self.place else -1


class TurnDrawing(NamedTuple):
    width: int
    palette: Palette
    homes: Sequence[str]  # directories that paths are shown relative to
    toggled: frozenset[EntryPath] = frozenset()
    subagent: SubagentEntries = lambda _: []
    changed: Mapping[str, Sequence[FileChange]] = {}  # what a command was seen to do, by its id
    detail: Literal["brief", "usual", "full"] = "usual"
    waits: bool = False  # for the person, who then needs to see what its open calls would do

    def lines(self, entries: Sequence[Entry], above: EntryPath = ()) -> list[Line]:
        lines: list[Line] = []
        was_prose = False
        left_out = _workings(entries) if self.detail == "brief" and not above else set()
        for index, entry in enumerate(entries):
            stop_if_abandoned()
            place, prose = (*above, index), _is_prose(entry)
            if index in left_out and place not in self.toggled:
                continue
            if lines and (prose or was_prose):
                lines.append(Line(Text(), place=lines[-1].place))
            was_prose = prose
            for row, (text, fold, inner, is_head) in enumerate(self._entry(entry, place)):
                lines.append(Line(text, fold, inner or place, is_head or bool(fold and not row)))
        return lines

    def is_open(self, entry: Entry, place: EntryPath) -> bool:
        is_small_edit = isinstance(entry, ToolCall) and 0 < len(patch_of(entry)) <= _OPEN_DIFF
        is_asked = self.waits and isinstance(entry, ToolCall) and entry.state == "open"
        starts_open = (
            is_asked or self.detail == "full" or (self.detail == "usual" and is_small_edit)
        )
        return starts_open != (place in self.toggled)

    def _entry(self, entry: Entry, place: EntryPath) -> list[Line]:
        if isinstance(entry, ToolCall):
            return self._call(entry, place)
        if isinstance(entry, Marker):
            style = self.palette.warning if entry.kind in ("stop", "gap") else self.palette.muted
            mark = _MARKS[entry.kind]
            if entry.sender:
                mark, style = "❯", self.palette.fork + _BOLD
            if not entry.detail:
                return [Line(text) for text in wrapped(f"{mark} {entry.title}", self.width, style)]
            title = entry.title if mark == "·" else f"{mark} {entry.title}"
            return self._foldable(plain(one_line(title), style), entry, entry.detail, place)
        if entry.who == "thinking":
            head = Text("Thinking", self.palette.muted + _ITALIC)
            return self._foldable(head, entry, entry.text, place)
        texts = _said(entry, self.width, self.palette)
        if entry.who == "agent" or len(texts) <= _OPEN_PROMPT:
            return [Line(text) for text in texts]
        if not self.is_open(entry, place):
            rest = (f"▸ {len(texts) - _FOLDED_PROMPT:,} more lines", self.palette.muted)
            texts = [*texts[:_FOLDED_PROMPT], Text.assemble(("┃ ", self.palette.primary), rest)]
        return [Line(text, place) for text in texts]

    def _foldable(self, head: Text, entry: Entry, detail: str, place: EntryPath) -> list[Line]:
        is_open = self.is_open(entry, place)
        body = wrapped(detail, self.width, self.palette.muted, "  ") if is_open else []
        head = Text.assemble(("▾ " if is_open else "▸ ", self.palette.muted), head)
        return [Line(text, place) for text in (spread(head, Text(), self.width), *body)]

    def _call(self, call: ToolCall, place: EntryPath) -> list[Line]:
        palette = self.palette
        patch, is_open = patch_of(call), self.is_open(call, place)
        target = label_of(call)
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
        lines = [Line(spread(left, right, self.width), place)]
        changed = self.changed.get(call.id, ())
        lines += [Line(text, place) for text in self._files(changed, all_of_them=is_open)]
        if not is_open:
            return lines
        if patch:
            return lines + [
                Line(text, place)
                for text in patch_lines(patch, call.arguments.file, self.width, palette)
            ]
        if inner := self.subagent(call):
            nested = self._replace(width=self.width - 2).lines(inner, place)
            return lines + [
                Line(Text.assemble(("│ ", palette.fork), text), fold or place, within, is_head)
                for text, fold, within, is_head in nested
            ]
        body = wrapped(given_to(call), self.width, "", "  ")
        if call.result:
            body += wrapped(call.result.rstrip(), self.width, palette.muted, "  │ ")
        return lines + [Line(text, place) for text in body]

    def _files(self, files: Sequence[FileChange], *, all_of_them: bool) -> list[Text]:
        palette, lines = self.palette, []
        most = MOST_LINES if all_of_them else _OPEN_FILES
        for file in files[:most]:
            counts = Text.assemble(change_counts(file.added, file.removed, palette), "  ")
            left = Text.assemble(("  ± ", palette.faint), plain(file.path))
            lines.append(spread(left, counts, self.width))
        if files[most:]:
            lines.append(Text(f"  … {count(len(files) - most, 'more file')}", palette.faint))
        return lines


def label_of(call: ToolCall) -> str:
    """A shell call goes by its description, and its command is inside the fold."""
    return (call.arguments.command and call.arguments.description) or call.target


def given_to(call: ToolCall) -> str:
    given = call.arguments
    return given.command or given.plan or questions_text(given.questions) or call.input_text


def _is_prose(entry: Entry) -> bool:
    if isinstance(entry, Marker):
        return entry.sender is not None
    return isinstance(entry, Said) and entry.who != "thinking"


def _workings(entries: Sequence[Entry]) -> set[int]:
    """All but the prompts, the stops and the answers: what was said last before each prompt."""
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
    """An edit as diff lines, each starting with its sign."""
    if call.name not in EDITING or call.state in ("failed", "denied"):
        return []
    return [line for hunk in patches_of(call) for line in ("⋯", *hunk.lines)][1:]


def patch_lines(patch: list[str], path: str, width: int, palette: Palette) -> list[Text]:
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
    """The entries that must be toggled for every match to show, or else those the index has."""

    def matches(text: str) -> bool:
        return any(pattern.search(text) for pattern in patterns)

    def is_indexed_match(entry: Entry) -> bool:
        if isinstance(entry, ToolCall):
            return matches(entry.target)
        return isinstance(entry, Said) and entry.who != "thinking" and matches(entry.text)

    def starts_open(entry: Entry) -> bool:
        return isinstance(entry, ToolCall) and 0 < len(patch_of(entry)) <= _OPEN_DIFF

    every = every or not any(map(is_indexed_match, entries))
    places: set[EntryPath] = {
        (index,)
        for index, entry in enumerate(entries)
        if (matches(text_in(entry)) if every else is_indexed_match(entry))
        and not starts_open(entry)
    }
    for index, entry in enumerate(entries if every else ()):
        inner = subagent(entry) if isinstance(entry, ToolCall) else []
        if any(matches(text_in(step)) for step in inner):
            nested = folds_hiding(inner, patterns, lambda _: [], every=every)
            places |= {(index,), *((index, *place) for place in nested)}
    return places


@lru_cache(256)
def _said(said: Said, width: int, palette: Palette) -> list[Text]:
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
