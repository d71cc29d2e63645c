"""Playing what happened to a file in order, and noting who wrote each line.

Invariant: a line has an author only if that turn's own recorded change added it, and every later
version either kept the line or got it back from a version that had it. Whatever appears between
two records has no author.

    turn 1 writes    a b       1 1
    a person adds    a b c     1 1 -
    turn 2 changes   a B c     1 2 -
    undo of turn 2   a b c     1 1 -     b comes from the version that turn 2 began with
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.authors import Author
from turnback.engine.files.versions.edits import TurnEdit
from turnback.engine.files.versions.texts import VersionStore
from turnback.storage.snapshots.state import State, same
from turnback.storage.text.line_diff import diff_lines
from turnback.storage.workspace.journal import Operation, Write

_MOST_SEARCHED = 50  # versions, for a line that an operation brought back
T = TypeVar("T")
_File = tuple[str, str]  # a workspace's root, and a path in it


class Origin(NamedTuple):
    """Where a line came from."""

    by: OwnedTurn | None
    by_edit_tool: bool = True  # which is surer, should another session have run meanwhile
    time: float = 0
    author: Author = "unknown"


NOBODY = Origin(None)
_Passages = dict[tuple[bytes, ...], list[Origin]]


@dataclass(frozen=True, eq=False)
class Version:
    path: str
    state: State | None
    time: float  # with no `cause`, it came about at some time before this
    cause: OwnedTurn | Operation | None
    origins: list[Origin] = field(repr=False)  # one for each line
    previous: "Version | None" = field(repr=False)
    may_be_gits: bool = False  # so what it lacks of the one before may only be put aside


class LineAuthors:
    def __init__(self, store: VersionStore) -> None:
        self._store = store
        self._versions: defaultdict[_File, list[Version]] = defaultdict(list)
        # By a turn's key and a file: the file on each side of each of the turn's edits.
        self._edited: defaultdict[tuple[str, _File], list[tuple[Version, Version]]]
        self._edited = defaultdict(list)
        self._removed: _Passages = {}  # as each last was, in whichever file
        self._shelved: _Passages = {}  # those of them that git may have put aside
        self._before_operation: dict[tuple[int | None, _File], Version] = {}

    def seen(self, file: _File, state: State | None, time: float) -> Version:
        """The file was found in this state. Only lines that it had before can have an author."""
        latest = self._as_of(file)
        if latest and same(latest.state, state):
            return latest
        pairs = pairwise(self._versions.get(file, ()))
        left = [old for old, new in pairs if new.may_be_gits and same(old.state, state)]
        # As after a pop, or a visit to another git branch.
        origins = left[-1].origins if left else self._carried(latest, state, NOBODY, self._shelved)
        return self._add(file, Version(file[1], state, time, None, origins, latest, True))

    def edit(self, edit: TurnEdit) -> None:
        root, (path, before, after) = edit.by.mapper.workspace.root, edit.made.change
        file, made = (root, path), edit.made
        origin = Origin(edit.by, made.by_edit_tool, made.time, made.author)
        latest = self._as_of(file)
        if latest and latest.time > edit.made.since and not same(latest.state, before):
            start, origins = latest, self._beside_others(latest, edit, origin)
        else:
            start = self.seen(file, before, edit.made.since)
            if moved := edit.moved_from:
                source = self._with_state((root, moved.path), moved.before, edit.made.since)
                origins = self._carried(source, after, origin)
                start = start if start.previous else source
            else:
                origins = self._carried(
                    start, after, origin, self._shelved if made.through_git else None
                )
        version = self._add(
            file, Version(path, after, edit.made.time, edit.by, origins, start, made.through_git)
        )
        self._edited[edit.by.turn.key, file].append((start, version))

    def operate(self, root: str, operation: Operation, step: Write) -> None:
        """An operation writes nothing new: each line that it adds comes from another version."""
        file = (root, step.path)
        start = self.seen(file, step.before, operation.time)
        self._before_operation[operation.number, file] = start
        sources = [version for version in self._sources(operation, file, step.after) if version]
        exact = next((source for source in sources if same(source.state, step.after)), None)
        if exact and not operation.adoption:
            origins = exact.origins
        else:
            # Where turns wrote over each other, one that comes back brings its neighbours' lines.
            sources += [] if operation.adoption else self._recent(file, operation.time)
            out = {mark.turn for mark in operation.marks if mark.undone and mark.path == step.path}
            origins = self._filled(
                self._carried(
                    start, step.after, None, None if operation.adoption else self._removed
                ),
                step.after,
                sources,
                out,
            )
        self._add(file, Version(step.path, step.after, operation.time, operation, origins, start))

    def check_out(
        self, file: _File, state: State | None, time: float, source_root: str, as_of: float
    ) -> None:
        """A worktree was made, from the files that another workspace had at some time."""
        source = (source_root, file[1])
        sources = [v for v in (self._as_of(source, as_of), self._last_with(source, state)) if v]
        if exact := next((version for version in sources if same(version.state, state)), None):
            self._add(file, exact)
        else:
            sources += self._recent(source, as_of)
            origins = self._filled(self._carried(None, state, None), state, sources, set())
            previous = sources[0] if sources else None
            self._add(file, Version(file[1], state, time, None, origins, previous))

    def _sources(
        self, operation: Operation, file: _File, result: State | None
    ) -> Iterator[Version | None]:
        """The versions that an operation drew on, the likeliest first."""
        yield self._before_operation.get((operation.reverses, file))
        if operation.kind == "restore":
            yield self._restored(file, result)
        if adoption := operation.adoption:  # its branch need not be the last that ran there
            worktree = (adoption.worktree, file[1])
            yield self._last_with(worktree, adoption.bases.get(file[1]))
            yield self._as_of(worktree)
        marks = [mark for mark in operation.marks if mark.path == file[1]]
        back, out = list[Version](), list[Version]()
        for mark in marks:
            for before, after in self._edits_by(mark.turn, file):
                (out if mark.undone else back).append(before if mark.undone else after)
        yield from sorted(back, key=lambda version: -version.time)
        yield from sorted(out, key=lambda version: version.time)
        yield from (self._before_operation.get((number, file)) for number in operation.replaces)

    def _edits_by(self, key: str, file: _File) -> list[tuple[Version, Version]]:
        """A worktree can take out a turn that it inherited, and that ran somewhere else."""
        elsewhere = (other for other in self._versions if other[1] == file[1])
        found = (self._edited.get((key, there)) for there in (file, *elsewhere))
        return next(filter(None, found), [])

    def _restored(self, file: _File, state: State | None) -> Version | None:
        version = self._as_of(file)
        while version and not same(version.state, state):
            version = version.previous
        return version

    def _beside_others(self, latest: Version, edit: TurnEdit, origin: Origin) -> list[Origin]:
        """Another session changed the file meanwhile, so both records may hold the same lines.

        An edit tool's claim beats a command's. Between two commands, there is no telling.
        """
        path, before, after = edit.made.change
        had = self._carried(self._derived(None, path, before, 0), after, origin)
        origins = []
        for theirs, ours in zip(self._carried(latest, after, None), had, strict=True):
            if ours is not origin or theirs is None:
                origins.append(theirs or ours)
            elif theirs.by and theirs.by.turn.key == edit.by.turn.key:
                origins.append(theirs)
            elif not (theirs.by_edit_tool or origin.by_edit_tool) and theirs.time > edit.made.since:
                origins.append(theirs._replace(by=None, author="unknown"))
            else:
                origins.append(origin if origin.by_edit_tool > theirs.by_edit_tool else theirs)
        return origins

    def _filled(
        self,
        carried: Sequence[Origin | None],
        state: State | None,
        sources: Sequence[Version],
        taken_out: set[str],
    ) -> list[Origin]:
        """Sources settle the new lines, and those that seem to be of a turn that was taken out."""
        open_lines = {
            at
            for at, origin in enumerate(carried)
            if origin is None or (origin.by and origin.by.turn.key in taken_out)
        }
        origins = [origin or NOBODY for origin in carried]
        for source in sources:
            if not open_lines:
                break
            offered = self._carried(source, state, None)
            for at in list(open_lines):
                if origin := offered[at]:
                    origins[at] = origin
                    open_lines.remove(at)
        return origins

    def _carried(
        self, old: Version | None, state: State | None, new: T, returning: _Passages | None = None
    ) -> list[Origin | T]:
        """The origins of the lines that `state` has from `old`, and `new` for the others.

        A passage that is among `returning` gets back the origins that it had.
        """
        lines = self._store.lines(state) or []
        if old is None:
            return [new] * len(lines)
        if (old_lines := self._store.lines(old.state)) is None:  # so what is new is not known
            return [NOBODY] * len(lines)
        origins: list[Origin | T] = list(old.origins)
        for start, end, new_start, new_end in reversed(diff_lines(old_lines, lines)):
            earlier = (returning or {}).get(tuple(lines[new_start:new_end]))
            fresh = [new] * (new_end - new_start)
            origins[start:end] = earlier or fresh
            gone = {tuple(old_lines[start:end]): old.origins[start:end]}
            if new is not None or returning is not None:  # else two versions are only compared
                self._removed |= gone
            if returning is self._shelved:
                self._shelved |= gone
        return origins

    def _derived(self, old: Version | None, path: str, state: State | None, time: float) -> Version:
        return Version(path, state, time, None, self._carried(old, state, NOBODY), old)

    def _with_state(self, file: _File, state: State | None, time: float) -> Version:
        """A file that is being renamed, whose deletion may or may not have been played yet."""
        latest = self._as_of(file)
        if latest and latest.state is None:
            latest = latest.previous
        if latest and same(latest.state, state):
            return latest
        return self._derived(latest, file[1], state, time)

    def _as_of(self, file: _File, time: float = float("inf")) -> Version | None:
        return next((v for v in reversed(self._versions.get(file, ())) if v.time <= time), None)

    def _recent(self, file: _File, time: float) -> list[Version]:
        earlier = [version for version in self._versions.get(file, ()) if version.time <= time]
        return earlier[::-1][:_MOST_SEARCHED]

    def _last_with(self, file: _File, state: State | None) -> Version | None:
        versions = reversed(self._versions.get(file, ()))
        return next((version for version in versions if same(version.state, state)), None)

    def _add(self, file: _File, version: Version) -> Version:
        self._versions[file].append(version)
        return version
