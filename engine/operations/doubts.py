"""Reasons to show a plan first instead of acting on one key."""

from collections.abc import Sequence

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.calls import recorded_path, writing_calls
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.claude.idle import open_sessions
from turnback.storage.files import is_within
from turnback.storage.git.repository import (
    HeadMove,
    head_moves,
    main_checkout,
    operation_under_way,
    read_head,
)
from turnback.storage.notices import Kind, Notice
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.workspace.directory import Workspace, is_worktree, workspace_root


def present_doubts(catalog: Catalog, workspace: Workspace) -> list[Notice]:
    doubts = []
    for session, process in open_sessions(catalog.folders).items():
        branch = catalog.branches.get(session)  # a new session has no file at first
        cwd = process.cwd or (branch.cwd if branch else "")
        if process.status != "idle" and cwd and _shares_files(workspace_root(cwd), workspace.root):
            name = f": “{branch.title}”" if branch else ""
            doubts.append(Kind.AGENT_RUNNING.about(title=name))
    if under_way := operation_under_way(workspace.root):
        doubts.append(Kind.GIT_UNDER_WAY.about(operation=under_way))
    return doubts


async def overlap_doubts(files: BranchFiles, turns: Sequence[NumberedTurn]) -> list[Notice]:
    """Other sessions that were writing to the workspace while one of these turns ran."""
    if not turns:
        return []
    catalog, workspace, history = files.catalog, files.workspace, files.history
    ours = {turn.key for turn in history.turns}
    first, last = min(turn.started for turn in turns), max(turn.ended for turn in turns)
    doubts = []
    for other in list(catalog.branches.values()):
        is_recent = other.updated >= first or other.status == "running"
        if other.id == history.branch.id or not (other.cwd and is_recent and other.started <= last):
            continue
        root = workspace_root(other.cwd)
        if not _reaches(root, workspace.root):
            continue
        own = (await load_history(catalog, other)).own
        writing = [t for t in own if t.as_filed.writes and t.as_filed.key not in ours]
        for turn in turns:
            theirs = [t for t in writing if t.started < turn.ended and turn.started < t.ended]
            if theirs and (
                root == workspace.root
                or await reading(_may_be_theirs, files.record(turn), root, theirs)
            ):
                doubts.append(Kind.OTHER_SESSION.about(title=other.title, turn=turn.number))
    return doubts


def _reaches(theirs: str, ours: str) -> bool:
    """Whether workspaces nest. A worktree is there to keep its files from the sessions around."""
    return is_within(theirs, ours) or (is_within(ours, theirs) and not is_worktree(ours))


def _shares_files(theirs: str, ours: str) -> bool:
    return _reaches(theirs, ours) and _reaches(ours, theirs)


def _may_be_theirs(record: TurnRecord, root: str, theirs: list[NumberedTurn]) -> bool:
    """Whether turns in the workspace `root` could have made a change that counts as this one's."""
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


def commits_made(record: TurnRecord) -> list[Notice]:
    """For a turn that changed no file, and so has nothing else to answer for."""
    findings = git_findings(record) if record.turn.as_run.writes else []
    return [notice for notice in findings if notice.kind is Kind.COMMIT_STAYS]


def git_findings(record: TurnRecord) -> list[Notice]:
    """Doubts about what the turn did with git, and notes on the commits it made."""
    turn, root = record.turn, record.mapper.workspace.root
    if not record.mapper.ran_here(turn):
        return []
    observations, number = (
        record.observations if isinstance(record, SnapshotRecord) else [],
        turn.number,
    )
    if observations and main_checkout(observations[0].workspace) == main_checkout(root):
        root = observations[0].workspace  # perhaps a worktree that the session had entered
    now, heads = read_head(root), [seen.head for seen in observations if seen.head]
    if len(heads) > 1:
        moves = head_moves(root, heads[0].reflog_size, heads[-1].reflog_size)
        if not moves and heads[0][:2] != heads[-1][:2]:
            moves = [HeadMove(0, heads[-1].commit, "no reflog says how")]
    else:
        moves = _moves_by_clock(root, turn)
    doubts = [
        Kind.HEAD_MOVED.about(turn=number, how=move.message)
        for move in moves
        if not move.message.startswith("commit")
    ][:1]
    then = heads[-1].branch if heads else turn.as_run.git_branch
    if then and now.branch and then != now.branch and (heads or then != "HEAD"):
        doubts.append(Kind.OTHER_GIT_BRANCH.about(turn=number, then=then, now=now.branch))
    commits = [move.commit[:7] for move in moves if move.message.startswith("commit")]
    return doubts + [Kind.COMMIT_STAYS.about(commit=commit, turn=number) for commit in commits]


def _moves_by_clock(root: str, turn: NumberedTurn) -> list[HeadMove]:
    """The reflog counts whole seconds, so trust it only for a turn that ran git at all."""
    recorded = turn.as_run
    moves = [m for m in head_moves(root) if int(recorded.started) <= m.time <= recorded.ended]
    calls = (entry for entry in turn.entries() if isinstance(entry, ToolCall)) if moves else ()
    return moves if any("git" in call.arguments.command for call in calls) else []
