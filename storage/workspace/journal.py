"""The append-only log of operations on a workspace. Reversing one is itself an operation."""

import json
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from turnback.storage.errors import Failure, require_version
from turnback.storage.files import sync, write_private
from turnback.storage.snapshots.state import State
from turnback.storage.workspace.directory import Workspace

FORMAT = 1
OperationKind = Literal["undo", "rewind", "adopt", "redo"]
# A turn's key with one of these endings marks its changes of unknown author, or those that undo
# is done with although they are still there, because a conflict was settled by keeping the file.
UNATTRIBUTED, KEPT = "?", "!"


class Step(Struct, frozen=True):
    path: str
    before: State | None
    after: State | None


class Mark(Struct, frozen=True):
    """One turn's change to one path was taken out, or put back."""

    turn: str
    path: str
    undone: bool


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
    version: int = FORMAT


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
        """Operations that a later one, itself still in force, has reversed."""
        numbers: set[int] = set()
        for operation in reversed(self.operations):
            if operation.reverses is not None and operation.number not in numbers:
                numbers.add(operation.reverses)
        return numbers

    @property
    def in_force(self) -> list[Operation]:
        return [op for op in self.operations if op.number not in self.reversed_numbers]

    @cached_property
    def undone(self) -> dict[str, set[str]]:
        """For each turn's key, the paths whose changes are taken out now."""
        return self.undone_at(float("inf"))

    def undone_at(self, time: float) -> dict[str, set[str]]:
        paths: dict[str, set[str]] = {}
        for mark in (mark for op in self.operations if op.time < time for mark in op.marks):
            of_turn = paths.setdefault(mark.turn, set())
            (of_turn.add if mark.undone else of_turn.discard)(mark.path)
        return paths

    def kept(self, turn: str) -> set[str]:
        return self.undone.get(turn + KEPT, set()) & self.undone.get(turn, set())

    def left_over(self, operation: Operation) -> set[str]:
        """The paths that the reversal of an operation passed over, and that still stand."""
        if operation.number not in self.reversed_numbers:
            return set()
        done = self._reversed_paths.get(operation.number, set())
        standing = (m for m in operation.marks if (m.path in self.undone[m.turn]) == m.undone)
        return {mark.path for mark in standing} - done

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
        return msgspec.convert(fields, Operation)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise Failure(f"The journal entry {path} is damaged. Move it aside to go on.") from error
