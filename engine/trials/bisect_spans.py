"""The part of a project's history that a bisect looks through. Only its records are read."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles, OwnedTurn
from turnback.engine.files.project_history import ProjectHistory, read_project
from turnback.engine.trials.bisect_replay import replay
from turnback.engine.trials.bisect_sightings import (
    NamedTurn,
    Point,
    Sighting,
    sightings_in_operation,
    sightings_in_turn,
)
from turnback.storage.threads import reading
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal


class Span(NamedTuple):
    """A stretch of a project's history, as the points that a bisect can check."""

    points: list[Point]
    turns: list[NamedTurn]  # all that ran during it


def turns_of_session(files: BranchFiles) -> list[NamedTurn]:
    return [NamedTurn(OwnedTurn(turn, files), is_own=True) for turn in files.history.turns]


async def span_of_session(files: BranchFiles, first: int, last: int) -> Span:
    """Returns the span of a session's turns, with all that others did to the files meanwhile.

    It runs from the end of turn `first`, or for 0 from the session's start, to the end of turn
    `last`.
    """
    line = turns_of_session(files)
    own_keys = {turn.owned.turn.key for turn in line}
    timeline: list[Sighting] = []
    around: list[Sighting] = []
    for root, turns in await reading(_by_workspace, line[max(0, first - 1) : last]):
        own = await reading(_sightings_in, turns)
        own = [one for one in own if not _is_before_end(one.point, first)]
        since, until = own[0].point.time, own[-1].point.time
        project = await read_project(files.catalog, Workspace(files.workspace.data, root), since)
        beside = await reading(_turns_during, project, since, until)
        others = [NamedTurn(owned) for owned in beside if owned.turn.key not in own_keys]
        theirs = await reading(_sightings_beside, project, others, since)
        timeline += _in_order([*own, *_within(theirs, since, until)])
        around += [*own, *theirs]
    return Span(await reading(replay, timeline, around), _turns_in(around))


def span_between(
    project: ProjectHistory, start: Point, end: Point, own: Sequence[NamedTurn] = ()
) -> Span:
    """Returns the span of all that happened in a project between two points with known files.

    `own` are the turns of the session that is being bisected, which are named by number alone.
    """
    by_key = {turn.owned.turn.key: turn for turn in own}
    during = _turns_during(project, start.time, end.time)
    turns = [by_key.get(owned.turn.key) or NamedTurn(owned) for owned in during]
    around = _sightings_beside(project, turns, start.time)
    timeline = [Sighting(start), *_in_order(_within(around, start.time, end.time)), Sighting(end)]
    return Span(replay(timeline, around), turns)


def _by_workspace(turns: Sequence[NamedTurn]) -> list[tuple[str, list[NamedTurn]]]:
    """Groups consecutive turns by the root of the workspace that they ran in.

    A fork in a worktree has inherited turns that ran elsewhere.
    """
    groups = groupby(turns, lambda turn: turn.owned.files.current_root_of(turn.owned.turn))
    return [(root, list(group)) for root, group in groups]


def _is_before_end(point: Point, number: int) -> bool:
    """Whether a point lies in turn `number` but before its end, where the span starts."""
    return point.turn is not None and point.turn.number == number and point.at != "end"


def _turns_during(project: ProjectHistory, since: float, until: float) -> list[OwnedTurn]:
    """Returns the project's turns that ran at some time between `since` and `until`.

    A session's last turn before that counts too if it was stopped, since its record lasts until the
    next look at the files.
    """
    begun = [owned for owned in project.turns if owned.turn.started <= until]
    latest = {owned.branch.id: owned for owned in begun if owned.turn.started < since}
    unended = {owned.turn.key for owned in latest.values() if owned.turn.status != "done"}
    return [owned for owned in begun if owned.turn.ended >= since or owned.turn.key in unended]


def _sightings_in(turns: Iterable[NamedTurn]) -> list[Sighting]:
    return [sighting for turn in turns for sighting in sightings_in_turn(turn)]


def _sightings_beside(
    project: ProjectHistory, turns: Sequence[NamedTurn], since: float
) -> list[Sighting]:
    """Returns the sightings of some turns, and of the project's operations from `since` on.

    A turn's end whose files are not known is kept only if the turn may have changed files unseen.
    """
    sightings = [one for one in _sightings_in(turns) if one.point.tree or _hides_work(one.point)]
    for operation in Journal(project.workspace).since(since):
        sightings += sightings_in_operation(operation)
    return sightings


def _hides_work(end: Point) -> bool:
    """Whether a turn whose end was not seen can have changed files that its record lacks."""
    turn = end.turn
    return turn is not None and turn.record.coverage != "workspace" and bool(turn.record.steps)


def _within(sightings: Iterable[Sighting], since: float, until: float) -> list[Sighting]:
    return [one for one in sightings if since < one.point.time <= until]


def _in_order(sightings: Iterable[Sighting]) -> list[Sighting]:
    return sorted(sightings, key=lambda sighting: sighting.point.time)


def _turns_in(sightings: Iterable[Sighting]) -> list[NamedTurn]:
    """Returns the turns that the sightings belong to, each once."""
    turns = (sighting.point.turn for sighting in sightings)
    return list({turn.owned.turn.key: turn for turn in turns if turn}.values())
