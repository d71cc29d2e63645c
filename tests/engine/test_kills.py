"""Each many-step action, killed at each of its steps, ends up either done or not begun."""

import asyncio
import os

import pytest

from tests.support.killing import each_kill
from tests.support.lab import git, tree
from tests.support.worktree_forks import commit_in, fork_with_work, small_project, worktrees
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal

# A seeded choice of steps keeps the suite quick. `ALL_KILLS=1 pytest` tries them all.
MOST = None if os.environ.get("ALL_KILLS") else 8


@pytest.fixture
def session(lab, world):
    return small_project(lab, world)


def kills(lab, *command):
    """After each kill, the branches as the next turnback to start finds them."""
    lab.cli("list")
    ignoring = (str(lab.folders.cache), ".tmp", "snapshots.git")  # each is made whole by a rename
    for _ in each_kill(lab.root, lambda: lab.cli(*command), most=MOST, ignoring=ignoring):
        catalog = Catalog()
        asyncio.run(catalog.refresh())
        assert catalog.problems == []
        assert not list(lab.folders.data.glob("unfinished/*.json"))
        assert not list(lab.folders.data.glob("worktrees/*/.partial/*"))
        yield catalog.branches


def names_in(folder, pattern="*"):
    return {path.name for path in folder.glob(pattern) if not path.name.startswith(".")}


def test_making_a_worktree_fork(lab, session):
    task = lab.folders.claude / "tasks" / session.id / "1.json"
    task.parent.mkdir(parents=True)
    task.write_text("{}")
    lab.cli("fork", session.id, "--after", 0)  # loads the SDK once, and not in each child
    lab.cli("delete", lab.cli("fork", session.id)["id"], "--yes")
    before, records = set(lab.rows()), names_in(lab.folders.data / "forks")
    for branches in kills(lab, "fork", session.id, "--worktree"):
        made = [branches[name] for name in branches.keys() - before]
        assert names_in(lab.folders.data / "forks") - records == {f"{b.id}.json" for b in made}
        assert names_in(task.parents[1]) == {session.id, *(b.id for b in made)}
        assert set(map(str, worktrees(lab))) == {b.cwd for b in made}
        assert len(names_in(lab.folders.data / "worktrees")) == len(made)
        for fork in made:
            assert (fork.worktree, tree(fork.cwd)) == (True, lab.tree())
            assert git(fork.cwd, "status", "--porcelain") == ""


@pytest.mark.parametrize("action", ["remove", "restore"])
def test_removing_and_restoring_a_worktree(lab, session, action):
    fork, worktree = fork_with_work(lab, session)
    commit, files = commit_in(worktree, "made here"), tree(worktree)
    if action == "restore":
        lab.cli("worktree", "remove", fork)
    for _ in kills(lab, "worktree", action, fork):
        assert worktrees(lab) == ({worktree} if worktree.exists() else set())
        if not worktree.exists():
            lab.cli("gc", "--keep-days", 0)
            lab.cli("worktree", "restore", fork)
        assert (tree(worktree), git(worktree, "rev-parse", "HEAD")) == (files, commit)
        assert lab.cli("adopt", fork, "--dry-run")["changed"] == ["work.txt"]


def test_deleting_a_worktree_fork(lab, session):
    fork, worktree = fork_with_work(lab, session)
    commit, files = commit_in(worktree, "made here"), tree(worktree)
    lab.cli("archive", fork)
    for branches in kills(lab, "delete", fork, "--yes", "--lose-work"):
        if fork in branches:
            assert (branches[fork].archived, tree(worktree)) == (False, files)
            assert worktrees(lab) == {worktree}
        else:
            assert not list(lab.home.rglob(f"*{fork}*"))
            assert names_in(worktree.parent) == worktrees(lab) == set()
            assert git(lab.project, "rev-parse", f"turnback/{fork[:8]}") == commit


def test_moving_a_project(lab, session):
    fork, worktree = fork_with_work(lab, session)
    lab.cli("adopt", fork)
    new = lab.project.rename(lab.root / "renamed")
    os.chdir(lab.root)
    for branches in kills(lab, "move", session.id, new):
        lengths = {
            str(root): Journal(Workspace(lab.folders.data, str(root))).length
            for root in (lab.project, new)
        }
        assert (lengths.pop(branches[session.id].cwd), *lengths.values()) == (1, 0)
        if branches[session.id].cwd == str(new):
            assert git(worktree, "status", "--porcelain") == "?? work.txt"
