"""Branches side by side, from the turn where they part."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles, open_files
from turnback.engine.files.moments import After, ForkPoint, Result, resolve, with_left_out
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import History, NumberedTurn, load_history
from turnback.storage.conversations import recall
from turnback.storage.errors import BadRequest, Failure
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import Change, LeftOut, State, same, unknown_reason
from turnback.storage.text.diff import count_lines
from turnback.storage.text.moves import find_moves, with_moves_joined
from turnback.storage.threads import reading
from turnback.storage.transcripts.effort import Effort, read_effort
from turnback.storage.transcripts.model import Branch, Turn


class Figures(Struct, frozen=True):
    """What a branch's turns took and changed since the fork. None stands for not known."""

    turns: int
    tool_calls: int
    failures: int
    seconds: float | None
    tokens_in: int | None
    tokens_out: int | None
    added: int
    removed: int
    cost_usd: float | None


class Side(Struct, frozen=True):
    """One branch in a comparison, and what it has done since the fork."""

    files: BranchFiles
    turns: tuple[NumberedTurn, ...]  # since the fork
    start: Tree
    result: Tree
    changes: dict[str, Change]
    figures: Figures
    sources: dict[str, str]  # the old paths of the files that it moved, by their new ones

    @property
    def history(self) -> History:
        return self.files.history

    @property
    def entries(self) -> list[Change]:
        """The side's changes since the fork, with a moved file as one change."""
        return with_moves_joined(self.changes.values(), self.sources)


class Difference(Struct, frozen=True):
    """One file that either of two compared branches changed, as each began and ended with it."""

    path: str
    changed_in: Literal["a", "b", "both"]
    base_a: State | None  # the two bases differ only for unrelated sessions
    base_b: State | None
    a: State | None
    b: State | None
    moved_from: str = ""  # its path at the fork point, if a side moved it
    path_a: str = ""  # where each side has a file that was moved
    path_b: str = ""

    @property
    def known(self) -> bool:
        """Whether the file's bytes are known in both branches' results."""
        return not unknown_reason(self.a) and not unknown_reason(self.b)

    @property
    def differs(self) -> bool:
        """Whether the two branches' results differ, or may, in the file's content or path."""
        return not self.known or not same(self.a, self.b) or self.path_a != self.path_b


async def shared_turns(catalog: Catalog, branches: Sequence[Branch]) -> int:
    """How many turns all the branches have in common from their start. Refuses one given twice."""
    if len({branch.id for branch in branches}) < len(branches):
        raise BadRequest("That is the same session twice. Choose different ones.")
    histories = [await load_history(catalog, branch) for branch in branches]
    return min(_turns_in_common(a, b) for a, b in combinations(histories, 2))


async def load_sides(
    catalog: Catalog, branches: Sequence[Branch], shared: int, only: Container[str]
) -> dict[str, Side | Failure | OSError]:
    """Works out what each of some branches has done since they all parted, after `shared` turns.

    Only those whose ids are in `only` are worked out, though all decide where they parted. A branch
    that cannot be read gets its error, so that the others can still be shown.
    """
    sides: dict[str, Side | Failure | OSError] = {}
    opened = []
    for branch in branches:
        try:
            opened.append(await open_files(catalog, branch))
        except (Failure, OSError) as error:
            sides[branch.id] = error
    point, common = ForkPoint(shared), None
    if shared or _are_one_family(catalog, branches):
        point = ForkPoint(shared, beside=tuple(files.history for files in opened))
        common = await reading(_common_start, opened, point)
    for files in opened:
        if files.branch.id in only:
            try:
                sides[files.branch.id] = await reading(_side_of, files, point, common)
            except (Failure, OSError) as error:
                sides[files.branch.id] = error
    return sides


def _are_one_family(catalog: Catalog, branches: Sequence[Branch]) -> bool:
    """Whether all the branches descend from one session, even if they share no turn.

    Relatives are compared from one common start, and unrelated sessions each from its own.
    """
    return len({catalog.root(branch).id for branch in branches}) == 1


def differences(a: Side, b: Side) -> list[Difference]:
    """Lists each file that either of two branches changed, even if they changed it alike.

    A file that one or both moved is one entry, and not a deletion and an addition.
    """
    files = {path: _at_path(a, b, path) for path in {*a.changes, *b.changes}}
    moved_by_a, moved_by_b = _new_paths(a), _new_paths(b)
    for source in sorted({*moved_by_a, *moved_by_b}):
        path_a, path_b = moved_by_a.get(source, source), moved_by_b.get(source, source)
        targets = {path_a, path_b} - {source}
        # Where the other side has put something else at the new path, the paths stay apart.
        if all(_is_free(a, path, source) and _is_free(b, path, source) for path in targets):
            files[source] = _moved(files[source], files[path_a], files[path_b])
            for path in targets:
                del files[path]
    return sorted(files.values(), key=lambda file: file.path)


def _new_paths(side: Side) -> dict[str, str]:
    """The new path of each file that a side moved, by its path at the fork point."""
    return {source: target for target, source in side.sources.items()}


def _at_path(a: Side, b: Side, path: str) -> Difference:
    """Compares what two branches did to one path, which at least one of them changed."""
    by_a, by_b = a.changes.get(path), b.changes.get(path)
    in_a = by_a or _untouched(a, path, by_b)
    in_b = by_b or _untouched(b, path, by_a)
    changed_in: Literal["a", "b", "both"] = "b"
    if by_a:
        changed_in = "both" if by_b else "a"
    return Difference(path, changed_in, in_a.before, in_b.before, in_a.after, in_b.after)


def _untouched(side: Side, path: str, by_other_side: Change | None) -> Change:
    """The empty change of a path that one side of a comparison never touched.

    If this side does not know the file, it is taken to have it as the other side's change found it.
    """
    start = side.start.get(path)
    if by_other_side and unknown_reason(start):
        start = by_other_side.before
    return Change(path, start, start)


def _is_free(side: Side, path: str, source: str) -> bool:
    """Whether a side has left a path alone, or has moved the file from `source` there.

    Only then can the path be shown as the place that this file moved to.
    """
    return path not in side.changes or side.sources.get(path) == source


def _moved(old: Difference, in_a: Difference, in_b: Difference) -> Difference:
    """Joins a moved file's entries in a comparison into one.

    `old` is that of its path at the fork point, and the others are those of the paths where each
    side has it. The result goes by a's new path if a moved the file, and else by b's.
    """
    return replace(
        old,
        path=in_b.path if in_a.path == old.path else in_a.path,
        a=in_a.a,
        b=in_b.b,
        moved_from=old.path,
        path_a=in_a.path,
        path_b=in_b.path,
    )


def file_changes(start: Tree, end: Tree) -> list[Change]:
    """The changes between two trees that are worth showing, sorted by path.

    That leaves out folders, and what snapshots leave out, such as ignored files. A file that was
    edited without an exact record stays in, with an unknown side.
    """
    shown = (None, LeftOut.UNREPLAYABLE)
    changes = {change.path: change for change in start.diff(end)}
    for path, state in end.overlay.items():
        if unknown_reason(state):  # it was changed, though neither side knows its bytes
            changes[path] = Change(path, start.get(path), state)
    return [
        change
        for _, change in sorted(changes.items())
        if unknown_reason(change.before) in shown
        and unknown_reason(change.after) in shown
        and change.is_of_a_file
    ]


def _turns_in_common(a: History, b: History) -> int:
    """How many turns two branches share from their start.

    A fork shares with its parent no more than it inherited, even if later turns look alike.
    """
    shared = a.shared_with(b)
    for fork, parent in ((a.branch, b.branch), (b.branch, a.branch)):
        if fork.parent == parent.id:
            shared = min(shared, fork.shared_turns)
    return shared


def _common_start(opened: Sequence[BranchFiles], point: ForkPoint) -> Tree | None:
    """Chooses one tree to measure relatives against, so that what differs is somebody's change.

    They can have started from different files, since each worktree can be given its own. None if
    they all started alike, or one cannot be read: each then uses its own fork point.
    """
    with suppress(Failure, OSError):  # the side that cannot be read will say why
        starts = [resolve(files, point) for files in opened]
        if any(file_changes(starts[0], start) for start in starts[1:]):
            in_one_place = len({files.workspace.root for files in opened}) == 1
            return starts[0] if in_one_place else resolve(opened[0], After(point.shared_turns or 0))
    return None


def _side_of(files: BranchFiles, point: ForkPoint, common: Tree | None) -> Side:
    """Works out what a branch has done since a fork point: its result, changes and figures.

    The result is measured against `common` if that is given and both or neither rest on a snapshot.
    Otherwise it is measured against the branch's own files at the fork point.
    """
    result = resolve(files, Result(point))
    turns = files.history.turns[point.shared_turns :]
    if common and bool(common.snapshot) == bool(result.snapshot):
        own = (change for turn in turns for change in files.record(turn).changes.values())
        start = with_left_out(common, own)
    else:
        start = resolve(files, point)
    changes = file_changes(start, result)
    sources = find_moves(files.store, changes)
    figures = _figures(files, turns, with_moves_joined(changes, sources))
    return Side(files, turns, start, result, {c.path: c for c in changes}, figures, sources)


def _figures(
    files: BranchFiles, turns: Sequence[NumberedTurn], changes: Sequence[Change]
) -> Figures:
    """Adds up what a branch's turns since the fork took and changed, for compare to show."""
    recorded_turns = [turn.as_run for turn in turns]
    added, removed = _lines_changed(files.store, recorded_turns, changes)
    efforts = [read_effort(turn.original.file, turn.as_run) for turn in turns]
    has_tokens = all(map(_has_token_counts, recorded_turns, efforts))
    return Figures(
        turns=len(turns),
        tool_calls=sum(effort.calls for effort in efforts),
        failures=sum(effort.failures for effort in efforts),
        seconds=_total_seconds(recorded_turns),
        tokens_in=sum(effort.tokens_in for effort in efforts) if has_tokens else None,
        tokens_out=sum(effort.tokens_out for effort in efforts) if has_tokens else None,
        added=added,
        removed=removed,
        cost_usd=_total_cost(
            recorded_turns, recall(files.workspace.data, files.branch.session).costs
        ),
    )


def _lines_changed(
    store: ObjectStore, turns: Sequence[Turn], changes: Sequence[Change]
) -> tuple[int, int]:
    """Counts the lines that a branch added and removed, by its changes since the fork.

    If the bytes of any of those are not known, the transcript's counts for its turns stand in.
    """
    if all(change.is_recorded for change in changes):
        counts = [count_lines(store, change) for change in changes]
    else:
        counts = [(file.added, file.removed) for turn in turns for file in turn.files]
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def _has_token_counts(turn: Turn, effort: Effort) -> bool:
    """Whether a turn's tokens are known: the transcript counts some, or no answer came.

    A turn that ended in an error counts as known too. If any turn's are not, compare shows no sum.
    """
    return bool(effort.tokens_out) or not turn.answered or turn.status == "error"


def _total_seconds(turns: Sequence[Turn]) -> float | None:
    """How long some turns ran in all, or None if the transcript lacks the time of any."""
    if not all(turn.started for turn in turns):
        return None
    return round(sum(turn.ended - turn.started for turn in turns), 3)


def _total_cost(turns: Sequence[Turn], spent: Mapping[str, float]) -> float | None:
    """What the answered turns cost in dollars, or None if the cost of any is not known.

    `spent` has the cost, by prompt id, of those that turnback ran. The transcript tells of others.
    """
    costs = []
    for turn in turns:
        if turn.answered:
            cost = sum(spent.get(prompt, 0) for prompt in turn.prompt_ids) or turn.cost
            if cost is None:
                return None
            costs.append(cost)
    return round(sum(costs), 6)
