"""Handing a worktree's commits, branches and tags to the project before the worktree goes."""

import os
from collections.abc import Iterable
from pathlib import Path

from turnback.storage.copies.refs import Refs, catch_up, read_refs, seen_refs
from turnback.storage.errors import Failure
from turnback.storage.git.repository import read_head, shared_git_folder
from turnback.storage.git.running import git, git_says
from turnback.storage.git.state import BRANCH, REFS
from turnback.storage.git.status import read_status
from turnback.storage.git.writing import revisions_between, send_commits
from turnback.storage.snapshots.state import parents_of
from turnback.storage.worktrees.migrate_linked import unlink_worktree

_History = dict[str, list[str]]  # commits, each with its parents


def can_keep_commits(path: str, origin: str) -> bool:
    """Whether turnback made a worktree's repository, and the project has one to take commits."""
    return seen_refs(Path(path, ".git")) is not None and shared_git_folder(origin) is not None


def keep_commits(path: str, origin: str, start: str, name: str) -> tuple[str, ...]:
    """Give the project at `origin` every commit made in a worktree, so that the worktree can go.

    Returns the project's new git branches, HEAD's first. No ref that the project has is moved.
    `start` and its ancestors were not made in the worktree.

    With the name "try", a new branch `fix` stays `fix`, and new commits on `main` become
    `try-main`. A detached HEAD becomes `try`, and a stash or a commit that was reset away becomes
    `try-1a2b3c4`, after its id.
    """
    path = unlink_worktree(path, origin)
    if not can_keep_commits(path, origin):
        return ()
    catch_up(path, origin)
    keeping = _Keeping(path, origin, start, name)
    wanted = keeping.choose_refs()
    if wanted:
        send_commits(path, origin, wanted.values(), keeping.theirs.values())
        orders = "".join(f"create {ref} {commit}\n" for ref, commit in wanted.items())
        git(["update-ref", "--stdin"], origin, os.fsencode(orders))
    branches = [ref for ref in wanted if ref.startswith(BRANCH)]
    branches.sort(key=lambda ref: wanted[ref] != keeping.head)
    return tuple(ref.removeprefix(BRANCH) for ref in branches)


class _Keeping:
    """Chooses the new refs that a project needs in order to hold all of a worktree's commits."""

    def __init__(self, path: str, origin: str, start: str, name: str) -> None:
        self.path, self.name = path, name
        self.head = read_head(path).commit
        self.ours = read_refs(path).direct
        self.theirs = read_refs(origin).direct
        self.seen = seen_refs(Path(path, ".git")) or {}  # the project's, as the worktree got them
        fetched = [commit for ref, commit in self.ours.items() if ref.startswith("refs/remotes/")]
        # The history of these commits was not made in the worktree.
        self.held = [start, *self.theirs.values(), *self.seen.values(), *fetched]
        self.wanted: Refs = {}

    def choose_refs(self) -> Refs:
        """The refs to create in the project: for the worktree's own refs, then for what is left."""
        made = {
            ref: commit
            for ref, commit in self.ours.items()
            if commit not in (self.seen.get(ref), self.theirs.get(ref))
        }
        logged = _commits_in_reflogs(Path(self.path, ".git"))
        tips = [self.head, *made.values(), *logged, _commit_staged(self.path, self.head)]
        new_commits = _history(self.path, tips, self.held)
        self._keep_refs(made, new_commits)
        on_branches = [commit for ref, commit in self.wanted.items() if ref.startswith(BRANCH)]
        self._keep_strays(_history(self.path, new_commits, [*self.held, *on_branches]))
        return self.wanted

    def _keep_refs(self, made: Refs, new_commits: _History) -> None:
        """Keep the branches and tags that were made or moved in the worktree.

        A new one keeps its name if that is free. Any other branch with new commits is renamed.
        """
        for ref, commit in made.items():
            if ref.startswith(REFS) and _is_free(ref, self.theirs) and ref not in self.seen:
                self.wanted[ref] = commit
            elif ref.startswith(BRANCH) and commit in new_commits:
                self._add_branch(f"{self.name}-{ref.removeprefix(BRANCH)}", commit)

    def _keep_strays(self, strays: _History) -> None:
        """Give a branch to HEAD and to each other tip among new commits that no branch holds."""
        if self.head in strays:
            self._add_branch(self.name, self.head)
        parents = set().union(*strays.values())
        for commit in strays:
            if commit not in parents and commit != self.head:
                self._add_branch(f"{self.name}-{commit[:7]}", commit)

    def _add_branch(self, branch: str, commit: str) -> None:
        """Plan a new git branch in the project, under this name or the nearest that is free."""
        self.wanted[_free_ref(branch, self.theirs | self.wanted)] = commit


def _history(path: str, tips: Iterable[str], held: Iterable[str]) -> _History:
    """The commits that lead to `tips` and not to `held`, each with its parents."""
    listing = ["rev-list", "--ignore-missing", "--parents", "--stdin"]
    lines = git(listing, path, revisions_between(tips, held)).stdout.decode().splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def _commits_in_reflogs(own: Path) -> list[str]:
    """Every commit that HEAD or the stash has been on in a git folder, even if since dropped.

    The files are read here, since git shows no log of a HEAD on a branch with no commit yet.
    """
    logs = (log for log in (own / "logs/HEAD", own / "logs/refs/stash") if log.is_file())
    lines = (line for log in logs for line in log.read_bytes().splitlines())
    names = (name for line in lines for name in line.split()[:2])
    return [name.decode() for name in names if name.isalnum() and name.strip(b"0")]


def _commit_staged(path: str, head: str) -> str:
    """Make a commit of the index, if that has a version which is neither committed nor on disk.

    Returns the commit's id, or "" if nothing would be lost without it.
    """
    try:
        differences = read_status(path).differences
    except Failure:  # a broken index must not keep the commits from the project
        return ""
    if not any(difference.is_only_in_index for difference in differences):
        return ""
    tree = git_says(["write-tree"], path)
    identity = ["-c", "user.name=turnback", "-c", "user.email="]
    making = [*identity, "commit-tree", "-m", "Staged changes"]
    parent = ["-p", head] if head else []
    return git_says([*making, *parent, tree], path) if tree else ""


def _is_free(ref: str, taken: Refs) -> bool:
    """Whether a ref can be made beside those taken. `a` and `a/b` cannot both exist."""
    is_folder = any(name.startswith(f"{ref}/") for name in taken)
    return not is_folder and taken.keys().isdisjoint([ref, *parents_of(ref)])


def _free_ref(branch: str, taken: Refs) -> str:
    """The full ref for a new git branch, its name changed until it clashes with none taken."""
    if not taken.keys().isdisjoint(parents_of(BRANCH + branch)):
        branch = branch.replace("/", "-")
    while not _is_free(BRANCH + branch, taken):
        branch += "+"
    return BRANCH + branch
