"""The record of one turn: its stretches in order, and the views of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from turnback.engine.files.records.asked_commits import AskedCommits
from turnback.engine.files.records.authors import Author
from turnback.engine.files.records.calls import recorded_path, writing_calls
from turnback.engine.files.records.path_mapper import PathMapper
from turnback.engine.files.records.repositories import GitChanges
from turnback.engine.files.records.stretches import Stretch
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.errors import BadRequest
from turnback.storage.git.state import Standing, moves_between
from turnback.storage.notices import Notice
from turnback.storage.shell_text import paths_named, runs_git
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import count
from turnback.storage.text.merge import merge
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.patches import edits_in

Coverage = Literal["workspace", "edits", "none"]


class Authored(NamedTuple):
    """A run of changes that one author made to one path."""

    change: Change
    author: Author
    since: float
    time: float
    by_edit_tool: bool
    is_own: bool = True
    through_git: bool = False  # the call changed the repository too


class TurnRecord(ABC):
    """Each part is read when it is first asked for, so ask in a thread.

    Its paths are placed in the branch's own workspace.
    """

    def __init__(self, mapper: PathMapper, turn: NumberedTurn) -> None:
        self.mapper, self.turn, self.store = mapper, turn, mapper.workspace.store

    @property
    @abstractmethod
    def coverage(self) -> Coverage: ...

    @property
    @abstractmethod
    def notices(self) -> Sequence[Notice]: ...

    @property
    @abstractmethod
    def stretches(self) -> Sequence[Stretch]: ...

    @property
    @abstractmethod
    def start(self) -> Tree:
        """The files as it began: all of them, or with no snapshot those that are known."""

    @property
    def end(self) -> Tree | None:
        """All the files as it ended, if that was seen."""
        return None

    @property
    def paths(self) -> Collection[str]:
        """Those that `changes` may hold, which is sometimes quicker to tell."""
        return self.changes.keys()

    def found(self, path: str) -> State | None:
        """One of `paths`, as the turn found it."""
        return self.start.get(path)

    @property
    def uncovered(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.kind.weight == "uncovered"]

    @cached_property
    def steps(self) -> list[ToolCall]:
        """Its calls that can write, subagents' included. People count them from 1."""
        may_have_written = self.turn.as_run.writes or self.turn.as_filed.writes
        return writing_calls(self.turn.original, open_subagents=True) if may_have_written else []

    def step(self, number: int) -> ToolCall:
        if not 1 <= number <= len(self.steps):
            raise BadRequest(
                f"There is no step {number}: turn {self.turn.number} has "
                f"{count(len(self.steps), 'step')}. A step is a tool call that can write."
            )
        return self.steps[number - 1]

    @cached_property
    def authored(self) -> list[Authored]:
        """Oldest first."""
        return runs_in(self.stretches, self._is_known)

    @property
    def own(self) -> list[Change]:
        """Those that a plain undo takes out, oldest first."""
        return [run.change for run in self.authored if run.is_own]

    @cached_property
    def own_runs(self) -> dict[str, list[Authored]]:
        """The runs behind `own`, by path."""
        runs: dict[str, list[Authored]] = {}
        for run in (run for run in self.authored if run.is_own):
            runs.setdefault(run.change.path, []).append(run)
        return runs

    def others(self, *authors: Author) -> list[Change]:
        """The rest, or of the rest those by these authors."""
        runs = (run for run in self.authored if not run.is_own)
        return [run.change for run in runs if not authors or run.author in authors]

    @cached_property
    def unsure(self) -> set[str]:
        """The paths of `changes` that someone else may have written."""
        paths = {run.change.path for run in self.authored if run.is_own and run.author == "unsure"}
        return paths & self.changes.keys()

    @cached_property
    def git(self) -> GitChanges:
        """With no record, the reflog tells. Its clock is coarse, so the turn must have run git."""
        turn, root = self.turn.as_run, self.mapper.workspace.root
        if not self.mapper.ran_here(self.turn):
            return GitChanges()
        ran_git = any(runs_git(call.arguments.command) for call in self.steps)
        moves = moves_between(root, turn.started, turn.ended) if ran_git else []
        standing = Standing(turn.git_branch) if turn.git_branch not in ("", "HEAD") else None
        made = [move.commit for move in moves if move.is_commit]
        if any("commit" in call.arguments.command for call in self.steps):
            made += self._asked_commits.own_between(turn.started, turn.ended)
        return GitChanges(made=tuple(dict.fromkeys(made)), standing=standing, moves=moves)

    @cached_property
    def _asked_commits(self) -> AskedCommits:
        return AskedCommits(self.mapper.workspace, self.turn.original.session)

    def names(self, path: str, time: float) -> bool:
        """Whether a command names the path, of those that changed it in the look of that time."""
        looks = (stretch for stretch in self.stretches if stretch.time == time)
        ids = {call for s in looks if any(c.path == path for c in s.changes) for call in s.calls}
        commands = "\n".join(step.arguments.command for step in self.steps if step.id in ids)
        return path in paths_named(commands, self.mapper.workspace.root)

    @cached_property
    def changes(self) -> dict[str, Change]:
        """What the agent did, as one change for each path."""
        return self.net(self.own)

    def by_steps(self, steps: Iterable[ToolCall]) -> list[Change]:
        ids = {step.id for step in steps}
        made = (c for s in self.stretches if s.is_own and ids & {*s.calls} for c in s.changes)
        return list(filter(self._is_known, made))

    def net(self, changes: Sequence[Change]) -> dict[str, Change]:
        """One change for each path. What others did in between is on both of its sides."""
        net: dict[str, Change] = {}
        for change in reversed(changes):
            if later := net.get(change.path):
                before = merge(
                    self.store, later.before, change.after, change.before, "current"
                ).state
                change = later._replace(before=change.before and before)
            net[change.path] = change
        return {path: net[path] for path in sorted(net) if net[path].before != net[path].after}

    @cached_property
    def edit_calls(self) -> dict[str, list[ToolCall]]:
        """The edits that the transcript tells, by path, whatever else was recorded."""
        calls: dict[str, list[ToolCall]] = {}
        for edit in (edit for call in self.steps for edit in edits_in(call)):
            if path := self._path_of(edit):
                calls.setdefault(path, []).append(edit)
        return calls

    @property
    def inexact(self) -> dict[str, list[ToolCall]]:
        """The edit calls of those paths whose bytes were not recorded."""
        return {}

    @property
    def by_commands(self) -> set[str]:
        """The paths of `changes` that rest on the patches which Claude wrote for commands."""
        return set()

    def _path_of(self, call: ToolCall) -> str | None:
        named = call.outcome.file_path or call.arguments.file
        path = named and recorded_path(named, self.turn)
        is_work = path and not self.mapper.is_claudes(path)
        return self.mapper.place(path, self.turn.original) if is_work else None

    def _is_known(self, change: Change) -> bool:
        return change.is_recorded


def runs_in(stretches: Iterable[Stretch], is_known: Callable[[Change], bool]) -> list[Authored]:
    """Joins the changes that one author made to a path with nobody in between. Oldest first."""
    runs: list[Authored] = []
    last: dict[str, int] = {}
    for stretch in stretches:
        for change in filter(is_known, stretch.changes):
            about = (stretch.author, stretch.since, stretch.time, stretch.by_edit_tool)
            run = Authored(change, *about, stretch.is_own, len({*stretch.git}) > 1)
            at = last.get(change.path)
            if at is not None and (joined := _joined(runs[at], run)):
                runs[at] = joined
            else:
                last[change.path] = len(runs)
                runs.append(run)
    return [run for run in runs if run.change.before != run.change.after]


def _joined(earlier: Authored, later: Authored) -> Authored | None:
    """None unless the same author went on from where the earlier run ended."""
    is_same = (earlier.author, earlier.is_own) == (later.author, later.is_own)
    if not is_same or earlier.change.after != later.change.before:
        return None
    return earlier._replace(
        change=earlier.change._replace(after=later.change.after),
        time=later.time,
        through_git=earlier.through_git or later.through_git,
        by_edit_tool=earlier.by_edit_tool and later.by_edit_tool,
    )


def known(states: dict[str, State | None]) -> dict[str, State | None]:
    return {path: state for path, state in states.items() if not state or state.kind != "unknown"}
