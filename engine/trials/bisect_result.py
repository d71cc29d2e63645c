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
    """One run of a bisect's command, on one set of files."""

    name: str  # of the files that were checked
    turns: Sequence[int]  # those of the bisected session that ended with these files
    checked: Checked

    @property
    def verdict(self) -> Verdict:
        """What the exit status means, as in `git bisect run`. A run that was cut short aborts."""
        status = self.checked.exit_code
        if not self.checked.is_verdict or not 0 <= status < _FIRST_ABORT:
            return "abort"
        return "pass" if status == 0 else "skip" if status == _SKIP else "fail"


@dataclass
class Bisection:
    """A bisect's state, which the search fills in as it goes, and at last its outcome."""

    place: Place
    command: str
    moments: int = 0
    trials: list[Trial] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    checking: tuple[str, Sequence[int]] | None = None  # the running trial's name and turns
    checks_left: int = 0  # an estimate, which counts the one that is running
    ending: Ending = "untestable"
    evidence: Trial | None = None  # the check that the ending rests on
    last_pass: Point | None = None
    first_fail: Point | None = None
    changes: list[Change] = field(default_factory=list)  # from `last_pass` to `first_fail`
    # The check of today's files: without the guilty step, or as they are if the end passes.
    today: Trial | None = None
    today_unchecked: str = ""  # why today's files could not be checked
    conflicts: Sequence[str] = ()  # paths in which later edits met the step's lines

    @property
    def culprit(self) -> Point | None:
        """The point right after the breaking change, if the search narrowed it down to one."""
        return self.first_fail if self.ending == "found" else None

    @property
    def turn(self) -> NamedTurn | None:
        """The turn whose step broke the check, or that first saw it broken."""
        return self.culprit.turn if self.culprit else None

    @property
    def turn_to_blame(self) -> NamedTurn | None:
        """The turn that broke the check. None unless one of its own calls made the change."""
        return self.turn if self.by != "unknown" else None

    @property
    def operation(self) -> Operation | None:
        """The operation of turnback's, such as an undo, that broke the check, if one did."""
        return self.culprit.operation if self.culprit and self.by == "operation" else None

    @property
    def has_blind_spots(self) -> bool:
        """Whether an agent may have made a change that no record explains."""
        return any(notice.kind in BLIND_SPOTS for notice in self.notices)

    @property
    def step(self) -> int | None:
        """The number of the step that broke the check, if it was one step alone, and not git."""
        if self.culprit is None or self.by == "git" or len(self.culprit.calls) != 1:
            return None
        [(number, _)] = self.culprit.calls
        return number

    @property
    def is_out(self) -> bool:
        """Whether the step that broke the check has been undone already."""
        return any(notice.kind is Kind.NOTHING_LEFT for notice in self.notices)

    @property
    def by(self) -> Cause:
        """Who made the change that broke the check."""
        return self.culprit.cause if self.culprit else "unknown"
