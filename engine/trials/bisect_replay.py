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
    """Plays a `timeline` of sightings in order, and returns points that each have all the files.

    `around` are all sightings that may explain a change, also those that came after the timeline's
    end.
    """
    player = _Replay(around)
    for at, sighting in enumerate(timeline):
        stop_if_abandoned()
        if sighting.point.operation:
            later = (timeline[index] for index in range(at, len(timeline)))
            next_look = next((one.point.tree for one in later if one.saw_all), None)
            sighting = _without_left_out(sighting, player.tree, next_look)
        player.play(sighting)
    return player.points


class _Strength(NamedTuple):
    """How strong a sighting's claim on a change is. The earlier a field, the more it weighs."""

    left_it_so: bool  # it ended with the file in just that state
    is_exact: bool  # it is known to write only the paths that it saw change
    names_it: bool  # its command names the path
    is_sure: bool  # its own record does not doubt that the agent did it


class _Share(NamedTuple):
    """The part of a sighting's changes that one point caused."""

    cause: Point
    states: dict[str, State | None]


class _Replay:
    """One tree that sightings are played on, and the points that it has gone through."""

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
        """Adds a point for each other cause of what a sighting newly saw, and then its own point.

        Its own is left out if it is in the middle of a turn and brought nothing new itself.
        """
        point, tree = sighting.point, self.tree
        if tree is None or (point.tree is None and not point.operation):
            self._add(point)
            return
        seen = _files_seen(sighting, tree)
        is_own_news = False
        for cause, states in self._shares(sighting, changes_between(tree, seen)):
            if cause.cause == "unknown":
                self._add_unrecorded_turns(point.time)
            if cause is point:
                is_own_news = True
            else:
                tree = tree.with_paths(states)
                self._add(cause._replace(time=point.time, tree=tree))
        if is_own_news or point.is_edge:
            self._add(point._replace(tree=seen))

    def _shares(self, sighting: Sighting, changes: Sequence[Change]) -> list[_Share]:
        """Groups what a sighting newly saw by the point that caused it. Its own share is last."""
        shares: list[_Share] = []
        for change in changes:
            cause = self._cause_of(change, sighting)
            share = next((share for share in shares if share.cause == cause), None)
            if share is None:
                share = _Share(cause, {})
                shares.append(share)
            share.states[change.path] = change.after
        return sorted(shares, key=lambda share: share.cause is sighting.point)

    def _cause_of(self, change: Change, sighting: Sighting) -> Point:
        """Returns the point to blame for a change that a sighting is the first to see.

        The strongest claim on the path wins. It is marked unsure if another is as strong, or if it
        left the file otherwise. With no claim, the change is nobody's.
        """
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
        """Returns the claims on a path: the sighting's, and those of other turns' running calls."""
        point = sighting.point
        rivals = [
            claim
            for claim in self._claims.get(path, ())
            if claim.since < point.time <= claim.point.time and claim.point.turn is not point.turn
        ]
        is_claimed = point.cause != "unknown" and path in sighting.changed
        return [sighting, *rivals] if is_claimed else rivals

    def _add_unrecorded_turns(self, time: float) -> None:
        """Adds a point of unknown files for each turn without snapshots that was running at `time`.

        A change that nothing explains may be the work of such a turn.
        """
        for end in self._unrecorded:
            if end.turn and end.turn.owned.turn.started < time < end.time:
                self.points.append(end)

    def _add(self, point: Point) -> None:
        """Appends a point, in place of the last one if both are of the same step."""
        last = self.points[-1] if self.points else None
        if last and point.stash is None:
            point = point._replace(stash=last.stash)
        if last and _is_same_step(last, point):
            self.points.pop()
        self.points.append(point)
        self.tree = point.tree


def _files_seen(sighting: Sighting, so_far: Tree) -> Tree:
    """Returns all the files at a sighting: its snapshot, or else `so_far` with what it changed."""
    if sighting.point.tree and sighting.saw_all:
        return sighting.point.tree
    return so_far.with_paths(sighting.changed)


def _is_same_step(last: Point, point: Point) -> bool:
    """Whether `point` is more of the same step as `last`, such as a formatter's work on it."""
    is_by_git = "git" in (last.cause, point.cause)
    return bool(point.calls) and point.calls == last.calls and not is_by_git


def _strength(claim: Sighting, change: Change) -> _Strength:
    """Weighs the evidence that the call behind the sighting `claim` made a change."""
    point = claim.point
    commands = "\n".join(call.arguments.command for _, call in point.calls)
    root = point.turn.owned.files.workspace.root if point.turn else ""
    return _Strength(
        left_it_so=same(claim.changed[change.path], change.after),
        is_exact=claim.is_exact,
        names_it=bool(commands) and change.path in paths_named(commands, root),
        is_sure=point.cause != "unsure",
    )


def _without_left_out(sighting: Sighting, *looks: Tree | None) -> Sighting:
    """Drops from an operation's sighting the paths that the snapshots around it leave out.

    An operation also writes ignored files, which no snapshot holds and no check's copy may get.
    """
    changed = {
        path: state
        for path, state in sighting.changed.items()
        if not any(look and unknown_reason(look.get(path)) for look in looks)
    }
    return sighting._replace(changed=changed)
