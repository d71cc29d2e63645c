"""The four kinds of thing in a timeline. An entry's `key` stays the same when it is read again."""

from typing import Literal

from msgspec import Struct

from turnback.engine.files.branch_files import OwnedTurn
from turnback.storage.git.head_log import Arrival
from turnback.storage.snapshots.state import Change
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.journal import Operation


class TurnEntry(Struct, frozen=True):
    """A turn of any session that ran in the workspace."""

    key: str
    time: float  # when it began
    owned: OwnedTurn
    kind: Literal["turn"] = "turn"


class YourEntry(Struct, frozen=True):
    """All that changed between two other entries, and that no record explains."""

    key: str
    time: float  # by when it had been done
    changes: tuple[Change, ...]
    is_sure: bool  # false if a session with no hooks ran a command meanwhile
    kind: Literal["you"] = "you"


class CommitEntry(Struct, frozen=True):
    """A commit that was made here, or one that HEAD went to by a checkout, a pull or a reset."""

    key: str
    time: float
    arrival: Arrival
    operation: Operation | None = None  # if turnback made the commit
    is_reversed: bool = False
    asked_in: OwnedTurn | None = None  # the turn whose agent had turnback make it
    kind: Literal["commit"] = "commit"


class OperationEntry(Struct, frozen=True):
    """An operation of turnback's, such as an undo, that no commit's entry stands for."""

    key: str
    time: float
    operation: Operation
    heading: str  # what it comes to: the reversal of an undo is a redo
    branch: Branch | None  # the session that it was for, if it was for one
    is_reversed: bool
    kind: Literal["operation"] = "operation"


Entry = TurnEntry | YourEntry | CommitEntry | OperationEntry
