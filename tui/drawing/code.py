"""Syntax colour, Markdown, and the words that changed in a line."""

import os
import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, Token
from rich.console import Console
from rich.markdown import CodeBlock, Heading, Markdown
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from rich.theme import Theme

from turnback.storage.strings import harmless
from turnback.tui.drawing.lines import plain, wrapped
from turnback.tui.themes import Palette

_MOST_MARKDOWN = 60_000  # characters; a longer reply is shown as it was written
_LONGEST = 2000  # characters of a line
_MOST_COLOURED = 400  # characters of one line
_WORD = re.compile(r"\w+|\s+|.")
# With HTML off, text such as <name> stays visible.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class _Heading(Heading):
    def __rich_console__(self, *_: object) -> Any:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, *_: object) -> Any:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Reply(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "fence": _Code, "code_block": _Code}


def markdown_lines(text: str, width: int, palette: Palette, *, typed: bool = False) -> list[Text]:
    """In `typed` text a line ends where the person ended it."""
    if len(text) > _MOST_MARKDOWN:
        return wrapped(text, width)
    theme: Any = _syntax_theme(palette)
    reply = _Reply("", code_theme=theme, hyperlinks=False)
    reply.parsed = _parser.parse(harmless(text))
    for block in reply.parsed if typed else ():
        for token in block.children or ():
            token.type = "hardbreak" if token.type == "softbreak" else token.type
    console = _markdown_console(palette)
    rendered = console.render_lines(reply, console.options.update_width(max(8, width)), pad=False)
    lines = [Text.assemble(*((harmless(s.text), s.style or "") for s in line)) for line in rendered]
    while lines and not lines[0].plain.strip():
        del lines[0]
    return lines


def code_blocks(text: str) -> list[str]:
    return [token.content for token in _parser.parse(text) if token.type in ("fence", "code_block")]


@lru_cache(64)
def lexer_for(path: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(os.path.basename(path))
    return kind(stripnl=False) if kind else None


def coloured(lines: list[str], lexer: Lexer | None, palette: Palette) -> list[Text]:
    texts = [plain(line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…") for line in lines]
    if lexer is None or any(len(line) > _MOST_COLOURED for line in lines):
        return texts
    theme, row, column = _syntax_theme(palette), 0, 0
    for _, kind, value in lexer.get_tokens_unprocessed("".join(f"{t.plain}\n" for t in texts)):
        style = theme.get_style_for_token(kind)
        for number, piece in enumerate(value.split("\n")):
            row, column = (row + 1, 0) if number else (row, column)
            if style and row < len(texts):
                texts[row].stylize(style, column, column + len(piece))
            column += len(piece)
    return texts


def changed_words(old: str, new: str) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The spans that differ on each side, or none if the lines have little in common."""
    if max(len(old), len(new)) > _MOST_COLOURED:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    spans: tuple[list[tuple[int, int]], list[tuple[int, int]]] = ([], [])
    for tag, *edges in SequenceMatcher(None, *words).get_opcodes():
        for side, (start, end) in enumerate((edges[:2], edges[2:]) if tag != "equal" else ()):
            spans[side].append((len("".join(words[side][:start])), len("".join(words[side][:end]))))
    changed = sum(end - start for side in spans for start, end in side)
    return spans if changed < 0.6 * (len(old.strip()) + len(new.strip())) else ([], [])


@lru_cache(4)
def _syntax_theme(palette: Palette) -> ANSISyntaxTheme:
    return ANSISyntaxTheme(
        {
            Token: Style(),
            Comment: palette.muted + Style(italic=True),
            Keyword: palette.fork,
            Operator.Word: palette.fork,
            Name.Function: palette.primary,
            Name.Class: palette.primary,
            Name.Tag: palette.primary,
            Name.Builtin: palette.secondary,
            Name.Decorator: palette.secondary,
            String: palette.good,
            Number: palette.warning,
            Generic.Inserted: palette.good,
            Generic.Deleted: palette.bad,
            Generic.Heading: Style(bold=True),
        }
    )


@lru_cache(4)
def _markdown_console(palette: Palette) -> Console:
    styles = {f"markdown.h{level}": palette.primary + Style(bold=True) for level in range(1, 7)}
    styles |= {f"markdown.{name}": palette.secondary for name in ("code", "link", "link_url")}
    quiet = ("item.bullet", "item.number", "list", "block_quote", "hr", "table.border")
    styles |= {f"markdown.{name}": palette.muted for name in quiet}
    styles |= {"markdown.table.header": Style(bold=True), "markdown.code_block": Style()}
    return Console(theme=Theme(styles), color_system="truecolor")
