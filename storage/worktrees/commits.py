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
from turnback.storage.git.writing import commit_range, send_commits
from turnback.storage.snapshots.state import parents_of
from turnback.storage.worktrees.migrate_linked import unlink_worktree


def can_keep_commits(path: str, origin: str) -> bool:
    return seen_refs(Path(path, ".git")) is not None and shared_git_folder(origin) is not None


def keep_commits(path: str, origin: str, start: str, name: str) -> tuple[str, ...]:
    """Returns the project's new branches, HEAD's first. No ref that the project has is moved.

    A branch keeps its name if that is free, and is else `NAME-BRANCH`. A detached HEAD becomes
    `NAME`, and each line that only a reflog, the stash or the index holds becomes `NAME-COMMIT`.
    `start` and its ancestors were not made there.
    """
    path = unlink_worktree(path, origin)
    if not can_keep_commits(path, origin):
        return ()
    catch_up(path, origin)
    own, head = Path(path, ".git"), read_head(path).commit
    ours, theirs, seen = read_refs(path)[0], read_refs(origin)[0], seen_refs(own) or {}
    made = {r: c for r, c in ours.items() if c not in (seen.get(r), theirs.get(r))}
    fetched = [commit for ref, commit in ours.items() if ref.startswith("refs/remotes/")]
    held = [start, *theirs.values(), *seen.values(), *fetched]
    unheld = _history(path, [head, *made.values(), *_reflogs(own), _staged(path, head)], held)

    wanted: Refs = {}
    for ref, commit in made.items():
        if ref.startswith(REFS) and _is_free(ref, theirs) and ref not in seen:
            wanted[ref] = commit
        elif ref.startswith(BRANCH) and commit in unheld:
            wanted[_free(f"{name}-{ref.removeprefix(BRANCH)}", theirs | wanted)] = commit
    on_branches = [commit for ref, commit in wanted.items() if ref.startswith(BRANCH)]
    unheld = _history(path, unheld, [*held, *on_branches])
    if head in unheld:
        wanted[_free(name, theirs | wanted)] = head
    parents = {parent for above in unheld.values() for parent in above}
    for tip in (commit for commit in unheld if commit not in parents and commit != head):
        wanted[_free(f"{name}-{tip[:7]}", theirs | wanted)] = tip
    if wanted:
        send_commits(path, origin, wanted.values(), theirs.values())
        orders = "".join(f"create {ref} {commit}\n" for ref, commit in wanted.items())
        git(["update-ref", "--stdin"], origin, os.fsencode(orders))
    branches = sorted((r for r in wanted if r.startswith(BRANCH)), key=lambda r: wanted[r] != head)
    return tuple(ref.removeprefix(BRANCH) for ref in branches)


def _history(path: str, tips: Iterable[str], held: Iterable[str]) -> dict[str, list[str]]:
    """The commits that lead to `tips` and not to `held`, each with its parents."""
    listing = ["rev-list", "--ignore-missing", "--parents", "--stdin"]
    lines = git(listing, path, commit_range(tips, held)).stdout.decode().splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def _reflogs(own: Path) -> list[str]:
    """From the files, since git shows no log of a HEAD that is on a branch with no commit yet."""
    logs = (log for log in (own / "logs/HEAD", own / "logs/refs/stash") if log.is_file())
    lines = (line for log in logs for line in log.read_bytes().splitlines())
    names = (name for line in lines for name in line.split()[:2])
    return [name.decode() for name in names if name.isalnum() and name.strip(b"0")]


def _staged(path: str, head: str) -> str:
    """A commit of the index, if that holds a version which is neither committed nor on disk."""
    try:
        differences = read_status(path).differences
    except Failure:  # a broken index must not keep the commits from the project
        return ""
    if not any(difference.is_only_in_index for difference in differences):
        return ""
    tree = git_says(["write-tree"], path)
    identity = ["-c", "user.name=turnback", "-c", "user.email="]
    making = [*identity, "commit-tree", "-m", "Staged changes"]
    return tree and git_says([*making, *(["-p", head] if head else []), tree], path)


def _is_free(ref: str, taken: Refs) -> bool:
    """A ref cannot also be a folder of refs."""
    is_folder = any(name.startswith(f"{ref}/") for name in taken)
    return not is_folder and taken.keys().isdisjoint([ref, *parents_of(ref)])


def _free(branch: str, taken: Refs) -> str:
    if not taken.keys().isdisjoint(parents_of(BRANCH + branch)):
        branch = branch.replace("/", "-")
    while not _is_free(BRANCH + branch, taken):
        branch += "+"
    return BRANCH + branch
