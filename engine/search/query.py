"""What was typed, as words to find and filters."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct

from turnback.storage.cache.words import term_pattern
from turnback.storage.transcripts.model import STOPPED

_FILTERS = ("project", "status", "tag", "file", "branch", "pr", "model")
_PIECE = re.compile(rf'(?:({"|".join(_FILTERS)}|since|until):)?(?:"([^"]*)(?:"|$)|(\S+))')
_STATUSES = ("done", "running", "waiting", "stopped", *STOPPED)
_MOST_TERMS, _LONGEST_TERM = 24, 300
_AGO = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}
# `12`, `#12`, `shop#12`, or an address, which may go on to a tab or a comment of the request.
PULL_REQUEST = re.compile(
    r"(?:(?:\w+://)?(?P<repository>\S*?)(?:#|(?:/-)?/(?:pull|pull-requests|merge_requests)/))?"
    r"(?P<number>\d+)(?:[/#?]\S*)?"
)


class Query(Struct, frozen=True):
    terms: tuple[str, ...] = ()
    project: str = ""
    status: str = ""
    tag: str = ""
    file: str = ""
    git_branch: str = ""
    pull_request: str = ""
    model: str = ""
    since: float = 0.0
    until: float = float("inf")
    inside_words: bool = False
    hints: tuple[str, ...] = ()  # about filters that were not understood

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [term_pattern(term, inside_words=self.inside_words) for term in self.terms]

    @property
    def plain_words(self) -> list[str]:
        """If all are ASCII. Looking for these rules out most ASCII text far quicker."""
        text = " ".join(self.terms).lower()
        return text.split() if text.isascii() else []

    @property
    def filters_facts(self) -> bool:
        return bool(self.git_branch or self.pull_request or self.model)

    @property
    def filters_turns(self) -> bool:
        return bool(self.file or self.since or self.until != float("inf"))


def parse_query(text: str, *, deep: bool = False) -> Query:
    """Anything is a query: what is not a filter is a word to look for."""
    terms: list[str] = []
    hints: list[str] = []
    filters = dict.fromkeys(_FILTERS, "")
    times = {"since": 0.0, "until": float("inf")}
    for match in _PIECE.finditer(text.encode(errors="replace").decode().replace("\0", " ")):
        name, value = match[1], (match[2] or match[3] or "").strip()[:_LONGEST_TERM]
        if name in filters:
            filters[name] = value
        elif name and (moment := moment_of(value, end=name == "until")) is not None:
            times[name] = moment
        elif name and value:
            hints.append(f"{name}: takes a date such as 2025-12-31, or an age such as 7d.")
        elif value:
            terms.append(value)
    if filters["status"] not in ("", *_STATUSES):
        hints.append(f"status: takes one of {', '.join(_STATUSES)}.")
    if filters["pr"] and not PULL_REQUEST.fullmatch(filters["pr"].lower()):
        hints.append("pr: takes a number such as 12, or a pull request's address.")
    return Query(
        terms=tuple(terms[:_MOST_TERMS]),
        project=filters["project"],
        status=filters["status"],
        tag=filters["tag"],
        file=filters["file"],
        git_branch=filters["branch"],
        pull_request=filters["pr"],
        model=filters["model"],
        since=times["since"],
        until=times["until"],
        inside_words=deep,
        hints=tuple(hints),
    )


def moment_of(text: str, *, end: bool = False) -> float | None:
    """A date, or an age such as 3d. With `end`, a date means the end of that day."""
    with suppress(ValueError, OverflowError, OSError):
        if match := re.fullmatch(r"(\d{1,4})([hdwmy])", text):
            return (datetime.now() - timedelta(days=int(match[1]) * _AGO[match[2]])).timestamp()
        return (datetime.fromisoformat(text) + timedelta(days=end and len(text) <= 10)).timestamp()
    return None
