"""What changed in one turn, between two moments, or on a whole branch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.compare import file_changes
from turnback.engine.files.ledger.file_ledger import Rests
from turnback.engine.files.ledger.turns import Undone, how_undone
from turnback.engine.files.moments import After, ForkPoint, Result, resolve, with_left_out
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.calls import may_have_written
from turnback.engine.files.records.left_out import LEFT_OUT
from turnback.engine.files.records.record import Coverage, TurnRecord
from turnback.engine.files.transcript_patches import diff_of_calls
from turnback.engine.files.tree import Tree
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.progress import Progress, unwatched
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, LeftOut, State, is_folder, same, unknown
from turnback.storage.strings import some
from turnback.storage.text.diff import Diff, count_lines, diff_of
from turnback.storage.text.hunks import hunks_of, hunks_touched, move_hunk
from turnback.storage.text.merge import merge
from turnback.storage.text.moves import find_moves, with_moves_joined
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.model import FileChange
from turnback.storage.transcripts.tool_names import EDITING

_UNKNOWN = unknown(LeftOut.UNREPLAYABLE)
_PIECED = (Kind.NO_SNAPSHOT, Kind.PIECED_TOGETHER)  # worded for a checkout
_WHY_NO_SNAPSHOTS = (Kind.SNAPSHOTS_FAILED, Kind.PRUNED, Kind.UNKNOWN_CHECKPOINT)
_Held = Callable[[str], Rests]  # how much of each turn a diff's end has of a path, if not all
_OTHERS: tuple[Author, ...] = ("unsure", "git", "unknown")
MOST_COUNTED = 500  # files of one list whose lines are counted


class FileDiff(NamedTuple):
    change: Change
    rest: State | None  # `change.after`, less what has been taken out since
    author: Author = "agent"
    calls: Sequence[ToolCall] = ()  # where the bytes are not known, the calls that edited it
    is_own: bool = True
    moved_from: str = ""  # if it moved, the path that held `change.before`
    is_moved_back: bool = False
    # If its author is "unknown" to this session, and the project's other records know more.
    others: Sequence[Writer] = ()

    @property
    def by(self) -> Author:
        """The author by all records. It stays "unknown" if you had a hand in it."""
        return self.others[-1].by if self.others and YOU not in self.others else self.author

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def by_agent(self) -> bool:
        """Whether it is among what a plain undo takes out."""
        return self.is_own and self.author in ("agent", "unsure")

    @property
    def verb(self) -> Literal["added", "modified", "deleted", "renamed"]:
        if self.moved_from:
            return "renamed"
        was, now = (s is not None and not is_folder(s) for s in self.change[1:3])
        return "modified" if was and now else "added" if now else "deleted"

    @property
    def undone(self) -> Undone:
        content = how_undone(self.change, self.rest)
        if self.is_moved_back:
            return "yes" if same(self.rest, self.change.before) else "partly"
        return "partly" if self.moved_from and content == "yes" else content

    def diff(self, store: ObjectStore) -> Diff:
        if not self.change.is_recorded:
            return diff_of_calls(self.calls)
        return diff_of(store, self.change, self.moved_from)

    def hunks_out(self, store: ObjectStore) -> dict[str, Undone]:
        """The hunks that are undone, by their ids. A rewind to a step can leave part of one."""
        out = self._content_out(store)
        if self.is_moved_back:
            out[move_hunk(self.moved_from, self.path).id] = "yes"
        return out

    def _content_out(self, store: ObjectStore) -> dict[str, Undone]:
        path, before, after = self.change
        undone = how_undone(self.change, self.rest)
        if undone == "no":
            return {}
        if undone == "yes":
            return {hunk.id: "yes" for hunk in hunks_of(store, self.change)}
        gone = hunks_touched(store, self.change, Change(path, self.rest, after))
        staying = hunks_touched(store, self.change, Change(path, before, self.rest))
        return {name: "partly" if name in staying else "yes" for name in gone}


class Summary(NamedTuple):
    """What a turn's row shows."""

    coverage: Coverage
    files: list[FileChange]
    undone: Undone


class Changes(NamedTuple):
    turns: Sequence[NumberedTurn]  # that it spans
    files: Sequence[FileDiff]
    notices: Sequence[Notice]
    unattributed: Sequence[FileDiff] = ()  # changed during one turn, but not as its own work
    is_backwards: bool = False  # from a later moment to an earlier one


def turn_changes(files: BranchFiles, number: int) -> Changes:
    record = files.record(turn := files.history.turn(number))
    found = _with_rests(files, [turn], _agents(record))
    gone = files.journal.marked(turn.key, "unattributed")
    unattributed = [
        FileDiff(change, change.before if change.path in gone else change.after, by, (), False)
        for by in _OTHERS
        for change in record.net(record.others(by)).values()
        if change.is_of_a_file
    ]
    if record.coverage == "workspace":
        notices = list(_reworded(record.notices))
    else:  # these two say all that its other notices do
        notices = [*_may_be_missing([record]), *_only_told(found)]
        notices += [notice for notice in record.notices if notice.kind in _WHY_NO_SNAPSHOTS]
    return Changes([turn], found, notices, unattributed)


def summary_of(files: BranchFiles, turn: NumberedTurn) -> Summary:
    record = files.record(turn)
    return Summary(record.coverage, agents_files(record), files.ledger.undone(turn))


def agents_files(record: TurnRecord) -> list[FileChange]:
    """Those that a turn's agent changed, each with its numbers of lines."""
    diffs = _agents(record)
    return counted(record.store, [diffs[path] for path in sorted(diffs)])


def summary_with_moves(files: BranchFiles, turn: NumberedTurn) -> Summary:
    """As `summary_of`, but a moved file counts once, and with only its changed lines."""
    record = files.record(turn)
    diffs = _agents(record)
    changes = [diffs[path].change for path in sorted(diffs)]
    joined = with_moves_joined(changes, find_moves(files.store, changes))
    entries = (diffs[change.path]._replace(change=change) for change in joined)
    return Summary(record.coverage, counted(files.store, entries), files.ledger.undone(turn))


def counted(store: ObjectStore, diffs: Iterable[FileDiff]) -> list[FileChange]:
    def lines(diff: FileDiff) -> tuple[int, int]:
        return (
            count_lines(store, diff.change) if diff.change.is_recorded else diff.diff(store).counts
        )

    return [
        FileChange(diff.path, *(lines(diff) if at < MOST_COUNTED else (0, 0)))
        for at, diff in enumerate(diffs)
    ]


def counted_by_command(record: TurnRecord) -> dict[str, Sequence[FileChange]]:
    """By the call's id. An edit tool is left out, since it shows its own patch."""
    if record.coverage != "workspace":
        told: dict[str, list[FileDiff]] = {}
        for path, edits in sorted(record.edit_calls.items()):
            for edit in (edit for edit in edits if edit.name not in EDITING):
                told.setdefault(edit.id, []).append(_from_calls(path, [edit]))
        return {call: counted(record.store, diffs) for call, diffs in told.items()}
    nets = {c.id: record.net(record.by_steps([c])) for c in record.steps if c.name not in EDITING}
    return {
        call: counted(record.store, _diffs(net.values()).values()) for call, net in nets.items()
    }


def span_changes(files: BranchFiles, start: int, end: int) -> Changes:
    """From the end of one turn to the end of another, a person's edits included. 0 is the start."""
    first, last = (resolve(files, After(number)) for number in (start, end))
    if start <= end:
        return _between(files, files.history.turns[start:end], first, last)
    forwards = _between(files, files.history.turns[end:start], last, first)
    known = [diff for diff in forwards.files if diff.change.is_recorded]
    backwards = [FileDiff(d.change.inverted(), d.change.before, d.author) for d in known]
    notices = [notice for notice in forwards.notices if notice.kind is not Kind.ONLY_TOLD]
    if left := [diff.path for diff in forwards.files if not diff.change.is_recorded]:
        notices.append(Kind.NOT_RECORDED.about(*left))
    return Changes(forwards.turns, backwards, notices, is_backwards=True)


def branch_changes(files: BranchFiles, progress: Progress = unwatched) -> Changes:
    """The branch's result against its fork point, which is what compare shows and adopt brings."""
    start, end = resolve(files, ForkPoint()), resolve(files, Result(), progress)
    return _between(files, files.history.own, start, end, cache(files.ledger.wanted))


def _between(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    start: Tree,
    end: Tree,
    held: _Held | None = None,
) -> Changes:
    records = list(map(files.record, turns))
    made = [change for record in records for change in record.changes.values()]
    if not files.branch.worktree:  # its result is its snapshot, which is all that adopt brings
        start, end = (
            with_left_out(start, made),
            with_left_out(end, map(Change.inverted, made[::-1])),
        )
    differing = file_changes(start, end)
    found = _diffs(change for change in differing if change.is_recorded)
    # Where one turn's edit is not known, neither is the sum, unless both ends are snapshots.
    blind = {change.path for change in differing if not change.is_recorded} | {
        path
        for record in records
        for path in record.inexact
        if not all(tree.snapshot and path not in tree.overlay for tree in (start, end))
    }
    authors: dict[str, Author] = {c.path: "git" for r in records for c in r.others("git")}
    authors |= {change.path: "agent" for change in made}
    authors |= {path: "unsure" for record in records for path in record.unsure}
    found = {
        path: diff._replace(author=authors.get(path, "unknown")) for path, diff in found.items()
    }
    for path in blind:
        if calls := [call for record in records for call in record.edit_calls.get(path, ())]:
            found[path] = _from_calls(path, calls)

    notices = [n for n in end.notices if n.kind.weight != "uncovered" and n.kind not in _PIECED]
    for record in (record for record in records if record.coverage == "workspace"):
        notices += [n.under(f"Turn {record.turn.number}") for n in _reworded(record.uncovered)]
    notices += _may_be_missing([r for r in records if r.coverage != "workspace" and r.uncovered])
    diffs = _with_rests(files, turns, found, held)
    return Changes(turns, diffs, [*notices, *_only_told(diffs)])


def _diffs(changes: Iterable[Change]) -> dict[str, FileDiff]:
    return {c.path: FileDiff(c, c.after) for c in changes if c.is_of_a_file}


def _agents(record: TurnRecord) -> dict[str, FileDiff]:
    inexact = {path: _from_calls(path, calls) for path, calls in record.inexact.items()}
    diffs = _diffs(record.changes.values())
    unsure = {path: diffs[path]._replace(author="unsure") for path in record.unsure & {*diffs}}
    return diffs | unsure | inexact


def _from_calls(path: str, calls: Sequence[ToolCall]) -> FileDiff:
    # Two unknown states that differ, so that `undone` can tell which of them the rest is.
    before = None if calls[0].outcome.type == "create" else unknown(LeftOut.UNREPLAYABLE, 1)
    after = None if before and calls[-1].outcome.type == "delete" else _UNKNOWN
    return FileDiff(Change(path, before, after), after, calls=calls)


def _with_rests(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    diffs: dict[str, FileDiff],
    held: _Held | None = None,
) -> list[FileDiff]:
    ledger, rests = files.ledger, {path: diff.rest for path, diff in diffs.items()}
    for turn in reversed(turns):
        for path, made in files.record(turn).changes.items():
            if path in diffs and not diffs[path].calls:
                was = held(path).get(turn.key, made.after) if held else made.after
                rests[path] = merge(ledger.scratch, rests[path], was, ledger.rest(turn, path)).state
    for path, diff in diffs.items():
        if diff.calls and all(path in files.journal.marked(turn.key) for turn in turns):
            rests[path] = diff.change.before
    return [diffs[path]._replace(rest=ledger.scratch.save(rests[path])) for path in sorted(diffs)]


def _reworded(notices: Iterable[Notice]) -> Iterator[Notice]:
    """These are worded for an undo. A diff says the same in its own words."""
    for notice in notices:
        yield (
            Kind.NOT_RECORDED.about(*notice.paths)
            if notice.kind in (*LEFT_OUT.values(), Kind.LOST)
            else notice
        )


def _may_be_missing(records: Sequence[TurnRecord]) -> list[Notice]:
    """A transcript tells what edit tools did, and at best a part of what other calls wrote."""
    numbers = [
        str(record.turn.number)
        for record in records
        if any(c.name not in EDITING and may_have_written(c, record.turn) for c in record.steps)
    ]
    which = f"turn{'s' * (len(numbers) > 1)} {some(numbers)}"
    return [Kind.MAY_BE_MISSING.about(turns=which)] if numbers else []


def _only_told(diffs: list[FileDiff]) -> list[Notice]:
    paths = [diff.path for diff in diffs if not diff.change.is_recorded]
    return [Kind.ONLY_TOLD.about(*paths)] if paths else []
