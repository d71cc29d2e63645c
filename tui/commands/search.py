"""The `search` command, which finds turns by their words."""

import sys
import time
from collections.abc import Iterator

import click

from turnback.engine.search.deep import deep_search
from turnback.engine.search.hits import Hit, partial_note
from turnback.engine.search.indexed import search
from turnback.engine.search.partial import partial_hits
from turnback.engine.search.query import Query, parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.errors import BadRequest
from turnback.storage.strings import one_line
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, cut, room_on_line


@command(
    "search", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "--deep", is_flag=True, help="Read edits and tool output too. Slower, and finds parts of words."
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    help="Show at most this many hits.",
)
async def search_command(console: Console, words: tuple[str, ...], deep: bool, limit: int) -> None:
    """Find turns by their words, in every project.

    Looks in titles, prompts, replies, commands and file paths. Put "a phrase" in double quotes.
    Narrow it with project:NAME, branch:NAME, pr:NUMBER, model:NAME, status:stopped, tag:NAME,
    file:PATH, since:7d or until:2025-12-31. A pull request's address finds its session.
    If no turn has all the words, it lists the closest and says so on stderr.
    """
    # A query may have words that begin with a dash, so click leaves -h to us.
    if words == ("-h",) and sys.stdout.isatty() and not console.as_json:
        click.echo(click.get_current_context().get_help())
        return
    query = parse_query(" ".join(words), deep=deep)
    if query.hints:
        raise BadRequest(f"{' '.join(query.hints)} To look for that text, put it in double quotes.")
    await console.refresh()
    console.warn(*console.catalog.unfinished_operations())
    if query.project:
        await console.catalog.projects.locate()
    most = limit + 1  # one more shows whether the limit cut any off
    if deep:
        hits = await _deep_hits(console, query, most)
    else:
        hits = await search(console.catalog, query, most)
    if not hits:
        hits = await partial_hits(console.catalog, query, most)
        _warn_of_no_match(console, words, hits, deep=deep)
    _print_hits(console, hits, limit)


def _warn_of_no_match(
    console: Console, words: tuple[str, ...], closest: list[Hit], *, deep: bool
) -> None:
    """Say on stderr that no turn has all the words, and what to try. An empty JSON list says it."""
    if console.as_json and not closest:
        return
    advice = "" if deep else " --deep looks in edits and tool output too."
    console.warn((partial_note(closest) or "Nothing found.") + advice)
    for word in words:
        if word.startswith("--"):
            console.warn(f"{word} is not an option of search, so it was searched for as text.")


def _print_hits(console: Console, hits: list[Hit], limit: int) -> None:
    """Print up to `limit` hits as the answer of `search`, and warn if there are more."""
    if len(hits) > limit:
        console.warn(f"These are the first {limit} hits. --limit shows more.")
    console.result(
        [{"id": hit.id, "turn": hit.turn, "snippet": hit.snippet} for hit in hits[:limit]],
        (line for hit in hits[:limit] for line in _hit_lines(console.catalog, hit)),
    )


async def _deep_hits(console: Console, query: Query, limit: int) -> list[Hit]:
    """Search the transcripts themselves, with edits and tool output, up to `limit` hits."""
    hits = []
    async for hit in deep_search(console.catalog, query, console.progress):
        hits.append(hit)
        if len(hits) == limit:
            break
    return hits


def _hit_lines(catalog: Catalog, hit: Hit) -> Iterator[str]:
    """Yield a search hit's line, and on a terminal another with its age, project and session."""
    yield f"{hit.id[:8]} {hit.turn:>3}  {cut(hit.snippet, room_on_line(14))}"
    if sys.stdout.isatty() and (branch := catalog.branches.get(hit.id)):
        project, title = catalog.projects.name(catalog.project(branch)), one_line(branch.title, 40)
        yield f"{wording.age(time.time() - hit.time):>12}  └ {project} · {title}"
