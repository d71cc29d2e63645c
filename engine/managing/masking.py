"""Hiding secrets in texts and in records. One that is found anywhere is hidden everywhere."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby
from typing import Any

from turnback.engine.managing.secret_shapes import Span, is_secret_field, secrets_in
from turnback.storage.transcripts.mask import MASK

Change = Callable[[str, str], str]  # takes a text, and the name of the tool's field that holds it

_PAYLOADS = ("input", "toolUseResult")  # a tool names the fields in these, and Claude all others
_KEPT = re.compile(r"file_?[pP]ath|notebook_path|base64")
_STRUCTURE = re.compile(
    r"(?:\w*(?:_id|Id|ID|Uuid|UUID)|id|uuid)s?|type|subtype|role|name|model|cwd|slug|timestamp"
    r"|signature|snapshot|backup|trackingPath"
)
_OPAQUE = ("base64", "image", "redacted_thinking")  # the types of block whose data is no text
_THINKING_DROPPED = {"type": "text", "text": "(Thinking that held a secret is left out here.)"}
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9][A-Za-z0-9+/]{15,}")
# Hiding "postgres" or "access_token" everywhere would garble a session.
_ORDINARY = re.compile(r".{0,5}|\d{0,7}|[A-Za-z _.:/-]{0,11}|[A-Za-z]+(?:[_.][A-Za-z]+)+")


class Masker:
    """Every text goes through `learn` before any goes through `hide`."""

    def __init__(self, mask: str = MASK) -> None:
        self.mask = mask
        self.values: set[str] = set()
        self._spans: dict[str, list[Span]] = {}  # Claude records most texts several times

    def learn(self, text: str, field: str = "") -> str:
        self.values.update(text[start:end] for start, end in self._found(text, field))
        return text

    def hide(self, text: str, field: str = "") -> str:
        spans = self._found(text, field)
        if self._known:
            spans = spans + [match.span() for match in self._known.finditer(text)]
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], self.mask]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _found(self, text: str, field: str) -> list[Span]:
        if field and is_secret_field(field, text):
            return [(0, len(text))]
        if text not in self._spans:
            self._spans[text] = _outermost(secrets_in(text))
        return self._spans[text]

    @cached_property
    def _known(self) -> re.Pattern[str] | None:
        known = {value for value in self.values if not _ORDINARY.fullmatch(value)}
        for key in [value for value in known if value.startswith("-----BEGIN")]:
            known.update(_KEY_LINE.findall(key))  # a patch holds each line as a text of its own
        known = {value for value in known if value not in self.mask}
        return re.compile(_any_of(sorted(known, reverse=True))) if known else None


def masked(text: str) -> str:
    masker = Masker()
    return masker.hide(masker.learn(text))


def with_texts_changed(value: Any, change: Change, field: str | None = None) -> Any:
    """A record with every text changed that is no id, path or image. `field` is set in payloads."""
    if isinstance(value, str):
        return change(value, field or "")
    if isinstance(value, list):
        return [with_texts_changed(item, change, field) for item in value]
    if not isinstance(value, dict):
        return value
    changed = {}
    for key, item in value.items():
        is_kept = _KEPT.fullmatch(key) or (field is None and _STRUCTURE.fullmatch(key))
        if not is_kept and not (key == "data" and value.get("type") in _OPAQUE):
            inner = key if field is not None or key in _PAYLOADS else None
            item = with_texts_changed(item, change, inner)
        changed[key if key.replace("_", "").isalpha() else change(key, "")] = item
    if value.get("type") == "thinking" and "signature" in value and changed != value:
        return _THINKING_DROPPED  # the API refuses a signed block that was changed
    return changed


def _outermost(spans: Iterable[Span]) -> list[Span]:
    """A key that has a label too is one value."""
    kept: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or end > kept[-1][1]:
            kept.append((start, end))
    return kept


def _any_of(values: list[str], depth: int = 6) -> str:
    """A pattern for sorted values, grouped by how they start so that thousands stay quick."""
    if not depth or len(values) == 1:
        return f"(?:{'|'.join(map(re.escape, values))})"
    groups = groupby(values, lambda value: value[:1])
    rests = (re.escape(head) + _any_of([v[1:] for v in same], depth - 1) for head, same in groups)
    return f"(?:{'|'.join(rests)})"
