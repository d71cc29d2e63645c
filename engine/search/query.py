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
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}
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
        """The query's words in lower case, or none unless all are ASCII.

        Looking for these rules out most ASCII text far quicker than the patterns do.
        """
        text = " ".join(self.terms).lower()
        return text.split() if text.isascii() else []

    @property
    def filters_facts(self) -> bool:
        """Whether the query asks for a git branch, a pull request or a model."""
        return bool(self.git_branch or self.pull_request or self.model)

    @property
    def filters_turns(self) -> bool:
        """Whether the query has a filter that only a turn can pass, and a title cannot."""
        return bool(self.file or self.since or self.until != float("inf"))


def parse_query(text: str, *, deep: bool = False) -> Query:
    """Splits what was typed into filters such as `tag:x`, and words to look for.

    It never fails: a filter's value that makes no sense becomes a hint.
    """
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
    hints += _hints_on(filters["status"], filters["pr"])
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


def _hints_on(status: str, pull_request: str) -> list[str]:
    """Returns advice on a `status:` or a `pr:` filter whose value can match nothing."""
    hints = []
    if status and status not in _STATUSES:
        hints.append(f"status: takes one of {', '.join(_STATUSES)}.")
    if pull_request and not PULL_REQUEST.fullmatch(pull_request.lower()):
        hints.append("pr: takes a number such as 12, or a pull request's address.")
    return hints


def moment_of(text: str, *, end: bool = False) -> float | None:
    """Parses a date, or an age such as 3d, into a timestamp. Returns None if it is neither.

    With `end`, a date without a time means the end of that day.
    """
    with suppress(ValueError, OverflowError, OSError):
        if age := re.fullmatch(r"(\d{1,4})([hdwmy])", text):
            number, unit = age.groups()
            return (datetime.now() - timedelta(days=int(number) * _DAYS_IN[unit])).timestamp()
        moment = datetime.fromisoformat(text)
        if end and len(text) <= len("2025-12-31"):
            moment += timedelta(days=1)
        return moment.timestamp()
    return None
