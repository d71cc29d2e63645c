"""Naming who made those of a session's changes that its own records do not explain."""

from collections.abc import Iterator, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.causes import Causes, Period, read_causes
from turnback.engine.files.diff import Changes, FileDiff
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.storage.notices import Kind, Notice
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace


async def with_others(files: BranchFiles, changes: Changes) -> Changes:
    """Names who made the changes in a diff that the session's own records do not explain.

    That may be another session, git, an operation of turnback's, or the person. No other session is
    read unless some file's author is unknown.
    """
    diffs = [*changes.files, *changes.unattributed]
    if not changes.turns or all(diff.author != "unknown" for diff in diffs):
        return changes
    period = await reading(_period_of, files, changes)
    workspace = Workspace(
        files.workspace.data, await reading(files.current_root_of, changes.turns[-1])
    )
    causes = await read_causes(files.catalog, workspace, [period])

    def named() -> Changes:
        """The diff with unknown authors named, and notices of who else wrote during the turn."""
        record = files.record(changes.turns[-1])
        spanning = [_named_over_span(diff, causes, period, changes) for diff in changes.files]
        during = [_named_in_turn(diff, causes, record) for diff in changes.unattributed]
        notices = [*changes.notices, *_notices_by_writer(during)]
        return changes._replace(files=spanning, unattributed=during, notices=notices)

    return await reading(named)


def _period_of(files: BranchFiles, changes: Changes) -> Period:
    """The time that a diff covers: from the end of the turn before it to the end of its last.

    A diff that begins with turn 1 starts where that turn does.
    """
    first, last = changes.turns[0], changes.turns[-1]
    period = Period(Period.of(files.record(first)).since, Period.of(files.record(last)).until)
    if first.number == 1:
        return period
    before = files.record(files.history.turn(first.number - 1))
    return period._replace(since=Period.of(before).until)


def _named_over_span(diff: FileDiff, causes: Causes, period: Period, changes: Changes) -> FileDiff:
    """Names who changed a file over the whole period of a diff, if its author is unknown."""
    if diff.author != "unknown":
        return diff
    change = diff.change.inverted() if changes.is_backwards else diff.change
    return _with_writers(diff, causes.of(change, period))


def _named_in_turn(diff: FileDiff, causes: Causes, record: TurnRecord) -> FileDiff:
    """Names who changed a file while a turn ran, if that turn's record does not know."""
    if diff.author != "unknown":
        return diff
    runs = (r for r in record.authored if r.change.path == diff.path and r.author == "unknown")
    writers = dict.fromkeys(writer for run in runs for writer in causes.of_run(run))
    return _with_writers(diff, list(writers))


def _with_writers(diff: FileDiff, writers: list[Writer]) -> FileDiff:
    """Notes in a diff who made it, unless the person did alone, which needs no note."""
    return diff if writers == [YOU] else diff._replace(other_writers=writers)


def _notices_by_writer(diffs: Sequence[FileDiff]) -> Iterator[Notice]:
    """Yields one notice for each other writer who changed files during a turn, with the paths."""
    paths: dict[Writer, list[str]] = {}
    for diff in diffs:
        if diff.author == "unknown":
            for writer in diff.other_writers or [YOU]:
                paths.setdefault(writer, []).append(diff.path)
    for writer, their_paths in paths.items():
        kind = Kind.CHANGED_BY_OTHERS if writer == YOU else Kind.CHANGED_BESIDE
        yield kind.about(*their_paths, who=writer.name)
