"""The files that an entry of a timeline changed, or a span of entries."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.diff import MOST_COUNTED, FileDiff, agents_files, counted
from turnback.engine.files.records.authors import Author
from turnback.engine.files.timeline.entries import CommitEntry, Entry, OperationEntry, TurnEntry
from turnback.engine.files.timeline.reading import net_of
from turnback.storage.git.entries import between
from turnback.storage.git.head_log import lines_between
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.with_commits import WithCommits
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.transcripts.model import FileChange
from turnback.storage.workspace.directory import Workspace


class EntryChanges(NamedTuple):
    store: WithCommits  # which holds both sides of each file
    files: list[FileDiff]
    notices: list[Notice]


class _Made(NamedTuple):
    time: float
    change: Change
    author: Author


def files_of(workspace: Workspace, entry: Entry) -> list[FileChange]:
    """Each with its numbers of lines."""
    if entry.kind == "turn":
        return agents_files(entry.owned.mapper.record(entry.owned.turn))
    if entry.kind == "commit":
        counts = lines_between(workspace.root, entry.arrival.source, entry.arrival.commit)
        return [FileChange(path, *lines) for path, lines in counts.items()]
    changes = changes_of(workspace, [entry])
    return counted(changes.store, changes.files)


def changes_of(workspace: Workspace, entries: Sequence[Entry]) -> EntryChanges:
    """What the entries come to in the files. A commit changes none, so it counts only alone."""
    store = WithCommits(workspace.data, workspace.root)
    made: list[_Made] = []
    for entry in entries:
        stop_if_abandoned()
        if entry.kind != "commit" or entry.arrival.brings_files or len(entries) == 1:
            made += _made_by(entry, workspace, store)
    made.sort(key=attrgetter("time"))

    authors = {one.change.path: one.author for one in made}
    authors |= {one.change.path: one.author for one in made if one.author == "agent"}
    net = [change for change in net_of(one.change for one in made) if change.is_of_a_file]
    files = [FileDiff(change, change.after, authors[change.path], is_own=False) for change in net]
    sides = (state for change in net[:MOST_COUNTED] for state in (change.before, change.after))
    store.fetch(state.blob for state in sides if state)

    turns = (entry.owned for entry in entries if entry.kind == "turn")
    untold = {path for owned in turns for path in owned.mapper.record(owned.turn).inexact}
    return EntryChanges(store, files, [Kind.NOT_RECORDED.about(*sorted(untold))] if untold else [])


def _made_by(entry: Entry, workspace: Workspace, store: WithCommits) -> Iterator[_Made]:
    match entry.kind:
        case "turn":
            return _by_turn(entry)
        case "commit":
            return _by_git(entry, workspace, store)
        case "operation":
            return _by_operation(entry)
        case "you":
            return (_Made(entry.time, change, "unknown") for change in entry.changes)


def _by_turn(entry: TurnEntry) -> Iterator[_Made]:
    runs = entry.owned.mapper.record(entry.owned.turn).authored
    return (_Made(run.time, run.change, run.author) for run in runs if run.is_own)


def _by_git(entry: CommitEntry, workspace: Workspace, store: WithCommits) -> Iterator[_Made]:
    arrival = entry.arrival
    for path, sides in between(workspace.root, arrival.source, arrival.commit).items():
        change = Change(path, store.state_of(sides.old), store.state_of(sides.new))
        yield _Made(entry.time, change, "git" if arrival.brings_files else "agent")


def _by_operation(entry: OperationEntry) -> Iterator[_Made]:
    changes = (Change(step.path, step.before, step.after) for step in entry.operation.steps)
    return (_Made(entry.time, change, "agent") for change in changes if change.is_recorded)
