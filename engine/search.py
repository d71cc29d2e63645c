"""Finding turns by their words, across every project or within one branch."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from itertools import islice

import aiosqlite
from msgspec import Struct

from turnback.engine.catalog import Catalog
from turnback.engine.history import History, NumberedTurn, load_history
from turnback.storage.cache.lookup import Candidate, candidates
from turnback.storage.cache.words import index_query, term_pattern
from turnback.storage.errors import Failure
from turnback.storage.text import harmless
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall
from turnback.storage.transcripts.lines import read_spans
from turnback.storage.transcripts.model import STOPPED, Branch
from turnback.storage.transcripts.records import details_of
from turnback.storage.transcripts.searchable import searchable
from turnback.storage.transcripts.subagents import read_subagent
from turnback.storage.transcripts.tool_names import DELEGATING
from turnback.storage.transcripts.tools import aimed_at

_PIECE = re.compile(r'(?:(project|status|tag|file|since|until):)?(?:"([^"]*)(?:"|$)|(\S+))')
_STATUSES = ("done", "running", "stopped", *STOPPED)
_MOST_TERMS = 24
_SNIPPET_BEFORE, _SNIPPET_AFTER = 30, 130
_AGO = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}
_TURNS_AT_ONCE = 20


class Query(Struct, frozen=True):
    terms: tuple[str, ...] = ()
    project: str = ""
    status: str = ""
    tag: str = ""
    file: str = ""
    since: float = 0.0
    until: float = float("inf")
    inside_words: bool = False
    hints: tuple[str, ...] = ()  # about filters that were not understood

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [term_pattern(term, inside_words=self.inside_words) for term in self.terms]

    @property
    def filters_turns(self) -> bool:
        return bool(self.file or self.since or self.until != float("inf"))


class Hit(Struct, frozen=True):
    id: str
    turn: int
    snippet: str
    time: float


def parse_query(text: str, *, deep: bool = False) -> Query:
    """Anything is a query: what is not a filter is a word to look for."""
    terms: list[str] = []
    hints: list[str] = []
    words: dict[str, str] = {}
    times = {"since": 0.0, "until": float("inf")}
    for match in _PIECE.finditer(text.encode(errors="replace").decode().replace("\0", " ")):
        name, value = match[1], (match[2] or match[3] or "").strip()[:300]
        if name in times and (moment := parse_moment(value, end=name == "until")) is not None:
            times[name] = moment
        elif name and name not in times:
            words[name] = value
        elif value:
            terms.append(match[0] if name else value)
            hints += [f"{name}: takes a date such as 2025-12-31, or an age such as 7d."] * bool(
                name
            )
    project, status, tag, file = (words.get(n, "") for n in ("project", "status", "tag", "file"))
    if status and status not in _STATUSES:
        hints.append(f"status: takes one of {', '.join(_STATUSES)}.")
    return Query(
        tuple(terms[:_MOST_TERMS]),
        project,
        status,
        tag,
        file,
        times["since"],
        times["until"],
        deep,
        tuple(hints),
    )


def parse_moment(text: str, *, end: bool) -> float | None:
    """A date, or an age such as 3d. With `end`, a date means the end of that day."""
    with suppress(ValueError, OverflowError, OSError):
        if match := re.fullmatch(r"(\d{1,4})([hdwmy])", text):
            return (datetime.now() - timedelta(days=int(match[1]) * _AGO[match[2]])).timestamp()
        return (datetime.fromisoformat(text) + timedelta(days=end and len(text) <= 10)).timestamp()
    return None


async def search(catalog: Catalog, query: Query, limit: int) -> list[Hit]:
    """Titles first, then turns, newest first. Text that forks share is found once."""
    if query == Query():
        return []
    patterns, chosen = query.patterns, _chosen(catalog, query)
    titled = (
        []
        if query.filters_turns
        else await asyncio.to_thread(_titled, catalog, chosen, query, limit)
    )
    if not query.terms and not query.filters_turns:
        return titled
    phrases = list(filter(None, map(index_query, query.terms)))
    names = None if chosen is None else [branch.id for branch in chosen]

    async def look_up(db: aiosqlite.Connection) -> list[Hit]:
        hits = {(hit.id, hit.turn): hit for hit in titled}
        async with aclosing(
            candidates(db, phrases, names, (query.since, query.until), query.file)
        ) as pages:
            async for page in pages:
                room = limit - len(hits)
                for hit in await asyncio.to_thread(_confirm, page, patterns, query.file, room):
                    if hit.id in catalog.branches:
                        hits.setdefault((hit.id, hit.turn), hit)
                if len(hits) >= limit:
                    break
        return list(hits.values())[:limit]

    return await catalog.from_cache(lambda: catalog.database.use(look_up))


async def deep_search(
    catalog: Catalog, query: Query, progress: Callable[[float], None]
) -> AsyncIterator[Hit]:
    """Reads every turn whole, tool output included, and finds parts of words too."""
    chosen = _chosen(catalog, query)
    branches = list(catalog.branches.values()) if chosen is None else chosen
    total, done = sum(b.turns - b.shared_turns for b in branches) or 1, 0
    patterns = query.patterns

    def scan(branch: Branch, turns: Iterable[NumberedTurn]) -> list[Hit]:
        hits = []
        for turn in turns:
            touched = any(query.file.lower() in file.path.lower() for file in turn.turn.files)
            if query.since <= turn.turn.started < query.until and (touched or not query.file):
                with suppress(OSError):
                    if snippet := _snippet(_whole_text(turn), patterns):
                        hits.append(Hit(branch.id, turn.number, snippet, turn.turn.started))
        return hits

    for branch in branches if patterns else ():
        try:
            turns = (await load_history(catalog, branch)).own[::-1]
        except Failure:  # it has just been deleted
            continue
        for start in range(0, len(turns), _TURNS_AT_ONCE):
            some_turns = turns[start : start + _TURNS_AT_ONCE]
            for hit in await asyncio.to_thread(scan, branch, some_turns):
                yield hit
            done += len(some_turns)
            progress(done / total)


async def find_in_branch(
    history: History, patterns: list[re.Pattern[str]], start: int, step: int
) -> int | None:
    """The next turn with a match, going round from the one after `start`."""
    total = len(history.turns)
    for offset in range(1, total + 1):
        turn = history.turns[(start - 1 + offset * step) % total]
        text = await asyncio.to_thread(_whole_text, turn)
        if any(pattern.search(text) for pattern in patterns):
            return turn.number
    return None


def text_in(entry: Entry) -> str:
    if isinstance(entry, Said):
        return entry.text
    if isinstance(entry, Marker):
        return f"{entry.title}\n{entry.detail}"
    given = entry.arguments
    edits = [text for edit in given.replacements for text in (edit.old_string, edit.new_string)]
    aim = aimed_at(entry.input_json)
    return "\n".join([entry.target, aim, given.prompt, given.content or "", *edits, entry.result])


def _whole_text(turn: NumberedTurn) -> str:
    """Everything in a turn, with what its subagents did."""
    entries = turn.entries()
    for call in [e for e in entries if isinstance(e, ToolCall) and e.name in DELEGATING]:
        entries += read_subagent(turn.original.file, turn.original.turn, call) or ()
    return "\n".join(map(text_in, entries))


def _chosen(catalog: Catalog, query: Query) -> list[Branch] | None:
    if not (query.project or query.status or query.tag):
        return None
    statuses = STOPPED if query.status == "stopped" else (query.status,)
    return [
        branch
        for branch in catalog.branches.values()
        if (not query.status or branch.status in statuses)
        and (not query.tag or branch.tag.casefold() == query.tag.casefold())
        and query.project.casefold() in catalog.project(branch).casefold()
    ]


def _titled(catalog: Catalog, chosen: list[Branch] | None, query: Query, limit: int) -> list[Hit]:
    branches: Iterable[Branch] = catalog.branches.values() if chosen is None else chosen
    for word in " ".join(query.terms).lower().split():
        if word.isascii():  # a quick look rules out most titles
            branches = [b for b in branches if word in b.title.lower() or not b.title.isascii()]
    patterns = query.patterns
    first = islice((b for b in branches if all(p.search(b.title) for p in patterns)), limit)
    return [Hit(b.id, min(b.shared_turns + 1, b.turns), b.title, b.updated) for b in first]


def _confirm(
    page: list[Candidate], patterns: list[re.Pattern[str]], file: str, room: int
) -> list[Hit]:
    """The index holds only words, so the transcript has the last say, and gives the snippet."""
    hits: list[Hit] = []
    for candidate in page:
        if len(hits) >= room:
            break
        snippet = None
        if file and not patterns:
            paths = [path for path in candidate.touched.split("\n") if file.lower() in path.lower()]
            snippet = harmless(", ".join(paths))
        with suppress(OSError):
            snippet = snippet or _snippet_in(candidate, patterns)
        if snippet:
            hits.append(Hit(candidate.branch, candidate.turn, snippet, candidate.started))
    return hits


def _snippet_in(candidate: Candidate, patterns: list[re.Pattern[str]]) -> str | None:
    """Reads the turn's records only until every term has been seen."""
    text = ""
    for _, _, record, data in read_spans(candidate.file, candidate.spans):
        part = searchable(record)
        matching = [pattern for pattern in patterns if pattern.search(part)]
        if patterns and not matching:
            continue
        if cwd := details_of(data).cwd:  # the project's own path only crowds the snippet
            short = part.replace(f"{cwd}/", "")
            part = short if all(pattern.search(short) for pattern in matching) else part
        text += f"{part}\n"
        if snippet := _snippet(text, patterns):
            return snippet
    return None


def _snippet(text: str, patterns: list[re.Pattern[str]]) -> str | None:
    matches = [pattern.search(text) for pattern in patterns]
    if not all(matches):
        return None
    start, end = matches[0].span() if matches and matches[0] else (0, 0)
    first = max(0, start - _SNIPPET_BEFORE, text.rfind("\n", 0, start) + 1)
    snippet = " ".join(harmless(text[first : end + _SNIPPET_AFTER]).split())
    cut = first and text[first - 1] != "\n"
    return f"{'…' if cut else ''}{snippet}{'…' if end + _SNIPPET_AFTER < len(text) else ''}"
