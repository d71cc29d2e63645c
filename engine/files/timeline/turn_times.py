"""Finding a workspace's turns, and the looks that they took at it, by time."""

import math
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.project_history import ProjectHistory
from turnback.storage.snapshots.turn_log import Observation, read_logs
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.directory import is_worktree

_SLACK = 10  # seconds by which a hook's look can lie outside its turn in the transcript


class TurnTimes:
    def __init__(self, project: ProjectHistory) -> None:
        self._project, self._turns = project, project.turns
        self._starts = [owned.turn.started for owned in self._turns]
        self._logs: dict[str, list[Observation]] = {}

    @cached_property
    def _reach(self) -> list[float]:
        """For each turn, when it and all before it had ended."""
        return list(accumulate(map(_end_of, self._turns), max))

    def around(self, since: float, until: float) -> list[OwnedTurn]:
        """The turns that ran at some time in that span or just outside it, oldest first."""
        first = bisect_left(self._reach, since - _SLACK)
        begun = self._turns[first : bisect_right(self._starts, until + _SLACK)]
        return [owned for owned in begun if _end_of(owned) >= since - _SLACK]

    def looks(self, owned: OwnedTurn) -> list[Observation]:
        """Those of a turn that saw this whole workspace, oldest first."""
        return [seen for seen in self._log(owned) if seen.tree and seen.moment != "look"]

    def open_command_since(self, owned: OwnedTurn) -> float:
        """When the command began that a turn is running now. Infinite if it runs none."""
        log = self._log(owned) if owned.turn.is_live else []
        closed = {seen.call for seen in log if seen.moment == "close"}
        opens = (seen for seen in log if seen.moment == "open" and seen.tree)
        return min((seen.time for seen in opens if seen.call not in closed), default=math.inf)

    def last_look(self, before: float) -> Observation | None:
        """The last that any turn which began before that time has taken, however late."""
        last: Observation | None = None
        for index in reversed(range(bisect_left(self._starts, before))):
            if last and self._reach[index] + _SLACK < last.time:
                break
            looks = self.looks(self._turns[index])
            if looks and (last is None or looks[-1].time > last.time):
                last = looks[-1]
        return last

    def next_with_looks(self, after: float) -> OwnedTurn | None:
        """The first turn that began after that time, and was recorded with snapshots."""
        return next(filter(self.looks, self._turns[bisect_right(self._starts, after) :]), None)

    def _log(self, owned: OwnedTurn) -> list[Observation]:
        if owned.turn.key not in self._logs:
            stop_if_abandoned()
            log = read_logs(self._project.workspace.data, owned.turn.as_run.prompt_ids)
            self._logs[owned.turn.key] = list(filter(self._is_of_this_workspace, log))
        return self._logs[owned.turn.key]

    def _is_of_this_workspace(self, seen: Observation) -> bool:
        """A project can have moved since. A turn that entered a worktree looked at another."""
        root = self._project.workspace.root
        return seen.workspace == root or not (is_worktree(root) or is_worktree(seen.workspace))


def _end_of(owned: OwnedTurn) -> float:
    return math.inf if owned.turn.is_live else max(owned.turn.started, owned.turn.ended)
