"""Some turns of one workspace, by the paths that they changed."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence

from turnback.engine.files.index.logs import LogIndex
from turnback.engine.files.index.summary import Summary
from turnback.engine.files.records.record import Authored, TurnRecord
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.snapshots.state import Change
from turnback.storage.workspace.spelling import fold


class TurnsByPath:
    """Finds the turns that changed a path, from the index, and so reads few records or none.

    A turn that was recorded in this workspace is listed under its paths. Any other is listed under
    the names of its files, since only its record knows where they are today: it ran without hooks,
    in another worktree, or before the project moved. The methods read the disk, so call them in a
    thread.
    """

    def __init__(
        self,
        logs: LogIndex,
        root: str,
        turns: Sequence[NumberedTurn],
        record: Callable[[NumberedTurn], TurnRecord],
    ) -> None:
        """Prepares to look up `turns`, given oldest first, by path. `record` reads one's record."""
        self.turns, self.record = turns, record
        self._logs, self._root = logs, os.fsencode(root)
        self._summaries: dict[str, Summary] = {}  # by key, of the turns that were recorded here
        self._by_path = defaultdict[bytes, list[int]](list)
        self._by_name = defaultdict[str, list[int]](list)
        self._listed_from = len(turns)  # older turns are listed only once they are asked about
        self._listing = threading.Lock()

    def suspects(self, path: str, start: int = 0) -> list[NumberedTurn]:
        """All the turns that changed a path and perhaps a few more, oldest first.

        The index finds them without their records, and `change` or `has_changed` tells for sure.
        Turns before the position `start` are left out.
        """
        self._list_from(start)
        found = {
            *self._by_path.get(os.fsencode(path), ()),
            *self._by_name.get(_folded_name(path), ()),
        }
        return [self.turns[position] for position in sorted(found) if position >= start]

    def paths(self) -> list[str]:
        """All the paths that the turns' agents changed, sorted, even where no bytes are known.

        A turn that is listed only by the bare names of its files is asked for its record.
        """
        self._list_from(0)
        listed_by_name = {
            position for positions in self._by_name.values() for position in positions
        }
        paths = {
            path for position in listed_by_name for path in self.record(self.turns[position]).paths
        }
        for name, positions in self._by_path.items():
            path = os.fsdecode(name)
            if any(self.has_changed(self.turns[position], path) for position in positions):
                paths.add(path)
        return sorted(paths)

    def runs(self, turn: NumberedTurn, path: str) -> list[Authored] | None:
        """Who changed a path during a turn, and how, as the index has it.

        None if the index cannot tell, so that the turn's record has to be read. The turn must have
        come from `suspects`, which loads its summary.
        """
        summary = self._summaries.get(turn.key)
        return summary.runs(path) if summary else None

    def change(self, turn: NumberedTurn, path: str) -> Change | None:
        """What a turn's agent did to a path, as one change, or None if it did nothing there.

        The index answers if it can. To join several runs of changes takes the turn's record.
        """
        if (runs := self.runs(turn, path)) is not None:
            own = [run.change for run in runs if run.is_own]
            if len(own) <= 1:
                return own[0] if own else None
        return self.record(turn).changes.get(path)

    def has_changed(self, turn: NumberedTurn, path: str) -> bool:
        """Whether a turn's agent changed a path, even if the bytes are not known."""
        if self.runs(turn, path) is None:
            return path in self.record(turn).paths
        return self.change(turn, path) is not None

    def _list_from(self, start: int) -> None:
        """Makes sure that the turns from position `start` on are listed under their paths.

        Older ones wait until they are asked about, since most questions are about the last few.
        """
        if start >= self._listed_from:
            return
        with self._listing:
            turns = self.turns[start : self._listed_from]
            summaries = self._logs.summaries(turn.as_run.prompt_ids for turn in turns)
            for position, (turn, summary) in enumerate(zip(turns, summaries, strict=True), start):
                self._list(position, turn, summary)
            self._listed_from = min(start, self._listed_from)

    def _list(self, position: int, turn: NumberedTurn, summary: Summary | None) -> None:
        """Files the turn at position `position` under each path that may have changed during it.

        Without a usable summary, its record gives the paths. A turn without whole snapshots, or one
        recorded in another place, is filed under the bare names of its files, since only its record
        knows where those are today.
        """
        if summary is None or turn.is_live:  # a log that grows would soon differ from its record
            for path in self.record(turn).paths:
                self._by_path[os.fsencode(path)].append(position)
        elif not summary.is_whole:
            for file in turn.as_run.files or turn.as_filed.files:
                self._by_name[_folded_name(file.path)].append(position)
        elif summary.root != self._root:
            for name in summary.paths:
                self._by_name[_folded_name(os.fsdecode(name))].append(position)
        else:
            self._summaries[turn.key] = summary
            for name in summary.paths:
                self._by_path[name].append(position)


def _folded_name(path: str) -> str:
    """A path's last name in a form that ignores case, to find a file wherever it lies today."""
    return fold(os.path.basename(path))
