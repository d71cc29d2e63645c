"""Each check, lock and sync between a plan and the disk. A test fails if its guard is removed."""

import errno
import os
import shutil
import struct
import time

import pytest

from tests.support.interfering import Killed, PowerCut, has_to_wait, just_before, kill
from tests.support.lab import tree
from tests.support.ordinary import as_ordinary_user
from tests.support.planning import Bench, kinds
from turnback.storage.errors import Failure, Refusal
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, LeftOut, State, unknown
from turnback.storage.workspace.apply import StalePlan, let_another_write, recover
from turnback.storage.workspace.journal import Journal, Mark
from turnback.storage.workspace.plan import Choice
from turnback.storage.workspace.planner import Planner
from turnback.storage.workspace.spelling import Speller


@pytest.fixture
def bench(lab):
    return Bench(lab)


@pytest.fixture
def undo(bench):
    """A plan that takes `a` from "agent" back to "old"."""
    bench.shell("echo old > a")
    return bench.reversal(bench.changes_by("echo agent > a"))


@pytest.fixture
def outside(lab):
    (lab.root / "outside").mkdir()
    return lab.root / "outside"


def file(bench, content, mode=0o644):
    return State("file", mode, bench.workspace.store.put(content))


def after_the_last_check(bench, command):
    return just_before(Journal, "begin", lambda: bench.shell(command))


def kill_before_the_commit(bench, plan):
    with just_before(Journal, "commit", kill), pytest.raises(Killed):
        bench.apply(plan)


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


# Before the first write


def test_a_plan_with_an_undecided_conflict_writes_nothing(lab, bench):
    changes = bench.changes_by("echo agent | tee a b")
    lab.put("a", "mine")
    before = lab.tree()
    with pytest.raises(Refusal, match="conflicts in a"):
        bench.apply(bench.reversal(changes))
    assert lab.tree() == before


def test_the_saved_bytes_and_the_journal_outlast_a_power_cut_at_the_first_write(
    lab, bench, undo, monkeypatch
):
    power_cut = PowerCut(monkeypatch)

    def check():
        assert power_cut.leaves(bench.workspace.store.path_of(undo.steps[0].before.blob))
        assert power_cut.leaves(Journal(bench.workspace).folder / "pending.json")

    with just_before(os, "replace", check, on=lab.project / "a"):
        bench.apply(undo)


def test_bytes_that_left_the_store_while_the_plan_was_shown_are_saved_again(bench, undo):
    store, blob = bench.workspace.store, undo.steps[0].before.blob
    store.discard(blob)
    bench.apply(undo)
    assert store.get(blob) == b"agent\n"


def test_a_stale_plan_is_refused_before_another_program_writes(lab, bench, undo):
    lab.put("a", "mine")
    with pytest.raises(StalePlan):
        let_another_write(bench.workspace, undo, lambda: lab.put("a", "old\n"))
    assert lab.text("a") == "mine"


def test_no_operation_begins_over_one_that_was_killed(lab, bench, undo):
    other = bench.reversal(bench.changes_by("echo agent > b"))
    before = lab.tree()
    kill_before_the_commit(bench, undo)
    with pytest.raises(StalePlan):
        bench.apply(other)
    recover(bench.workspace)
    assert lab.tree() == before


def test_a_journal_that_could_not_be_synced_blocks_no_later_operation(lab, bench, undo):
    with (
        just_before(os, "open", full_disk, on=Journal(bench.workspace).folder),
        pytest.raises(Failure, match="Could not save"),
    ):
        bench.apply(undo)
    bench.apply(undo)
    assert lab.text("a") == "old\n"


def test_a_journal_from_a_newer_turnback_is_not_rolled_back(lab, bench, undo):
    kill_before_the_commit(bench, undo)
    pending = Journal(bench.workspace).folder / "pending.json"
    pending.write_text(pending.read_text().replace('"version": ', '"version": 99'))
    with pytest.raises(Failure, match="newer turnback"):
        recover(bench.workspace)
    assert lab.text("a") == "old\n"


# While the files are written


@pytest.mark.parametrize("work", ["echo agent > a", "rm a", "echo agent | tee 0 a"])
def test_a_file_that_is_saved_during_an_operation_is_not_written_over(lab, bench, work):
    lab.put("a", "old")
    plan = bench.reversal(bench.changes_by(work))
    others = {path: state for path, state in lab.tree().items() if path != "a"}
    with after_the_last_check(bench, "echo mine > a"), pytest.raises(Failure, match="they are: a"):
        bench.apply(plan)
    assert lab.text("a") == "mine\n"
    assert lab.tree() == others | {"a": lab.tree()["a"]}


def test_a_file_that_is_saved_during_an_operation_is_not_deleted(lab, bench):
    plan = bench.reversal(bench.changes_by("echo agent > a"))
    with after_the_last_check(bench, "echo mine > a"), pytest.raises(Failure, match="they are: a"):
        bench.apply(plan)
    assert lab.text("a") == "mine\n"


def test_another_spelling_that_is_saved_during_an_operation_is_not_written_over(lab, caseless):
    bench = Bench(lab)
    lab.put("notes", "old")
    plan = bench.reversal(bench.changes_by("rm notes"))
    with after_the_last_check(bench, "echo mine > NOTES"), pytest.raises(StalePlan):
        bench.apply(plan)
    assert lab.text("NOTES") == "mine\n"


def test_nothing_is_written_through_a_folder_that_has_just_become_a_link(lab, bench, outside):
    lab.put("d/a", "old")
    plan = bench.reversal(bench.changes_by("rm d/a"))
    with after_the_last_check(bench, f"rmdir d; ln -s {outside} d"), pytest.raises(StalePlan):
        bench.apply(plan)
    assert tree(outside) == {}


def test_a_folder_that_has_just_gone_makes_the_plan_stale(lab, bench):
    lab.put("d/a", "old")
    plan = bench.reversal(bench.changes_by("rm d/a"))
    with after_the_last_check(bench, "rmdir d"), pytest.raises(StalePlan):
        bench.apply(plan)
    assert lab.tree() == {}


def test_a_read_only_folder_that_has_just_become_a_link_is_not_opened(bench, outside):
    outside.chmod(0o750)
    plan = bench.reversal(bench.changes_by("mkdir -m 555 d"))
    with after_the_last_check(bench, f"rmdir d; ln -s {outside} d"), pytest.raises(Failure):
        bench.apply(plan)
    assert outside.stat().st_mode & 0o777 == 0o750


def test_an_error_halfway_is_rolled_back_at_once(lab, bench):
    bench.shell("echo old | tee a b")
    plan, before = bench.reversal(bench.changes_by("echo agent | tee a b")), lab.tree()
    with (
        just_before(os, "replace", full_disk, on=lab.project / "b"),
        pytest.raises(Failure, match="Nothing was changed"),
    ):
        bench.apply(plan)
    assert lab.tree() == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner(lab, bench, undo):
    os.chown(lab.project / "a", 12345, 12346)
    bench.apply(undo)
    status = (lab.project / "a").stat()
    assert (lab.text("a"), status.st_uid, status.st_gid) == ("old\n", 12345, 12346)


def acl_that_shuts_out_the_group():
    """As Linux stores it: it lets user 12345 in and keeps the group out, under the mode 644."""
    anyone = 0xFFFFFFFF
    entries = [(1, 6, anyone), (2, 6, 12345), (4, 0, anyone), (16, 4, anyone), (32, 4, anyone)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


@pytest.mark.parametrize(
    ("name", "value"),
    [("user.xdg.tags", b"keep"), ("system.posix_acl_access", acl_that_shuts_out_the_group())],
    ids=["a tag", "an access list"],
)
def test_a_file_keeps_its_extended_attributes(lab, bench, undo, name, value):
    try:
        os.setxattr(lab.project / "a", name, value)
    except (AttributeError, OSError):
        pytest.skip("this disk has no such attributes")
    bench.apply(undo)
    assert (lab.text("a"), os.getxattr(lab.project / "a", name)) == ("old\n", value)


def test_what_was_written_outlasts_a_power_cut_before_the_journal_says_so(
    lab, bench, undo, monkeypatch
):
    power_cut = PowerCut(monkeypatch)

    def check():
        assert power_cut.leaves(lab.project / "a")

    with just_before(Journal, "commit", check):
        bench.apply(undo)
    assert power_cut.leaves(Journal(bench.workspace).folder / "00000001.json")


# Rolling back


def test_an_operation_that_is_still_running_is_not_rolled_back(lab, bench, undo):
    def check():
        assert has_to_wait(lambda: recover(bench.workspace))

    with just_before(Journal, "commit", check):
        bench.apply(undo)
    assert lab.text("a") == "old\n"


def test_an_operation_that_ends_while_recovery_waits_for_it_stays(lab, bench, undo):
    kill_before_the_commit(bench, undo)
    journal = Journal(bench.workspace)
    with just_before(bench.workspace, "lock", lambda: journal.commit(journal.pending())):
        assert recover(bench.workspace) == []
    assert lab.text("a") == "old\n"


def test_a_rollback_does_not_bring_back_a_file_that_was_deleted_since(lab, bench, undo):
    kill_before_the_commit(bench, undo)
    bench.shell("rm a")
    assert "left as they are: a." in recover(bench.workspace)[1]
    assert lab.tree() == {}


def test_a_file_that_is_saved_during_a_rollback_stays_and_the_rest_goes_back(lab, bench):
    bench.shell("echo old | tee a b")
    kill_before_the_commit(bench, bench.reversal(bench.changes_by("echo agent | tee a b")))
    with just_before(ObjectStore, "stream", lambda: lab.put("a", "mine")):
        assert "left as they are: a." in recover(bench.workspace)[1]
    assert {path: data for path, (_, data) in lab.tree().items()} == {"a": b"mine", "b": b"agent\n"}


def test_a_link_that_is_made_during_a_rollback_passes_no_mode_on(lab, bench, outside):
    outside.chmod(0o750)
    plan = bench.reversal(bench.changes_by("mkdir -m 700 d; echo agent > a"))
    kill_before_the_commit(bench, plan)
    with just_before(ObjectStore, "stream", lambda: (lab.project / "d").symlink_to(outside)):
        recover(bench.workspace)
    assert outside.stat().st_mode & 0o777 == 0o750


def test_a_rollback_leaves_a_folder_that_has_gained_a_file(lab, bench):
    lab.put("d/a", "old")
    kill_before_the_commit(bench, bench.reversal(bench.changes_by("rm -r d")))
    lab.put("d/mine", "mine")
    assert "left as they are: d." in recover(bench.workspace)[1]
    assert set(lab.tree()) == {"d", "d/mine"}


def test_a_rollback_removes_only_its_own_temporary_files(lab, bench, undo):
    kill_before_the_commit(bench, undo)
    lab.put(name := ".turnback-00000000-0.tmp", "of a workspace around this one")
    recover(bench.workspace)
    assert set(lab.tree()) == {"a", name}


def test_a_rollback_removes_nothing_through_a_link(lab, bench):
    lab.put("d/a", "old")
    plan = bench.reversal(bench.changes_by("echo agent > d/a"))
    with just_before(os, "replace", kill, on=lab.project / "d/a"), pytest.raises(Killed):
        bench.apply(plan)
    bench.shell("mv d ../moved; ln -s ../moved d")
    before = tree(lab.root / "moved")
    recover(bench.workspace)
    assert tree(lab.root / "moved") == before


def test_a_power_cut_does_not_make_a_rollback_happen_twice(bench, undo, monkeypatch):
    kill_before_the_commit(bench, undo)
    power_cut = PowerCut(monkeypatch)
    recover(bench.workspace)
    assert power_cut.leaves(Journal(bench.workspace).folder / "pending.json")


# When Claude's own rewind does the writing


def test_no_operation_runs_while_another_program_writes(lab, bench, undo):
    def write():
        lab.put("a", "old\n")
        assert has_to_wait(lambda: recover(bench.workspace))

    let_another_write(bench.workspace, undo, write)
    assert lab.text("a") == "old\n"


def test_what_another_program_wrote_before_it_failed_can_be_reversed(lab, bench, undo):
    with pytest.raises(OSError, match="No space"):
        let_another_write(bench.workspace, undo, lambda: (lab.put("a", "ol"), full_disk()))
    (operation,) = Journal(bench.workspace).operations
    bench.apply(bench.reversal(operation.steps))
    assert lab.text("a") == "agent\n"


def test_what_another_program_wrote_is_saved_through_a_power_cut(lab, bench, undo, monkeypatch):
    power_cut = PowerCut(monkeypatch)
    (step,) = let_another_write(bench.workspace, undo, lambda: lab.put("a", "theirs")).steps
    assert power_cut.leaves(bench.workspace.store.path_of(step.after.blob))


def test_a_program_that_wrote_nothing_blocks_no_later_operation(lab, bench, undo):
    let_another_write(bench.workspace, undo, lambda: None)
    bench.apply(undo)
    assert lab.text("a") == "old\n"


def test_a_file_that_another_program_passed_over_is_not_called_undone(lab, bench):
    planner = Planner(bench.workspace, Choice(), Journal(bench.workspace))
    for change in bench.changes_by("echo agent | tee a b"):
        planner.add(change.inverted())
        planner.marks.append(Mark("turn", change.path, True))
    let_another_write(bench.workspace, planner.finish("rewind", "", []), lambda: os.unlink("a"))
    assert [mark.path for mark in Journal(bench.workspace).operations[0].marks] == ["a"]


# What a plan never holds


@pytest.mark.parametrize("path", ["../outside/a", "d/../../outside/a"])
def test_a_path_that_climbs_out_of_the_workspace_is_never_written(bench, outside, path):
    bench.shell("mkdir d")
    plan = bench.plan([Change(path, None, file(bench, b"planted"))])
    bench.apply(plan)
    assert (tree(outside), kinds(plan)) == ({}, {("never_written", path)})


def test_a_file_whose_earlier_bytes_are_unknown_is_left_as_it_is(lab, bench):
    lab.put("a", "agent")
    plan = bench.plan([Change("a", bench.workspace.observe("a"), unknown(LeftOut.TOO_LARGE))])
    bench.apply(plan)
    assert (lab.text("a"), kinds(plan)) == ("agent", {("target_unknown", "a")})


def test_a_pipe_in_a_files_place_is_not_overwritten(lab, bench):
    changes = bench.changes_by("echo agent > a")
    bench.shell("rm a; mkfifo a")
    plan = bench.reversal(changes, "overwrite")
    bench.apply(plan)
    assert ((lab.project / "a").is_fifo(), kinds(plan)) == (True, {("not_ordinary_now", "a")})


def test_a_checkpoint_never_replaces_a_link(lab, bench):
    bench.shell("echo agent > real; ln -s real a")
    before = lab.tree()
    change = Change("a", file(bench, b"agent\n", ANY_MODE), file(bench, b"old\n", ANY_MODE))
    bench.apply(bench.plan([change], "overwrite"))
    assert lab.tree() == before


def test_a_workspace_that_is_read_only_is_never_opened(lab, bench, undo):
    def attempt():
        plan = bench.plan(step.change for step in undo.steps)
        assert (plan.steps, kinds(plan)) == ((), {("no_permission", "a")})

    lab.project.chmod(0o555)
    as_ordinary_user(attempt)
    lab.project.chmod(0o755)


def test_a_change_of_unknown_author_stays_unless_the_person_ticks_it(lab, bench):
    planner = Planner(bench.workspace, Choice(also=frozenset("b")), Journal(bench.workspace))
    for change in bench.changes_by("echo someone | tee a b"):
        planner.offer(change.inverted())
    bench.apply(planner.finish("undo", "", []))
    assert set(lab.tree()) == {"a"}


def test_a_plan_names_the_edits_that_it_overwrites(lab, bench):
    changes = bench.changes_by("echo agent > a")
    lab.put("a", "mine")
    assert kinds(bench.reversal(changes, "overwrite")) == {("overwritten", "a")}


def test_a_private_file_that_checkpoints_delete_and_bring_back_stays_private(lab, bench):
    lab.put("a", "agent").chmod(0o600)
    agents, old = (file(bench, content, ANY_MODE) for content in (b"agent", b"old"))
    bench.apply(bench.plan([Change("a", agents, None), Change("a", None, old)]))
    assert lab.tree() == {"a": ("0o100600", b"old")}


def test_a_file_that_could_not_be_saved_is_not_taken_for_absent(lab, bench):
    lab.put("a", "old")
    changes = bench.changes_by("rm a")
    lab.put("a", "mine")
    copy = bench.workspace.store.path_of(bench.workspace.observe("a", keep=False).blob)
    with just_before(os, "replace", lambda: shutil.rmtree(os.path.dirname(copy)), on=copy):
        assert kinds(bench.reversal(changes)) == {("not_saved", "a")}


def test_a_name_that_changed_its_case_is_not_remembered_in_the_old_one(lab, caseless, monkeypatch):
    monkeypatch.setattr("turnback.storage.workspace.spelling._TICK_NS", -(10**9))  # counts as old
    speller, path = Speller(), lab.put("Notes", "mine")
    os.utime(lab.project, (5, 5))
    assert speller.respell(str(lab.project), "notes") == "Notes"
    path.rename(lab.project / "aside").rename(lab.project / "NOTES")
    assert speller.respell(str(lab.project), "notes") == "NOTES"


def test_a_name_that_changes_its_case_within_one_clock_tick_is_seen(lab, caseless, monkeypatch):
    speller, path, status = Speller(), lab.put("Notes", "mine"), os.stat(lab.project)
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda _: status)
        patch.setattr(time, "time_ns", lambda: status.st_ctime_ns)
        speller.respell(str(lab.project), "notes")
        path.rename(lab.project / "aside").rename(lab.project / "NOTES")
        respelled = speller.respell(str(lab.project), "notes")
    assert respelled == "NOTES"
