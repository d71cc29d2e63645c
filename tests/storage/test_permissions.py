"""Plans and rollbacks for a user whom permissions really stop."""

import os

import pytest

from tests.support.ordinary import as_ordinary_user, unprivileged
from tests.support.planning import Bench, kinds

OLD = "mkdir -p locked/deep gone; echo 1 | tee locked/a locked/deep/b gone/c; chmod -R a-w */"
WORK = """
    chmod -R u+w */; echo 2 >> locked/a; rm -r locked/deep/b gone
    mkdir -p cache/in; echo 3 > cache/in/d; chmod -R a-w */
"""


def test_read_only_folders_are_undone_and_redone_through_a_kill_at_any_step(lab):
    bench = Bench(lab)
    bench.shell(OLD)
    start, changes, end = bench.tree(), bench.changes_by(WORK), bench.tree()
    undo = bench.reversal(changes)
    assert bench.apply_through_kills(undo, unprivileged) > 20
    assert bench.tree() == start
    assert bench.apply_through_kills(bench.reversal(undo.steps), unprivileged) > 20
    assert bench.tree() == end


def test_only_a_folder_that_the_turn_did_not_make_is_asked_about(lab):
    bench = Bench(lab)
    bench.shell(OLD)
    changes = bench.changes_by(WORK)

    def plan():
        asked = {("read_only_folder", "locked"), ("read_only_folder", "locked/deep")}
        assert kinds(bench.reversal(changes)) == asked

    as_ordinary_user(plan)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_what_lies_in_another_users_folder_is_named_and_the_rest_is_undone(lab):
    bench = Bench(lab)
    bench.shell("mkdir -p theirs/gone; echo 1 | tee a theirs/b theirs/gone/c")
    changes = bench.changes_by("echo 2 | tee -a a theirs/b; rm -r theirs/gone")
    os.chown(lab.project / "theirs", 12345, 12345)

    def undo():
        plan = bench.reversal(changes)
        assert kinds(plan) == {("no_permission", "theirs/b", "theirs/gone", "theirs/gone/c")}
        bench.apply(plan)

    as_ordinary_user(undo)
    assert (lab.text("a"), lab.text("theirs/b")) == ("1\n", "1\n2\n")


def test_what_cannot_be_read_any_more_is_named_and_the_rest_is_undone(lab):
    bench = Bench(lab)
    changes = bench.changes_by("mkdir shut empty; echo 1 | tee plain secret shut/a")
    bench.shell("chmod 0 secret shut empty")

    def undo():
        plan = bench.reversal(changes, "overwrite")
        assert {("not_saved", path) for path in ("secret", "shut/a", "empty")} <= kinds(plan)
        bench.apply(plan)

    as_ordinary_user(undo)
    assert sorted(os.listdir(lab.project)) == ["empty", "secret", "shut"]
