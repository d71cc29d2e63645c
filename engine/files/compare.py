"""Branches side by side, from the turn where they part."""

from collections.abc import Container, Sequence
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
from turnback.storage.transcripts.effort import read_effort
from turnback.storage.transcripts.model import Branch


class Figures(Struct, frozen=True):
    """Since the fork. None is unknown."""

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
        """Its changes, with a moved file as one."""
        return with_moves_joined(self.changes.values(), self.sources)


class Difference(Struct, frozen=True):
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
        return not unknown_reason(self.a) and not unknown_reason(self.b)

    @property
    def differs(self) -> bool:
        return not self.known or not same(self.a, self.b) or self.path_a != self.path_b


async def shared_turns(catalog: Catalog, branches: Sequence[Branch]) -> int:
    """How many turns all of them have in common."""
    if len({branch.id for branch in branches}) < len(branches):
        raise BadRequest("That is the same session twice. Choose different ones.")
    histories = [await load_history(catalog, branch) for branch in branches]
    return min(_shared(a, b) for a, b in combinations(histories, 2))


async def load_sides(
    catalog: Catalog, branches: Sequence[Branch], shared: int, only: Container[str]
) -> dict[str, Side | Failure | OSError]:
    """What those named in `only` have done since all of them parted, or why that cannot be read."""
    sides: dict[str, Side | Failure | OSError] = {}
    opened = []
    for branch in branches:
        try:
            opened.append(await open_files(catalog, branch))
        except (Failure, OSError) as error:
            sides[branch.id] = error
    related = bool(shared) or len({catalog.root(branch).id for branch in branches}) == 1
    point = ForkPoint(shared, tuple(files.history for files in opened) if related else ())
    common = await reading(_common_start, opened, point) if related else None
    for files in (files for files in opened if files.branch.id in only):
        try:
            sides[files.branch.id] = await reading(side_of, files, point, common)
        except (Failure, OSError) as error:
            sides[files.branch.id] = error
    return sides


def differences(a: Side, b: Side) -> list[Difference]:
    """Each file that either side changed, even if they changed it alike."""
    files = {path: _at_path(a, b, path) for path in {*a.changes, *b.changes}}
    in_a, in_b = ({source: target for target, source in s.sources.items()} for s in (a, b))
    for source in sorted({*in_a, *in_b}):
        path_a, path_b = in_a.get(source, source), in_b.get(source, source)
        targets = {path_a, path_b} - {source}
        # Where the other side has put something else at the new path, the paths stay apart.
        if all(_is_free(a, path, source) and _is_free(b, path, source) for path in targets):
            files[source] = _moved(files[source], files[path_a], files[path_b])
            for path in targets:
                del files[path]
    return sorted(files.values(), key=lambda file: file.path)


def _at_path(a: Side, b: Side, path: str) -> Difference:
    mine, theirs = a.changes.get(path), b.changes.get(path)
    in_a, in_b = mine or _untouched(a, path, theirs), theirs or _untouched(b, path, mine)
    where: Literal["a", "b", "both"] = "both" if mine and theirs else "a" if mine else "b"
    return Difference(path, where, in_a.before, in_b.before, in_a.after, in_b.after)


def _untouched(side: Side, path: str, others: Change | None) -> Change:
    """A side that never touched a file, and does not know it, has it as the other side found it."""
    start = side.start.get(path)
    if others and unknown_reason(start):
        start = others.before
    return Change(path, start, start)


def _is_free(side: Side, path: str, source: str) -> bool:
    """Whether a side has left a path alone, or has moved that very file there."""
    return path not in side.changes or side.sources.get(path) == source


def _moved(old: Difference, in_a: Difference, in_b: Difference) -> Difference:
    """One entry for a file, from those of its old path and of the path that each side has it at."""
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
    """The differences that are worth showing: no folders, and nothing that snapshots leave out."""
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


def _shared(a: History, b: History) -> int:
    forks = [x.branch.shared_turns for x, y in ((a, b), (b, a)) if x.branch.parent == y.branch.id]
    return min([a.shared_with(b), *forks])


def _common_start(opened: Sequence[BranchFiles], point: ForkPoint) -> Tree | None:
    """One tree to measure relatives against, so that whatever differs is somebody's change.

    None if they started alike. Forks of one turn need not: each worktree can be given other files.
    """
    with suppress(Failure, OSError):  # the side that cannot be read will say why
        starts = [resolve(files, point) for files in opened]
        if any(file_changes(starts[0], start) for start in starts[1:]):
            in_one_place = len({files.workspace.root for files in opened}) == 1
            return starts[0] if in_one_place else resolve(opened[0], After(point.shared_turns or 0))
    return None


def side_of(files: BranchFiles, point: ForkPoint, common: Tree | None = None) -> Side:
    """What a branch has done since a fork point, measured against `common` if it can be."""
    result = resolve(files, Result(point))
    is_comparable = common and bool(common.snapshot) == bool(result.snapshot)
    turns = files.history.turns[point.shared_turns :]
    own = (change for turn in turns for change in files.record(turn).changes.values())
    start = with_left_out(common, own) if common and is_comparable else resolve(files, point)
    changes = file_changes(start, result)
    spent = recall(files.workspace.data, files.history.branch.session).costs
    sources = find_moves(files.store, changes)
    entries = with_moves_joined(changes, sources)
    figures = _figures(turns, [(c.before, c.after) for c in entries], files.store, spent)
    return Side(files, turns, start, result, {c.path: c for c in changes}, figures, sources)


def _figures(
    numbered: tuple[NumberedTurn, ...],
    changes: list[tuple[State | None, State | None]],
    store: ObjectStore,
    spent: dict[str, float],
) -> Figures:
    """`spent` is by prompt id, for the turns that turnback ran."""
    turns = [turn.as_run for turn in numbered]
    answered = [turn for turn in turns if turn.answered]
    if any(unknown_reason(state) for pair in changes for state in pair):
        lines = [(file.added, file.removed) for turn in turns for file in turn.files]
    else:
        lines = [count_lines(store, Change("", *pair)) for pair in changes]
    efforts = [read_effort(turn.original.file, turn.as_run) for turn in numbered]
    counted = all(
        effort.tokens_out or not turn.answered or turn.status == "error"
        for turn, effort in zip(turns, efforts, strict=True)
    )
    costs = [sum(spent.get(p, 0) for p in turn.prompt_ids) or turn.cost for turn in answered]
    return Figures(
        turns=len(turns),
        tool_calls=sum(effort.calls for effort in efforts),
        failures=sum(effort.failures for effort in efforts),
        seconds=round(sum(t.ended - t.started for t in turns), 3)
        if all(t.started for t in turns)
        else None,
        tokens_in=sum(effort.tokens_in for effort in efforts) if counted else None,
        tokens_out=sum(effort.tokens_out for effort in efforts) if counted else None,
        added=sum(added for added, _ in lines),
        removed=sum(removed for _, removed in lines),
        cost_usd=None if None in costs else round(sum(cost or 0 for cost in costs), 6),
    )
