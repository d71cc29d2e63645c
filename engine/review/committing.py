"""The plan for a series of commits, and carrying it out."""

import asyncio
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from turnback.engine.files.versions.writer import Writer
from turnback.engine.operations.flow import MakePlan
from turnback.engine.review.keys_in_lines import keys_added
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked, picked_together
from turnback.engine.review.series import Draft
from turnback.storage.claude.processes import calling_session
from turnback.storage.errors import Refusal
from turnback.storage.git.entries import staged_over
from turnback.storage.git.habits import Voice, habits_in
from turnback.storage.git.repository import git_folder, operation_under_way, read_head
from turnback.storage.git.running import git_says
from turnback.storage.git.state import Standing
from turnback.storage.notices import Kind, Notice
from turnback.storage.snapshots.state import Change, State
from turnback.storage.strings import count, one_line
from turnback.storage.threads import reading, stoppable
from turnback.storage.workspace.apply import apply
from turnback.storage.workspace.committing import require_no_conflicts
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, MadeCommit
from turnback.storage.workspace.plan import NO_CHOICE, Choice, Commits, NewCommit, Plan


class ChangedFile(NamedTuple):
    """One file of a commit that is yet to be made, as its preview shows it."""

    change: Change  # for a moved file, from what its old path held
    moved_from: str = ""


def require_committable(review: Review) -> None:
    """Refuses a commit that git would refuse, before anyone has written a message for it."""
    root = review.workspace.root
    require_ready(root)
    require_no_conflicts(staged_over(root, read_head(root).commit))
    roles = ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    if not all(git_says(["var", role], root, as_user=True) for role in roles):
        raise Refusal(
            "git does not know who you are. Set user.name and user.email with `git config`."
        )


async def plan_commits(review: Review, drafts: Sequence[Draft], _: Choice = NO_CHOICE) -> Plan:
    """Plans a commit for each draft.

    The commits go on HEAD as it is now, so one that was made since the review was read stays. The
    unused last parameter lets the flow call it like any other planner.
    """
    return await reading(_plan, review, drafts)


def only_on(commit: str, make_plan: MakePlan) -> MakePlan:
    """Wraps `make_plan` so that it refuses unless HEAD is still `commit`.

    A check of the planned commits holds only for the HEAD that it ran on.
    """

    async def make(choice: Choice) -> Plan:
        plan = await make_plan(choice)
        assert plan.standing
        if plan.standing.commit != commit:
            raise Refusal("HEAD has moved meanwhile, so nothing was committed.")
        return plan

    return make


def changed_files(review: Review, drafts: Sequence[Draft]) -> list[list[ChangedFile]]:
    """Lists, for each draft, the files that it would change in the commit before it.

    Call it in a thread.
    """
    states, series = files_with(review, {}), []
    for commit in new_commits(review, drafts):
        series.append(_changed_by(commit, states))
        states |= commit.files
    return series


def _changed_by(commit: NewCommit, before: Mapping[str, State | None]) -> list[ChangedFile]:
    """Lists the files that a commit changes in `before`, by path, with a move as one file."""
    changes = {p: Change(p, before.get(p), state) for p, state in sorted(commit.files.items())}
    moves = {new: old for new, old in commit.sources.items() if _is_moved(changes, old, new)}
    files = []
    for path, change in changes.items():
        if change.before == change.after or path in moves.values():
            continue
        if path in moves:
            files.append(ChangedFile(change._replace(before=before[moves[path]]), moves[path]))
        else:
            files.append(ChangedFile(change))
    return files


def _is_moved(changes: Mapping[str, Change], old: str, new: str) -> bool:
    """Whether a file's move from `old` to `new` is among these changes of one commit."""
    return old in changes and bool(changes[old].before and changes[new].after)


async def carry_out_commits(workspace: Workspace, plan: Plan, voice: Voice) -> list[MadeCommit]:
    """Applies a plan that makes or rewrites commits, and returns the commits that it made.

    If this is cancelled, or the terminal closes, git is left as it was.
    """
    with _cancelled_by_signals():
        return list((await stoppable(partial(apply, workspace, plan, voice))).commits)


def files_with(review: Review, picked: Mapping[str, Picked]) -> dict[str, State | None]:
    """Returns each reviewed file as it was before its changes, with only the picked ones made.

    So with nothing picked, it gives the files of the commit that the review compares with. A path
    without a file has None.
    """
    states: dict[str, State | None] = {}
    for path, file in review.files.items():
        if file.change.is_recorded:
            states |= file.paths_with(picked.get(path, Picked()), is_moved=path in picked)
    return states


def require_ready(root: str) -> None:
    """Refuses outside a repository, and while a git merge, rebase or the like is under way."""
    if not git_folder(root):
        raise Refusal(f"{root} is not a git repository, so there is nothing to commit to.")
    if under_way := operation_under_way(root):
        raise Refusal(f"A git {under_way} is under way. Finish or abort it first.")


def _plan(review: Review, drafts: Sequence[Draft]) -> Plan:
    """Builds the plan that commits the drafts on today's HEAD, with a notice for each key found.

    It refuses if git has switched to another branch since the review was read.
    """
    root = review.workspace.root
    require_ready(root)
    head = read_head(root)
    if head.branch != review.git_branch:
        raise Refusal(
            f"git has switched to {head.branch} since the review was read. Review the changes "
            "again."
        )
    series = tuple(new_commits(review, drafts))
    on_disk = {path: file.change.after for path, file in review.files.items()}
    working = {path: on_disk.get(path) for commit in series for path in commit.files}
    in_base = files_with(review, {})
    writers = (w for path in working if path in on_disk for w in review.writers_of_file(path))
    return Plan(
        root=root,
        kind="commit",
        title=_title_of(drafts),
        branches=sessions_with_caller(review, writers),
        notices=tuple(_notices_of_keys(review, series)),
        follows=Journal(review.workspace).length,
        standing=Standing(head.branch, head.commit),
        commits=Commits(head, series, review.base, working, review.store, habits_in(root), in_base),
    )


def _title_of(drafts: Sequence[Draft]) -> str:
    """Words the journal's title for committing: a single commit's subject, or else their number."""
    if len(drafts) > 1:
        return f"make {count(len(drafts), 'commit')}"
    return f"commit “{one_line(drafts[0].subject, 50)}”"


def new_commits(review: Review, drafts: Sequence[Draft]) -> Iterator[NewCommit]:
    """Builds the files of each draft's commit, on top of the drafts before it.

    A move goes into the commit that picks it, or else into the first that has any of the file.
    """
    totals = list(_running_totals(drafts))
    for draft, total in zip(drafts, totals, strict=True):
        files: dict[str, State | None] = {}
        for path in draft.picked:
            file = review.files[path]
            moves_later = file.move_id in totals[-1][path].wholes - total[path].wholes
            files |= file.paths_with(total[path], is_moved=not moves_later)
        yield NewCommit(draft.message, files, review.found.sources)


def _running_totals(drafts: Sequence[Draft]) -> Iterator[dict[str, Picked]]:
    """Yields, for each draft, all that is picked by it and the drafts before it, by path."""
    total: dict[str, Picked] = {}
    for draft in drafts:
        total = picked_together([*total.items(), *draft.picked.items()])
        yield total


def sessions_with_caller(review: Review, writers: Iterable[Writer]) -> tuple[str, ...]:
    """Returns the sessions to journal a change of git under, so that each can take it back.

    They are the sessions among `writers`, or else the project's latest. If an agent's shell runs
    turnback, its session is added.
    """
    sessions = [*review.sessions_for(writers), calling_session()]
    return tuple(dict.fromkeys(filter(None, sessions)))


def _notices_of_keys(review: Review, series: Sequence[NewCommit]) -> Iterator[Notice]:
    """Yields a warning for each line with an API key or private key that these commits would add.

    A series only ever adds to what is picked, so its last version of a file has all such lines.
    """
    final = {path: state for commit in series for path, state in commit.files.items()}
    for path, state in final.items():
        if file := review.files.get(path):
            for key in keys_added(review.store, Change(path, file.change.before, state)):
                yield Kind.KEY_IN_LINE.about(path, line=key.line, what=key.what, shown=key.shown)


@contextmanager
def _cancelled_by_signals() -> Iterator[None]:
    """Makes SIGHUP and SIGTERM cancel the running task first, and end turnback only afterwards.

    A commit that is under way can then be rolled back, as when the terminal closes.
    """
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    received: list[int] = []

    def cancel(number: int, _: object) -> None:
        """Handles a fatal signal: notes it to raise again later, and cancels the task."""
        received.append(number)
        loop.call_soon_threadsafe(task.cancel)

    is_main = threading.current_thread() is threading.main_thread()  # no other can hear them
    fatal = [n for n in (signal.SIGHUP, signal.SIGTERM) if signal.getsignal(n) == signal.SIG_DFL]
    earlier = {number: signal.signal(number, cancel) for number in fatal if is_main}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
