"""Naming whoever else changed files during the turns that a plan takes out."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from turnback.engine.files.causes import Causes, Period, read_causes
from turnback.engine.files.records.record import Authored, TurnRecord
from turnback.engine.files.versions.writer import GIT, YOU, Writer, names_of
from turnback.storage.notices import Kind, Notice
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import Write
from turnback.storage.workspace.plan import Offer, Plan
from turnback.storage.workspace.titles import heading_of

_UNSURE = Writer("unsure")  # a file that a program keeps, which changed during a slow command
# What to say of another author's change to a file that is there, and to one that it deleted.
_LEFT = {
    YOU: (Kind.UNKNOWN_AUTHOR, Kind.DELETED_BY_OTHERS),
    GIT: (Kind.BROUGHT_BY_GIT, Kind.REMOVED_BY_GIT),
    _UNSURE: (Kind.MAY_BE_A_PROGRAMS, Kind.DELETED_BY_OTHERS),
}
_Writers = Mapping[str, Sequence[Writer]]  # by path


async def with_others_named(plan: Plan, records: Sequence[TurnRecord]) -> Plan:
    """Add to an undo's plan who else changed files during its turns, and that those changes stay.

    The preview's rows for such changes get their authors' names, and each author gets a notice.
    `records` are of the turns that the plan takes out.
    """
    paths = {offer.step.path for offer in plan.offers if offer.why == "unattributed"}
    if not paths or not (runs := await reading(_others_runs, records, paths)):
        return plan
    mapper, periods = records[0].mapper, [Period(run.since, run.time) for run in runs]
    causes = await read_causes(mapper.catalog, mapper.workspace, periods)
    writers = await reading(_writers_by_path, causes, runs)
    offers = tuple(_named(offer, writers) for offer in plan.offers)
    return replace(plan, offers=offers).with_notices(*_what_stays(plan, writers))


def _others_runs(records: Sequence[TurnRecord], paths: set[str]) -> list[Authored]:
    """The changes that others than the agent made to these paths during the recorded turns."""
    runs = (run for record in records for run in record.authored)
    return [run for run in runs if not run.is_own and run.change.path in paths]


def _writers_by_path(causes: Causes, runs: Sequence[Authored]) -> _Writers:
    """Who made these changes, for each path. `causes` is asked where the record does not know."""
    found: dict[str, list[Writer]] = {}
    for run in runs:
        writers = causes.of_run(run) if run.author == "unknown" else [Writer(run.author)]
        found.setdefault(run.change.path, []).extend(writers)
    return {path: list(dict.fromkeys(writers)) for path, writers in found.items()}


def _named(offer: Offer, writers: _Writers) -> Offer:
    """A preview's row with its authors' names filled in, if it offers someone else's change."""
    if offer.why != "unattributed" or offer.step.path not in writers:
        return offer
    return replace(offer, by=names_of(writers[offer.step.path]))


def _what_stays(plan: Plan, writers: _Writers) -> Iterator[Notice]:
    """Yield the notices that say whose changes a plan leaves in which files.

    There is one for each author, or two if that author also deleted files.
    """
    paths: dict[tuple[Writer, Kind], list[str]] = {}
    for step in _left_alone(plan, writers):
        for writer in writers[step.path]:
            kind = _kind_for(writer, is_deleted=step.before is None)
            paths.setdefault((writer, kind), []).append(step.path)
    for (writer, kind), theirs in paths.items():
        who = heading_of(writer.operation) if writer.operation else writer.name
        yield kind.about(*theirs, who=who)


def _left_alone(plan: Plan, writers: _Writers) -> Iterator[Write]:
    """Yield the writes that would undo others' changes, and that the person has not ticked.

    Those changes stay, and the person is told so. git's change to a file that the plan changes
    anyway is not worth telling, and is left out.
    """
    touched = {*plan.changed, *plan.conflicts}
    for offer in plan.offers:
        authors = writers.get(offer.step.path, ()) if offer.why == "unattributed" else ()
        if authors and not offer.ticked and not (GIT in authors and offer.step.path in touched):
            yield offer.step


def _kind_for(writer: Writer, *, is_deleted: bool) -> Kind:
    """The kind of notice to say that this author's change to a file, or deletion of it, stays."""
    if writer not in _LEFT:
        return Kind.KEPT_FOR_SESSION if writer.id else Kind.KEPT_FOR_OPERATION
    kept, gone = _LEFT[writer]
    return gone if is_deleted else kept
