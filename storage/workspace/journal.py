"""The append-only log of operations on a workspace. Reversing one is itself an operation."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import sync, write_private
from turnback.storage.snapshots.state import State
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.undone import Mark, Undone

FORMAT = 2
OperationKind = Literal["undo", "rewind", "adopt", "restore", "redo"]


class Step(Struct, frozen=True):
    path: str
    before: State | None
    after: State | None


class Adoption(Struct, frozen=True):
    """What a worktree's paths held when they were adopted: the next adopt's merge base."""

    worktree: str
    bases: dict[str, State | None]


class Operation(Struct, frozen=True):
    number: int
    kind: OperationKind
    title: str
    time: float
    root: str
    branches: tuple[str, ...]
    steps: tuple[Step, ...]
    marks: tuple[Mark, ...]
    reverses: int | None
    token: str  # in the names of its temporary files
    adoption: Adoption | None = None
    replaces: tuple[int, ...] = ()  # earlier adopts that this one took out
    picked: bool = False  # whether the person chose only some of what could be changed
    version: int = FORMAT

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

    @cached_property
    def unreversed_marks(self) -> list[tuple[Operation, list[Mark]]]:
        """Each undo, rewind and adopt, with those of its marks that its reversals have left."""
        latest = {
            (self.chain_to(operation)[0].number, mark.turn, mark.path, mark.subject): mark
            for operation in self.operations
            for mark in operation.marks
        }
        return [
            (op, [m for m in op.marks if latest[op.number, m.turn, m.path, m.subject] == m])
            for op in self.operations
            if op.reverses not in self._by_number
        ]

    @cached_property
    def undone(self) -> Undone:
        return self.undone_at(float("inf"))

    def undone_at(self, time: float) -> Undone:
        return Undone(mark for op in self.operations if op.time < time for mark in op.marks)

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
