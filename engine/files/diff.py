"""What changed in one turn, between two moments, or on a whole branch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.compare import file_changes
from turnback.engine.files.diff_notices import notices_of_span, notices_of_turn
from turnback.engine.files.ledger.file_ledger import Rests
from turnback.engine.files.ledger.turns import Undone, how_undone
from turnback.engine.files.moments import After, ForkPoint, Result, resolve, with_left_out
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.files.transcript_patches import diff_of_calls
from turnback.engine.files.tree import Tree
from turnback.engine.files.versions.writer import YOU, Writer
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.progress import Progress, unwatched
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, LeftOut, State, is_folder, same, unknown
from turnback.storage.text.diff import Diff, diff_of
from turnback.storage.text.hunks import hunks_of, hunks_touched, move_hunk
from turnback.storage.text.merge import merge
from turnback.storage.transcripts.entries import ToolCall

_UNKNOWN = unknown(LeftOut.UNREPLAYABLE)
_Held = Callable[[str], Rests]  # for a path, how much of each turn a diff's end holds
_OTHER_AUTHORS: tuple[Author, ...] = ("unsure", "git", "unknown")


class FileDiff(NamedTuple):
    """One file in a diff: its change, who made it, and how much of it has been undone since."""

    change: Change
    rest: State | None  # `change.after`, less what has been taken out since
    author: Author = "agent"
    calls: Sequence[ToolCall] = ()  # where the bytes are not known, the calls that edited it
    is_own: bool = True  # False for what a turn only saw happen
    moved_from: str = ""  # if it moved, the path that held `change.before`
    is_moved_back: bool = False  # whether its move has been undone
    # Who made it by the project's other records, where this session's say "unknown".
    other_writers: Sequence[Writer] = ()

    @property
    def by(self) -> Author:
        """The change's author by all the project's records, and not only this session's.

        It is the last of the other writers, but stays "unknown" if the person had a hand in it.
        """
        writers = self.other_writers
        return writers[-1].by if writers and YOU not in writers else self.author

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def by_agent(self) -> bool:
        """Whether the change is among those that a plain undo takes out."""
        return self.is_own and self.author in ("agent", "unsure")

    @property
    def verb(self) -> Literal["added", "modified", "deleted", "renamed"]:
        """The word for what happened to the file. A folder in its place counts as no file."""
        if self.moved_from:
            return "renamed"
        _, before, after = self.change
        if after is None or is_folder(after):
            return "deleted"
        return "added" if before is None or is_folder(before) else "modified"

    @property
    def undone(self) -> Undone:
        """Whether the change has been undone since: "no", "partly" or "yes".

        A moved file is wholly undone only if it is back at its old path with its old content.
        """
        content = how_undone(self.change, self.rest)
        if self.is_moved_back:
            return "yes" if same(self.rest, self.change.before) else "partly"
        return "partly" if self.moved_from and content == "yes" else content

    def diff(self, store: ObjectStore) -> Diff:
        """The changed lines to show: from the stored bytes, or else the transcript's patches."""
        if not self.change.is_recorded:
            return diff_of_calls(self.calls)
        return diff_of(store, self.change, self.moved_from)

    def hunks_out(self, store: ObjectStore) -> dict[str, Undone]:
        """Says which hunks of the diff are undone, by id. A file's move counts as one hunk.

        A rewind to a step can leave part of a hunk, which is then "partly" undone.
        """
        out = self._content_hunks_out(store)
        if self.is_moved_back:
            out[move_hunk(self.moved_from, self.path).id] = "yes"
        return out

    def _content_hunks_out(self, store: ObjectStore) -> dict[str, Undone]:
        """Says which hunks of the file's content are undone, wholly or partly, by their ids."""
        path, before, after = self.change
        undone = how_undone(self.change, self.rest)
        if undone == "no":
            return {}
        if undone == "yes":
            return {hunk.id: "yes" for hunk in hunks_of(store, self.change)}
        gone = hunks_touched(store, self.change, Change(path, self.rest, after))
        staying = hunks_touched(store, self.change, Change(path, before, self.rest))
        return {name: "partly" if name in staying else "yes" for name in gone}


class Changes(NamedTuple):
    """A diff of one turn or of several, with what it cannot show."""

    turns: Sequence[NumberedTurn]  # that it spans
    files: Sequence[FileDiff]
    notices: Sequence[Notice]
    unattributed: Sequence[FileDiff] = ()  # changed during one turn, but not as its own work
    is_backwards: bool = False  # from a later moment to an earlier one


def turn_changes(files: BranchFiles, number: int) -> Changes:
    """The diff of one turn: the agent's files, and those that others changed meanwhile.

    Each file says how much of it has been undone since, and notices say what the diff lacks.
    """
    turn = files.history.turn(number)
    record = files.record(turn)
    found = _with_undone_noted(files, [turn], agents_diffs(record))
    unattributed = list(_unattributed_diffs(files, record))
    notices = notices_of_turn(record, (diff.change for diff in found))
    return Changes([turn], found, notices, unattributed)


def _unattributed_diffs(files: BranchFiles, record: TurnRecord) -> Iterator[FileDiff]:
    """Yields the files that changed during a turn and that a plain undo leaves, author by author.

    The ledger does not follow these, so one counts as undone only if the journal marks it so.
    """
    undone = files.journal.marked(record.turn.key, "unattributed")
    for author in _OTHER_AUTHORS:
        for change in record.net(record.others(author)).values():
            if change.is_of_a_file:
                rest = change.before if change.path in undone else change.after
                yield FileDiff(change, rest, author, is_own=False)


def span_changes(files: BranchFiles, start: int, end: int) -> Changes:
    """The diff from the end of one turn to the end of another, a person's edits included.

    Turn 0 is the branch's start. If `start` is the later turn, the diff leads backwards.
    """
    first, last = (resolve(files, After(number)) for number in (start, end))
    if start <= end:
        return _between(files, files.history.turns[start:end], first, last)
    forwards = _between(files, files.history.turns[end:start], last, first)
    return _backwards(forwards)


def _backwards(forwards: Changes) -> Changes:
    """Turns a diff round, so that it leads from the later moment to the earlier.

    Files that are known only from the transcript's patches are left out, and named in a notice.
    """
    known = [diff for diff in forwards.files if diff.change.is_recorded]
    backwards = [FileDiff(d.change.inverted(), d.change.before, d.author) for d in known]
    notices = [notice for notice in forwards.notices if notice.kind is not Kind.ONLY_TOLD]
    if left_out := [diff.path for diff in forwards.files if not diff.change.is_recorded]:
        notices.append(Kind.NOT_RECORDED.about(*left_out))
    return Changes(forwards.turns, backwards, notices, is_backwards=True)


def branch_changes(files: BranchFiles, progress: Progress = unwatched) -> Changes:
    """The diff from a branch's fork point to its result, as compare shows and adopt brings it."""
    start, end = resolve(files, ForkPoint()), resolve(files, Result(), progress)
    return _between(files, files.history.own, start, end, cache(files.ledger.wanted))


def _between(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    start: Tree,
    end: Tree,
    held: _Held | None = None,
) -> Changes:
    """Makes the diff between two trees of a branch, with `turns` lying between them.

    The trees say what changed, and the turns' records say who did it. Where the trees do not know a
    file, the transcript's patches stand in. Last, the ledger says what has been undone since.
    `held` gives how much of each turn `end` holds, if that is not all.

        the trees         the records                    the diff
        a differs         turn 2 edited a                a, by the agent
        b differs         nothing                        b, by an unknown author
        c is not known    turn 3 edited c, no backup     the patch of that edit, as not exact
    """
    records = list(map(files.record, turns))
    if not files.branch.worktree:  # a worktree's result is its snapshot, and adopt brings no more
        start, end = _with_left_out_files(start, end, records)
    differing = file_changes(start, end)
    authors = _authors_by_path(records)
    found = {
        change.path: FileDiff(change, change.after, authors.get(change.path, "unknown"))
        for change in differing
        if change.is_recorded
    }
    unknown_paths = {change.path for change in differing if not change.is_recorded}
    found |= _diffs_from_transcript(records, unknown_paths | _inexact_paths(records, start, end))
    diffs = _with_undone_noted(files, turns, found, held)
    return Changes(turns, diffs, notices_of_span(records, end, (diff.change for diff in diffs)))


def _with_left_out_files(
    start: Tree, end: Tree, records: Sequence[TurnRecord]
) -> tuple[Tree, Tree]:
    """Adds to both ends of a diff the files that they do not know and the turns between changed.

    The start gets each as the first turn found it, and the end as the last left it. That is how an
    ignored file which the agent edited comes to show in the diff.
    """
    made = [change for record in records for change in record.changes.values()]
    backwards = [change.inverted() for change in reversed(made)]
    return with_left_out(start, made), with_left_out(end, backwards)


def _authors_by_path(records: Sequence[TurnRecord]) -> dict[str, Author]:
    """Says who changed each path over several turns: git, the agent, or "unsure".

    Where several apply, the agent goes before git, and unsure before both.
    """
    by_git = [change.path for record in records for change in record.others("git")]
    by_agent = [path for record in records for path in record.changes]
    unsure = [path for record in records for path in record.unsure]
    authors: dict[str, Author] = {}
    authors.update(dict.fromkeys(by_git, "git"))
    authors.update(dict.fromkeys(by_agent, "agent"))
    authors.update(dict.fromkeys(unsure, "unsure"))
    return authors


def _inexact_paths(records: Sequence[TurnRecord], start: Tree, end: Tree) -> set[str]:
    """The paths whose change between two trees cannot be trusted, for lack of one turn's bytes.

    Where one turn's edit is not known, neither is the sum, unless snapshots saw both ends. The diff
    shows the transcript's patches for these.
    """
    return {
        path
        for record in records
        for path in record.inexact
        if not all(tree.snapshot and path not in tree.overlay for tree in (start, end))
    }


def _diffs_from_transcript(
    records: Sequence[TurnRecord], paths: Iterable[str]
) -> dict[str, FileDiff]:
    """Makes diffs from the transcript's patches, for those of the paths that these turns edited."""
    diffs = {}
    for path in paths:
        if calls := [call for record in records for call in record.edit_calls.get(path, ())]:
            diffs[path] = diff_from_transcript(path, calls)
    return diffs


def diffs_by_path(changes: Iterable[Change]) -> dict[str, FileDiff]:
    """Makes a diff by the agent, with nothing undone, of each change to a file. Keyed by path."""
    return {c.path: FileDiff(c, c.after) for c in changes if c.is_of_a_file}


def agents_diffs(record: TurnRecord) -> dict[str, FileDiff]:
    """The diffs of what a turn's agent changed, by path, without asking what is undone since.

    Those that someone else may have written are marked unsure. A file whose bytes are not known
    gets the transcript's patches.
    """
    inexact = {path: diff_from_transcript(path, calls) for path, calls in record.inexact.items()}
    diffs = diffs_by_path(record.changes.values())
    unsure = {path: diffs[path]._replace(author="unsure") for path in record.unsure & {*diffs}}
    return diffs | unsure | inexact


def diff_from_transcript(path: str, calls: Sequence[ToolCall]) -> FileDiff:
    """Makes the diff of a file whose bytes are not known, from the calls that edited it.

    Its sides are unknown, unless the calls created or deleted the file. The two unknown states
    differ, so that `undone` can tell which of them the file is at.
    """
    before = None if calls[0].outcome.type == "create" else unknown(LeftOut.UNREPLAYABLE, 1)
    after = None if before and calls[-1].outcome.type == "delete" else _UNKNOWN
    return FileDiff(Change(path, before, after), after, calls=calls)


def _with_undone_noted(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    diffs: dict[str, FileDiff],
    held: _Held | None = None,
) -> list[FileDiff]:
    """Notes in each diff how much of it has been undone since, and sorts them by path.

    A diff's `rest` is its new side less what is undone. What the ledger says is out of each of
    `turns` is taken out of it, newest turn first. `held` gives how much of each turn the diff's end
    holds, if that is not all. A file whose bytes are not known counts as undone only if the journal
    marks it so for every turn.
    """
    ledger = files.ledger
    rests = {path: diff.rest for path, diff in diffs.items()}
    for turn in reversed(turns):
        for path, made in files.record(turn).changes.items():
            if path in diffs and not diffs[path].calls:
                in_diff = held(path).get(turn.key, made.after) if held else made.after
                on_disk = ledger.rest(turn, path)
                rests[path] = merge(ledger.scratch, rests[path], in_diff, on_disk).state
    for path, diff in diffs.items():
        if diff.calls and _is_marked_undone(files, turns, path):
            rests[path] = diff.change.before
    return [diffs[path]._replace(rest=ledger.scratch.save(rests[path])) for path in sorted(diffs)]


def _is_marked_undone(files: BranchFiles, turns: Sequence[NumberedTurn], path: str) -> bool:
    """Whether the journal marks a path as wholly undone for every one of these turns.

    For a file whose bytes are not known, nothing else can tell that it was undone.
    """
    return all(path in files.journal.marked(turn.key) for turn in turns)
