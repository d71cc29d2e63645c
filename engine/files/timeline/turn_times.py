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
    """Looks up a workspace's turns by time, and reads each turn's log of looks once."""

    def __init__(self, project: ProjectHistory) -> None:
        """Lists when the project's turns began, to bisect. Their logs are read on demand."""
        self._project, self._turns = project, project.turns
        self._starts = [owned.turn.started for owned in self._turns]
        self._logs: dict[str, list[Observation]] = {}

    @cached_property
    def _ended_by(self) -> list[float]:
        """For each turn, the time by which it and all earlier turns had ended.

        Turns overlap, so their own ends are not in order. These times are, and can be bisected.
        """
        return list(accumulate(map(_end_of, self._turns), max))

    def around(self, since: float, until: float) -> list[OwnedTurn]:
        """Returns the turns that ran at some time in a span or just outside it, oldest first."""
        first = bisect_left(self._ended_by, since - _SLACK)
        begun = self._turns[first : bisect_right(self._starts, until + _SLACK)]
        return [owned for owned in begun if _end_of(owned) >= since - _SLACK]

    def looks(self, owned: OwnedTurn) -> list[Observation]:
        """Returns a turn's snapshots of this whole workspace, oldest first.

        Those taken in the midst of a command are left out. Your edits are found between the others.
        """
        return [seen for seen in self._log(owned) if seen.tree and seen.moment != "look"]

    def open_command_since(self, owned: OwnedTurn) -> float:
        """Returns when a turn's oldest running command began, or infinity if it runs none.

        What has changed since then may be that command's work, and so is not yet called yours.
        """
        log = self._log(owned) if owned.turn.is_live else []
        closed = {seen.call for seen in log if seen.moment == "close"}
        opens = (seen for seen in log if seen.moment == "open" and seen.tree)
        return min((seen.time for seen in opens if seen.call not in closed), default=math.inf)

    def last_look(self, before: float) -> Observation | None:
        """Finds the newest snapshot that was taken by any turn which began before a time.

        The snapshot itself may be later than that time, if its turn was still running. Your next
        edits are measured from it.
        """
        last: Observation | None = None
        for index in reversed(range(bisect_left(self._starts, before))):
            if last and self._ended_by[index] + _SLACK < last.time:
                break
            looks = self.looks(self._turns[index])
            if looks and (last is None or looks[-1].time > last.time):
                last = looks[-1]
        return last

    def next_with_looks(self, after: float) -> OwnedTurn | None:
        """Finds the first turn that began after a time and was recorded with snapshots.

        Its first snapshot shows the edits that you made before it.
        """
        return next(filter(self.looks, self._turns[bisect_right(self._starts, after) :]), None)

    def _log(self, owned: OwnedTurn) -> list[Observation]:
        """Returns what the hooks logged of this workspace in a turn, reading the log only once."""
        if owned.turn.key not in self._logs:
            stop_if_abandoned()
            log = read_logs(self._project.workspace.data, owned.turn.as_run.prompt_ids)
            self._logs[owned.turn.key] = list(filter(self._is_of_this_workspace, log))
        return self._logs[owned.turn.key]

    def _is_of_this_workspace(self, seen: Observation) -> bool:
        """Whether a logged look was at this workspace, and not at another that the turn entered.

        A different root still counts unless one of the two is a worktree, since a project can move.
        """
        root = self._project.workspace.root
        return seen.workspace == root or not (is_worktree(root) or is_worktree(seen.workspace))


def _end_of(owned: OwnedTurn) -> float:
    """Returns when a turn ended, which is never before its start, and infinite while it runs."""
    return math.inf if owned.turn.is_live else max(owned.turn.started, owned.turn.ended)
