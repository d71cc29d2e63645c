"""What the first release stored opens whole, and its operations can be reversed.

In each test `old` is that release, which writes the data, and `lab` is today's code.
"""

import copy
import shutil
from pathlib import Path

import pytest

from tests.support.lab import ALLOW, bash, git, tree
from tests.support.release import running_release

LINES = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with running_release("fba0d1e", tmp_path_factory.mktemp("release")) as run:
        yield run


@pytest.fixture
def old(lab, release):
    def plain(*arguments, status=0):
        found, stdout, stderr = release(arguments)
        assert found == status, stdout + stderr
        return stdout

    old = copy.copy(lab)
    old.plain = plain
    return old


def test_its_undo_and_rewind_are_listed_and_reversed(lab, old):
    lab.put("a", LINES), lab.put("gone", b"\0\xff\r\n").chmod(0o640)
    start = lab.tree()
    session = old.run("ONE", bash("sed -i.bak 's/line 1/first/' a; rm gone; ln -s a link"))
    after_one = lab.tree()
    old.run("TWO", bash("mkdir new; echo b > new/b; chmod +x a"), on=session)
    after_two = lab.tree()
    old.cli("undo", session)
    old.cli("rewind", session, "--before", 1, "--restore", "files")
    operations = old.cli("operations", session)
    assert lab.tree() == start

    listed = lab.cli("operations", session)
    assert all(now.items() >= then.items() for now, then in zip(listed, operations, strict=True))
    assert lab.history(session, "undone") == ["yes", "yes"]
    assert lab.history(session, "coverage") == ["workspace", "workspace"]
    lab.cli("gc")
    lab.cli("redo", session)
    assert (lab.tree(), lab.history(session, "undone")) == (after_one, ["no", "yes"])
    lab.cli("redo", session)
    assert (lab.tree(), lab.history(session, "undone")) == (after_two, ["no", "no"])
    lab.cli("rewind", session, "--before", 1, "--restore", "files")
    assert lab.tree() == start


def test_its_undo_that_kept_a_conflict_is_reversed_or_finished(lab, old):
    lab.put("a", "old\n"), lab.put("b", "old\n")
    session = old.run("ONE", bash("echo agent > a; echo agent > b"))
    lab.put("a", "mine\n")
    old.cli("undo", session, "--on-conflict", "keep")
    assert (lab.text("a"), lab.text("b")) == ("mine\n", "old\n")

    assert lab.history(session, "undone") == old.history(session, "undone")
    assert lab.cli("redo", session)["changed"] == ["b"]
    assert (lab.text("a"), lab.text("b")) == ("mine\n", "agent\n")
    assert lab.history(session, "undone") == ["no"]
    lab.cli("undo", session, "--on-conflict", "overwrite")
    assert (lab.text("a"), lab.text("b")) == ("old\n", "old\n")


def test_its_adopt_of_a_fork_in_the_same_workspace_is_reversed(lab, old):
    parent = old.run("ONE", bash("echo shared > shared"))
    fork = old.fork(parent, "FORK", bash("echo fork > fork"))["id"]
    old.cli("undo", fork)
    old.run("TWO", bash("echo parent > parent"), on=parent)
    before = lab.tree()
    old.cli("adopt", fork, "--yes")
    adopted = lab.tree()
    assert "fork" in adopted

    assert (lab.rows()[fork]["parent"], lab.rows()[fork]["shared_turns"]) == (parent, 1)
    lab.cli("redo", fork)
    assert lab.tree() == before
    lab.cli("adopt", fork, "--yes")
    assert lab.tree() == adopted


def test_its_removed_worktree_comes_back_and_its_adopt_is_reversed(lab, old):
    lab.put("a", LINES), lab.commit()
    parent = old.run("ONE")
    before = lab.tree()
    change = bash("sed -i.bak 's/line 9/last/' a; rm a.bak; echo new > new")
    fork = old.fork(parent, "FORK", change, flags=["--worktree"])
    name, worktree = fork["id"], Path(fork["cwd"])
    old.cli("adopt", name)
    (worktree / "by hand").write_text("never adopted\n")
    files = tree(worktree)
    old.cli("worktree", "remove", name, "--yes")
    assert not worktree.exists()

    lab.cli("gc")
    assert lab.cli("worktree", "restore", name)["path"] == str(worktree)
    assert tree(worktree) == files
    assert "new" in git(worktree, "status", "--porcelain")
    assert lab.cli("adopt", name, "--dry-run")["planned"] == ["by hand"]
    lab.cli("redo", parent)
    assert lab.tree() == before
    assert lab.cli("adopt", name)["changed"] == ["a", "by hand", "new"]


def test_its_archive_bundle_handoff_and_config_open(lab, old, world):
    lab.configure('[run]\nmodel = "from-config"\n[archive]\nauto = false\n[keys]\nundo = "ctrl+z"')
    s = world.session().turn("Remember the gooseberries").save()
    transcript = s.path.read_bytes()
    old.cli("archive", s.id)
    old.cli("export", s.id, "-o", lab.root / "one.zip")
    note = old.cli("handoff", s.id, "--save")["note"]
    shutil.rmtree(lab.folders.projects)

    assert lab.rows()[s.id]["archived"]
    assert lab.cli("doctor")["problems"] == []
    lab.cli("archive", s.id, "--restore")
    assert lab.file(s.id).read_bytes() == transcript
    lab.run("NEXT", on=lab.cli("handoff", s.id, "--restore")["id"])
    assert note[0] in lab.sent
    assert lab.model.requests[-1]["model"] == "from-config"
    lab.move_to("other home")
    lab.cli("import", lab.root / "one.zip")
    assert lab.file(s.id).read_bytes() == transcript


def test_its_forks_and_undos_after_a_goal_keep_pointing_at_the_same_work(lab, old):
    session = old.run("ONE", lab.write("a", "a"))
    lab.model.scripts["TWO"] = [lab.write("b", "b")]
    old.cli("resume", session, "/goal TWO", *ALLOW)
    old.run("THREE", lab.write("c", "c"), on=session)
    fork = old.cli("fork", session, "--after", 1)["id"]
    lab.model.scripts["OWN"] = []
    old.cli("resume", fork, "/goal OWN", *ALLOW)
    assert [old.cli("undo", session)["changed"] for _ in "12"] == [["c"], ["a", "b"]]

    assert lab.history(fork, "prompt") == ["ONE", "/goal TWO", "/goal OWN"]
    assert lab.rows()[fork]["shared_turns"] == 2
    assert lab.history(session, "undone") == ["yes", "yes", "yes"]
    titles = [operation["title"] for operation in lab.cli("operations", session)]
    assert titles == ["undo turn 3", "undo turns 1 to 2"]
    assert lab.cli("redo", session)["changed"] == ["a", "b"]
    assert lab.history(session, "undone") == ["no", "no", "yes"]
    assert lab.cli("undo", session)["changed"] == ["b"]
