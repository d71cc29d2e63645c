"""Worktree forks of a generated session, for tests that need no real turn."""

from pathlib import Path

from tests.support.lab import git


def small_project(lab, world):
    """A repository with a session of one turn. Returns that session."""
    lab.put("a.txt", "a\n")
    lab.put("src/b.txt", "b\n")
    lab.commit()
    return world.session().turn("One").save()


def fork_with_work(lab, session):
    """A worktree fork with one new file, as its id and directory."""
    fork = lab.cli("fork", session.id, "--worktree")
    Path(fork["cwd"], "work.txt").write_text("work\n")
    return fork["id"], Path(fork["cwd"])


def commit_in(worktree, message):
    git(worktree, "commit", "-q", "--allow-empty", "-m", message)
    return git(worktree, "rev-parse", "HEAD")


def worktrees(lab):
    """The directories of the worktrees that are there."""
    return {path.parent for path in lab.folders.data.glob("worktrees/*/*/.git")}
