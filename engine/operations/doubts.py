"""Reasons to show a plan first instead of acting on one key."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.records.calls import recorded_path, writing_calls
from turnback.engine.files.records.from_snapshots import SnapshotRecord
from turnback.engine.files.records.record import TurnRecord
from turnback.engine.operations.git_rows import GitRows, other_branch_doubts
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import NumberedTurn, load_history
from turnback.storage.claude.idle import open_sessions
from turnback.storage.claude.processes import calling_session
from turnback.storage.files import is_within
from turnback.storage.git.repository import operation_under_way
from turnback.storage.git.state import commit_at_head, is_ancestor
from turnback.storage.notices import Kind, Notice
from turnback.storage.strings import one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.tool_names import EDITING
from turnback.storage.workspace.directory import Workspace, is_worktree, workspace_root
from turnback.storage.workspace.plan import Plan

_IDLE_RESET = "reset: moving to HEAD"


def present_doubts(catalog: Catalog, workspace: Workspace) -> list[Notice]:
    """What is going on in the workspace now. A session that asks for this itself is waiting."""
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


def unsure_doubts(records: Sequence[TurnRecord], plan: Plan) -> Plan:
    """Adds a doubt for the files that the plan would change and someone else may have written.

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
    return replace(plan.telling(*doubts), unsure=unsure)


def _unsure_of(record: SnapshotRecord, at_stake: set[str]) -> Iterator[Notice]:
    for stretch in (s for s in record.stretches if s.is_own and s.author == "unsure"):
        written = {c.path for c in stretch.changes if c.after and c.is_of_a_file}
        if paths := sorted(written & at_stake):
            slowest = max(stretch.calls, key=lambda call: record.spans[call].seconds)
            window, command = record.spans[slowest], one_line(record.command_of(slowest), 60)
            how = f"ran for {max(window.seconds, 0.1):.1f} s"
            yield Kind.UNSURE.about(
                *paths,
                call=f"`{command}`" if command else "a tool",
                ran="ran, until it was stopped" if window.closed.is_late else how,
            )


def shell_edit_doubts(records: Iterable[TurnRecord], plan: Plan) -> list[Notice]:
    told = {path for record in records for path in record.by_commands}
    paths = sorted(told.intersection([*plan.changed, *plan.undecided]))
    return [Kind.SHELL_EDIT_UNSURE.about(*paths)] if paths else []


def git_findings(record: TurnRecord, git: GitRows) -> list[Notice]:
    """Call it before the turn's own rows are added."""
    number, found = record.turn.number, record.git
    doubts = other_branch_doubts(git.root, git.result, found.standing, f"Turn {number} ran")
    if record.coverage == "workspace":  # which has what a move brought among the turn's changes
        moves = (move for move in found.moves if not move.is_commit and move.message != _IDLE_RESET)
        doubts += [Kind.HEAD_MOVED.about(turn=number, how=move.message) for move in moves][:1]
    return doubts


def commits_staying(record: TurnRecord, git: GitRows) -> list[Notice]:
    made = record.git.made if record.turn.as_run.writes else ()
    head = commit_at_head(git.result) if made else ""
    staying = [commit[:7] for commit in made if is_ancestor(git.root, commit, head)]
    return [Kind.COMMIT_STAYS.about(commit=c, turn=record.turn.number) for c in staying]
