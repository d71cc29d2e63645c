"""A turn that was found, with the words around the match."""

import re

from msgspec import Struct

from turnback.storage.strings import harmless, one_line, some

_SNIPPET_BEFORE, _SNIPPET_AFTER = 24, 130


class Hit(Struct, frozen=True):
    id: str
    turn: int
    snippet: str
    time: float
    missing: tuple[str, ...] | None = None  # the words that a partial hit lacks, less filler


def partial_note(hits: list[Hit]) -> str:
    """Returns a sentence on which words the best hit lacks, or "" if the hits have them all."""
    if not hits or hits[0].missing is None:
        return ""
    lacking = some([f"“{one_line(word, 30)}”" for word in hits[0].missing])
    closest = f"lacks {lacking}" if lacking else "lacks only words such as “the”"
    return f"No turn has all the words. The closest {closest}."


def snippet_of(text: str, patterns: list[re.Pattern[str]]) -> str | None:
    """Returns one line of the text around the first pattern's match, or None unless all match."""
    matches = [pattern.search(text) for pattern in patterns]
    if not all(matches):
        return None
    start, end = matches[0].span() if matches and matches[0] else (0, 0)
    first = max(0, start - _SNIPPET_BEFORE, text.rfind("\n", 0, start) + 1)
    if first and not text[first - 1].isspace():
        first = max(first, text.find(" ", first, start) + 1)  # not in the middle of a word
    snippet = " ".join(harmless(text[first : end + _SNIPPET_AFTER]).split())
    cut = first and text[first - 1] != "\n"
    return f"{'…' if cut else ''}{snippet}{'…' if end + _SNIPPET_AFTER < len(text) else ''}"
