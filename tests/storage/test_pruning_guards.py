"""What upkeep must not prune. A test fails if its guard is removed."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.interfering import Killed, PowerCut, has_to_wait, just_before, kill
from tests.support.planning import Bench
from tests.support.turn_logs import record
from turnback.storage.capture.walk import take_snapshot
from turnback.storage.forks import Fork, Worktree, save_fork
from turnback.storage.snapshots import git_dir
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import read_log
from turnback.storage.upkeep.packing import Inventory
from turnback.storage.upkeep.prune import prune
from turnback.storage.workspace.apply import recover
from turnback.storage.workspace.journal import Journal
from turnback.storage.worktrees.note import Note, write_note


@pytest.fixture
def store(lab):
    return ObjectStore(lab.folders.data)


@pytest.fixture
def bench(lab):
    return Bench(lab)


@pytest.fixture
def old_turn(lab):
    """The log of a turn that is due to be pruned."""
    return record(lab, "old", lambda: lab.put("a", "only the old turn has this"), days_ago=40)


def gc(lab, keep_days=30):
    return prune(lab.folders.data, keep_days, 5000)


def meanwhile(action):
    """After upkeep has decided what goes, and before it deletes anything."""
    return just_before(Inventory, "repack", action)


def content(store, snapshot, path="a"):
    return store.get(Trees(store).lookup(snapshot, path).blob)


def note_names(lab, snapshot):
    write_note(str(lab.folders.data / "worktrees/shop"), Note("", removed=snapshot))


def test_what_a_killed_operation_needs_for_its_rollback_stays(lab, bench):
    plan = bench.reversal(bench.changes_by("echo only copy > a"))
    with just_before(Journal, "commit", kill), pytest.raises(Killed):
        bench.apply(plan)
    gc(lab, keep_days=0)
    recover(bench.workspace)
    assert lab.text("a") == "only copy\n"


def test_what_the_journal_of_a_moving_project_needs_stays(lab, bench, store):
    (step,) = bench.apply(bench.reversal(bench.changes_by("echo only copy > a"))).steps
    (lab.folders.data / "moving").mkdir()
    shutil.move(Journal(bench.workspace).folder, lab.folders.data / "moving/shop")
    gc(lab, keep_days=0)
    assert store.get(step.before.blob) == b"only copy\n"


def test_the_snapshot_that_a_forks_record_names_stays(lab, store, old_turn):
    base = read_log(old_turn)[-1].tree
    worktree = Worktree(str(lab.root / "copy"), str(lab.project), (), base)
    save_fork(lab.folders.data, Fork("fork", "p", "p", 1, worktree.path, 0, worktree=worktree))
    gc(lab, keep_days=0)
    assert content(store, base) == b"only the old turn has this"


def test_a_workspaces_last_snapshot_stays_though_no_record_names_it(lab, bench, store):
    lab.put("a", "now")
    snapshot = take_snapshot(bench.workspace, Limits())
    gc(lab)
    assert content(store, snapshot) == b"now"


def test_a_snapshot_after_upkeep_does_not_count_on_what_was_pruned(lab, bench, store, monkeypatch):
    monkeypatch.setattr("turnback.storage.capture.walk.TICK_NS", -(10**9))  # files count as old
    lab.put("a", "unchanged")
    take_snapshot(bench.workspace, Limits())
    gc(lab, keep_days=0)
    assert content(store, take_snapshot(bench.workspace, Limits())) == b"unchanged"


def test_what_is_needed_stays_loose_where_git_is_not_there_to_pack_it(lab, store, monkeypatch):
    snapshot = read_log(record(lab, "p", lambda: lab.put("a", "only copy")))[-1].tree
    monkeypatch.setenv("PATH", "")
    gc(lab)
    assert content(store, snapshot) == b"only copy"


# While something is damaged


def test_no_turn_is_pruned_while_a_record_is_damaged(lab, old_turn):
    (lab.folders.data / "forks").mkdir()
    (lab.folders.data / "forks/fork.json").write_text("{")
    gc(lab)
    assert old_turn.exists()


def test_no_turn_is_pruned_while_a_worktrees_snapshot_is_damaged(lab, store, old_turn):
    note_names(lab, snapshot := store.put(b"", b"tree"))
    Path(store.path_of(snapshot)).write_text("rotten")
    gc(lab)
    assert old_turn.exists()


def test_no_turn_is_pruned_while_a_pack_cannot_be_read(lab, store, old_turn):
    Path(store.packs.folder).mkdir(exist_ok=True)
    Path(store.packs.folder, "pack-rotten.pack").write_text("rotten")
    gc(lab)
    assert old_turn.exists()


def test_what_a_turn_log_from_a_newer_turnback_may_need_stays(lab, store):
    name = store.put(b"only the newer log knows of this")
    (lab.folders.data / "turns").mkdir()
    (lab.folders.data / "turns/newer.jsonl").write_text('{"version": 99}\n')
    gc(lab)
    assert store.is_sound(name)


def test_the_files_of_a_snapshot_whose_listing_is_lost_stay(lab, store):
    snapshot = read_log(record(lab, "p", lambda: lab.put("a", "only copy")))[-1].tree
    blob = Trees(store).lookup(snapshot, "a").blob
    store.discard(snapshot)
    gc(lab)
    assert store.get(blob) == b"only copy"


def test_an_object_with_the_wrong_bytes_is_not_packed_under_its_name(lab, store):
    record(lab, "p", lambda: lab.put("a", "right"))
    name = store.put(b"right")
    shutil.copy(store.path_of(store.put(b"wrong")), store.path_of(name))
    gc(lab)
    assert not list(store.packs.places_of(name))


# While others go on working


def test_a_worktree_that_is_removed_during_upkeep_keeps_its_snapshot(lab, store, old_turn):
    snapshot = read_log(old_turn)[-1].tree
    with meanwhile(lambda: note_names(lab, snapshot)):
        gc(lab)
    assert content(store, snapshot) == b"only the old turn has this"


def test_an_old_turn_that_goes_on_during_upkeep_stays_whole(lab, store, old_turn):
    snapshot = read_log(old_turn)[-1].tree
    lab.put("a", "later")
    with meanwhile(lambda: record(lab, "old")):
        gc(lab)
    assert old_turn.exists()
    assert content(store, snapshot) == b"only the old turn has this"


def test_what_a_plan_stores_again_during_upkeep_stays(lab, store, old_turn):
    blob = Trees(store).lookup(read_log(old_turn)[-1].tree, "a").blob
    with meanwhile(lambda: store.put(b"only the old turn has this")):
        gc(lab)
    assert store.is_sound(blob)


def test_an_object_that_is_being_written_stays(lab, store, old_turn):
    temporary = Path(store.path_of(read_log(old_turn)[-1].tree)).with_name("tmp_obj_1")
    temporary.write_text("half")
    gc(lab)
    assert temporary.read_text() == "half"


def test_nothing_is_pruned_during_an_operation(lab, bench, old_turn):
    with bench.workspace.lock("operation"):
        assert has_to_wait(lambda: gc(lab))
    assert old_turn.exists()


def test_two_upkeeps_never_run_at_once(lab, old_turn):
    def check():
        assert has_to_wait(lambda: gc(lab))

    with meanwhile(check):
        gc(lab)


def test_the_pack_and_the_list_of_what_is_kept_outlast_a_power_cut_as_loose_copies_go(
    lab, store, monkeypatch
):
    snapshot = read_log(record(lab, "p", lambda: lab.put("a", "a")))[-1].tree
    power_cut = PowerCut(monkeypatch)

    def check():
        ((pack, _),) = store.packs.places_of(snapshot)
        kept = (store.git_dir / git_dir.KEPT).read_text().strip()
        assert power_cut.leaves(pack.path)
        assert power_cut.leaves(store.path_of(kept))

    with just_before(os, "unlink", check, on=store.path_of(snapshot)):
        gc(lab)
