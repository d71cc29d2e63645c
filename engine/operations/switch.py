"""Adopting a branch that shared its directory with relatives, whose turns lie among its own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.files.deltas.reader import DeltaReader
from turnback.engine.operations.safety import git_findings, present_doubts
from turnback.engine.operations.undo import is_applied, take_out
from turnback.engine.sessions.history import History, NumberedTurn
from turnback.storage.notices import Kind
from turnback.storage.snapshots.merge import without
from turnback.storage.snapshots.state import Change, same
from turnback.storage.snapshots.timeline import Authored
from turnback.storage.text import one_line
from turnback.storage.workspace.journal import Mark
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner


def plan_switch(
    reader: DeltaReader, history: History, rivals: list[NumberedTurn], choice: Choice
) -> Plan:
    """Take out the `rivals`, which come newest first, and put this branch's turns back."""
    planner = Planner(reader.workspace, choice, reader.journal)
    layers = _Layers(reader, history.turns, rivals)
    for turn in rivals:
        delta, undone = layers.delta[turn.key], _undone(reader, turn)
        if is_applied(planner.journal, turn, delta):
            planner.notices += [n.under(f"“{turn.prompt[:40]}”") for n in delta.notices]
            planner.notices += git_findings(reader, turn)
        standing = [
            Authored(layers.what_stands(turn, change), True)
            if by_agent and change.path not in undone
            else Authored(change, by_agent)
            for change, by_agent in reversed(delta.changes)
        ]
        take_out(planner, turn, replace(delta, changes=tuple(reversed(standing))))
    for turn in history.turns:
        key, undone = turn.key, _undone(reader, turn)
        for change in layers.delta[key].by_agent if undone else ():
            if change.path in undone:
                planner.add(layers.what_is_missing(turn, change))
        planner.marks += [Mark(key, path, False) for path in sorted(undone)]
    if layers.stacked:
        planner.notices.append(Kind.WROTE_OVER.about(*sorted(layers.stacked)))
    for operation in planner.journal.in_force:
        earlier = reader.catalog.branches.get(operation.branches[0])
        if operation.adoption:
            name = f"“{one_line(earlier.title, 40)}”" if earlier else "a worktree"
            planner.notices.append(Kind.ADOPTED_STAYS.about(name=name))
    planner.notices += present_doubts(reader.catalog, reader.workspace)
    return planner.finish("adopt", f"adopt {history.branch.id[:8]}", [history.branch.id])


def _undone(reader: DeltaReader, turn: NumberedTurn) -> set[str]:
    return reader.journal.undone.get(turn.key, set())


class _Layer(NamedTuple):
    time: float
    change: Change


class _Layers:
    """A turn's record of a file holds what earlier turns of other branches had put there.

    This parts the two by the records alone, before anything is merged with the disk.
    """

    def __init__(
        self, reader: DeltaReader, own: Sequence[NumberedTurn], rivals: list[NumberedTurn]
    ) -> None:
        self.stacked: set[str] = set()  # paths that the branch changed on top of a rival
        self._store, self._journal = reader.workspace.store, reader.journal
        self._own: dict[str, list[_Layer]] = defaultdict(list)  # those applied, oldest first
        self._rivals: dict[str, list[_Layer]] = defaultdict(list)
        self._gone: dict[str, list[_Layer]] = defaultdict(list)  # anyone's that are taken out
        keys = {turn.key for turn in rivals}
        moving = [*rivals, *(turn for turn in own if _undone(reader, turn))]
        since = min((turn.started for turn in moving), default=float("inf"))
        turns = [*rivals, *(turn for turn in own if turn.started >= since)]
        self.delta = {turn.key: reader.delta(turn) for turn in turns}
        for turn in sorted(turns, key=lambda turn: turn.started):
            key = turn.key
            gone = _undone(reader, turn) - self._journal.kept(key)
            for change in self.delta[key].by_agent:
                layer = _Layer(turn.started, change)
                if change.path in gone:
                    self._gone[change.path].append(layer)
                if key in keys:
                    self._rivals[change.path].append(layer)
                elif change.path not in gone:
                    self._own[change.path].append(layer)

    def what_stands(self, rival: NumberedTurn, change: Change) -> Change:
        """What is left in the file of a rival's change. Ask for the newest first."""
        path, time = change.path, rival.started
        above = self._above(rival, path)
        if not above or self._was_undone(rival, path, above[0].time):
            return self._lifted(change, self._gone[path], time)
        removal = self._pull_out(change, above)
        if self._own[path][-1].change.before != above[0].change.before:
            self.stacked.add(path)
        return self._lifted(removal.inverted(), self._gone[path], above[-1].time)

    def what_is_missing(self, turn: NumberedTurn, change: Change) -> Change:
        """What puts back one of the branch's own changes. Ask for the oldest first."""
        path = change.path
        alone = self._lifted(change, self._rivals[path], turn.started)
        if alone != change:
            self.stacked.add(path)
        above = self._above(turn, path)
        if above and self._was_undone(turn, path, above[0].time):
            return self._pull_out(alone.inverted(), above)
        return alone

    def _above(self, turn: NumberedTurn, path: str) -> list[_Layer]:
        return [layer for layer in self._own[path] if layer.time > turn.started]

    def _was_undone(self, turn: NumberedTurn, path: str, time: float) -> bool:
        return path in self._journal.undone_at(time).get(turn.key, ())

    def _pull_out(self, earlier: Change, above: list[_Layer]) -> Change:
        """What reverses a change that lies under the branch's later ones, and spares those."""
        own = Change(earlier.path, above[0].change.before, above[-1].change.after)
        alone = self._off(own, earlier)
        self._own[own.path][-len(above) :] = [_Layer(above[0].time, alone)]
        return Change(own.path, own.after, alone.after)

    def _lifted(self, change: Change, layers: list[_Layer], time: float) -> Change:
        runs: list[Change] = []  # joined where nothing came between, since each merge starts git
        for earlier in (layer.change for layer in layers if layer.time < time):
            if runs and same(runs[-1].after, earlier.before):
                earlier = earlier._replace(before=runs.pop().before)
            runs.append(earlier)
        for earlier in reversed(runs):
            change = self._off(change, earlier)
        return change

    def _off(self, change: Change, earlier: Change) -> Change:
        before = without(self._store, change.before, earlier)
        if same(before, change.before):
            return change  # it did not find the earlier one there
        return Change(change.path, before, without(self._store, change.after, earlier))
