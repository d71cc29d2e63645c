"""How far a bisect has got, and what it found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from turnback.engine.trials.bisect_sightings import Cause, NamedTurn, Point
from turnback.engine.trials.check import Checked, Place
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.workspace.journal import Operation

Verdict = Literal["pass", "fail", "skip", "abort"]
Ending = Literal[
    "found",
    "range",
    "start_fails",
    "never_passes",
    "end_passes",
    "untestable",
    "unrecorded",
    "aborted",
]
BLIND_SPOTS = (Kind.CALL_NOT_CLOSED, Kind.BACKGROUND_COMMAND)  # the agent's, seen as nobody's
_SKIP, _FIRST_ABORT = 125, 128


class Trial(NamedTuple):
    name: str  # of the files that were checked
    turns: Sequence[int]  # those of the bisected session that ended with these files
    checked: Checked

    @property
    def verdict(self) -> Verdict:
        """As in `git bisect run`. A command that never ran to its end has no verdict."""
        status = self.checked.exit_code
        if not self.checked.is_verdict or not 0 <= status < _FIRST_ABORT:
            return "abort"
        return "pass" if status == 0 else "skip" if status == _SKIP else "fail"


@dataclass
class Bisection:
    place: Place
    command: str
    moments: int = 0
    trials: list[Trial] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    checking: tuple[str, Sequence[int]] | None = None  # as in a trial
    checks_left: int = 0  # about, and with the one that is running
    ending: Ending = "untestable"
    evidence: Trial | None = None  # the check that the ending rests on
    last_pass: Point | None = None
    first_fail: Point | None = None
    changes: list[Change] = field(default_factory=list)  # from the one to the other
    today: Trial | None = None  # without the step; or as they are, if the session's end passes
    today_unchecked: str = ""  # why not
    conflicts: Sequence[str] = ()  # paths in which later edits met the step's lines

    @property
    def culprit(self) -> Point | None:
        return self.first_fail if self.ending == "found" else None

    @property
    def turn(self) -> NamedTurn | None:
        """The one whose step broke it, or that first saw it broken."""
        return self.culprit.turn if self.culprit else None

    @property
    def turn_to_blame(self) -> NamedTurn | None:
        """None unless one of its calls made the change."""
        return self.turn if self.by != "unknown" else None

    @property
    def operation(self) -> Operation | None:
        """The one that broke it."""
        return self.culprit.operation if self.culprit and self.by == "operation" else None

    @property
    def has_blind_spots(self) -> bool:
        """Whether an agent may have made a change that no record explains."""
        return any(notice.kind in BLIND_SPOTS for notice in self.notices)

    @property
    def step(self) -> int | None:
        """The one that broke it, if the agent did and no other step ran beside it."""
        calls = self.culprit.calls if self.culprit and self.by != "git" else ()
        return calls[0][0] if len(calls) == 1 else None

    @property
    def is_out(self) -> bool:
        """Whether the step has been taken out already."""
        return any(notice.kind is Kind.NOTHING_LEFT for notice in self.notices)

    @property
    def by(self) -> Cause:
        return self.culprit.cause if self.culprit else "unknown"
