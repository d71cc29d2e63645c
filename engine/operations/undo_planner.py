"""One plan that undoes several turns, or parts of them, with what they did to git."""

import os
from collections.abc import Iterator, Mapping, Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.ledger.file_ledger import Rests
from turnback.engine.operations.doubts import (
    commits_staying,
    git_findings,
    overlap_doubts,
    present_doubts,
    shell_edit_doubts,
    still_staged,
    unsure_doubts,
)
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.operations.others_changes import with_others_named
from turnback.engine.operations.taking_out import (
    Going,
    going_of,
    going_with_git,
    is_applied,
    offer_unattributed,
    take_out,
    telling_if_nothing_left,
)
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import some
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import Mark
from turnback.storage.workspace.kinds import TRAITS, OperationKind
from turnback.storage.workspace.plan import Choice, Plan
from turnback.storage.workspace.planner import Planner

Parts = Mapping[str, Sequence[Change]]  # the changes to take out, by turn key, where not all go


async def plan_turns(
    files: BranchFiles,
    turns: Sequence[NumberedTurn],
    choice: Choice,
    kind: OperationKind,
    title: str,
    parts: Parts | None = None,
) -> Plan:
    """Plan to take these turns, given oldest first, out of the files and git. Every undo ends here.

    Of a turn that is in `parts`, only those changes go.
    """
    undoing = _Undoing(files, turns, choice, kind, parts or {})
    applied = await reading(undoing.add_turns)
    undoing.planner.notices += await overlap_doubts(files, applied)
    plan = await reading(undoing.finish, title)
    return await with_others_named(plan, [files.record(turn) for turn in turns])


class _Undoing:
    """The state of one undo while it is planned: first `add_turns`, and then `finish`."""

    def __init__(
        self,
        files: BranchFiles,
        turns: Sequence[NumberedTurn],
        choice: Choice,
        kind: OperationKind,
        parts: Parts,
    ) -> None:
        """Begin an undo of these turns, with an empty planner for the files and no git rows yet."""
        self.files, self.turns, self.choice, self.parts = files, turns, choice, parts
        self.kind: OperationKind = kind
        self.planner = Planner(files.workspace, choice, files.journal)
        self._git = GitRows(files.workspace, choice)
        self._kept_too = TRAITS[kind].retries_kept_files or bool(choice.hunks)
        self._applied: list[NumberedTurn] = []
        self._with_git: set[str] = set()  # the keys of the turns whose git rows go too
        self._earlier: dict[str, Rests] = {}  # of the paths that those rows take back in time

    def add_turns(self) -> list[NumberedTurn]:
        """Give the planner all that takes the turns out, newest first, with their notices.

        Returns the turns that are still applied and ran in this workspace.
        """
        files, planner = self.files, self.planner
        going = [one for turn in reversed(self.turns) for one in self._add_turn(turn)]
        planner.notices = [*self._record_notices(), *planner.notices]
        take_out(planner, files, going, () if self.parts else self.choice.hunks)
        # What git takes back with it can be any turn's, so the ledger must read that off the file.
        planner.marks = [mark for mark in planner.marks if mark.path not in self._earlier]
        for turn in reversed(self.turns):
            offer_unattributed(planner, files, turn, gits_too=turn.key not in self._with_git)
        planner.notices += self._workspace_doubts()
        planner.concerns_git = bool(self._git.rows) and self.choice.git is not None
        return list(filter(files.ran_here, self._applied))

    def _workspace_doubts(self) -> list[Notice]:
        """Doubts about the workspace as it is now: it is busy, or its folder must be made again."""
        workspace = self.files.workspace
        doubts = present_doubts(self.files.catalog, workspace)
        if not os.path.isdir(workspace.root):
            doubts.append(Kind.PROJECT_GONE.about(workspace.root))
        return doubts

    def finish(self, title: str) -> Plan:
        """Make the undo's plan, once `add_turns` has run.

        It adds git's rows, and the doubts that depend on which files the plan writes.
        """
        git, records = self._git, [self.files.record(turn) for turn in self.turns]
        plan = self.planner.finish(self.kind, title, [self.files.branch.id])
        git.spare_stashes(plan, records)
        plan = git.added_to(plan)
        if plan.changed:
            plan = plan.with_notices(*still_staged(git.result, records[0].git.start, plan.changed))
        plan = plan.with_notices(*shell_edit_doubts(records, plan))
        if not self.choice.hunks:
            plan = unsure_doubts(records, plan)
        return telling_if_nothing_left(plan, self.choice)

    def _add_turn(self, turn: NumberedTurn) -> list[Going]:
        """Note one turn's git rows and doubts, and return what must go of its changes to files."""
        files, planner, git, record = self.files, self.planner, self._git, self.files.record(turn)
        changes = self.parts.get(turn.key, record.own)
        going = list(going_of(files, turn, changes, self._earlier, kept_too=self._kept_too))
        if is_in := is_applied(files, turn, kept_too=self._kept_too):
            self._applied.append(turn)
            planner.notices += git_findings(record, git)
        goes_whole = not self.choice.hunks and turn.key not in self.parts
        if goes_whole and git.take_back(record):
            going = self._joined_by_git(turn, going)
        if is_in or not record.changes:
            planner.notices += commits_staying(record, git)
        if git.rows and self.choice.git is False and record.git.after:
            planner.marks.append(Mark(turn.key, "", undone=True, subject="passed"))
        return going

    def _joined_by_git(self, turn: NumberedTurn, going: list[Going]) -> list[Going]:
        """Add to what goes of a turn the files that git changed in it, since its git rows go too.

        A pull's files, for example, go back whole to before the turn. So it also notes how much of
        each earlier turn they held then, in case those turns are undone as well.
        """
        whole = {one.path: one for one in going_with_git(self.files, turn)}
        self._with_git.add(turn.key)
        for path, one in whole.items():
            then = self.files.ledger.until(turn.started, path, one.portion.want)
            self._earlier[path] = then.rests
        return [*(one for one in going if one.path not in whole), *whole.values()]

    def _record_notices(self) -> Iterator[Notice]:
        """Yield the notices of the undone turns' records, each once and naming its turns."""
        numbers: dict[Notice, list[str]] = {}
        for turn in self._applied:
            for notice in self.files.record(turn).notices:
                # What is picked is undone whole, whatever else of its turn cannot be.
                if not (self.choice.hunks and notice.kind.weight == "uncovered"):
                    numbers.setdefault(notice, []).insert(0, str(turn.number))
        for notice, turns in numbers.items():
            heading = f"{'Turns' if len(turns) > 1 else 'Turn'} {some(turns)}"
            yield notice.under(heading) if len(self.turns) > 1 else notice
