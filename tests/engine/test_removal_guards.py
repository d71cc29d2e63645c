"""What stops a worktree or a session from going. A test fails if its guard is removed."""

import asyncio
import os
from pathlib import Path

import pytest

from tests.support.interfering import PowerCut, has_to_wait, just_before, open_in_claude
from tests.support.lab import git, tree
from tests.support.worktree_forks import fork_with_work, small_project
from turnback.engine.forking.worktrees import plan_removal, remove_worktree
from turnback.engine.managing.deleting import delete, plan_deletion
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.database import Archive
from turnback.storage.errors import Failure, Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.workspace.directory import WORKTREE_NOTE, Workspace
from turnback.storage.worktrees import lifecycle
from turnback.storage.worktrees.location import partial_path


@pytest.fixture
def session(lab, world):
    lab.put(".gitignore", "*.log\n")
    return small_project(lab, world)


@pytest.fixture
def made(lab, session):
    return fork_with_work(lab, session)


@pytest.fixture
def fork(made):
    return made[0]


@pytest.fixture
def worktree(made):
    return made[1]


def find(name):
    catalog = Catalog()
    asyncio.run(catalog.refresh())
    return catalog, catalog.find(name)


def shown_removal(name):
    """Plans a removal now. Returns what carries it out."""
    catalog, branch = find(name)
    shown = asyncio.run(plan_removal(catalog, branch))
    return lambda: asyncio.run(remove_worktree(catalog, branch, shown))


def shown_deletion(name):
    catalog, branch = find(name)
    shown = plan_deletion(catalog, branch)
    return lambda: asyncio.run(delete(catalog, shown))


def saved_copy(lab, path):
    store = ObjectStore(lab.folders.data)
    return Path(store.path_of(store.put_file(str(path), keep=False)[0]))


# Removing a worktree


def test_a_worktree_that_gained_an_ignored_file_since_the_question_stays(fork, worktree):
    remove = shown_removal(fork)
    (worktree / "results.log").write_text("only copy")
    with pytest.raises(Refusal, match="has gained files"):
        remove()
    assert (worktree / "results.log").read_text() == "only copy"


def test_an_edit_since_the_question_comes_back_with_the_worktree(lab, fork, worktree):
    remove = shown_removal(fork)
    (worktree / "work.txt").write_text("saved late")
    remove()
    lab.cli("worktree", "restore", fork)
    assert (worktree / "work.txt").read_text() == "saved late"


def test_a_worktree_whose_snapshot_is_damaged_stays(lab, fork, worktree, monkeypatch):
    monkeypatch.setattr("turnback.storage.capture.walk.TICK_NS", -(10**9))  # files count as old
    remove, files = shown_removal(fork), tree(worktree)
    saved_copy(lab, worktree / "work.txt").write_bytes(b"rotten")
    with pytest.raises(Refusal, match="snapshot is damaged"):
        remove()
    assert tree(worktree) == files


def test_a_power_cut_during_a_removal_leaves_the_worktree_or_its_snapshot(
    lab, fork, worktree, monkeypatch
):
    copy, power_cut = saved_copy(lab, worktree / "work.txt"), PowerCut(monkeypatch)

    def as_it_goes():
        assert power_cut.leaves(copy)
        assert power_cut.leaves(f"{worktree}{WORKTREE_NOTE}")

    def as_its_files_go():
        assert power_cut.leaves(worktree)

    with (
        just_before(os, "rename", as_it_goes, on=worktree),
        just_before(os, "unlink", as_its_files_go, on="work.txt"),
    ):
        lab.cli("worktree", "remove", fork)


@pytest.mark.parametrize("purpose", ["operation", "snapshot"])
def test_a_worktree_does_not_go_from_under_an_operation_or_a_snapshot(lab, fork, worktree, purpose):
    def begin():
        with Workspace(lab.folders.data, str(worktree)).lock(purpose):
            pass

    def check():
        assert has_to_wait(begin)

    with just_before(os, "rename", check, on=worktree):
        lab.cli("worktree", "remove", fork)


@pytest.mark.parametrize("command", [("worktree", "remove"), ("delete",)])
def test_a_worktree_with_an_agent_in_it_stays(lab, fork, worktree, command):
    files = tree(worktree)
    open_in_claude(lab, "a session that has no file yet", worktree / "src")
    assert "agent is open" in lab.cli(*command, fork, "--yes", status=3)["error"]
    assert tree(worktree) == files


def test_a_repository_that_was_made_in_a_plain_copy_is_asked_about(lab, world):
    lab.put("a.txt", "a")
    fork, worktree = fork_with_work(lab, world.session().turn("One").save())
    git(worktree, "init", "-q")
    lab.cli("worktree", "remove", fork, status=3)
    assert (worktree / ".git/HEAD").exists()


@pytest.mark.parametrize("make", [Path.write_text, Path.symlink_to], ids=["file", "link"])
def test_an_ignored_file_that_differs_from_the_originals_is_asked_about(lab, fork, worktree, make):
    make(lab.project / "run.log", "old")
    make(worktree / "run.log", "new")
    files = tree(worktree)
    lab.cli("worktree", "remove", fork, status=3)
    assert tree(worktree) == files


def test_what_a_killed_restore_left_does_not_get_into_the_next(lab, fork, worktree):
    files = tree(worktree)
    lab.cli("worktree", "remove", fork)
    (left := Path(partial_path(str(worktree)))).mkdir(parents=True)
    (left / "work.txt").write_text("wo")
    lab.cli("worktree", "restore", fork)
    assert tree(worktree) == files


def test_a_restore_that_is_killed_once_the_files_are_back_leaves_a_usable_worktree(
    lab, fork, worktree
):
    def kill_once_it_is_there(old, new):
        rename(old, new)
        if new == str(worktree):
            os._exit(0)

    files, rename = tree(worktree), os.rename
    lab.cli("worktree", "remove", fork)
    if not (child := os.fork()):
        try:
            os.rename = kill_once_it_is_there
            lab.cli("worktree", "restore", fork)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert lab.cli("adopt", fork)["changed"] == ["work.txt"]
    assert tree(worktree) == files


def test_a_worktree_is_neither_read_nor_destroyed_while_it_is_changing(lab, fork, worktree):
    workspace, files = Workspace(lab.folders.data, str(worktree)), tree(worktree)
    with lifecycle.changing_lock(workspace):
        assert has_to_wait(lambda: plan_deletion(*find(fork)))
        assert has_to_wait(lambda: lifecycle.destroy(workspace, str(lab.project)))
    assert tree(worktree) == files


def test_a_worktree_with_a_note_from_a_newer_turnback_stays(lab, fork, worktree):
    note, files = Path(f"{worktree}{WORKTREE_NOTE}"), tree(worktree)
    note.write_text(note.read_text().replace('"version":', '"version":99'))
    with pytest.raises(Failure, match="newer turnback"):
        shown_removal(fork)()
    assert tree(worktree) == files


# Deleting a fork with its worktree


def test_a_fork_that_gained_work_since_the_question_is_not_deleted(fork, worktree):
    carry_out = shown_deletion(fork)
    (worktree / "more.txt").write_text("only copy")
    with pytest.raises(Refusal, match="has gained files"):
        carry_out()
    assert (worktree / "more.txt").read_text() == "only copy"


def test_a_fork_whose_work_can_no_longer_be_listed_is_not_deleted(fork, worktree):
    carry_out, files = shown_deletion(fork), tree(worktree)
    Path(f"{worktree}{WORKTREE_NOTE}").write_text("{")
    with pytest.raises(Refusal, match="nothing was deleted"):
        carry_out()
    assert tree(worktree) == files


def test_work_whose_adopt_was_reversed_counts_as_never_adopted(lab, fork):
    lab.cli("adopt", fork)
    lab.cli("redo", fork)
    assert "work.txt" not in lab.tree()
    assert plan_deletion(*find(fork)).unadopted == ("work.txt",)


def test_a_file_that_was_changed_back_after_its_adopt_counts_as_never_adopted(lab, fork, worktree):
    (worktree / "a.txt").write_text("changed\n")
    lab.cli("adopt", fork)
    (worktree / "a.txt").write_text("a\n")
    assert plan_deletion(*find(fork)).unadopted == ("a.txt",)


def test_a_worktree_that_a_fork_with_a_damaged_record_may_share_stays(lab, fork, worktree):
    child, files = lab.cli("fork", fork)["id"], tree(worktree)
    (lab.folders.data / "forks" / f"{child}.json").write_text("{")
    assert "is damaged" in lab.cli("delete", fork, "--yes", status=3)["error"]
    assert tree(worktree) == files


def test_a_deleted_forks_worktree_is_never_seen_half_gone(lab, fork, worktree):
    def check():
        assert not worktree.exists()

    with just_before(os, "unlink", check, on="work.txt"):
        lab.cli("delete", fork, "--yes", "--lose-work")


# Deleting a session, or leaving it to the archive

BOTH_WAYS = pytest.mark.parametrize("flag", ["--yes", "--keep-archive"])


@BOTH_WAYS
def test_a_session_that_is_open_in_claude_stays(lab, world, flag):
    session = world.session().turn("One").save()
    open_in_claude(lab, session.id, lab.project)
    assert "open in another process" in lab.cli("delete", session.id, flag, status=3)["error"]
    assert session.path.read_bytes() == session.data()


@BOTH_WAYS
def test_an_abandoned_branch_does_not_take_its_session_with_it(lab, world, flag):
    session = world.session().turn("One")
    tip = session.tip
    session.turn("Abandoned").tip = tip
    session.turn("Instead").save()
    (abandoned,) = set(lab.rows()) - {session.id}
    assert "abandoned fork" in lab.cli("delete", abandoned, flag, status=3)["error"]
    assert session.path.read_bytes() == session.data()


def test_a_session_that_grew_while_it_was_archived_stays(lab, world):
    session = world.session().turn("One").save()
    with just_before(Archive, "keep", lambda: session.turn("Two").save()):
        lab.cli("delete", session.id, "--keep-archive", status=3)
    assert session.path.read_bytes() == session.data()


def pointing_at(world, output):
    session = world.session()
    session.user("One")
    session.tool("Bash", f"Full output saved to: {output}\n\nPreview", command="x")
    session.reply("Done.")
    return session.save()


def outputs_of(session, *names):
    folder = session.path.with_suffix("") / "tool-results"
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text(name)
    return folder


def test_an_output_stays_with_its_own_session_when_one_that_points_at_it_goes(lab, world):
    folder = outputs_of(world.session().turn("Owner").save(), "long.txt")
    lab.cli("delete", pointing_at(world, folder / "long.txt").id, "--yes")
    assert (folder / "long.txt").read_text() == "long.txt"


def test_of_a_deleted_sessions_outputs_only_those_go_that_this_one_points_at(lab, world):
    folder = outputs_of(world.session(), "named.txt", "other.txt")
    lab.cli("delete", pointing_at(world, folder / "named.txt").id, "--yes")
    assert set(tree(folder)) == {"other.txt"}
