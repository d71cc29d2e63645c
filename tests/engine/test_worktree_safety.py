"""Removing, restoring and deleting worktrees loses nothing, and damage is named."""

import asyncio
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.killing import run_until
from tests.support.lab import bash, git, tree
from tests.support.worktree_forks import commit_in, fork_with_work, small_project, worktrees
from turnback.engine.forking.start import fork_into_worktree, starts_for
from turnback.engine.guard import Guard
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.archive.database import Archive
from turnback.storage.copies.filling import fill
from turnback.storage.errors import Refusal
from turnback.storage.files import locked
from turnback.storage.removing import remove_tree
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import State
from turnback.storage.worktrees import lifecycle


@pytest.fixture
def session(lab, world):
    return small_project(lab, world)


def note_of(worktree):
    return Path(f"{worktree}.turnback.json")


@pytest.mark.parametrize("command", [("worktree", "remove"), ("delete", "--yes", "--lose-work")])
def test_abandoned_commits_are_kept_too(lab, session, command):
    git(lab.project, "config", "core.logAllRefUpdates", "false")
    fork, worktree = fork_with_work(lab, session)
    commit_in(worktree, "first")
    abandoned = commit_in(worktree, "second")
    git(worktree, "reset", "-q", "HEAD~2")
    head = commit_in(worktree, "instead")
    branches = lab.cli(*command, fork)["git_branches"]
    assert [git(lab.project, "rev-parse", name) for name in branches] == [head, abandoned]
    assert worktrees(lab) == set()


def test_a_worktree_without_commits_leaves_no_branch(lab, session):
    git(lab.project, "checkout", "-q", "--detach")
    commit_in(lab.project, "on no branch, and not the fork's")
    assert lab.cli("worktree", "remove", fork_with_work(lab, session)[0])["git_branch"] is None


def test_gc_is_kept_out_from_the_last_snapshot_to_the_end_of_a_removal(lab, session, monkeypatch):
    fork, worktree = fork_with_work(lab, session)
    files, remove = tree(worktree), lifecycle.remove

    def remove_as_gc_starts(*arguments):
        with pytest.raises(BlockingIOError), locked(lab.folders.data / "gc.lock", wait=False):
            pass
        return remove(*arguments)

    monkeypatch.setattr(lifecycle, "remove", remove_as_gc_starts)
    lab.cli("worktree", "remove", fork)
    lab.cli("gc", "--keep-days", 0)
    lab.cli("worktree", "restore", fork)
    assert tree(worktree) == files


def test_a_cancel_leaves_nothing_of_the_fork(lab, session):
    catalog, building, cancelled = Catalog(), threading.Event(), threading.Event()

    def progress(doing):
        if any(lab.folders.data.glob("worktrees/*/.partial/shop")):
            building.set()
            cancelled.wait()

    async def cancel_midway():
        await catalog.refresh()
        branch = catalog.find(session.id)
        files = (await starts_for(catalog, branch, 1)).trees["turn"]
        task = asyncio.create_task(fork_into_worktree(catalog, branch, 1, files, progress))
        await asyncio.to_thread(building.wait)
        await catalog.refresh()  # which must leave an action alone while it runs
        assert any(lab.folders.data.glob("worktrees/*/.partial/shop"))
        task.cancel()
        cancelled.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_midway())
    assert (set(lab.rows()), worktrees(lab)) == ({session.id}, set())
    assert list(lab.folders.data.glob("worktrees/**/shop*")) == []


def test_half_a_worktree_that_an_older_version_left_is_refused(lab):
    lab.put("a.txt", "a")
    parent = lab.run("ONE", bash("touch b"))  # compare reads a worktree only against a snapshot
    made = lab.cli("fork", parent, "--worktree")
    fork, worktree = made["id"], Path(made["cwd"])
    files = tree(worktree)
    lab.cli("worktree", "remove", fork)
    worktree.mkdir()
    (worktree / "b").touch()
    for command in (("adopt", fork), ("resume", fork, "Go"), ("compare", fork, parent)):
        assert "Move it aside" in lab.cli(*command, status=3)["error"]
    worktree.rename(lab.root / "aside")
    lab.cli("worktree", "restore", fork)
    assert tree(worktree) == files


def test_a_deep_tree_is_removed_and_links_are_not_followed(lab):
    lab.put("precious", "x")
    os.mkdir(deep := lab.root / "deep")
    os.chdir(deep)
    for _ in range(1100):  # also longer than any path can be
        os.mkdir("folder")
        os.chdir("folder")
    os.symlink(lab.project, "link")
    os.chdir(lab.root)
    remove_tree(str(deep))
    assert (deep.exists(), lab.text("precious")) == (False, "x")


def test_a_deep_tree_is_written_and_nothing_is_written_under_a_link(lab):
    store = ObjectStore(lab.folders.data)
    deep, file = "d/" * 1100 + "file", State("file", 0o644, store.put(b"x"))
    link = State("link", 0, store.put(bytes(lab.project)))
    (into := lab.root / "into").mkdir()
    fill(store, {deep: file, "link": link, "link/sub/escaped": file}, str(into))
    assert ((into / deep).read_text(), lab.tree()) == ("x", {})
    remove_tree(str(into))


def test_a_link_that_differs_from_a_folder_only_by_case_leads_no_write_outside(lab, caseless):
    store, outside = ObjectStore(lab.folders.data), lab.root / "outside"
    outside.mkdir()
    link, file = State("link", 0, store.put(bytes(outside))), State("file", 0o644, store.put(b"x"))
    with pytest.raises(Refusal, match="lib/escaped cannot be written"):
        fill(store, {"Lib": link, "lib/escaped": file}, str(lab.project))
    assert tree(outside) == {}


def test_an_ordinary_user_removes_read_only_folders(lab):
    lab.put("top/closed/sealed/file", "x")
    for folder, mode in (("top/closed/sealed", 0), ("top/closed", 0o500), ("top", 0o500)):
        (lab.project / folder).chmod(mode)

    def remove():
        if os.getuid() == 0:
            subprocess.run(["chown", "-R", "65534", "."], check=True)
            os.setuid(65534)
        remove_tree("top")

    run_until(None, remove)
    assert lab.tree() == {}


def test_deleting_a_fork_names_what_was_never_adopted(lab, session):
    lab.put(".git/info/exclude", "*.log\n")
    fork, worktree = fork_with_work(lab, session)
    for name in ("adopted", "changed again", "by hand", "ignored.log"):
        (worktree / name).write_text("1")
    lab.cli("adopt", fork, "--path", "adopted", "--path", "changed again")
    (worktree / "changed again").write_text("2")
    lab.put("by hand", "1")
    lab.cli("delete", fork, "--yes", status=3)
    assert "never adopted:\n  changed again\n  ignored.log\n  work.txt\n" in lab.stderr
    assert lab.cli("delete", fork, "--yes", "--lose-work")["worktree"] == str(worktree)
    assert not worktree.exists()


def test_gc_keeps_a_removed_worktree_until_its_fork_is_deleted(lab, session):
    fork, worktree = fork_with_work(lab, session)
    blob = git(worktree, "hash-object", "work.txt")
    for command, kept in (
        (("worktree", "remove"), True),
        (("delete", "--yes", "--lose-work"), False),
    ):
        lab.cli(*command, fork)
        lab.cli("gc", "--keep-days", 0)
        assert ObjectStore(lab.folders.data).has(blob) == kept


def test_a_worktree_goes_with_the_last_fork_that_uses_it(lab, session):
    fork, worktree = fork_with_work(lab, session)
    child = lab.cli("fork", fork)["id"]
    assert lab.cli("delete", fork, "--yes")["worktree"] is None
    lab.cli("worktree", "remove", child)
    assert lab.cli("delete", child, "--yes", "--lose-work")["unadopted"] == ["work.txt"]
    assert not note_of(worktree).exists()


@pytest.mark.parametrize("flag", ["--yes", "--keep-archive"])
def test_long_outputs_stay_while_a_fork_points_at_them(lab, world, flag):
    session = world.session()
    outputs = session.path.with_suffix("") / "tool-results"
    outputs.mkdir(parents=True)
    for name in ("shared", "own"):
        (outputs / f"{name}.txt").write_text(name)
        session.user(name)
        session.tool("Bash", f"Full output saved to: {outputs}/{name}.txt\n\nPreview", command="x")
        session.reply("Done.")
    session.save()
    first, last = (lab.cli("fork", session.id, "--after", 1)["id"] for _ in range(2))
    assert lab.cli("delete", session.id, flag)["kept"] == [str(outputs / "shared.txt")]
    lab.cli("delete", first, "--yes")
    assert set(tree(outputs)) == {"shared.txt"}
    lab.cli("delete", last, "--yes")
    assert outputs.parent.exists() == (flag == "--keep-archive")


def test_what_the_archive_cannot_take_is_not_deleted_with_keep_archive(lab, session):
    odd = session.path.with_suffix("") / "my notes.txt"
    odd.parent.mkdir()
    odd.write_text("x")
    assert lab.cli("delete", session.id, "--keep-archive")["kept"] == [str(odd)]
    assert (odd.exists(), session.path.exists()) == (True, False)


@pytest.mark.parametrize("damage", [b"", b'{"id": "\xff"}'])
def test_a_fork_with_a_damaged_record_never_acts_in_the_original(lab, session, damage):
    fork, _ = fork_with_work(lab, session)
    record = lab.folders.data / "forks" / f"{fork}.json"
    record.write_bytes(damage)
    for command in (("resume", fork, "Go"), ("adopt", fork), ("fork", fork), ("undo", fork)):
        assert f"{record} is damaged" in lab.cli(*command, status=3)["error"], command
    assert lab.model.requests == []
    assert "stays in" in lab.cli("delete", fork, "--yes")["unknown"]
    assert not record.exists()


def test_a_damaged_note_is_named_and_can_be_written_again(lab, session):
    fork, worktree = fork_with_work(lab, session)
    note_of(worktree).write_text('{"commit": "--all"}')
    for command in (("adopt", fork), ("resume", fork, "Go"), ("worktree", "remove", fork)):
        assert f"{note_of(worktree)} is damaged" in lab.cli(*command, status=1)["error"], command
    lab.cli("worktree", "restore", fork)
    assert lab.cli("adopt", fork)["changed"] == ["work.txt"]


def test_a_fork_whose_removed_worktree_has_a_damaged_note_can_be_deleted(lab, session):
    fork, worktree = fork_with_work(lab, session)
    lab.cli("worktree", "remove", fork)
    note_of(worktree).write_text("{")
    assert "turnback delete" in lab.cli("worktree", "restore", fork, status=1)["error"]
    assert "is damaged" in lab.cli("delete", fork, "--yes", "--lose-work")["unknown"]
    lab.cli("gc")


@pytest.mark.parametrize("emptied", [False, True])
def test_a_worktree_that_was_deleted_by_hand_is_not_taken_for_its_result(lab, session, emptied):
    fork, worktree = fork_with_work(lab, session)
    shutil.rmtree(worktree)
    if emptied:
        worktree.mkdir()
        assert "deleted without turnback" in lab.cli("resume", fork, "Go", status=3)["error"]
    assert "deleted without turnback" in lab.cli("adopt", fork, status=3)["error"]
    lab.cli("delete", fork, "--yes", "--lose-work")
    assert not worktree.parent.exists()


def test_the_guard_knows_the_project_through_a_link(lab):
    worktree = lab.project / ".data/copy"
    worktree.mkdir(parents=True)
    (lab.project / "python").symlink_to("/bin/sh")
    (link := lab.home / "my code").symlink_to(lab.root)
    guard = Guard.parse(json.dumps([str(worktree), [str(lab.project)]]))
    for command in (
        f"cd '{link}/shop' && make",
        r"~/my\ code/shop/python",
        f'X="{link}"/shop/a ls',
    ):
        assert guard.named_in(command) == str(lab.project), command
    for command in (f"ls '{link}'", f"ls '{link}/shop-two'", f"ls '{link}/shop/.data/copy/a'"):
        assert guard.named_in(command) is None, command
    assert guard.redirect(f"{link}/shop/python") == f"{worktree}/python"
    spelled_by_link = Guard(str(worktree), (f"{link}/shop",))
    assert spelled_by_link.redirect(f"{lab.project}/a") == f"{worktree}/a"


def test_a_save_during_a_removal_keeps_the_worktree(lab, session, monkeypatch):
    fork, worktree = fork_with_work(lab, session)
    monkeypatch.setattr(
        lifecycle, "keep_commits", lambda *_: (worktree / "a.txt").write_text("late")
    )
    lab.cli("worktree", "remove", fork, status=3)
    assert lab.cli("adopt", fork)["changed"] == ["a.txt", "work.txt"]


def test_a_version_that_only_the_index_holds_is_kept(lab, session):
    fork, worktree = fork_with_work(lab, session)
    git(worktree, "add", "work.txt")
    (worktree / "work.txt").write_text("edited since")
    assert (
        git(lab.project, "show", lab.cli("worktree", "remove", fork)["git_branch"] + ":work.txt")
        == "work"
    )


def test_gc_keeps_the_files_of_a_removed_worktree_whose_top_folder_is_lost(lab, session):
    fork, worktree = fork_with_work(lab, session)
    blob, store = git(worktree, "hash-object", "work.txt"), ObjectStore(lab.folders.data)
    lab.cli("worktree", "remove", fork)
    store.discard(json.loads(note_of(worktree).read_text())["removed"])
    assert lab.cli("gc", "--keep-days", 0)["problems"] and ObjectStore(lab.folders.data).has(blob)


def test_a_side_file_that_changes_while_it_is_archived_stays(lab, session, monkeypatch):
    (task := lab.folders.claude / "tasks" / session.id / "1.json").parent.mkdir(parents=True)
    task.write_text("{}")
    keep = Archive.keep
    monkeypatch.setattr(Archive, "keep", lambda *given: (keep(*given), task.write_text("[]"))[0])
    lab.cli("delete", session.id, "--keep-archive", status=3)
    assert task.read_text() == "[]"
