"""What changed in one turn, between two moments, or on a whole branch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.compare import file_changes
from turnback.engine.files.deltas.delta import Delta
from turnback.engine.files.deltas.reader import Out
from turnback.engine.files.deltas.writers import writing_calls
from turnback.engine.files.moments import After, ForkPoint, Result, resolve
from turnback.engine.files.told import creates, edits_told, show_told
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.capture.walk import Progress
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.hunks import hunks_of, hunks_touched
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.shown import Shown, show_change
from turnback.storage.snapshots.state import Change, LeftOut, State, is_folder, same, unknown
from turnback.storage.snapshots.timeline import Authored
from turnback.storage.text import some
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING

_UNKNOWN = unknown(LeftOut.UNREPLAYABLE)
# These are worded for an undo or a checkout. A diff says the same in its own words.
_LEFT_OUT = (Kind.IGNORED, Kind.TOO_LARGE, Kind.SPECIAL, Kind.BUSY, Kind.UNREADABLE)
_PIECED = (Kind.NO_SNAPSHOT, Kind.PIECED_TOGETHER)


class FileDiff(NamedTuple):
    change: Change
    rest: State | None  # `change.after`, less what has been taken out since
    by_agent: bool = True
    told: Sequence[ToolCall] = ()  # where the bytes are not known, the calls that edited it

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def verb(self) -> Literal["added", "modified", "deleted"]:
        was, now = (s is not None and not is_folder(s) for s in self.change[1:3])
        return "modified" if was and now else "added" if now else "deleted"

    @property
    def undone(self) -> Out:
        if same(self.rest, self.change.after):
            return "no"
        return "yes" if same(self.rest, self.change.before) else "partly"

    def shown(self, store: ObjectStore) -> Shown:
        return show_change(store, self.change) if self.change.is_recorded else show_told(self.told)

    def hunks_out(self, store: ObjectStore) -> dict[str, Out]:
        """The hunks that are undone, by their ids. A rewind to a step can leave part of one."""
        path, before, after, _ = self.change
        if self.undone == "no":
            return {}
        if self.undone == "yes":
            return {hunk.id: "yes" for hunk in hunks_of(store, self.change)}
        gone = hunks_touched(store, self.change.inverted(), Change(path, after, self.rest))
        staying = hunks_touched(store, self.change, Change(path, before, self.rest))
        return {name: "partly" if name in staying else "yes" for name in gone}


class Changes(NamedTuple):
    turns: Sequence[NumberedTurn]  # that it spans
    files: Sequence[FileDiff]
    notices: Sequence[Notice]
    unattributed: Sequence[FileDiff] = ()  # changed during one turn, but in none of its calls


def turn_changes(files: BranchFiles, number: int) -> Changes:
    """From the turn's snapshots, else its checkpoint, else its transcript."""
    turn = files.history.turn(number)
    delta = files.delta(turn)
    found = _diffs(files, [turn], files.changes(turn).values())
    if delta.coverage != "workspace":
        exact = {path for path, diff in found.items() if diff.change.is_recorded}
        found |= _told(files, [turn], but=exact)
    others = Delta("workspace", tuple(Authored(c, True) for c, ours in delta.changes if not ours))
    gone = files.reader.journal.undone.paths(turn.key, "unattributed")
    unattributed = [
        FileDiff(change, change.before if change.path in gone else change.after, by_agent=False)
        for change in others.net(files.store).values()
        if change.is_of_a_file
    ]
    notices = [n for n in _reworded(delta.notices) if n.kind is not Kind.NO_RECORD]
    if delta.coverage == "none":
        notices += _may_be_missing([turn])
    notices += _only_told(found)
    if unattributed:
        notices.append(Kind.CHANGED_BY_OTHERS.about(*(diff.path for diff in unattributed)))
    return Changes([turn], [found[path] for path in sorted(found)], notices, unattributed)


def span_changes(files: BranchFiles, start: int, end: int) -> Changes:
    """From the end of one turn to the end of another, a person's edits included. 0 is the start."""
    trees = [resolve(files, After(number)) for number in (start, end)]
    if start <= end:
        return _between(files, files.history.turns[start:end], *trees)
    forwards = _between(files, files.history.turns[end:start], *trees[::-1])
    known = [diff for diff in forwards.files if diff.change.is_recorded]
    backwards = [FileDiff(d.change.inverted(), d.change.before, d.by_agent) for d in known]
    notices = [notice for notice in forwards.notices if notice.kind is not Kind.ONLY_TOLD]
    if left := [diff.path for diff in forwards.files if not diff.change.is_recorded]:
        notices.append(Kind.NOT_RECORDED.about(*left))
    return Changes(forwards.turns, backwards, notices)


def branch_changes(files: BranchFiles, progress: Progress | None = None) -> Changes:
    """The branch's result against its fork point, which is what compare shows and adopt brings."""
    start, end = resolve(files, ForkPoint()), resolve(files, Result(), progress)
    return _between(files, files.history.own, start, end)


def _between(files: BranchFiles, turns: Sequence[NumberedTurn], start: Tree, end: Tree) -> Changes:
    differing = file_changes(start, end)
    found = _diffs(files, turns, (change for change in differing if change.is_recorded))
    recorded = [turn for turn in turns if files.delta(turn).coverage == "workspace"]
    unrecorded = [turn for turn in turns if files.delta(turn).coverage != "workspace"]
    # Where one turn's edit is not known, neither is the sum, unless both ends are snapshots.
    blind = {
        path
        for turn in unrecorded
        for path in edits_told(files, turn)
        if not ((change := files.changes(turn).get(path)) and change.is_recorded)
        and not all(tree.snapshot and path not in tree.overlay for tree in (start, end))
    }
    blind |= {change.path for change in differing if not change.is_recorded}
    if blind:
        found |= {path: diff for path, diff in _told(files, turns).items() if path in blind}
    agents = {path for turn in turns for path in files.changes(turn)}
    for path in found.keys() - agents - blind:
        found[path] = found[path]._replace(by_agent=False)
    notices = [n for n in end.notices if n.kind.weight != "uncovered" and n.kind not in _PIECED]
    for turn in recorded:
        notices += [n.under(f"Turn {turn.number}") for n in _reworded(files.delta(turn).uncovered)]
    notices += _may_be_missing([turn for turn in unrecorded if files.delta(turn).uncovered])
    return Changes(turns, [found[path] for path in sorted(found)], [*notices, *_only_told(found)])


def _diffs(
    files: BranchFiles, turns: Sequence[NumberedTurn], changes: Iterable[Change]
) -> dict[str, FileDiff]:
    store, undone = files.store, files.reader.journal.undone
    found = {c.path: FileDiff(c, c.after) for c in changes if c.is_of_a_file}
    for turn in (turn for turn in reversed(turns) if undone.touches(turn.key)):
        for path, made in files.changes(turn).items():
            if diff := found.get(path):
                left = undone.rest(store, turn.key, made)
                found[path] = diff._replace(rest=carry(store, diff.rest, made.after, left).state)
    return found


def _told(
    files: BranchFiles, turns: Sequence[NumberedTurn], but: Iterable[str] = ()
) -> dict[str, FileDiff]:
    calls: dict[str, list[ToolCall]] = {}
    for turn in turns:
        for path, edits in edits_told(files, turn).items():
            calls.setdefault(path, []).extend(edits)
    found, undone = {}, files.reader.journal.undone
    for path in calls.keys() - but:
        # Two unknown states that differ, so that `undone` can tell which of them the rest is.
        before = None if creates(calls[path][0]) else unknown(LeftOut.UNREPLAYABLE, 1)
        is_out = all(path in undone.paths(turn.key) for turn in turns)
        change = Change(path, before, _UNKNOWN)
        found[path] = FileDiff(change, before if is_out else _UNKNOWN, told=calls[path])
    return found


def _reworded(notices: Iterable[Notice]) -> Iterator[Notice]:
    for notice in notices:
        yield Kind.NOT_RECORDED.about(*notice.paths) if notice.kind in _LEFT_OUT else notice


def _may_be_missing(unrecorded: Sequence[NumberedTurn]) -> list[Notice]:
    """A transcript tells what edit tools did, and nothing of what other calls wrote."""
    numbers = [
        str(turn.number)
        for turn in unrecorded
        if any(c.name not in EDITING for c in writing_calls(turn.original, open_subagents=True))
    ]
    which = f"turn{'s' * (len(numbers) > 1)} {some(numbers)}"
    return [Kind.MAY_BE_MISSING.about(turns=which)] if numbers else []


def _only_told(found: dict[str, FileDiff]) -> list[Notice]:
    paths = sorted(path for path, diff in found.items() if not diff.change.is_recorded)
    return [Kind.ONLY_TOLD.about(*paths)] if paths else []
