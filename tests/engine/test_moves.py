"""A project that was renamed keeps its journal, undone marks, worktrees and adopt bases."""

import json
import os
import time

import pytest

from tests.support.lab import git
from tests.support.recorded import recorded
from tests.support.worktree_forks import fork_with_work, small_project


def rename(lab, name):
    lab.project = lab.project.rename(lab.root / name)
    os.chdir(lab.project)
    return lab.project


def record_as_released(lab, moves):
    stored = {"moves": {str(old): str(new) for old, new in moves.items()}, "version": 1}
    (lab.folders.data / "moves.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("names", [["new"], ["new", "newer"], ["new", "shop"], []])
def test_worktrees_and_adopt_bases_follow(lab, world, names):
    session = small_project(lab, world)
    fork, worktree = fork_with_work(lab, session)
    lab.cli("adopt", fork)
    for name in names:
        lab.cli("move", session.id, rename(lab, name))
    if not names:
        record_as_released(lab, {lab.root / "shop": rename(lab, "new")})
    (worktree / "work.txt").write_text("more\n")  # a conflict, unless the base has advanced
    assert lab.cli("adopt", fork)["changed"] == ["work.txt"]
    assert git(worktree, "status", "--porcelain") == "?? work.txt"
    assert "prunable" not in git(lab.project, "worktree", "list")
    lab.cli("redo", fork)
    assert lab.text("work.txt") == "work\n"
    lab.cli("redo", fork)
    assert "work.txt" not in lab.tree()


def test_undone_marks_follow_and_a_new_project_at_the_old_path_has_its_own(lab):
    old = recorded(lab, "echo 1 > one", prompt="ONE")
    recorded(lab, "echo 2 > two", on=old, prompt="TWO")
    lab.cli("undo", old)
    renamed = rename(lab, "renamed")
    lab.cli("move", old, renamed)
    (lab.root / "shop").mkdir()
    lab.project = lab.root / "shop"
    lab.put("one", "1\n")
    new = recorded(lab, "echo 3 > three", prompt="NEW")
    assert [lab.rows()[name]["cwd"] for name in (old, new)] == [str(renamed), str(lab.project)]
    assert lab.cli("undo", old)["changed"] == ["one"]
    assert lab.cli("undo", new)["changed"] == ["three"]
    lab.cli("redo", old), lab.cli("redo", old)
    assert (set(os.listdir(renamed)), set(lab.tree())) == ({"one", "two"}, {"one"})


def test_a_journal_begun_at_the_new_place_is_merged_with_the_old_one(lab, world):
    before = small_project(lab, world)
    early, _ = fork_with_work(lab, before)
    lab.cli("adopt", early)
    since = world.session(rename(lab, "new")).turn("Two").save()
    late, worktree = fork_with_work(lab, since)
    (worktree / "late").write_text("late")
    lab.cli("adopt", late), lab.cli("redo", late)
    lab.cli("move", before.id, lab.project)
    assert "Nothing to redo" in lab.cli("redo", late, status=3)["error"]
    assert lab.cli("redo", early, "--yes")["changed"] == ["work.txt"]


def test_one_project_takes_the_place_of_another(lab, world):
    first = world.session().turn("One").save()
    (lab.root / "rewrite").mkdir()
    second = world.session(lab.root / "rewrite").turn("Two").save()
    lab.cli("move", first.id, rename(lab, "shop-old"))
    lab.cli("move", second.id, (lab.root / "rewrite").rename(lab.root / "shop"))
    world.clock = time.time()
    copied = first.offline_fork().turn("Later").save()  # its records still name `shop`
    fork = lab.cli("fork", second.id)["id"]
    places = [lab.rows()[name]["cwd"] for name in (first.id, copied.id, second.id, fork)]
    assert list(map(os.path.basename, places)) == ["shop-old", "shop-old", "shop", "shop"]


def test_damaged_moves_are_named(lab):
    lab.folders.data.mkdir(parents=True)
    (lab.folders.data / "moves.json").write_bytes(b'{"moves": {"\xff": ""}}')
    assert "moves.json is damaged" in lab.cli("list", status=1)["error"]


def test_redo_brings_back_an_edit_that_undo_overwrote_before_the_move(lab):
    lab.put("a", "start\n")
    session = recorded(lab, "echo agent > a")
    lab.put("a", "mine\n")
    lab.cli("undo", session, "--on-conflict", "overwrite")
    assert lab.text("a") == "start\n"
    lab.cli("move", session, rename(lab, "renamed"))
    lab.cli("redo", session)
    assert lab.text("a") == "mine\n"
