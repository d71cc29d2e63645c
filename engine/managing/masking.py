"""Hiding secrets in texts and in records. One that is found anywhere is hidden everywhere."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby
from typing import Any

from turnback.engine.managing.secret_shapes import Span, is_secret_field, secrets_in
from turnback.storage.transcripts.mask import MASK

Json = dict[str, Any]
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
    """Replaces secrets with a mask, also where they recur without the label that gave them away.

    Every text must go through `learn` before any goes through `hide`.
    """

    def __init__(self, mask: str = MASK) -> None:
        self.mask = mask
        self.values: set[str] = set()
        self._spans: dict[str, list[Span]] = {}  # Claude records most texts several times

    def learn(self, text: str, field: str = "") -> str:
        """Remembers the secrets in a text, so that `hide` masks them everywhere.

        Returns the text.
        """
        self.values.update(text[start:end] for start, end in self._found(text, field))
        return text

    def hide(self, text: str, field: str = "") -> str:
        """Returns a text with the mask in place of its own secrets and of all that were learned."""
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
        """Returns the spans of a text's secrets: all of it, if the name of its `field` says so."""
        if field and is_secret_field(field, text):
            return [(0, len(text))]
        if text not in self._spans:
            self._spans[text] = _outermost(secrets_in(text))
        return self._spans[text]

    @cached_property
    def _known(self) -> re.Pattern[str] | None:
        """A pattern for the learned secrets, less those so ordinary that they occur by chance."""
        known = {value for value in self.values if not _ORDINARY.fullmatch(value)}
        for key in [value for value in known if value.startswith("-----BEGIN")]:
            known.update(_KEY_LINE.findall(key))  # a patch holds each line as a text of its own
        known = {value for value in known if value not in self.mask}
        return re.compile(_any_of(sorted(known, reverse=True))) if known else None


def masked(text: str) -> str:
    """Returns one text with whatever looks like a secret in it masked."""
    masker = Masker()
    return masker.hide(masker.learn(text))


def with_texts_changed(value: Any, change: Change, field: str | None = None) -> Any:
    """Returns a copy of a JSON value with `change` run over every text that could hold a secret.

    Ids, paths and images stay, so that Claude can still resume the session. `field` is None in
    Claude's own structure. Inside a tool's input or result, it is the name that holds the value.
    """
    if isinstance(value, str):
        return change(value, field or "")
    if isinstance(value, list):
        return [with_texts_changed(item, change, field) for item in value]
    if isinstance(value, dict):
        return _object_with_texts_changed(value, change, is_payload=field is not None)
    return value


def _object_with_texts_changed(value: Json, change: Change, *, is_payload: bool) -> Json:
    """Runs `change` over a JSON object's values, and over any key that is no plain name."""
    changed = {}
    for key, item in value.items():
        if not _must_stay(key, value, is_payload=is_payload):
            field = key if is_payload or key in _PAYLOADS else None
            item = with_texts_changed(item, change, field)
        is_plain_name = key.replace("_", "").isalpha()
        changed[key if is_plain_name else change(key, "")] = item
    if value.get("type") == "thinking" and "signature" in value and changed != value:
        return _THINKING_DROPPED  # the API refuses a signed block that was changed
    return changed


def _must_stay(key: str, holder: Json, *, is_payload: bool) -> bool:
    """Whether a JSON field is never masked: a path, an image, or a part of Claude's structure."""
    if _KEPT.fullmatch(key) or (not is_payload and _STRUCTURE.fullmatch(key)):
        return True
    return key == "data" and holder.get("type") in _OPAQUE


def _outermost(spans: Iterable[Span]) -> list[Span]:
    """Drops the spans that lie inside another, so that a secret found twice counts as one value."""
    kept: list[Span] = []
    covered_until = -1
    for start, end in sorted(spans, key=_by_start_then_longest):
        if end > covered_until:
            kept.append((start, end))
            covered_until = end
    return kept


def _by_start_then_longest(span: Span) -> tuple[int, int]:
    start, end = span
    return start, -end


def _any_of(values: list[str], depth: int = 6) -> str:
    """Returns a regular expression that matches any of the sorted values.

    Values are grouped by their first `depth` characters, as in a trie, so that thousands stay
    quick. `["ac", "ab"]` gives `(?:a(?:c(?:)|b(?:)))`.
    """
    if not depth or len(values) == 1:
        return f"(?:{'|'.join(map(re.escape, values))})"
    groups = groupby(values, lambda value: value[:1])
    rests = (re.escape(head) + _any_of([v[1:] for v in same], depth - 1) for head, same in groups)
    return f"(?:{'|'.join(rests)})"
