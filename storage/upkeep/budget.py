"""Choosing the turns whose snapshots go."""

import math
from collections import Counter, deque
from collections.abc import Iterable

from turnback.storage.snapshots.git_dir import BLOCK
from turnback.storage.snapshots.pruned import PrunedFor
from turnback.storage.upkeep.records import LoggedTurn
from turnback.storage.upkeep.reference_counts import ReferenceCounts

_OVERSIZE = 1 / 4  # of the budget, needed by one turn and by nothing else
_LEAST_FOR_TURNS = 1 / 4  # of the budget, however much of it the journal and worktrees take


class Budget:
    """Chooses the turns to prune, by holding the objects of every turn and then releasing some.

    `held` must already hold what always stays, such as what the journal refers to.
    """

    def __init__(
        self, held: ReferenceCounts, turns: Iterable[LoggedTurn], archived: set[str]
    ) -> None:
        self.held, self._archived = held, archived
        self.dropped: dict[LoggedTurn, PrunedFor] = {}
        self._lasting = held.size
        self._turns = sorted(turns, key=lambda turn: (turn.stamp, turn.log))
        self._use: Counter[str] = Counter()  # bytes, by workspace
        for turn in reversed(self._turns):
            self._hold(turn)

    @property
    def kept(self) -> list[LoggedTurn]:
        """The turns that are not chosen for pruning so far, oldest first."""
        return [turn for turn in self._turns if turn not in self.dropped]

    def drop_older_than(self, time: float) -> None:
        """Choose for pruning each turn from before a time, unless its session is archived."""
        for turn in self.kept:
            if turn.time < time and turn.log.stem not in self._archived:
                self._drop(turn, PrunedFor.AGE)

    def fit_into(self, budget: float, overhead: int) -> None:
        """Choose turns for pruning until the store fits a budget. Archived turns go last.

        `overhead` is the bytes that the store takes besides objects and turn logs.
        """
        room = max(budget - overhead - self._lasting, budget * _LEAST_FOR_TURNS)
        self._fit([t for t in self.kept if t.log.stem not in self._archived], room, budget)
        self._fit(self.kept, room, budget)

    def _fit(self, turns: list[LoggedTurn], room: float, budget: float) -> None:
        """Drop some of `turns` until all that are kept take no more than `room` bytes.

        Oversized turns go first, then the oldest of whichever workspace takes the most. To learn
        what a turn alone needs, it is dropped, and held again if that frees little.
        """
        queues: dict[str, deque[LoggedTurn]] = {}
        for turn in turns:
            if self._use.total() <= room:
                return
            if self._drop(turn, PrunedFor.OVERSIZE) <= budget * _OVERSIZE:
                self._hold(turn)
                queues.setdefault(turn.workspace, deque()).append(turn)
        while queues and self._use.total() > room:
            largest = max(queues, key=self._use.__getitem__)
            self._drop(queues[largest].popleft(), PrunedFor.SPACE)
            if not queues[largest]:
                del queues[largest]

    def _hold(self, turn: LoggedTurn) -> None:
        """Keep a turn, and charge its workspace for its log and for the objects that it adds."""
        self.dropped.pop(turn, None)
        self._use[turn.workspace] += self.held.hold(turn.objects) + log_size(turn)

    def _drop(self, turn: LoggedTurn, reason: PrunedFor) -> int:
        """Choose a turn for pruning, and return the bytes that this frees."""
        self.dropped[turn] = reason
        freed = self.held.release(turn.objects) + log_size(turn)
        self._use[turn.workspace] -= freed
        return freed


def log_size(turn: LoggedTurn) -> int:
    """The bytes that a turn's log takes on disk, in whole blocks."""
    return math.ceil(turn.stamp.size / BLOCK) * BLOCK
