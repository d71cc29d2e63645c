"""The append-only log of operations on a workspace. Reversing one is itself an operation.

An operation is written as `pending.json` before the first file changes, and gets its number by a
rename once all is done. Nothing is ever struck out, so what still counts is worked out, newest
first:

    3  redo, which reverses 2    in force
    2  redo, which reverses 1    reversed by 3, so it reverses nothing
    1  undo turn 4               in force

These three are one chain. Its marks say which turns' changes went out or came back.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import sync, write_private
from turnback.storage.git.state import Standing
from turnback.storage.git.writing import GitWrite
from turnback.storage.snapshots.state import Change, State
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.kinds import TRAITS, OperationKind, Traits
from turnback.storage.workspace.titles import heading_of

FORMAT = 4


class Write(Struct, frozen=True):
    """One write of a plan: what a path holds before and after. None means that it is absent.

    Plans and operations list these as their `steps`, which are not a turn's steps.
    """

    path: str
    before: State | None
    after: State | None

    @property
    def change(self) -> Change:
        """The write as a `Change`, for code that treats it like a turn's or a person's."""
        return Change(self.path, self.before, self.after)


# What a mark is about:
# change:        the agent's change to a path
# unattributed:  a change of unknown author, made during the turn
# kept:          a change that undo is done with, since a conflict was settled by keeping the file
# passed:        a turn that undo is done with, though what it did to git stays
Subject = Literal["change", "unattributed", "kept", "passed"]


class Mark(Struct, frozen=True, omit_defaults=True):
    """A note in the journal that one turn's change to one path was taken out, or put back."""

    turn: str
    path: str
    undone: bool
    subject: Subject = "change"
    # Set if only some of the change moved: how much of it was in, before and after. Each is the
    # file as the turn left it, less the hunks that were out.
    part: tuple[State | None, State | None] | None = None

    def reversed(self) -> "Mark":
        """The opposite mark, which the reversal of this mark's operation journals."""
        if self.part is None:
            return replace(self, undone=not self.undone)
        before, after = self.part
        return replace(self, undone=not self.undone, part=(after, before))


class _Topic(NamedTuple):
    """What a mark is about. A later mark on the same topic supersedes an earlier one."""

    turn: str
    path: str
    subject: Subject

    @classmethod
    def of(cls, mark: Mark) -> "_Topic":
        """The turn, path and subject of a mark, as a key for finding the latest mark on them."""
        return cls(mark.turn, mark.path, mark.subject)


class Adoption(Struct, frozen=True):
    """What a worktree's paths held when they were adopted: the next adopt's merge base."""

    worktree: str
    bases: dict[str, State | None]


class MadeCommit(Struct, frozen=True):
    """A commit that an operation made."""

    commit: str
    subject: str
    files: tuple[str, ...]  # that turnback put into it
    changed_by_hooks: tuple[str, ...] = ()


class Operation(Struct, frozen=True):
    """A plan that was applied, as the journal stores it: enough to show it and to reverse it."""

    number: int
    kind: OperationKind
    title: str
    time: float
    root: str
    branches: tuple[str, ...]
    steps: tuple[Write, ...]
    marks: tuple[Mark, ...]
    reverses: int | None  # the number of the operation that this one takes back
    token: str  # in the names of its temporary files
    adoption: Adoption | None = None
    replaces: tuple[int, ...] = ()  # earlier adopts that this one took out
    picked: bool = False  # whether the person chose only some of what could be changed
    git: tuple[GitWrite, ...] = ()
    standing: Standing | None = None  # the git branch that it left the workspace on
    commits: tuple[MadeCommit, ...] = ()  # that it made, oldest first
    renamed: dict[str, str] = {}  # each commit that it replaced, and the new one; "" if dropped
    asked_by: str = ""  # the session in whose shell its commits were asked for
    version: int = FORMAT

    @property
    def traits(self) -> Traits:
        """What this kind of operation needs. Callers ask this instead of testing its name."""
        return TRAITS[self.kind]

    def blobs(self) -> Iterator[str]:
        """The stored contents that `gc` must keep for the operation to be shown and reversed."""
        states = [state for step in self.steps for state in (step.before, step.after)]
        states += [state for mark in self.marks for state in mark.part or ()]
        states += self.adoption.bases.values() if self.adoption else ()
        return iter(blobs_of(states))


def blobs_of(states: Iterable[State | None]) -> list[str]:
    """The names of these states' contents in the object store. Only files and links have any."""
    return [state.blob for state in states if state and state.kind in ("file", "link")]


class Journal:
    """A workspace's operations, as they were when this object was made. They are read lazily."""

    def __init__(self, workspace: Workspace) -> None:
        """List a workspace's journal entries, without reading them, to fix what this view holds."""
        self.folder = workspace.folder / "journal"
        self._pending = self.folder / "pending.json"
        self._files = sorted(self.folder.glob("[0-9]*.json"))
        self.length = int(self._files[-1].stem) if self._files else 0

    @cached_property
    def operations(self) -> list[Operation]:
        """All the finished operations, oldest first, including those that were reversed."""
        return [read_operation(path) for path in self._files]

    def since(self, time: float) -> list[Operation]:
        """The operations from that time on, oldest first. Earlier ones are not read."""
        newest_first = map(read_operation, reversed(self._files))
        return list(takewhile(lambda operation: operation.time >= time, newest_first))[::-1]

    @cached_property
    def reversed_numbers(self) -> set[int]:
        """The numbers of the operations that no longer count, since a later one took them back.

        A reversal, or an adopt that replaced another, does that only while it is not reversed
        itself.
        """
        reversed_, replaced = set[int](), set[int]()
        for operation in reversed(self.operations):
            if operation.number not in reversed_:
                if operation.reverses:
                    reversed_.add(operation.reverses)
                replaced.update(operation.replaces)
        return reversed_ | replaced

    @property
    def in_force(self) -> list[Operation]:
        """The operations that no later one has taken back, oldest first."""
        return [op for op in self.operations if op.number not in self.reversed_numbers]

    def is_in_force(self, operation: Operation) -> bool:
        """Whether an operation still counts, since no later one has reversed or replaced it."""
        return operation.number not in self.reversed_numbers

    def chain_to(self, operation: Operation) -> list[Operation]:
        """The original operation, its reversal, the reversal of that, and so on up to this one.

        An operation that reverses nothing is a chain of one.
        """
        chain = [operation]
        while chain[-1].reverses in self._by_number:
            chain.append(self._by_number[chain[-1].reverses])
        return chain[::-1]

    def heading(self, operation: Operation, reversals: int = 0) -> str:
        """The words to show for an operation, or for it after that many more `reversals`."""
        origin, *later = self.chain_to(operation)
        is_partial = origin.picked and origin.traits.picked_means_part
        return heading_of(origin.title, len(later) + reversals, is_partial=is_partial)

    def stands(self, operation: Operation, mark: Mark) -> bool:
        """Whether a mark of an operation still holds, after any reversals of that operation.

        It is always False for a reversal's own marks, which only cancel those of the original.
        """
        return self._last_in_chain.get((operation.number, _Topic.of(mark))) == mark

    def has_adopted_since(self, time: float, path: str) -> bool:
        """Whether an adopt took a turn's change out of this path, or put one in, after that time.

        The reversal of an adopt counts too. An undo must then allow for the file having other turns
        in it than the undone turn found.
        """
        return self._last_adopts.get(path, 0) > time

    @cached_property
    def _last_adopts(self) -> dict[str, float]:
        """For each path, when an adopt or its reversal last took a turn out or put one in."""
        adopts = (op for op in self.operations if self.chain_to(op)[0].traits.brings_forks_work)
        return {mark.path: operation.time for operation in adopts for mark in operation.marks}

    def has_marks_on(self, turn: str) -> bool:
        """Whether some of a turn, given by its key, was undone and has not been redone since."""
        return turn in self._turns_marked

    @cached_property
    def _turns_marked(self) -> set[str]:
        """The keys of the turns of which something was undone, and has not been redone since."""
        marks = ((op, mark) for op in self.operations for mark in op.marks)
        return {mark.turn for op, mark in marks if mark.undone and self.stands(op, mark)}

    def marked(self, turn: str, subject: Subject = "change") -> set[str]:
        """The paths in which the journal last marked a turn's change as wholly taken out.

        `turn` is the turn's key. Another `subject` asks for other marks: "kept" for changes that
        the person kept in a conflict, "unattributed" for others' changes that went with the turn,
        and "passed", which is not empty if the turn was undone and git left alone.
        """
        return self._marked.get((turn, subject), set())

    @cached_property
    def _last_in_chain(self) -> dict[tuple[int, _Topic], Mark]:
        """The latest mark on each topic within each chain of reversals.

        A chain is known by the number of its original operation. `stands` looks marks up here.
        """
        return {
            (self.chain_to(operation)[0].number, _Topic.of(mark)): mark
            for operation in self.operations
            for mark in operation.marks
        }

    @cached_property
    def _marked(self) -> dict[tuple[str, Subject], set[str]]:
        """The paths that are marked as wholly out, by turn key and subject, for `marked`.

        All marks are played oldest first, so the latest decides. A new mark on a change also
        cancels an earlier one that says the person kept it in a conflict.
        """
        marked: dict[tuple[str, Subject], set[str]] = {}
        for mark in (mark for operation in self.operations for mark in operation.marks):
            if mark.subject == "change":
                marked.get((mark.turn, "kept"), set()).discard(mark.path)
            paths = marked.setdefault((mark.turn, mark.subject), set())
            if mark.undone and not mark.part:
                paths.add(mark.path)
            else:
                paths.discard(mark.path)
        return marked

    def left_over(self, operation: Operation) -> set[str]:
        """The paths that an operation's reversal skipped, which another `redo` can take back.

        There are none if the operation was reversed whole, or not at all.
        """
        if self.is_in_force(operation):
            return set()
        standing = (m for m in operation.marks if self._latest_marks[_Topic.of(m)] == m)
        return {mark.path for mark in standing} - self._reversed_paths.get(operation.number, set())

    @cached_property
    def _by_number(self) -> dict[int | None, Operation]:
        """The operations by number, for following each reversal to the one that it `reverses`."""
        return {operation.number: operation for operation in self.operations}

    @cached_property
    def _latest_marks(self) -> dict[_Topic, Mark]:
        """The newest mark on each turn, path and subject, which supersedes all earlier ones."""
        return {_Topic.of(mark): mark for op in self.operations for mark in op.marks}

    @cached_property
    def _reversed_paths(self) -> dict[int | None, set[str]]:
        """For each operation's number, the paths that reversals still in force have taken back."""
        paths: dict[int | None, set[str]] = {}
        for operation in self.in_force:
            paths.setdefault(operation.reverses, set()).update(m.path for m in operation.marks)
        return paths

    def pending(self) -> Operation | None:
        """The operation that has begun and not finished, if any. It is running or was killed."""
        try:
            return read_operation(self._pending)
        except FileNotFoundError:
            return None

    def begin(self, operation: Operation) -> None:
        """Store an operation as the pending one, so that a kill can be rolled back.

        It is called again whenever more becomes known of the operation.
        """
        # json, since msgspec cannot write a file name that is not UTF-8
        write_private(self._pending, json.dumps(msgspec.to_builtins(operation)).encode())

    def commit(self, operation: Operation) -> None:
        """Finish the pending operation, by renaming its file to its number in the journal."""
        self._pending.replace(self.folder / f"{operation.number:08d}.json")

    def abandon(self) -> None:
        """Drop the pending operation, once it is rolled back or has changed nothing."""
        self._pending.unlink(missing_ok=True)
        sync(self.folder)


def read_operation(path: Path) -> Operation:
    """Read one journal entry, bringing older formats and older turn numbers up to date."""
    try:
        fields = json.loads(path.read_bytes())
        require_version(fields["version"], FORMAT, path)
        if fields["version"] == 1:
            fields["marks"] = list(_marks_of_format_1(fields["marks"]))
        if today := fields.get("renumbered"):
            fields["title"] = today["title"]
            fields["marks"] = [
                mark | {"turn": key}
                for mark in fields["marks"]
                for key in today["keys"].get(mark["turn"], [mark["turn"]])
            ]
        return msgspec.convert(fields, Operation)
    except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise Failure(f"The journal entry {path} is damaged. Move it aside to go on.") from error


def _marks_of_format_1(marks: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Convert the marks of a journal entry in format 1 to today's, which have a `subject`.

    Format 1 told the subject by an ending on the turn's key, or by an empty path. It marked a kept
    change both as out and as kept, and to drop the second mark alone really took the change out.
    """
    named = {(mark["turn"], mark["path"]) for mark in marks}
    for mark in marks:
        key, ending = mark["turn"][:-1], mark["turn"][-1:]
        if ending == "?":
            yield mark | {"turn": key, "subject": "unattributed"}
        elif ending == "!":
            if (key, mark["path"]) not in named:
                yield mark | {"turn": key, "undone": not mark["undone"]}
            yield mark | {"turn": key, "subject": "kept"}
        elif (mark["turn"] + "!", mark["path"]) not in named:
            yield mark | {"subject": "change" if mark["path"] else "passed"}
