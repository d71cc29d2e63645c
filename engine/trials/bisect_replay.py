"""Making one row of points out of what several sessions and operations saw.

Each session sees the others' changes too, late, and as nobody's or even as its own command's. So
the sightings are played in order of time on one tree. A change counts when it is first seen, and
goes to whoever has the best claim on that path at that time.

    10:00  A starts a slow command
    10:01  B edits cart.py             B's step
    10:02  C starts, and sees tax.py   A's step: its command is running, and ends with that change
    10:03  A's command ends            nothing new
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnback.engine.files.tree import Tree
from turnback.engine.trials.bisect_sightings import Point, Sighting, changes_between
from turnback.storage.shell_text import paths_named
from turnback.storage.snapshots.state import Change, State, same, unknown_reason
from turnback.storage.threads import stop_if_abandoned


def replay(timeline: Sequence[Sighting], around: Iterable[Sighting]) -> list[Point]:
    """The points of `timeline`, which is in order of time, each with the whole project's files.

    `around` are all sightings that may explain a change, also those that came after its end.
    """
    player = _Replay(around)
    for at, sighting in enumerate(timeline):
        stop_if_abandoned()
        if sighting.point.operation:
            later = (timeline[index] for index in range(at, len(timeline)))
            next_look = next((one.point.tree for one in later if one.saw_all), None)
            sighting = _less_left_out(sighting, player.tree, next_look)
        player.play(sighting)
    return player.points


class _Strength(NamedTuple):
    """Of a claim on a change. The earlier a field, the more it weighs."""

    left_it_so: bool
    is_exact: bool
    names_it: bool
    is_sure: bool


class _Replay:
    def __init__(self, around: Iterable[Sighting]) -> None:
        self.points: list[Point] = []
        self.tree: Tree | None = None
        self._claims = defaultdict[str, list[Sighting]](list)
        self._unrecorded: list[Point] = []  # the ends of turns that have no snapshots
        for sighting in around:
            point = sighting.point
            if point.cause != "unknown":
                for path in sighting.changed:
                    self._claims[path].append(sighting)
            elif point.turn and point.tree is None:
                self._unrecorded.append(point)

    def play(self, sighting: Sighting) -> None:
        point, tree = sighting.point, self.tree
        if tree is None or (point.tree is None and not point.operation):
            self._add(point)
            return
        seen = point.tree if point.tree and sighting.saw_all else tree.with_paths(sighting.changed)
        shares = self._shares(sighting, changes_between(tree, seen))
        is_own_news = False
        for cause, states in shares:
            if cause.cause == "unknown":
                self._add_unrecorded_turns(point.time)
            if cause is point:
                is_own_news = True
            else:
                tree = tree.with_paths(states)
                self._add(cause._replace(time=point.time, tree=tree))
        if is_own_news or point.is_edge:
            self._add(point._replace(tree=seen))

    def _shares(
        self, sighting: Sighting, changes: Sequence[Change]
    ) -> list[tuple[Point, dict[str, State | None]]]:
        """The changes by the point that caused them. The sighting's own come last."""
        shares: list[tuple[Point, dict[str, State | None]]] = []
        for change in changes:
            cause = self._cause_of(change, sighting)
            states = next((states for known, states in shares if known == cause), None)
            if states is None:
                shares.append((cause, states := {}))
            states[change.path] = change.after
        return sorted(shares, key=lambda share: share[0] is sighting.point)

    def _cause_of(self, change: Change, sighting: Sighting) -> Point:
        point = sighting.point
        claims = self._claims_on(change.path, sighting)
        if not claims:
            is_nobodys = point.cause == "unknown"
            return point if is_nobodys else point._replace(at="between", calls=(), cause="unknown")
        if len(claims) == 1 and claims[0] is sighting:
            return point
        # Of two equal claims, that of the shorter call is the likelier.
        claims.sort(key=lambda claim: claim.point.time - claim.since)
        strengths = [_strength(claim, change) for claim in claims]
        best = max(strengths)
        cause = claims[strengths.index(best)].point
        is_in_doubt = strengths.count(best) > 1 or not best.left_it_so
        return cause._replace(cause="unsure") if is_in_doubt and cause.cause == "agent" else cause

    def _claims_on(self, path: str, sighting: Sighting) -> list[Sighting]:
        """Its own, and those of other sessions' calls that were running at the time."""
        point = sighting.point
        rivals = [
            claim
            for claim in self._claims.get(path, ())
            if claim.since < point.time <= claim.point.time and claim.point.turn is not point.turn
        ]
        is_claimed = point.cause != "unknown" and path in sighting.changed
        return [sighting, *rivals] if is_claimed else rivals

    def _add_unrecorded_turns(self, time: float) -> None:
        """A change that nothing explains may be the work of one that was running."""
        for end in self._unrecorded:
            if end.turn and end.turn.owned.turn.started < time < end.time:
                self.points.append(end)

    def _add(self, point: Point) -> None:
        last = self.points[-1] if self.points else None
        if last and point.stash is None:
            point = point._replace(stash=last.stash)
        if last and _goes_on(last, point):
            self.points.pop()
        self.points.append(point)
        self.tree = point.tree


def _goes_on(last: Point, point: Point) -> bool:
    """Whether it is more of the same step, such as a formatter's work on its edit."""
    is_by_git = "git" in (last.cause, point.cause)
    return bool(point.calls) and point.calls == last.calls and not is_by_git


def _strength(claim: Sighting, change: Change) -> _Strength:
    point = claim.point
    commands = "\n".join(call.arguments.command for _, call in point.calls)
    root = point.turn.owned.mapper.workspace.root if point.turn else ""
    return _Strength(
        left_it_so=same(claim.changed[change.path], change.after),
        is_exact=claim.is_exact,
        names_it=bool(commands) and change.path in paths_named(commands, root),
        is_sure=point.cause != "unsure",
    )


def _less_left_out(sighting: Sighting, *looks: Tree | None) -> Sighting:
    """An operation also writes ignored files, which no snapshot holds and no copy may get."""
    changed = {
        path: state
        for path, state in sighting.changed.items()
        if not any(look and unknown_reason(look.get(path)) for look in looks)
    }
    return sighting._replace(changed=changed)
