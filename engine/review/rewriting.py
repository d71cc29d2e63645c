"""Plans that rewrite this git branch's commits: folding into them, rewording and dropping.

Each is carried out by `carry_out_commits`, and is refused here if it could not be.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnback.engine.operations.doubts import present_doubts
from turnback.engine.review.committing import plan_commits, require_ready, sessions_with_caller
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.series import Draft
from turnback.engine.review.stored_form import as_steps, in_the_files
from turnback.storage.errors import BadRequest, Refusal
from turnback.storage.git.commit_range import (
    WholeCommit,
    commit_label,
    commits_from,
    require_rewritable,
)
from turnback.storage.git.commits import commit_named, is_pushed, read_commit
from turnback.storage.git.habits import habits_in
from turnback.storage.git.repository import Head, read_head
from turnback.storage.git.state import Standing
from turnback.storage.strings import count, one_line, some
from turnback.storage.threads import reading
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import NO_CHOICE, Plan, Rewrite
from turnback.storage.workspace.planner import Planner
from turnback.storage.workspace.replaying import Replay, Step


class Fold(NamedTuple):
    """Uncommitted lines, and the commit that they belong to."""

    target: str
    picked: Mapping[str, Picked]


class Rewriting(NamedTuple):
    """A plan that rewrites commits, and a forecast of the result for previews and checks."""

    plan: Plan
    base: str  # the commit below those that change, or ""
    steps: list[Step]  # the commits on top of `base` afterwards, oldest first


async def plan_fold(review: Review, folds: Sequence[Fold]) -> Rewriting:
    """Plans to fold uncommitted lines into earlier commits.

    Each fold becomes a `fixup!` commit, which is then squashed unless its target is pushed.
    """
    root = review.workspace.root
    pushed = await reading(lambda: {f.target for f in folds if is_pushed(root, f.target)})
    ordered = sorted(folds, key=lambda fold: fold.target in pushed)
    commits = await reading(lambda: [read_commit(root, fold.target) for fold in ordered])
    drafts = [Draft(f.picked, f"fixup! {c.subject}") for f, c in zip(ordered, commits, strict=True)]
    plan = await plan_commits(review, drafts)
    if len(commits) > 1:
        title = f"fold changes into {count(len(commits), 'commit')}"
    else:
        title = f"fold changes into {_short_label(commits[0].name, commits[0].subject)}"
    targets = [fold.target for fold in ordered if fold.target not in pushed]
    return await reading(_with_fixups_squashed, replace(plan, title=title), targets)


def _with_fixups_squashed(plan: Plan, targets: Sequence[str]) -> Rewriting:
    """Extends a plan of `fixup!` commits so that each is squashed into its target commit.

    The first fixup goes into the first of `targets`, and so on. Those left over are for pushed
    commits, and stay on top. The rewriting is replayed here in advance, so that a conflict is
    refused before anything is committed.
    """
    assert plan.commits
    root, head = plan.root, plan.commits.head
    fixups = as_steps(root, plan.commits)
    if not targets:
        return Rewriting(plan, head.commit, fixups)
    runs = (commits_from(root, target, head.commit) for target in dict.fromkeys(targets))
    commits = max(runs, key=len)
    require_rewritable(root, commits[0], head.ref)
    paths = (path for fixup in fixups for path in fixup.changes)
    replay = Replay(root, [*map(Step.of, commits), *fixups], paths)
    for fixup, target in zip(fixups, targets, strict=False):
        replay.fold(fixup, replay.step(target))
    rewrite = Rewrite(head, commits[0].name, plan.commits.habits, targets=tuple(targets))
    plan = replace(plan, kind="rewrite", rewrite=rewrite)
    return Rewriting(plan, "".join(commits[0].parents), replay.remaining())


def plan_reword(review: Review, revision: str, message: str) -> Rewriting:
    """Plans to give a commit another message. No file changes. Call it in a thread."""
    if not message.strip():
        raise BadRequest("A commit needs a message. Give it with -m.")
    head, commits = _commits_to_rewrite(review.workspace.root, revision)
    steps = list(map(Step.of, commits))
    steps[0].message = message
    rewrite = Rewrite(head, commits[0].name, habits_in(review.workspace.root), message=message)
    title = f"reword {_short_label(commits[0].name, commits[0].subject)}"
    plan = _planner_of(review).finish("rewrite", title, sessions_with_caller(review, ()))
    return Rewriting(_with_rewrite(plan, rewrite), "".join(commits[0].parents), steps)


def plan_drop(review: Review, revision: str) -> Rewriting:
    """Plans to drop a commit, and to take its lines out of the files. Call it in a thread.

    Uncommitted work stays. It refuses if that work lies on the commit's lines.
    """
    workspace = review.workspace
    head, commits = _commits_to_rewrite(workspace.root, revision)
    dropped = commits[0]
    replay = Replay(workspace.root, list(map(Step.of, commits)), dropped.changes)
    planner = _planner_of(review)
    for change in in_the_files(workspace, replay.drop(replay.steps[0])):
        planner.add(change)
    planner.notices += present_doubts(review.catalog, workspace)
    title = f"drop {_short_label(dropped.name, dropped.subject)}"
    plan = planner.finish("rewrite", title, sessions_with_caller(review, ()))
    if plan.conflicts:
        raise Refusal(
            f"Uncommitted work in {some(plan.conflicts)} changes lines of {dropped.label}. Commit "
            "or reject that work first."
        )
    if plan.uncovered:
        raise Refusal(
            " ".join(
                [
                    "The commit was not dropped, since some of its changes cannot be undone in "
                    "your files.",
                    *plan.uncovered,
                ]
            )
        )
    rewrite = Rewrite(head, dropped.name, habits_in(workspace.root), drop=dropped.name)
    return Rewriting(_with_rewrite(plan, rewrite), "".join(dropped.parents), replay.remaining())


def _short_label(commit: str, subject: str) -> str:
    """Names a commit in an operation's title, by its short name and the start of its subject."""
    return commit_label(commit, one_line(subject, 40))


def _commits_to_rewrite(root: str, revision: str) -> tuple[Head, list[WholeCommit]]:
    """Returns HEAD, and the commits from `revision` up to it. Refuses if they must not change."""
    require_ready(root)
    head, name = read_head(root), commit_named(root, revision)
    if not (name and head.commit):
        raise BadRequest(f"There is no commit {revision} in this repository.")
    commits = commits_from(root, name, head.commit)
    require_rewritable(root, commits[0], head.ref)
    return head, commits


def _planner_of(review: Review) -> Planner:
    """Starts an empty plan for the review's workspace, with no conflict decided in advance."""
    return Planner(review.workspace, NO_CHOICE, Journal(review.workspace))


def _with_rewrite(plan: Plan, rewrite: Rewrite) -> Plan:
    """Adds a rewrite of commits to a plan, which then holds only while HEAD stays where it is."""
    standing = Standing(rewrite.head.branch, rewrite.head.commit)
    return replace(plan, rewrite=rewrite, standing=standing)
