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

# What a record holds exactly: all of the workspace, only the files of some edits, or nothing.
Coverage = Literal["workspace", "edits", "none"]


class Authored(NamedTuple):
    """A run: the changes that one author made to one path with nobody in between, as one."""

    change: Change
    author: Author
    since: float  # when the path was last seen without the run
    time: float  # when it was first seen with all of it
    by_edit_tool: bool
    is_own: bool = True  # whether a plain undo takes the run out
    through_git: bool = False  # whether a call changed the repository too


class TurnRecord(ABC):
    """What happened to the files and to git in one turn, and who did it.

    Each part is read when it is first asked for, so ask in a thread. Paths are relative to the
    branch's own workspace, wherever the turn ran.
    """

    def __init__(self, mapper: PathMapper, turn: NumberedTurn) -> None:
        """Starts the record of a turn. `mapper` places its paths in a branch's workspace."""
        self.mapper, self.turn, self.store = mapper, turn, mapper.workspace.store

    @property
    @abstractmethod
    def coverage(self) -> Coverage:
        """How much is recorded exactly: the whole workspace, only edited files, or nothing."""

    @property
    @abstractmethod
    def notices(self) -> Sequence[Notice]:
        """What to tell the person before an undo: what the record lacks, and what is in doubt."""

    @property
    @abstractmethod
    def stretches(self) -> Sequence[Stretch]:
        """All that changed during the turn, oldest first, in pieces that each have one author."""

    @property
    @abstractmethod
    def start(self) -> Tree:
        """The files as the turn began: all of them, or with no snapshot those that are known."""

    @property
    def end(self) -> Tree | None:
        """All the files as the turn ended, or None if no snapshot saw that.

        Only `SnapshotRecord` can tell, and overrides this.
        """
        return None

    @property
    def paths(self) -> Collection[str]:
        """The paths that the agent may have changed, even where the bytes are not known.

        They include all those of `changes`. `CheckpointRecord` overrides this with the files that
        the transcript names.
        """
        return self.changes.keys()

    def found(self, path: str) -> State | None:
        """What a path that the turn changed held as the turn began.

        An earlier turn without snapshots fits its commands' patches to this. `CheckpointRecord`
        overrides it, to work out only the one file.
        """
        return self.start.get(path)

    @property
    def uncovered(self) -> list[Notice]:
        """The notices that name what the turn changed and an undo cannot put back."""
        return [notice for notice in self.notices if notice.kind.weight == "uncovered"]

    @cached_property
    def steps(self) -> list[ToolCall]:
        """The turn's tool calls that can write, subagents' included, in order.

        The transcript is read only if the turn is known to have such a call, by the session that
        ran it or by this branch's copy.
        """
        has_steps = self.turn.as_run.writes or self.turn.as_filed.writes
        return writing_calls(self.turn.original, open_subagents=True) if has_steps else []

    def step(self, number: int) -> ToolCall:
        """The turn's step with the number that a person gave, counted from 1."""
        if not 1 <= number <= len(self.steps):
            raise BadRequest(
                f"There is no step {number}: turn {self.turn.number} has "
                f"{count(len(self.steps), 'step')}. A step is a tool call that can write."
            )
        return self.steps[number - 1]

    @cached_property
    def authored(self) -> list[Authored]:
        """All of the turn's known changes with their authors, oldest first.

        Changes that one author made to a path, with nobody in between, are joined into one run.
        """
        return runs_in(self.stretches, self._is_known)

    @property
    def own(self) -> list[Change]:
        """The changes that count as the turn's work, which undo takes out, oldest first.

        A path recurs if someone else changed it in between. `changes` has one sum for each path.
        """
        return [run.change for run in self.authored if run.is_own]

    @cached_property
    def own_runs(self) -> dict[str, list[Authored]]:
        """The changes that count as the turn's work, each with its author and times, by path."""
        runs: dict[str, list[Authored]] = {}
        for run in self.authored:
            if run.is_own:
                runs.setdefault(run.change.path, []).append(run)
        return runs

    def others(self, *authors: Author) -> list[Change]:
        """The changes during the turn that a plain undo leaves, such as a person's or git's.

        If any authors are given, only theirs are returned.
        """
        runs = (run for run in self.authored if not run.is_own)
        return [run.change for run in runs if not authors or run.author in authors]

    @cached_property
    def unsure(self) -> set[str]:
        """The paths that count as changed by the agent, though someone else may have done it."""
        paths = {run.change.path for run in self.authored if run.is_own and run.author == "unsure"}
        return paths & self.changes.keys()

    @cached_property
    def git(self) -> GitChanges:
        """What the turn did to git, as far as the reflog and the journal tell.

        `SnapshotRecord` overrides this where it has stored states of git. The reflog's clock is
        coarse, so its entries count only if one of the turn's commands ran git. The journal adds
        the commits that the session asked turnback to make.
        """
        turn, root = self.turn.as_run, self.mapper.workspace.root
        if not self.mapper.ran_here(self.turn):
            return GitChanges()
        commands = [call.arguments.command for call in self.steps]
        ran_git = any(map(runs_git, commands))
        moves = moves_between(root, turn.started, turn.ended) if ran_git else []
        standing = Standing(turn.git_branch) if turn.git_branch not in ("", "HEAD") else None
        made = [move.commit for move in moves if move.is_commit]
        if any("commit" in command for command in commands):
            made += self._asked_commits.own_between(turn.started, turn.ended)
        return GitChanges(made=tuple(dict.fromkeys(made)), standing=standing, moves=moves)

    @cached_property
    def _asked_commits(self) -> AskedCommits:
        """The judge of which commits turnback made because this turn's session asked for them."""
        return AskedCommits(self.mapper.workspace, self.turn.original.session)

    def is_named_by_command(self, path: str, time: float) -> bool:
        """Whether a command of the turn names a path that changed while it ran.

        `time` picks the change: it is when the path was first seen with it. If two sessions ran at
        once and both saw the change, this helps to tell whose it is.
        """
        ids: set[str] = set()
        for stretch in self.stretches:
            if stretch.time == time and any(change.path == path for change in stretch.changes):
                ids.update(stretch.calls)
        commands = "\n".join(step.arguments.command for step in self.steps if step.id in ids)
        return path in paths_named(commands, self.mapper.workspace.root)

    @cached_property
    def changes(self) -> dict[str, Change]:
        """What the agent did in the turn, as one change for each path. Undo takes these out."""
        return self.net(self.own)

    def by_steps(self, steps: Iterable[ToolCall]) -> list[Change]:
        """The changes that some of the turn's steps made and a plain undo takes out, in order."""
        ids = {step.id for step in steps}
        changes: list[Change] = []
        for stretch in self.stretches:
            if stretch.is_own and not ids.isdisjoint(stretch.calls):
                changes += filter(self._is_known, stretch.changes)
        return changes

    def net(self, changes: Sequence[Change]) -> dict[str, Change]:
        """Sums up changes, given oldest first, into one for each path, sorted by path.

        What others did in between is on both sides of the sum, so that an undo keeps it. A path
        that ends as it began is left out.
        """
        net: dict[str, Change] = {}
        for change in reversed(changes):
            later = net.get(change.path)
            net[change.path] = self._as_one(change, later) if later else change
        return {path: net[path] for path in sorted(net) if net[path].before != net[path].after}

    def _as_one(self, earlier: Change, later: Change) -> Change:
        """Joins two changes of a path into one, which leaves out what others did in between.

        If the agent made abc → Abc and later AbC → ABC, the result is abC → ABC. The C is on both
        sides, so an undo keeps it. A file that the earlier change created still counts as new.
        """
        if earlier.before is None:
            return later._replace(before=None)
        before = merge(self.store, later.before, earlier.after, earlier.before, "current").state
        return later._replace(before=before)

    @cached_property
    def edit_calls(self) -> dict[str, list[ToolCall]]:
        """The calls whose edits the transcript describes, by path, with snapshots or without.

        They are the finished calls of edit tools, and commands for which Claude wrote a patch.
        Where a file's bytes were not stored, these are all that is known of its change.
        """
        calls: dict[str, list[ToolCall]] = {}
        for call in self.steps:
            for edit in edits_in(call):
                if path := self._path_of(edit):
                    calls.setdefault(path, []).append(edit)
        return calls

    @property
    def inexact(self) -> dict[str, list[ToolCall]]:
        """The edit calls, by path, of files whose bytes are not known.

        A diff of such a file can only show the patches in the transcript. Snapshots leave none, so
        only `CheckpointRecord` overrides this.
        """
        return {}

    @property
    def by_commands(self) -> set[str]:
        """The changed paths that are known only from the patches that Claude wrote for commands.

        Undo asks before it takes those out. Snapshots leave none, so only `CheckpointRecord`
        overrides this.
        """
        return set()

    def _path_of(self, call: ToolCall) -> str | None:
        """The path, in this branch's workspace, of the file that an edit changed.

        None if the call names no file, or one of Claude's own plans or memories, which undo leaves.
        """
        named = call.outcome.file_path or call.arguments.file
        if not named:
            return None
        path = recorded_path(named, self.turn)
        return None if self.mapper.is_claudes(path) else self.mapper.place(path, self.turn.original)

    def _is_known(self, change: Change) -> bool:
        """Whether a change counts in the record, which it does if both of its sides were stored.

        `CheckpointRecord` overrides this to count every change.
        """
        return change.is_recorded


def runs_in(stretches: Iterable[Stretch], is_known: Callable[[Change], bool]) -> list[Authored]:
    """Lists a turn's changes with their authors, oldest first, joined into runs.

    A run is what one author did to a path with nobody in between. Runs that end as they began are
    left out, as are the changes that `is_known` rejects.
    """
    runs: list[Authored] = []
    last_run: dict[str, int] = {}  # the index in `runs`, by path
    for stretch in stretches:
        for change in filter(is_known, stretch.changes):
            run = Authored(
                change,
                stretch.author,
                stretch.since,
                stretch.time,
                stretch.by_edit_tool,
                stretch.is_own,
                through_git=stretch.changed_git,
            )
            index = last_run.get(change.path)
            if index is not None and (joined := _joined(runs[index], run)):
                runs[index] = joined
            else:
                last_run[change.path] = len(runs)
                runs.append(run)
    return [run for run in runs if run.change.before != run.change.after]


def _joined(earlier: Authored, later: Authored) -> Authored | None:
    """Joins two successive changes to a path into one, which spans the times of both.

    None unless the same author went on from exactly where the earlier run ended.
    """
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
    """Drops the paths whose state is unknown. Those known to be absent, as None, stay."""
    return {path: state for path, state in states.items() if not state or state.kind != "unknown"}
