"""Correcting a move takes along only what the wrong one took."""

import os

import pytest

from tests.engine.test_moves import record_as_released, rename
from tests.support.worktree_forks import fork_with_work, small_project


@pytest.mark.parametrize("is_released", [False, True])
def test_the_wrong_directory_keeps_its_own_worktrees(lab, world, is_released):
    mine, old = small_project(lab, world), lab.project
    my_fork, _ = fork_with_work(lab, mine)
    right = rename(lab, "right")
    (wrong := lab.root / "wrong").mkdir()
    their_fork, _ = fork_with_work(lab, world.session(wrong).turn("Theirs").save())
    if is_released:
        record_as_released(lab, {old: wrong})
    else:
        lab.cli("move", mine.id, wrong)
    lab.cli("move", mine.id, right)

    lab.cli("adopt", their_fork)
    assert (os.listdir(wrong), (right / "work.txt").exists()) == (["work.txt"], False)
    lab.cli("adopt", my_fork)
    assert (right / "work.txt").exists()
