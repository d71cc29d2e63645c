"""What the index keeps of a turn's log: its paths, and if it can, who changed each."""

import os
from collections.abc import Sequence
from itertools import pairwise

import msgspec
from msgspec import Struct

from turnback.engine.files.records.from_snapshots import flaw_in
from turnback.engine.files.records.record import Authored, runs_in
from turnback.engine.files.records.stretches import Stretch, stretches_of
from turnback.engine.files.records.unreturned import with_every_command_closed
from turnback.storage.git.repository import is_linked_worktree
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.strings import harmless
from turnback.storage.workspace.spelling import fold

_MOST_RUNS = 200  # of one turn, so that a few huge turns do not slow every reading of the index
_PATHS = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])
_RUNS = msgspec.msgpack.Decoder(list[Authored])


class Summary(Struct, array_like=True, gc=False):
    """Which paths changed during one turn, and where the log alone tells it, who changed each.

    It rests on the log and its snapshots alone, so it holds for as long as the log is the same.
    Names are bytes, since not every file's name is UTF-8. A list of them has NUL in between.
    What few readers need stays packed, since every reading loads every summary.
    """

    time: float = 0.0  # of the turn's first observation
    root: bytes = b""  # the workspace where it was recorded, to which its paths are relative
    is_whole: bool = False  # whether the log is a whole record
    seen_names: bytes = b""  # see `paths`
    # For search: the absolute paths that its agent changed, as far as the log alone can tell.
    agents_files: str = ""
    packed_runs: bytes = b""  # see `runs`

    @property
    def paths(self) -> list[bytes]:
        """All the paths that anyone may have changed during the turn.

        Its record has no path beyond these, so a question about any other can pass the turn over.
        """
        return self.seen_names.split(b"\0") if self.seen_names else []

    def may_hold(self, folded: str) -> bool:
        """Whether the turn may have changed a file with this relative path, in any workspace.

        It may if one of its absolute paths ends so. The path must have been through `fold`.
        """
        root = self.root + b"/"
        absolute = root + self.seen_names.replace(b"\0", b"\0" + root) + b"\0"
        return f"/{folded}\0" in fold(os.fsdecode(absolute))

    def runs(self, path: str) -> list[Authored] | None:
        """Who changed a path during the turn, and how. None if only the turn's record can tell."""
        if not self.packed_runs:
            return None
        packed = _PATHS.decode(self.packed_runs).get(path)
        return _RUNS.decode(packed) if packed else []


def summarize(observations: Sequence[Observation], trees: Trees) -> Summary:
    """Works out what the index keeps of a turn, from its log and snapshots alone.

    The paths are always kept. Their authors are kept only if they depend on neither the transcript
    nor today's disk, since the summary is used until the log changes. Fails if a snapshot is lost.
    """
    root, paths = observations[0].workspace, _paths_seen(observations, trees)
    summary = Summary(observations[0].time, os.fsencode(root))
    summary.seen_names = os.fsencode("\0".join(sorted(paths)))
    if not any(seen.tree for seen in observations) or flaw_in(observations):
        return summary
    summary.is_whole = True

    stand_ins = _StandIns(observations)
    closed = with_every_command_closed(observations, stand_ins.end_times)
    stretches = stretches_of(
        closed, trees, stand_ins.ended, stand_ins.is_worktree, stand_ins.command_of
    )
    files = (harmless(os.path.join(root, path)) for path in _agents_files(stretches))
    summary.agents_files = "\0".join(files)
    # A record leaves out some paths outside the workspace, by where Claude's folder is today.
    if not stand_ins.were_needed and not any(map(os.path.isabs, paths)):
        summary.packed_runs = _packed_runs(stretches)
    return summary


class _StandIns:
    """Gives stand-in answers where telling a turn's authors needs the transcript or the disk.

    If any was needed, the authors found may not be the record's, and the index does not keep them.
    """

    def __init__(self, observations: Sequence[Observation]) -> None:
        """Starts with no stand-in answer given yet for the turn with these observations."""
        self._observations = observations
        self.were_needed = False

    def end_times(self) -> dict[str, float]:
        """Stands in for the transcript's end times, and notes that the log was not enough.

        Each call that was stopped or still runs gets 0, which means that its end is not known.
        """
        self.were_needed = True
        unclosed = (seen for seen in self._observations if seen.is_late or seen.moment == "look")
        return {seen.call: 0.0 for seen in unclosed}

    def ended(self, _call: str) -> float:
        """Stands in for the time at which a call ended, and notes that the log was not enough."""
        self.were_needed = True
        return 0.0

    def command_of(self, _call: str) -> str:
        """Stands in for a call's shell command, and notes that the log was not enough."""
        self.were_needed = True
        return ""

    def is_worktree(self, folder: str) -> bool:
        """Whether a folder is a git worktree today. Notes that the log was not enough to tell."""
        self.were_needed = True
        return is_linked_worktree(os.path.join(self._observations[0].workspace, folder))


def _paths_seen(observations: Sequence[Observation], trees: Trees) -> set[str]:
    """The paths that differ between a turn's snapshots, and the files of its edit tools."""
    paths = {path for seen in observations for path in seen.files or ()}
    for old, new in pairwise(seen.whole for seen in observations if seen.tree):
        paths.update(change.path for change in trees.diff(old, new))
    return paths


def _agents_files(stretches: Sequence[Stretch]) -> list[str]:
    """The files that a turn's agent may have changed and did not change back, for search."""
    first: dict[str, State | None] = {}
    last: dict[str, State | None] = {}
    for stretch in stretches:
        if stretch.author not in ("agent", "unsure"):
            continue
        for change in stretch.changes:
            if change.is_recorded and change.is_of_a_file:
                first.setdefault(change.path, change.before)
                last[change.path] = change.after
    return [path for path in first if first[path] != last[path]]


def _packed_runs(stretches: Sequence[Stretch]) -> bytes:
    """Encodes who changed each path during a turn, for the index.

    The result is empty if there is too much to keep or a name cannot be encoded. Readers then turn
    to the record.
    """
    runs = runs_in(stretches, lambda change: change.is_recorded)
    if len(runs) > _MOST_RUNS:
        return b""
    by_path: dict[str, list[Authored]] = {}
    for run in runs:
        by_path.setdefault(run.change.path, []).append(run)
    try:
        return msgspec.msgpack.encode(by_path)
    except UnicodeEncodeError:  # a name that is not UTF-8
        return b""
