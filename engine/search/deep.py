"""Searching by reading whole turns: tool output, and what subagents did, too."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

from turnback.engine.search.filtering import chosen_branches
from turnback.engine.search.hits import Hit, snippet_of
from turnback.engine.search.indexed import Recorded, recorded_changes
from turnback.engine.search.query import Query
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.errors import Failure
from turnback.storage.progress import Doing, Progress
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import Entry, Marker, Said, ToolCall
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.tools import aimed_at

_TURNS_AT_ONCE = 20


async def deep_search(catalog: Catalog, query: Query, progress: Progress) -> AsyncIterator[Hit]:
    """Yields the turns that match a query as it finds them, reading from the newest branch on.

    Unlike the index, this sees tool output and what subagents did.
    """
    chosen = chosen_branches(catalog, query)
    branches = list(catalog.branches.values()) if chosen is None else chosen
    total, done = sum(b.turns - b.shared_turns for b in branches) or 1, 0
    patterns, recorded = query.patterns, await recorded_changes(catalog, query)

    def scan(branch: Branch, turns: Iterable[NumberedTurn]) -> list[Hit]:
        hits = []
        for turn in turns:
            if _passes_filters(branch, turn, query, recorded):
                with suppress(OSError):
                    if snippet := snippet_of(_whole_text(turn), patterns):
                        hits.append(Hit(branch.id, turn.number, snippet, turn.as_filed.started))
        return hits

    for branch in branches if patterns else ():
        try:
            turns = (await load_history(catalog, branch)).own[::-1]
        except Failure:  # it has just been deleted
            continue
        for start in range(0, len(turns), _TURNS_AT_ONCE):
            some_turns = turns[start : start + _TURNS_AT_ONCE]
            for hit in await reading(scan, branch, some_turns):
                yield hit
            done += len(some_turns)
            progress(Doing("Searching", done, total))


def _passes_filters(branch: Branch, turn: NumberedTurn, query: Query, recorded: Recorded) -> bool:
    """Whether a turn began within a query's times, and changed its `file:` if it names one."""
    filed = turn.as_filed
    if not query.since <= filed.started < query.until:
        return False
    if not query.file or (branch.session, filed.started) in recorded:
        return True
    return any(query.file.lower() in file.path.lower() for file in filed.files)


def text_in(entry: Entry) -> str:
    """Returns all the text of one transcript entry that a search should see."""
    if isinstance(entry, Said):
        return entry.text
    if isinstance(entry, Marker):
        return f"{entry.title}\n{entry.detail}"
    given = entry.arguments
    edits = [text for edit in given.replacements for text in (edit.old_string, edit.new_string)]
    aim = aimed_at(entry.input_json)
    return "\n".join([entry.target, aim, given.prompt, given.content or "", *edits, entry.result])


def _whole_text(turn: NumberedTurn) -> str:
    """Returns all the text of a turn, with what its subagents did."""
    entries = turn.entries()
    for call in [entry for entry in entries if isinstance(entry, ToolCall)]:
        entries += turn.steps_of(call)
    return "\n".join(map(text_in, entries))
