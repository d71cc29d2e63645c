"""The `log` command, which lists a project's timeline."""

import math
import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice

import click
from msgspec import Struct

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.project_history import read_project
from turnback.engine.files.timeline.changes import files_of
from turnback.engine.files.timeline.entries import Entry
from turnback.engine.files.timeline.reading import Timeline
from turnback.engine.search.query import moment_of
from turnback.storage.errors import BadRequest, Failure, explain
from turnback.storage.files import is_within
from turnback.storage.git.head_log import arrivals
from turnback.storage.strings import count, from_home, one_line
from turnback.storage.transcripts.model import FileChange
from turnback.storage.workspace.directory import Workspace, workspace_root
from turnback.tui import wording
from turnback.tui.commands.frame import Console, command, cut, room_on_line
from turnback.tui.commands.rows import timestamp
from turnback.tui.drawing.timeline_wording import text_of


class _Logged(Struct):
    """An entry of the timeline, with those of its changed files that `log` was asked about."""

    entry: Entry
    files: list[FileChange]


@command("log")
@click.argument("path", default=".", type=click.Path(readable=False))
@click.option("--since", metavar="AGE", help="An age such as 2h or 7d, or a date.")
async def log_command(console: Console, path: str, since: str | None) -> None:
    """List what happened to a project, newest first.

    That is the turns of all its sessions, your edits, commits, and turnback's operations. With the
    PATH of a file or a folder, it lists those that changed it.
    """
    start = -math.inf if since is None else moment_of(since)
    if start is None:
        raise BadRequest("--since takes an age such as 2h or 7d, or a date such as 2025-12-31.")
    await console.refresh()
    catalog, absolute = console.catalog, os.path.abspath(path)
    console.warn(*catalog.unfinished_operations())
    workspace = Workspace(catalog.folders.data, workspace_root(absolute))
    project = await read_project(catalog, workspace)
    timeline = Timeline(project, arrivals(workspace.root))
    logged = _read_entries(console, timeline, workspace.locate(absolute), start)

    first = list(islice(logged, 1))
    console.warn(*filter(None, [timeline.gap]))
    if not first:
        lately = f" since {since}" if since else ""
        console.warn(f"Nothing is known to have happened to {from_home(absolute)}{lately}.")
    if console.as_json:
        console.show_activity("Reading the timeline")
        console.result([_fields(one) for one in chain(first, logged)], [])
    else:  # as they are read, so that `log | head` is quick
        console.result(None, _lines(chain(first, logged)))


def _read_entries(
    console: Console, timeline: Timeline, path: str, since: float
) -> Iterator[_Logged]:
    """Yield the timeline's entries that changed a file or folder, newest first. "." yields all."""
    entries = timeline.newest_first(since)
    if os.path.isfile(timeline.workspace.absolute(path)):
        entries = _without_unrelated_turns(timeline, entries, path)
    for entry in entries:
        files = _changed_files(console, timeline, entry)
        if path == ".":
            yield _Logged(entry, files)
        elif wanted := [file for file in files if is_within(file.path, path)]:
            yield _Logged(entry, wanted)


def _without_unrelated_turns(
    timeline: Timeline, entries: Iterable[Entry], path: str
) -> Iterator[Entry]:
    """Drop the turns that by the index did not change a file, so that their diffs are not read."""
    changing = {owned.turn.key for owned in timeline.project.turns_changing(path)}
    return (entry for entry in entries if entry.kind != "turn" or entry.key in changing)


def _changed_files(console: Console, timeline: Timeline, entry: Entry) -> list[FileChange]:
    """List the files that an entry changed. If they are lost, warn, so that the log can go on."""
    try:
        return files_of(timeline.workspace, entry)
    except Failure as error:
        console.warn(explain(error))
        return []


def _fields(logged: _Logged) -> dict[str, object]:
    """Describe an entry of the timeline for `log --json`."""
    entry, owned = logged.entry, _turn_of(logged.entry)
    return {
        "kind": entry.kind,
        "time": timestamp(entry.time),
        "id": _session_of(entry),
        "turn": owned.turn.number if owned else None,
        "commit": entry.arrival.commit if entry.kind == "commit" else None,
        "text": text_of(entry),
        "files": [file.path for file in logged.files],
    }


def _session_of(entry: Entry) -> str | None:
    """The id of the session behind a timeline's entry. None if there is none, as for an edit."""
    if entry.kind == "operation":
        return next(iter(entry.operation.branches), None)
    return owned.branch.id if (owned := _turn_of(entry)) else None


def _turn_of(entry: Entry) -> OwnedTurn | None:
    """The turn that an entry of the timeline is, or in which its commit was asked for, if any."""
    if entry.kind == "commit":
        return entry.asked_in
    return entry.owned if entry.kind == "turn" else None


def _lines(logged: Iterable[_Logged]) -> Iterator[str]:
    """Yield a line for each entry of `log`: when, who, how much it changed, and its text."""
    for one in logged:
        when = datetime.fromtimestamp(one.entry.time).strftime("%Y-%m-%d %H:%M")
        head = f"{when}  {_who(one.entry):13}  {_extent(one.files):20}  "
        text = one_line(text_of(one.entry), 200)
        yield head + cut(text, room_on_line(len(head)))


def _who(entry: Entry) -> str:
    """Name who is behind an entry, for a column of `log`. The person's own edits get a dash."""
    match entry.kind:
        case "turn":
            return f"{entry.owned.branch.id[:8]} {entry.owned.turn.number}"
        case "commit":
            return f"git {entry.arrival.commit[:7]}"
        case "operation":
            return "turnback"
        case "you":
            return "-"


def _extent(files: list[FileChange]) -> str:
    """Say how much changed, such as "2 files +10 -3". Empty if no file did."""
    added, removed = wording.lines_changed(files)
    return f"{count(len(files), 'file')} +{added} -{removed}" if files else ""
