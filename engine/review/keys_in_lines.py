"""Finding a provider's key or a private key in the lines that a change adds.

A find stops a commit, so only shapes count that almost never match by chance. A pattern is compiled
only once its prefix has turned up, which in most changes is never.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.engine.managing.provider_keys import KEY_SHAPES, PRIVATE_KEY_EDGE
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import one_line
from turnback.storage.text.lines import Texts

_SHOWN_BEFORE = 40  # characters of the line before a key
_SHOWN_OF_BODY = 3
_INSIDE_A_WORD = r"(?<!\\[nrt])(?<!%[0-9A-F]{2})(?<=[A-Za-z0-9])"  # \n or %3D ends no word
_MADE_UP = r"(?i:example|placeholder|redacted|x{6})|(.)\1{7}|^[a-z_-]+$|^[A-Z_-]{20,}$"
_KEY_DATA = "[A-Za-z0-9+/]{60,}"  # a full line of a private key
_PRIVATE_KEY = (
    rf"(?s)(?P<header>-----BEGIN {PRIVATE_KEY_EDGE})(?:(?!-----).){{0,200}}?"
    rf"(?P<body>{_KEY_DATA}[^-]*)"
)


class FoundKey(NamedTuple):
    """A secret key on a line of a file, described so that it is safe to show."""

    path: str
    line: int  # from 1
    what: str  # the kind of key, such as "a private key"
    shown: str  # the line, short and harmless, up to the key's first few characters


class _Key(NamedTuple):
    """A key in a text. The part from `start` to `hidden_from` gives nothing away."""

    start: int
    hidden_from: int
    what: str
    secrets: frozenset[str]


class _Prefix(NamedTuple):
    """How one kind of provider's key begins, the pattern of its rest, and what it is called."""

    text: str
    body: str
    what: str


_PREFIXES = [
    _Prefix(prefix, shape.body, shape.what) for shape in KEY_SHAPES for prefix in shape.prefixes
]


def keys_added(store: ObjectStore, change: Change) -> list[FoundKey]:
    """Finds the secret keys that a change adds to a file, in order and at most one a line.

    A key that the file already had is not new, wherever it now stands.
    """
    old, new = _text_of(store, change.before), _text_of(store, change.after)
    added = "\n".join(set(new.split("\n")).difference(old.split("\n")))
    prefixes = [prefix for prefix in _PREFIXES if prefix.text in added]
    keys = _keys_in(new, prefixes)
    if not keys:
        return []
    known = {secret for key in _keys_in(old, prefixes) for secret in key.secrets}
    return list(_by_line(change.path, new, [key for key in keys if not key.secrets <= known]))


def _text_of(store: ObjectStore, state: State | None) -> str:
    """Returns a file's text to search for keys, or "" if the file is missing or no text.

    Keys are ASCII, so the rest need not be decoded exactly.
    """
    texts = Texts.read(store, state)
    return texts.contents[0].decode(errors="replace").removeprefix("\ufeff") if texts else ""


def _keys_in(text: str, prefixes: Sequence[_Prefix]) -> list[_Key]:
    """Finds a text's private keys, and its providers' keys with these prefixes, in order."""
    keys = [key for prefix in prefixes for key in _provider_keys(text, prefix)]
    return sorted([*keys, *_private_keys(text)], key=lambda key: key.start)


def _provider_keys(text: str, prefix: _Prefix) -> Iterator[_Key]:
    """Yields the keys of one provider in a text, less placeholders and parts of longer words."""
    pattern = rf"{re.escape(prefix.text)}(?P<body>{prefix.body})(?![A-Za-z0-9])"
    for match in re.finditer(pattern, text, re.ASCII):
        is_inside_a_word = re.compile(_INSIDE_A_WORD).match(text, match.start())
        if not is_inside_a_word and not re.search(_MADE_UP, match["body"]):
            hidden_from = match.start("body") + _SHOWN_OF_BODY
            yield _Key(match.start(), hidden_from, prefix.what, frozenset([match[0]]))


def _private_keys(text: str) -> Iterator[_Key]:
    """Yields the PEM private keys in a text, less examples and those whose data is not random."""
    if "PRIVATE KEY" not in text:
        return
    for match in re.finditer(_PRIVATE_KEY, text):
        lines = re.findall(_KEY_DATA, match["body"])
        secrets = frozenset(line for line in lines if _looks_random(line))
        if secrets and "EXAMPLE" not in match["body"]:
            yield _Key(match.start(), match.end("header"), "a private key", secrets)


def _looks_random(line: str) -> bool:
    """Whether a line has as many different characters as a real key's. A hex hash has 16.

    That tells the data of a real private key from filler in an example or a test.
    """
    return len(set(line)) > 20


def _by_line(path: str, text: str, keys: Sequence[_Key]) -> Iterator[FoundKey]:
    """Numbers the lines that the sorted keys are on, and yields the first key of each line."""
    line, counted_to = 1, 0
    for number, key in enumerate(keys):
        lines_passed = text.count("\n", counted_to, key.start)
        line, counted_to = line + lines_passed, key.start
        if lines_passed or number == 0:
            yield FoundKey(path, line, key.what, _shown(text, key))


def _shown(text: str, key: _Key) -> str:
    """Quotes a key's line for a warning, ending before the part of the key that is secret."""
    line_start = text.rfind("\n", 0, key.start) + 1
    start = max(line_start, key.start - _SHOWN_BEFORE)
    cut = "…" if text[line_start:start].strip() else ""
    return one_line(f"{cut}{text[start : key.hidden_from]}…")
