"""The files that an entry of a timeline changed, or a span of entries."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from turnback.engine.files.diff import FileDiff
from turnback.engine.files.line_counts import MOST_COUNTED, agents_files, counted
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
    """The net diff of some entries of a timeline."""

    store: WithCommits  # holds both sides of each file
    files: list[FileDiff]
    notices: list[Notice]


class _TimedChange(NamedTuple):
    """One change to a file by an entry of a timeline."""

    time: float
    change: Change
    author: Author


def files_of(workspace: Workspace, entry: Entry) -> list[FileChange]:
    """Lists the files that one entry of a timeline changed, with lines added and removed."""
    if entry.kind == "turn":
        return agents_files(entry.owned.files.record(entry.owned.turn))
    if entry.kind == "commit":
        counts = lines_between(workspace.root, entry.arrival.source, entry.arrival.commit)
        return [FileChange(path, *lines) for path, lines in counts.items()]
    changes = changes_of(workspace, [entry])
    return counted(changes.store, changes.files)


def changes_of(workspace: Workspace, entries: Sequence[Entry]) -> EntryChanges:
    """Works out the net diff of a span of a timeline's entries, with an author for each file."""
    store = WithCommits(workspace.data, workspace.root)
    made = _changes_in_order(entries, workspace, store)
    authors = _author_by_path(made)
    net = [change for change in net_of(one.change for one in made) if change.is_of_a_file]
    files = [FileDiff(change, change.after, authors[change.path], is_own=False) for change in net]
    sides = (state for change in net[:MOST_COUNTED] for state in (change.before, change.after))
    store.fetch(state.blob for state in sides if state)
    return EntryChanges(store, files, _notices_of_unrecorded(entries))


def _changes_in_order(
    entries: Sequence[Entry], workspace: Workspace, store: WithCommits
) -> list[_TimedChange]:
    """Lists every change that these entries made to the files, oldest first.

    Committing changes no file, so a commit's diff counts only if the commit is the only entry.
    """
    made: list[_TimedChange] = []
    for entry in entries:
        stop_if_abandoned()
        if entry.kind != "commit" or entry.arrival.brings_files or len(entries) == 1:
            made += _changes_by(entry, workspace, store)
    return sorted(made, key=attrgetter("time"))


def _author_by_path(made: Sequence[_TimedChange]) -> dict[str, Author]:
    """Names one author for each path in the diff of a span of a timeline.

    That is "agent" if any change of the path has that author, and else the author of its last.
    """
    last = {one.change.path: one.author for one in made}
    return last | {one.change.path: one.author for one in made if one.author == "agent"}


def _notices_of_unrecorded(entries: Sequence[Entry]) -> list[Notice]:
    """Names the files that these entries' turns changed in ways that the diff cannot show."""
    turns = (entry.owned for entry in entries if entry.kind == "turn")
    paths = {path for owned in turns for path in owned.files.record(owned.turn).inexact}
    return [Kind.NOT_RECORDED.about(*sorted(paths))] if paths else []


def _changes_by(entry: Entry, workspace: Workspace, store: WithCommits) -> Iterator[_TimedChange]:
    """Yields the changes to files that one entry stands for, each with its time and author."""
    match entry.kind:
        case "turn":
            return _by_turn(entry)
        case "commit":
            return _by_git(entry, workspace, store)
        case "operation":
            return _by_operation(entry)
        case "you":
            return (_TimedChange(entry.time, change, "unknown") for change in entry.changes)


def _by_turn(entry: TurnEntry) -> Iterator[_TimedChange]:
    """Yields the changes that a turn itself made, without what others did while it ran."""
    runs = entry.owned.files.record(entry.owned.turn).authored
    return (_TimedChange(run.time, run.change, run.author) for run in runs if run.is_own)


def _by_git(entry: CommitEntry, workspace: Workspace, store: WithCommits) -> Iterator[_TimedChange]:
    """Yields what differs between the commit that HEAD left and the one that it came to.

    The author is git only for a move that rewrote the files, such as a checkout or a pull. Any
    other gets "agent", whoever made it, since a diff shows that author with no remark.
    """
    arrival = entry.arrival
    for path, sides in between(workspace.root, arrival.source, arrival.commit).items():
        change = Change(path, store.state_of(sides.old), store.state_of(sides.new))
        yield _TimedChange(entry.time, change, "git" if arrival.brings_files else "agent")


def _by_operation(entry: OperationEntry) -> Iterator[_TimedChange]:
    """Yields the recorded writes of an operation of turnback's, such as an undo.

    Their author is "agent", since a diff shows that author with no remark.
    """
    changes = (step.change for step in entry.operation.steps)
    return (_TimedChange(entry.time, change, "agent") for change in changes if change.is_recorded)
