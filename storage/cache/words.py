"""Turning text and queries into the words that the index holds."""

import re
import unicodedata
from functools import cache

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_WORD_START = "(?<![a-z0-9À-ɏ])"
_NOTHING = "(?!)"  # a pattern that never matches
_ACCENTS = "\u0300-\u036f"


def spaced(text: str) -> str:
    """Prepare text for the index: in a script that has no spaces, make each character a word.

    A search for a phrase then finds any run of such characters.
    """
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    return re.sub(f"[{_UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)


def words_in(text: str) -> list[str]:
    """Split a text into words as the index does: runs of letters and digits."""
    return re.findall(r"[^\W_]+", spaced(text))


def index_query(term: str) -> str:
    """Quote a search term as an FTS phrase whose last word is a prefix. "" if it has no words."""
    words = words_in(term)
    return f'"{" ".join(words)}"*' if words else ""


def term_pattern(term: str, *, inside_words: bool) -> re.Pattern[str]:
    """Make a pattern that finds a search term in text, whatever its case, accents and white space.

    Unless `inside_words` is set, a match must begin where a word does, as one in the index would.
    """
    plain = "".join(map(_without_accent, unicodedata.normalize("NFC", term)))
    words = ["".join(map(_any_accent, word)) for word in plain.split()]
    starts_a_word = plain[:1].isascii() and plain[:1].isalnum() and not inside_words
    start = _WORD_START if starts_a_word else ""
    return re.compile(start + (r"\s+".join(words) or _NOTHING), re.IGNORECASE)


def _without_accent(character: str) -> str:
    """Reduce an accented Latin letter to its ASCII letter, and leave any other character alone."""
    base = unicodedata.normalize("NFD", character)[0]
    return base if base.isascii() else character


def _any_accent(character: str) -> str:
    """Make a pattern for one character that also matches its accented or decomposed forms."""
    if others := _accented_forms().get(character.lower()):
        return f"[{character}{others}][{_ACCENTS}]*"
    decomposed = unicodedata.normalize("NFD", character)
    return re.escape(character) if decomposed == character else f"(?:{character}|{decomposed})"


@cache
def _accented_forms() -> dict[str, str]:
    """Map each ASCII letter to all its accented lower-case forms, such as "a" to "àáâ…"."""
    forms: dict[str, str] = {}
    for character in map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))):
        if (base := _without_accent(character)) != character and character.islower():
            forms[base] = forms.get(base, "") + character
    return forms
