"""Syntax colour, Markdown, and the words that changed in a line."""

import os
import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token as MarkdownToken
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

Span = tuple[int, int]  # where some characters of a line start and end
_MOST_MARKDOWN = 60_000  # characters; a longer reply is shown as it was written
_LONGEST = 2000  # characters of a line; the rest is cut off
_MOST_COLOURED = 400  # characters of a line that is still worth colouring
_WORD = re.compile(r"\w+|\s+|.")
# With HTML off, text such as <name> stays visible.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class _Heading(Heading):
    """A Markdown heading as a plain line, where Rich would centre it."""

    def __rich_console__(self, *_: object) -> Any:
        yield self.text


class _Code(CodeBlock):
    """A Markdown code block that is indented and wrapped, with no padding above or below."""

    def __rich_console__(self, *_: object) -> Any:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Reply(Markdown):
    """Rich's Markdown, with the compact headings and code blocks that a transcript needs."""

    elements = Markdown.elements | {"heading_open": _Heading, "fence": _Code, "code_block": _Code}


def markdown_lines(text: str, width: int, palette: Palette, *, typed: bool = False) -> list[Text]:
    """Render Markdown as lines of a width. In text that a person `typed`, line breaks are kept."""
    if len(text) > _MOST_MARKDOWN:
        return wrapped(text, width)
    theme: Any = _syntax_theme(palette)
    reply = _Reply("", code_theme=theme, hyperlinks=False)
    reply.parsed = _parser.parse(harmless(text))
    if typed:
        _keep_line_breaks(reply.parsed)
    console = _markdown_console(palette)
    rendered = console.render_lines(reply, console.options.update_width(max(8, width)), pad=False)
    lines = [Text.assemble(*((harmless(s.text), s.style or "") for s in line)) for line in rendered]
    while lines and not lines[0].plain.strip():
        del lines[0]
    return lines


def _keep_line_breaks(blocks: list[MarkdownToken]) -> None:
    """Make each newline inside a parsed paragraph a real break. Markdown would make it a space."""
    for block in blocks:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"


def code_blocks(text: str) -> list[str]:
    """Return the contents of the code blocks in a Markdown text."""
    return [token.content for token in _parser.parse(text) if token.type in ("fence", "code_block")]


@lru_cache(64)
def lexer_for(path: str) -> Lexer | None:
    """Find the syntax highlighter for a file, by its name. None if the language is not known."""
    kind = find_lexer_class_for_filename(os.path.basename(path))
    return kind(stripnl=False) if kind else None


def coloured(lines: list[str], lexer: Lexer | None, palette: Palette) -> list[Text]:
    """Give lines of code their syntax colours. If one is very long, all stay plain, for speed."""
    texts = [plain(line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…") for line in lines]
    if lexer is not None and all(len(line) <= _MOST_COLOURED for line in lines):
        _colour_tokens(texts, lexer, _syntax_theme(palette))
    return texts


def _colour_tokens(texts: list[Text], lexer: Lexer, theme: ANSISyntaxTheme) -> None:
    """Colour lines in place. They are lexed as one text, since a token can span several."""
    source = "".join(f"{text.plain}\n" for text in texts)
    row = column = 0
    for _, kind, token in lexer.get_tokens_unprocessed(source):
        style = theme.get_style_for_token(kind)
        for newlines_before, piece in enumerate(token.split("\n")):
            if newlines_before:
                row, column = row + 1, 0
            if style and row < len(texts):
                texts[row].stylize(style, column, column + len(piece))
            column += len(piece)


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """Find the words that differ between a line and its replacement, as spans of each.

    From `total = price * 2` to `total = price * 30`, that is `[(16, 17)]` and `[(16, 18)]`. Lines
    that have little in common, or are very long, get no spans.
    """
    if max(len(old), len(new)) > _MOST_COLOURED:
        return [], []
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    opcodes = SequenceMatcher(None, old_words, new_words).get_opcodes()
    removed, added = [], []
    for tag, old_start, old_end, new_start, new_end in opcodes:
        if tag != "equal":
            removed.append(_span_of(old_words, old_start, old_end))
            added.append(_span_of(new_words, new_start, new_end))
    changed = sum(end - start for start, end in removed + added)
    has_much_in_common = changed < 0.6 * (len(old.strip()) + len(new.strip()))
    return (removed, added) if has_much_in_common else ([], [])


def _span_of(words: list[str], start: int, end: int) -> Span:
    """The characters of a line that its words from `start` up to `end` take up."""
    return len("".join(words[:start])), len("".join(words[:end]))


@lru_cache(4)
def _syntax_theme(palette: Palette) -> ANSISyntaxTheme:
    """Make the syntax colours that go with one of the app's palettes."""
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
    """Make the Rich console that renders Markdown in a palette's colours. It prints nothing."""
    styles = {f"markdown.h{level}": palette.primary + Style(bold=True) for level in range(1, 7)}
    styles |= {f"markdown.{name}": palette.secondary for name in ("code", "link", "link_url")}
    quiet = ("item.bullet", "item.number", "list", "block_quote", "hr", "table.border")
    styles |= {f"markdown.{name}": palette.muted for name in quiet}
    styles |= {"markdown.table.header": Style(bold=True), "markdown.code_block": Style()}
    return Console(theme=Theme(styles), color_system="truecolor")
