"""The plan that takes a whole project back to a time, across all of its sessions.

Sessions overlap and write over each other, so their turns cannot be undone one by one. Instead
each change that was recorded since is merged out of the files, newest first. One that is out
already merges to nothing, and whatever no record holds stays.

    10:00  Pricing adds a line to cart.py
    10:01  you edit cart.py                  stays
    10:02  Logging rewrites Pricing's line   goes first, which brings that line back
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.ledger.adopts import is_adopted
from turnback.engine.files.project_history import read_project
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.operations.doubts import (
    commits_staying,
    git_findings,
    present_doubts,
    shell_edit_doubts,
    unsure_doubts,
)
from turnback.engine.operations.earlier_adopts import written_by
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.operations.others_changes import with_others_named
from turnback.engine.operations.taking_out import offer_unattributed, telling_if_nothing_left
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.snapshots.state import Change
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Mark
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Plan
from turnback.storage.workspace.planner import Planner


class _Made(NamedTuple):
    """A change that an agent made, and when."""

    time: float
    change: Change


class _WholeTurn(NamedTuple):
    """A turn that goes whole."""

    owned: OwnedTurn
    with_git: bool  # whether what git brought into its files goes too


async def plan_rewind_of_all(
    catalog: Catalog, branch: Branch, before: int, choice: Choice = NO_CHOICE
) -> Plan:
    """Plan to take out a session's turn, and all that any session did in its workspace since."""
    require_directory(branch)
    turn = (await load_history(catalog, branch)).turn(before)
    what = f"turn {before} of “{one_line(branch.title, 30)}”"
    workspace = await reading(workspace_of, catalog, branch)
    return await plan_project_rewind(catalog, workspace, turn.started, what, choice)


async def plan_project_rewind(
    catalog: Catalog, workspace: Workspace, time: float, what: str, choice: Choice = NO_CHOICE
) -> Plan:
    """Plan to take out what agents have put into the files from that time on, by turns and adopts.

    What the person did stays: their edits, their commits, and what they undid or rejected. `what`
    names the moment, for the title.
    """
    project = await read_project(catalog, workspace)
    rewind = await reading(_Rewind, catalog, workspace, choice)

    def build() -> Plan:
        """Collect all that agents did from that time on, and plan its removal."""
        for owned in reversed(project.turns):
            if owned.turn.started >= time:
                rewind.add_turn(owned)
            elif owned.turn.ended >= time or owned.turn.status != "done":
                rewind.add_later_steps(owned, time)
        rewind.add_adopts(time)
        return rewind.finish(f"rewind all to before {what}")

    plan = await reading(build)
    return await with_others_named(plan, rewind.records)


class _Rewind:
    """Collects the changes of a project's turns, given newest first, and plans to take them out."""

    def __init__(self, catalog: Catalog, workspace: Workspace, choice: Choice) -> None:
        """Begin a whole project's rewind, with no turns or adopts collected yet."""
        self._catalog, self._journal = catalog, Journal(workspace)
        self._planner = Planner(workspace, choice, self._journal)
        self._git = GitRows(workspace, choice)
        self._made: list[_Made] = []  # among those of one time, the newest is first
        self._turns: list[_WholeTurn] = []
        self._sessions: list[str] = []
        self.records: list[TurnRecord] = []  # of the turns that go whole, once it has finished
        self._adopts: list[int] = []

    def add_turn(self, owned: OwnedTurn) -> None:
        """Collect all of a turn for the rewind: its changes, git rows, marks and notices."""
        record, planner = _record_of(owned), self._planner
        name = f"{one_line(owned.branch.title, 24)} · {owned.turn.number}"
        still_in = set(_still_in(owned))
        notices = [*record.notices, *(git_findings(record, self._git) if still_in else ())]
        with_git = self._git.take_back(record)
        planner.notices += [n.under(name) for n in (*notices, *commits_staying(record, self._git))]
        planner.marks += [Mark(owned.turn.key, path, undone=True) for path in sorted(still_in)]
        undone = self._journal.marked(owned.turn.key) - still_in
        self._collect(owned, _made_in(record, undone, with_git=with_git))
        self._turns.append(_WholeTurn(owned, with_git))

    def add_later_steps(self, owned: OwnedTurn, time: float) -> None:
        """Collect the changes made from that time on by a turn that was already under way then.

        Its earlier steps stay, and so does all that it did to git.
        """
        later = (s for s in _record_of(owned).stretches if s.is_own and s.since >= time)
        self._collect(owned, [_Made(s.time, c) for s in later for c in s.changes if c.is_recorded])

    def add_adopts(self, time: float) -> None:
        """Collect what was adopted from worktrees from that time on, and is still in the files."""
        later = (op for op in reversed(self._journal.in_force) if op.adoption and op.time >= time)
        for adopt in (op for op in later if is_adopted(self._catalog, self._journal, op)):
            self._made += [_Made(adopt.time, c) for c in written_by(self._planner, adopt)]
            self._sessions += adopt.branches
            self._adopts.append(adopt.number)

    def finish(self, title: str) -> Plan:
        """Make the plan that merges every collected change out of the files, newest first."""
        planner, git = self._planner, self._git
        for made in sorted(self._made, key=attrgetter("time"), reverse=True):
            planner.add(made.change.inverted())
        # What one turn saw others do in these is mostly another turn's work, which goes too.
        going = {made.change.path for made in self._made}
        for owned, with_git in self._turns:
            offer_unattributed(planner, owned.files, owned.turn, gits_too=not with_git, but=going)
        planner.notices += present_doubts(self._catalog, planner.workspace)
        planner.concerns_git = bool(git.rows and planner.choice.git)
        plan = planner.finish("rewind", title, dict.fromkeys(self._sessions))

        self.records = records = [_record_of(turn.owned) for turn in reversed(self._turns)]
        git.spare_stashes(plan, records)
        plan = git.added_to(replace(plan, replaces=tuple(self._adopts)))
        plan = plan.with_notices(*shell_edit_doubts(records, plan))
        return unsure_doubts(records, telling_if_nothing_left(plan, planner.choice))

    def _collect(self, owned: OwnedTurn, made: Sequence[_Made]) -> None:
        """Keep a turn's changes, given oldest first, for `finish` to take out.

        If the turn changed files or git, the rewind is journalled for its session too, so that
        `redo` works there.
        """
        self._made += reversed(made)
        if made or _record_of(owned).git.after:
            self._sessions.append(owned.branch.id)


def _record_of(owned: OwnedTurn) -> TurnRecord:
    """The record of what happened in a turn, read through the branch that owns the turn."""
    return owned.files.record(owned.turn)


def _made_in(record: TurnRecord, undone: set[str], *, with_git: bool) -> list[_Made]:
    """The changes of a turn that a project's rewind takes out, oldest first.

    They are the agent's own, less those to the paths that are `undone` already. `with_git` says
    that what the turn did to git goes back too. They are then all of the agent's changes and all of
    git's, such as a pull's.
    """
    if with_git:
        runs = [run for run in record.authored if run.is_own or run.author == "git"]
    else:
        runs = [run for run in record.authored if run.is_own and run.change.path not in undone]
    return [_Made(run.time, run.change) for run in runs]


def _still_in(owned: OwnedTurn) -> Iterator[str]:
    """Yield the paths in which the workspace still holds some of a turn's change."""
    for path, change in _record_of(owned).changes.items():
        if owned.files.ledger.rest(owned.turn, path) != change.before:
            yield path
