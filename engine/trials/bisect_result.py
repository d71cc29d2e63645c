"""How far a bisect has got, and what it found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.authors import Author
from turnback.engine.trials.bisect_moments import Point
from turnback.engine.trials.check import Checked
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change

Verdict = Literal["pass", "fail", "skip", "abort"]
Ending = Literal[
    "found", "range", "start_fails", "end_passes", "untestable", "unrecorded", "aborted"
]
_SKIP, _FIRST_ABORT = 125, 128


class Trial(NamedTuple):
    name: str  # of the files that were checked
    turns: Sequence[int]  # those that ended with these files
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
    files: BranchFiles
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
    today: Trial | None = None  # without the step; or as they are, if the end passes
    today_unchecked: str = ""  # why not
    conflicts: Sequence[str] = ()  # paths in which later edits met the step's lines

    @property
    def culprit(self) -> Point | None:
        return self.first_fail if self.ending == "found" else None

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
    def by(self) -> Author:
        return self.culprit.author if self.culprit else "unknown"
