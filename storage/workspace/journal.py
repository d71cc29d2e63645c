"""The append-only log of operations on a workspace. Reversing one is itself an operation."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import sync, write_private
from turnback.storage.git.state import Standing
from turnback.storage.git.writing import GitWrite
from turnback.storage.snapshots.state import State
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.kinds import TRAITS, OperationKind, Traits

FORMAT = 4


class Write(Struct, frozen=True):
    path: str
    before: State | None
    after: State | None


# change:        the agent's change to a path
# unattributed:  a change of unknown author, made during the turn
# kept:          a change that undo is done with, since a conflict was settled by keeping the file
# passed:        a turn that undo is done with, though what it did to git stays
Subject = Literal["change", "unattributed", "kept", "passed"]


class Mark(Struct, frozen=True, omit_defaults=True):
    """One turn's change to one path was taken out, or put back."""

    turn: str
    path: str
    undone: bool
    subject: Subject = "change"
    # If not all of it: the file as the turn left it, less what was out before and after this.
    part: tuple[State | None, State | None] | None = None

    def reversed(self) -> "Mark":
        part = self.part and (self.part[1], self.part[0])
        return replace(self, undone=not self.undone, part=part)


class Adoption(Struct, frozen=True):
    """What a worktree's paths held when they were adopted: the next adopt's merge base."""

    worktree: str
    bases: dict[str, State | None]


class MadeCommit(Struct, frozen=True):
    commit: str
    subject: str
    files: tuple[str, ...]  # that turnback put into it
    changed_by_hooks: tuple[str, ...] = ()


class Operation(Struct, frozen=True):
    number: int
    kind: OperationKind
    title: str
    time: float
    root: str
    branches: tuple[str, ...]
    steps: tuple[Write, ...]
    marks: tuple[Mark, ...]
    reverses: int | None
    token: str  # in the names of its temporary files
    adoption: Adoption | None = None
    replaces: tuple[int, ...] = ()  # earlier adopts that this one took out
    picked: bool = False  # whether the person chose only some of what could be changed
    git: tuple[GitWrite, ...] = ()
    standing: Standing | None = None  # the git branch that it left the workspace on
    commits: tuple[MadeCommit, ...] = ()  # that it made, oldest first
    renamed: dict[str, str] = {}  # the commits that it replaced, each by which, or by "" if none
    asked_by: str = ""  # the session in whose shell its commits were asked for
    version: int = FORMAT

    @property
    def traits(self) -> Traits:
        return TRAITS[self.kind]

    def blobs(self) -> Iterator[str]:
        """Everything that must be kept for it to be read and reversed."""
        states = [state for step in self.steps for state in (step.before, step.after)]
        states += [state for mark in self.marks for state in mark.part or ()]
        states += self.adoption.bases.values() if self.adoption else ()
        return (state.blob for state in states if state and state.kind in ("file", "link"))


class Journal:
    """A view of the log as it was when first read."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.folder / "journal"
        self._pending = self.folder / "pending.json"
        self._files = sorted(self.folder.glob("[0-9]*.json"))
        self.length = int(self._files[-1].stem) if self._files else 0

    @cached_property
    def operations(self) -> list[Operation]:
        return [read_operation(path) for path in self._files]

    def since(self, time: float) -> list[Operation]:
        """The operations from that time on, oldest first. Earlier ones are not read."""
        newest_first = map(read_operation, reversed(self._files))
        return list(takewhile(lambda operation: operation.time >= time, newest_first))[::-1]

    @cached_property
    def reversed_numbers(self) -> set[int]:
        """Operations that a later one has reversed or replaced, unless that was reversed too."""
        reversed_, replaced = set[int](), set[int]()
        for operation in reversed(self.operations):
            if operation.number not in reversed_:
                reversed_.update(filter(None, [operation.reverses]))
                replaced.update(operation.replaces)
        return reversed_ | replaced

    @property
    def in_force(self) -> list[Operation]:
        return [op for op in self.operations if op.number not in self.reversed_numbers]

    def is_in_force(self, operation: Operation) -> bool:
        return operation.number not in self.reversed_numbers

    def chain_to(self, operation: Operation) -> list[Operation]:
        """An undo, rewind or adopt, its reversal, that one's reversal, and so on to this one."""
        chain = [operation]
        while chain[-1].reverses in self._by_number:
            chain.append(self._by_number[chain[-1].reverses])
        return chain[::-1]

    def heading(self, operation: Operation, reversals: int = 0) -> str:
        """What an operation comes to: two reversals cancel, and that of an undo is a redo."""
        origin, *later = self.chain_to(operation)
        if (len(later) + reversals) % 2 == 0:
            return origin.title
        if origin.traits.reversal_verb and not origin.picked:
            return origin.title.replace(origin.kind, origin.traits.reversal_verb, 1)
        return f"take back {origin.title}"

    def stands(self, operation: Operation, mark: Mark) -> bool:
        """Whether a mark is of an undo, rewind or adopt, and its reversals have left it."""
        return (
            self._last_in_chain.get((operation.number, mark.turn, mark.path, mark.subject)) == mark
        )

    def has_adopted_since(self, time: float, path: str) -> bool:
        """Whether an adopt, or the reversal of one, has moved a turn's change to a path."""
        return self._last_adopts.get(path, 0) > time

    @cached_property
    def _last_adopts(self) -> dict[str, float]:
        adopts = (op for op in self.operations if self.chain_to(op)[0].traits.brings_forks_work)
        return {mark.path: operation.time for operation in adopts for mark in operation.marks}

    def has_marks_on(self, turn: str) -> bool:
        """Whether undo has dealt with any of a turn, and that was not reversed."""
        return turn in self._turns_marked

    @cached_property
    def _turns_marked(self) -> set[str]:
        marks = ((op, mark) for op in self.operations for mark in op.marks)
        return {mark.turn for op, mark in marks if mark.undone and self.stands(op, mark)}

    def marked(self, turn: str, subject: Subject = "change") -> set[str]:
        """The paths of a turn that were last marked as out, whole."""
        return self._marked.get((turn, subject), set())

    @cached_property
    def _last_in_chain(self) -> dict[tuple[int, str, str, str], Mark]:
        return {
            (self.chain_to(operation)[0].number, mark.turn, mark.path, mark.subject): mark
            for operation in self.operations
            for mark in operation.marks
        }

    @cached_property
    def _marked(self) -> dict[tuple[str, Subject], set[str]]:
        marked: dict[tuple[str, Subject], set[str]] = {}
        for mark in (mark for operation in self.operations for mark in operation.marks):
            if mark.subject == "change":
                marked.get((mark.turn, "kept"), set()).discard(mark.path)
            paths = marked.setdefault((mark.turn, mark.subject), set())
            (paths.add if mark.undone and not mark.part else paths.discard)(mark.path)
        return marked

    def left_over(self, operation: Operation) -> set[str]:
        """The paths that the reversal of an operation passed over, and that still stand."""
        if self.is_in_force(operation):
            return set()
        standing = (m for m in operation.marks if self._latest[m.turn, m.path, m.subject] == m)
        return {mark.path for mark in standing} - self._reversed_paths.get(operation.number, set())

    @cached_property
    def _by_number(self) -> dict[int | None, Operation]:
        return {operation.number: operation for operation in self.operations}

    @cached_property
    def _latest(self) -> dict[tuple[str, str, str], Mark]:
        return {(m.turn, m.path, m.subject): m for op in self.operations for m in op.marks}

    @cached_property
    def _reversed_paths(self) -> dict[int | None, set[str]]:
        paths: dict[int | None, set[str]] = {}
        for operation in self.in_force:
            paths.setdefault(operation.reverses, set()).update(m.path for m in operation.marks)
        return paths

    def pending(self) -> Operation | None:
        try:
            return read_operation(self._pending)
        except FileNotFoundError:
            return None

    def begin(self, operation: Operation) -> None:
        # json, since msgspec cannot write a file name that is not UTF-8
        write_private(self._pending, json.dumps(msgspec.to_builtins(operation)).encode())

    def commit(self, operation: Operation) -> None:
        self._pending.replace(self.folder / f"{operation.number:08d}.json")

    def abandon(self) -> None:
        self._pending.unlink(missing_ok=True)
        sync(self.folder)


def read_operation(path: Path) -> Operation:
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
    """Format 1 told a mark's subject by an ending on its turn's key, or by an empty path.

    A kept change was marked as out and as kept. Dropping the second alone really took it out.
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
