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
    """Fills in `others`. It reads no other session unless some file's author is unknown."""
    diffs = [*changes.files, *changes.unattributed]
    if not changes.turns or all(diff.author != "unknown" for diff in diffs):
        return changes
    period = await reading(_period_of, files, changes)
    workspace = Workspace(files.workspace.data, await reading(files.root_where, changes.turns[-1]))
    causes = await read_causes(files.catalog, workspace, [period])

    def named() -> Changes:
        record = files.record(changes.turns[-1])
        spanning = [_of_span(diff, causes, period, changes) for diff in changes.files]
        during = [_of_turn(diff, causes, record) for diff in changes.unattributed]
        notices = [*changes.notices, *_notices(during)]
        return changes._replace(files=spanning, unattributed=during, notices=notices)

    return await reading(named)


def _period_of(files: BranchFiles, changes: Changes) -> Period:
    """A span starts where the turn before it ended."""
    first, last = changes.turns[0], changes.turns[-1]
    period = Period(Period.of(files.record(first)).since, Period.of(files.record(last)).until)
    if first.number == 1:
        return period
    before = files.record(files.history.turn(first.number - 1))
    return period._replace(since=Period.of(before).until)


def _of_span(diff: FileDiff, causes: Causes, period: Period, changes: Changes) -> FileDiff:
    if diff.author != "unknown":
        return diff
    change = diff.change.inverted() if changes.is_backwards else diff.change
    return _by(diff, causes.of(change, period))


def _of_turn(diff: FileDiff, causes: Causes, record: TurnRecord) -> FileDiff:
    if diff.author != "unknown":
        return diff
    runs = (r for r in record.authored if r.change.path == diff.path and r.author == "unknown")
    return _by(diff, list(dict.fromkeys(writer for run in runs for writer in causes.of_run(run))))


def _by(diff: FileDiff, writers: list[Writer]) -> FileDiff:
    return diff if writers == [YOU] else diff._replace(others=writers)


def _notices(diffs: Sequence[FileDiff]) -> Iterator[Notice]:
    """One for each author of what changed during a turn."""
    paths: dict[Writer, list[str]] = {}
    for diff in (diff for diff in diffs if diff.author == "unknown"):
        for writer in diff.others or [YOU]:
            paths.setdefault(writer, []).append(diff.path)
    for writer, theirs in paths.items():
        kind = Kind.CHANGED_BY_OTHERS if writer == YOU else Kind.CHANGED_BESIDE
        yield kind.about(*theirs, who=writer.name)
