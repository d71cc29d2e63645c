"""Turning text and queries into the words that the index holds."""

import re
import unicodedata
from functools import cache

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_ACCENTS = "\u0300-\u036f"


def spaced(text: str) -> str:
    """In scripts written without spaces each character is a word, and a phrase finds any run."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    return re.sub(f"[{_UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", spaced(text))


def index_query(term: str) -> str:
    """A term as a quoted FTS phrase whose last word is a prefix, or "" if it has no words."""
    words = words_in(term)
    return f'"{" ".join(words)}"*' if words else ""


def term_pattern(term: str, *, inside_words: bool) -> re.Pattern[str]:
    """Finds a term as typed, whatever its case, accents and white space."""
    plain = "".join(_without_accent(character) for character in unicodedata.normalize("NFC", term))
    words = ["".join(_any_accent(character) for character in word) for word in plain.split()]
    starts_a_word = plain[:1].isascii() and plain[:1].isalnum() and not inside_words
    start = "(?<![a-z0-9À-ɏ])" if starts_a_word else ""
    return re.compile(start + (r"\s+".join(words) or "(?!)"), re.IGNORECASE)


def _without_accent(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return base if base.isascii() else character


def _any_accent(character: str) -> str:
    if others := _accented_forms().get(character.lower()):
        return f"[{character}{others}][{_ACCENTS}]*"
    decomposed = unicodedata.normalize("NFD", character)
    return re.escape(character) if decomposed == character else f"(?:{character}|{decomposed})"


@cache
def _accented_forms() -> dict[str, str]:
    forms: dict[str, str] = {}
    for character in map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))):
        if (base := _without_accent(character)) != character and character.islower():
            forms[base] = forms.get(base, "") + character
    return forms
