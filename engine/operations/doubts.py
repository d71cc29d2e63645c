"""Reasons to show a plan first instead of acting on one key."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.calls import recorded_path, writing_calls
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.operations.git_rows import GitRows
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.claude.idle import open_sessions
from turnback.storage.claude.processes import calling_session
from turnback.storage.files import is_within
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.state import (
    BRANCH,
    STAGED,
    GitState,
    Standing,
    commit_at_head,
    is_ancestor,
    standing_of,
)
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.workspace.directory import Workspace, is_worktree, workspace_root
from turnback.storage.workspace.plan import Plan

_IDLE_RESET = "reset: moving to HEAD"  # what `git stash` leaves in the reflog, though HEAD stays


def present_doubts(catalog: Catalog, workspace: Workspace) -> list[Notice]:
    """Doubts about writing to a workspace right now: an agent runs there, or git is mid-merge.

    A session that asks for the operation itself does not count, since it is waiting.
    """
    doubts = []
    for session, process in open_sessions(catalog.folders).items():
        if session == calling_session():
            continue
        branch = catalog.branches.get(session)  # a new session has no file at first
        cwd = process.cwd or (branch.cwd if branch else "")
        if process.is_amid_turn and cwd and _shares_files(workspace_root(cwd), workspace.root):
            name = f": “{branch.title}”" if branch else ""
            doubts.append(Kind.AGENT_RUNNING.about(title=name))
    if under_way := operation_under_way(workspace.root):
        doubts.append(Kind.GIT_UNDER_WAY.about(operation=under_way))
    return doubts


async def overlap_doubts(files: BranchFiles, turns: Sequence[NumberedTurn]) -> list[Notice]:
    """A doubt for each other session that wrote to the workspace while one of these turns ran.

    Its changes may have been recorded as that turn's, and an undo would then take them out.
    """
    if not turns:
        return []
    start, end = min(turn.started for turn in turns), max(turn.ended for turn in turns)
    doubts = []
    for other in list(files.catalog.branches.values()):
        if other.id != files.history.branch.id and _may_have_run(other, start, end):
            doubts += await _overlaps_with(other, files, turns)
    return doubts


def _may_have_run(branch: Branch, start: float, end: float) -> bool:
    """Whether a session may have been at work between two times, without reading its turns."""
    is_recent = branch.updated >= start or branch.status == "running"
    return bool(branch.cwd) and is_recent and branch.started <= end


async def _overlaps_with(
    other: Branch, files: BranchFiles, turns: Sequence[NumberedTurn]
) -> list[Notice]:
    """A doubt for each of these turns whose files the session `other` may have written too."""
    root = workspace_root(other.cwd)
    if not _reaches(root, files.workspace.root):
        return []
    writing = await _writing_turns(other, files)
    doubts = []
    for turn in turns:
        theirs = [t for t in writing if t.started < turn.ended and turn.started < t.ended]
        if theirs and (
            root == files.workspace.root
            or await reading(_may_be_theirs, files.record(turn), root, theirs)
        ):
            doubts.append(Kind.OTHER_SESSION.about(title=other.title, turn=turn.number))
    return doubts


async def _writing_turns(other: Branch, files: BranchFiles) -> list[NumberedTurn]:
    """The turns of the session `other` that called a tool which can write files.

    They may have changed files while this session's turns ran. A turn that both share, through a
    fork, is left out.
    """
    ours = {turn.key for turn in files.history.turns}
    own = (await load_history(files.catalog, other)).own
    return [turn for turn in own if turn.as_filed.writes and turn.as_filed.key not in ours]


def _reaches(theirs: str, ours: str) -> bool:
    """Whether a session in the workspace `theirs` can change files of `ours`.

    It can if one holds the other, unless `ours` is a worktree inside `theirs`. A worktree is there
    to keep its files from the sessions around it.
    """
    return is_within(theirs, ours) or (is_within(ours, theirs) and not is_worktree(ours))


def _shares_files(theirs: str, ours: str) -> bool:
    """Whether an agent at work in the workspace `theirs` may be writing files of `ours`.

    It may if the two are the same, or if one lies inside the other and is no worktree.
    """
    return _reaches(theirs, ours) and _reaches(ours, theirs)


def _may_be_theirs(record: TurnRecord, root: str, theirs: list[NumberedTurn]) -> bool:
    """Whether another session's turns could have made a change that `record` counts as its own.

    They ran in the nested or enclosing workspace `root`. An edit must name a changed file, while a
    command may have changed anything under `root`.
    """
    workspace = record.mapper.workspace
    changed = set(map(workspace.absolute, record.changes))
    for other in theirs:
        for call in writing_calls(other.original, open_subagents=True):
            if call.name in EDITING:
                path = recorded_path(call.outcome.file_path or call.arguments.file, other)
                if workspace.absolute(workspace.locate(path)) in changed:
                    return True
            elif any(is_within(path, root) for path in changed):
                return True
    return False


def unsure_doubts(records: Sequence[TurnRecord], plan: Plan) -> Plan:
    """Add a doubt to a plan for the files that it would change and someone else may have written.

    To bring back a deleted file harms nobody, so that raises none.
    """
    at_stake = {offer.step.path for offer in plan.offers if offer.step.before}
    doubts = [
        doubt
        for record in records
        if isinstance(record, SnapshotRecord)
        for doubt in _unsure_of(record, at_stake & record.unsure)
    ]
    unsure = frozenset(path for doubt in doubts for path in doubt.paths)
    return replace(plan.with_notices(*doubts), unsure=unsure)


def _unsure_of(record: SnapshotRecord, at_stake: set[str]) -> Iterator[Notice]:
    """Yield a doubt for each slow call of a turn during which one of the files `at_stake` changed.

    Those are files that the plan would change. The person may have saved them while the call ran,
    and would then lose that edit.
    """
    for stretch in record.stretches:
        if stretch.is_own and stretch.author == "unsure":
            written = {c.path for c in stretch.changes if c.after and c.is_of_a_file}
            if paths := sorted(written & at_stake):
                yield _changed_during(record, stretch.calls, paths)


def _changed_during(record: SnapshotRecord, calls: Iterable[str], paths: list[str]) -> Notice:
    """The doubt that files changed while a call ran. It names the slowest call, and its time."""
    slowest = max(calls, key=lambda call: record.spans[call].seconds)
    span, command = record.spans[slowest], one_line(record.command_of(slowest), 60)
    ran_for = f"ran for {max(span.seconds, 0.1):.1f} s"
    return Kind.UNSURE.about(
        *paths,
        call=f"`{command}`" if command else "a tool",
        ran="ran, until it was stopped" if span.closed.is_late else ran_for,
    )


def shell_edit_doubts(records: Iterable[TurnRecord], plan: Plan) -> list[Notice]:
    """A doubt for the plan's files of which only the transcript says that a command changed them.

    With no snapshot, such a change includes whatever the person saved while the command ran.
    """
    by_commands = {path for record in records for path in record.by_commands}
    paths = sorted(by_commands.intersection([*plan.changed, *plan.undecided]))
    return [Kind.SHELL_EDIT_UNSURE.about(*paths)] if paths else []


def git_findings(record: TurnRecord, git: GitRows) -> list[Notice]:
    """Doubts about undoing a turn that ran on another git branch, or whose git was not recorded.

    The second arises if the reflog shows that HEAD moved during the turn, as by a pull. The files
    that the move brought then count as the turn's own. Call this before `git.take_back` for the
    turn, which may switch the git branch.
    """
    number, did = record.turn.number, record.git
    doubts = other_branch_doubts(git.root, git.result, did.standing, f"Turn {number} ran")
    if record.coverage == "workspace":  # which has what a move brought among the turn's changes
        moves = [move for move in did.moves if not move.is_commit and move.message != _IDLE_RESET]
        if moves:
            doubts.append(Kind.HEAD_MOVED.about(turn=number, how=moves[0].message))
    return doubts


def other_branch_doubts(
    root: str, state: GitState, then: Standing | None, what: str
) -> list[Notice]:
    """A doubt if the workspace is on another git branch than the one that some work was done on.

    A branch that was made since, from where the work was, only gives that work a new name, and
    raises none. `what` begins the sentence, as in "Turn 2 ran".
    """
    now = standing_of(state)
    if not (then and now) or then.branch == now.branch:
        return []
    commit = then.commit or state.get(BRANCH + then.branch, "")
    is_new = now.branch not in then.others
    if is_new and commit and is_ancestor(root, commit, commit_at_head(state)):
        return []
    return [Kind.OTHER_GIT_BRANCH.about(what=what, then=then.branch, now=now.branch)]


def still_staged(state: GitState, start: GitState, paths: Collection[str]) -> list[Notice]:
    """A notice for the undone files that were staged after the turns began, and stay staged.

    `start` is git's state before the undone turns, and `state` is git's after the plan. What comes
    out of those files would still go into the next commit.
    """
    staged = [p for p in paths if state.get(STAGED + p) not in (None, start.get(STAGED + p))]
    return [Kind.STILL_STAGED.about(*staged)] if staged else []


def commits_staying(record: TurnRecord, git: GitRows) -> list[Notice]:
    """A notice for each commit that a turn made, and that HEAD still has after the plan."""
    made = record.git.made if record.turn.as_run.writes else ()
    head = commit_at_head(git.result) if made else ""
    staying = [commit[:7] for commit in made if is_ancestor(git.root, commit, head)]
    return [Kind.COMMIT_STAYS.about(commit=c, turn=record.turn.number) for c in staying]
