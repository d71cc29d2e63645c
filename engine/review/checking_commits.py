"""Running the project's check on every commit: of a git branch, of a rewriting, or of a split.

Each runs in the usual copy and is remembered as any check is. Cancelling stops it.
"""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import NamedTuple

from turnback.engine.files.now import snapshot_now
from turnback.engine.files.tree import Tree
from turnback.engine.review.commit_trees import CommitTrees
from turnback.engine.review.committing import files_with, new_commits
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.rewriting import Rewriting
from turnback.engine.review.series import Draft, joined
from turnback.engine.trials.check import Checked, check_project
from turnback.storage.git.commit_range import commit_label
from turnback.storage.git.commits import commits_since
from turnback.storage.git.repository import git_folder
from turnback.storage.git.state import entries_of
from turnback.storage.progress import Doing, Progress, under_heading
from turnback.storage.snapshots.state import State, parents_of
from turnback.storage.snapshots.trees import Trees
from turnback.storage.threads import reading
from turnback.storage.workspace.replaying import Version


class Verdict(NamedTuple):
    """The result of the check on one commit."""

    commit: str  # its name today, before any rewriting. Empty if it is yet to be made
    subject: str
    checked: Checked

    @property
    def label(self) -> str:
        """The commit's short name and subject, as messages show it."""
        return commit_label(self.commit, self.subject)


class CheckedSeries(NamedTuple):
    """A series after its checks, in which each failing commit has joined the next."""

    drafts: list[Draft]  # each passes, unless there is a failure
    failure: Verdict | None  # why nothing may be committed


class _Candidate(NamedTuple):
    """A commit to check, made or not, with the files that it holds."""

    commit: str
    subject: str
    tree: Tree


def check_branch(
    review: Review, since: str, command: str, progress: Progress
) -> AsyncIterator[Verdict]:
    """Checks each commit after `since` up to HEAD, oldest first, yielding verdicts as they come."""
    return _prepare_and_check(review, _candidates_on_branch(review, since), command, progress)


def check_rewriting(
    review: Review, rewriting: Rewriting, command: str, progress: Progress
) -> AsyncIterator[Verdict]:
    """Checks each commit as a planned rewriting would leave it, and yields verdicts in order."""
    return _prepare_and_check(review, _candidates_rewritten(review, rewriting), command, progress)


async def check_series(
    review: Review, drafts: Sequence[Draft], command: str, progress: Progress
) -> CheckedSeries:
    """Runs the check on each planned commit, and merges one that fails into the next.

    Each is checked on top of those before it, so every commit that is then made passes. The last
    has no next, so it is checked first. If it fails, or if some check cannot run to its end, the
    drafts come back as they were, with that failure.
    """
    progress(Doing("preparing"))
    trees = await reading(trees_of_series, review, drafts)
    candidates = [_Candidate("", d.subject, tree) for d, tree in zip(drafts, trees, strict=True)]
    newest_first = reversed(drafts)
    passing: list[Draft] = []
    async for verdict in _check_each(review, candidates[::-1], command, progress):
        draft = next(newest_first)
        if verdict.checked.passed:
            passing.insert(0, draft)
        elif passing and verdict.checked.is_verdict:
            passing[0] = joined(draft, passing[0])
        else:
            return CheckedSeries(list(drafts), verdict)
    return CheckedSeries(passing, None)


async def check_kept(
    review: Review, kept: Mapping[str, Picked], command: str, progress: Progress
) -> Checked:
    """Runs the check on exactly what a commit of the kept lines would hold.

    This works outside a repository too.
    """
    progress(Doing("preparing"))
    if git_folder(review.workspace.root):
        (tree,) = await reading(trees_of_series, review, [Draft(kept, "")])
    else:
        tree = await reading(_tree_without_git, review, kept)
    place = review.home or review.workspace
    return await check_project(review.catalog, place, tree, command, progress)


def trees_of_series(review: Review, drafts: Sequence[Draft]) -> list[Tree]:
    """Builds the tree of files that each draft's commit would hold. Call it in a thread."""
    trees, found = CommitTrees(review.catalog, review.workspace), []
    files = trees.files_of(entries_of(review.workspace.root, review.base))
    for commit in new_commits(review, drafts):
        changed = {path: review.store.save(state) for path, state in commit.files.items()}
        files = {path: state for path, state in (files | changed).items() if state}
        found.append(trees.tree_of(files, review.base))
    return found


def _tree_without_git(review: Review, kept: Mapping[str, Picked]) -> Tree:
    """Builds the tree to check outside a repository: the disk, less the changes not kept."""
    tree = Tree(Trees(review.workspace.store), snapshot_now(review.catalog, review.workspace))
    states = {path: review.store.save(one) for path, one in files_with(review, kept).items()}
    above = {folder for path in states if states[path] for folder in parents_of(path)}
    folders = {folder: State("folder", 0o755) for folder in above if not tree.get(folder)}
    return tree.with_paths(states | folders)


def _candidates_on_branch(review: Review, since: str) -> Iterator[_Candidate]:
    """Yields each commit after `since` with its tree of files, ready to be checked."""
    root, trees = review.workspace.root, CommitTrees(review.catalog, review.workspace)
    for name, subject in commits_since(root, since).items():
        yield _Candidate(name, subject, trees.tree_of(trees.files_of(entries_of(root, name)), name))


def _candidates_rewritten(review: Review, rewriting: Rewriting) -> Iterator[_Candidate]:
    """Yields each commit with the files that it would hold after a rewriting, to be checked."""
    trees = CommitTrees(review.catalog, review.workspace)
    versions = dict[str, Version](entries_of(review.workspace.root, rewriting.base))
    head = rewriting.base
    for step in rewriting.steps:
        versions |= {path: sides.new for path, sides in step.changes.items()}
        head = step.commit.name or head  # so that an unchanged commit's earlier check is reused
        subject = step.message.strip().partition("\n")[0]
        yield _Candidate(step.commit.name, subject, trees.tree_of(trees.files_of(versions), head))


async def _prepare_and_check(
    review: Review, candidates: Iterator[_Candidate], command: str, progress: Progress
) -> AsyncIterator[Verdict]:
    """Builds all candidates' trees in a thread, and then checks each and yields its verdict."""
    progress(Doing("preparing"))
    prepared = await reading(lambda: list(candidates))
    async for verdict in _check_each(review, prepared, command, progress):
        yield verdict


async def _check_each(
    review: Review, candidates: Sequence[_Candidate], command: str, progress: Progress
) -> AsyncIterator[Verdict]:
    """Runs the check on each candidate's files in turn, and yields each verdict as it comes."""
    place = review.home or review.workspace
    for number, candidate in enumerate(candidates, 1):
        heading = f"checking {number} of {len(candidates)}"
        report = under_heading(heading, progress) if len(candidates) > 1 else progress
        checked = await check_project(review.catalog, place, candidate.tree, command, report)
        yield Verdict(candidate.commit, candidate.subject, checked)
