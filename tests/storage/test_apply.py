"""Plans, the journal and snapshots, under random changes, faults and races."""

import errno
import os
import random
import shutil
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.lab import git, tree
from turnback.engine.recording.recorder import Recorder
from turnback.storage.capture import stat_cache
from turnback.storage.capture import walk as snapshots
from turnback.storage.capture.stat_index import touched_folders
from turnback.storage.capture.walk import NoSnapshot, take_snapshot
from turnback.storage.errors import Failure
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.workspace.apply import StalePlan, apply, recover
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import Choice
from turnback.storage.workspace.planner import Planner

WRITES = ("replace", "rename", "unlink", "rmdir", "mkdir", "chmod", "fchmod", "symlink", "fsync")


class Killed(BaseException):
    pass


def workspace_of(lab):
    return Workspace(lab.folders.data, str(lab.project))


def changes_by(workspace, work):
    before = take_snapshot(workspace, Limits())
    work()
    return list(Trees(workspace.store).diff(before, take_snapshot(workspace, Limits())))


def plan_to_reverse(workspace, changes, on_conflict="stop"):
    planner = Planner(workspace, Choice(on_conflict), Journal(workspace))
    for change in changes:
        planner.add(Change(change.path, change.after, change.before))
    return planner.finish("undo", "test", [])


def scramble(root, dice, times):
    for _ in range(times):
        path = root.joinpath(*dice.choices("abc", k=dice.randint(1, 3)))
        if any(p.is_symlink() or p.is_file() for p in path.parents):
            continue
        action = dice.choice(
            [
                "write",
                "write",
                "edit",
                "edit",
                "edit",
                "binary",
                "chmod",
                "link",
                "folder",
                "delete",
            ]
        )
        is_file = path.is_file() and not path.is_symlink()
        if action == "edit" and is_file:
            lines = path.read_bytes().split(b"\n")
            lines[dice.randrange(len(lines))] = dice.randbytes(4).hex().encode()
            path.write_bytes(b"\n".join(lines))
        elif action == "chmod" and path.exists() and not path.is_symlink():
            path.chmod(dice.choice([0o700, 0o755, 0o775]))
        elif action not in ("edit", "chmod"):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(
                missing_ok=True
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            if action in ("write", "binary"):
                text = (
                    b"".join(b"line %d\r\n" % n for n in range(12))
                    + dice.randbytes(4).hex().encode()
                )
                path.write_bytes(text if action == "write" else b"\0" + dice.randbytes(9))
            elif action != "delete":
                path.symlink_to(
                    dice.choice(["a", "..", "gone"])
                ) if action == "link" else path.mkdir()


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from(["keep", "overwrite"]), st.integers(0, 6))
def test_undo_then_redo_is_the_identity_and_nothing_is_unrecoverable(
    lab, seed, on_conflict, personal
):
    os.chdir(lab.root)
    for folder in (lab.project, lab.folders.data):
        shutil.rmtree(folder, ignore_errors=True)
    lab.project.mkdir()
    dice, workspace = random.Random(seed), workspace_of(lab)
    scramble(lab.project, dice, 15)
    start = lab.tree()
    by_agent = changes_by(workspace, lambda: scramble(lab.project, dice, 8))
    by_person = changes_by(workspace, lambda: scramble(lab.project, dice, personal))
    end = lab.tree()

    undo = apply(workspace, plan_to_reverse(workspace, by_agent, on_conflict))
    now = lab.tree()
    assert now == start or by_person
    for path in {c.path for c in by_person if c.after} - {c.path for c in by_agent}:
        assert now[path] == end[path]
    saved = {workspace.store.get(s.before.blob) for s in undo.steps if s.before and s.before.blob}
    assert {c for _, c in end.values() if isinstance(c, bytes)} <= saved | {
        c for _, c in now.values()
    }
    apply(workspace, plan_to_reverse(workspace, undo.steps))
    assert lab.tree() == end


def agents_work(lab):
    """Every kind of step, a file and a folder trading places among them."""
    for name in ("edited", "removed/file", "file-then-folder", "folder-then-file/inner", "mode"):
        lab.put(name, name)
    work = (
        "echo more >> edited; rm -r removed file-then-folder folder-then-file; chmod 700 mode; "
        "ln -s x link;"
        "mkdir -p file-then-folder/new; echo 1 > file-then-folder/new/a; echo 2 > folder-then-file"
    )
    start = lab.tree()
    return start, changes_by(
        workspace_of(lab), lambda: subprocess.run(work, shell=True, check=True, cwd=lab.project)
    )


@pytest.mark.parametrize("fault", ["kill", "full disk", "permission"])
def test_a_fault_at_any_step_loses_nothing(lab, fault):
    start, changes = agents_work(lab)
    workspace, end = workspace_of(lab), lab.tree()
    for step in range(1000):
        plan, calls = plan_to_reverse(workspace, changes), [0]

        def faulty(real, calls=calls, step=step):
            def call(*arguments, **named):
                calls[0] += 1
                if (
                    fault == "kill" and calls[0] > step
                ):  # nothing runs afterwards, not even clean-up
                    raise Killed
                if calls[0] == step + 1 or (
                    fault == "full disk" and calls[0] > step and real.__name__ == "fsync"
                ):
                    code = errno.ENOSPC if fault == "full disk" else errno.EACCES
                    raise OSError(code, os.strerror(code))
                return real(*arguments, **named)

            return call

        with pytest.MonkeyPatch.context() as patch:
            for name in WRITES:
                patch.setattr(os, name, faulty(getattr(os, name)))
            try:
                apply(workspace, plan)
            except (Failure, Killed):
                assert calls[0] > step
        recover(workspace)
        if Journal(workspace).length:
            break
        assert lab.tree() == end
    assert step > 25
    assert lab.tree() == start


def test_after_a_real_kill_reading_warns_and_the_next_action_rolls_back(lab):
    session = lab.run("WORK", *(lab.write(name, name) for name in "abc"))
    die = """
import os, signal
from turnback.tui.commands.main import main
unlink = os.unlink
os.unlink = lambda p: os.kill(os.getpid(), signal.SIGKILL) if str(p).endswith("/a") else unlink(p)
main()
"""
    assert subprocess.run([sys.executable, "-c", die, "undo", session]).returncode == -9
    lab.put("c", "mine, since the kill")
    lab.cli("list")
    assert "has not finished" in lab.stderr
    assert set(lab.tree()) == {"a", "c"}
    lab.cli("redo", session, status=3)
    assert "rolled back" in lab.stderr
    assert "left as they are: c." in lab.stderr
    assert [lab.text(name) for name in "abc"] == ["a", "b", "mine, since the kill"]


def test_a_plan_is_applied_only_as_it_was_shown(lab):
    _, changes = agents_work(lab)
    workspace = workspace_of(lab)
    plan = plan_to_reverse(workspace, changes)
    lab.put("edited", "changed since")
    end = lab.tree()
    with pytest.raises(StalePlan):
        apply(workspace, plan)
    assert lab.tree() == end


def test_two_undos_at_once_do_not_interleave(lab):
    start, changes = agents_work(lab)
    workspace = workspace_of(lab)
    plan, together, outcomes = plan_to_reverse(workspace, changes), threading.Barrier(4), []

    def undo():
        together.wait()
        try:
            outcomes.append(apply(workspace, plan).number)
        except StalePlan as stale:
            outcomes.append(str(stale))

    threads = [threading.Thread(target=undo) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (
        sorted(outcomes, key=str)
        == [1] + ["Another operation ran in this workspace meanwhile."] * 3
    )
    assert lab.tree() == start


def test_a_damaged_saved_copy_is_mended_before_the_file_goes(lab):
    workspace = workspace_of(lab)
    (change,) = changes_by(workspace, lambda: lab.put("new", "only copy"))
    with open(workspace.store.path_of(change.after.blob), "wb") as saved:
        saved.write(b"rotten")
    apply(workspace, plan_to_reverse(workspace, [change]))
    assert workspace.store.get(change.after.blob) == b"only copy"


def test_the_stat_cache_reads_only_what_changed_and_misses_nothing(lab, monkeypatch):
    for name in ("a", "d/b", "d/e/c", ".gitignore"):
        lab.put(name, "1")
    workspace = workspace_of(lab)
    monkeypatch.setattr(snapshots, "TICK_NS", -(10**9))  # as if the files were old
    take_snapshot(workspace, Limits())
    reads, read = [], workspace.read_state
    monkeypatch.setattr(
        workspace, "read_state", lambda path: (reads.append(os.path.basename(path)), read(path))[1]
    )

    def same_size_and_time():
        status = (lab.project / "d/e/c").stat()
        os.utime(lab.put("d/e/c", "2"), ns=(status.st_atime_ns, status.st_mtime_ns))

    assert [change.path for change in changes_by(workspace, same_size_and_time)] == ["d/e/c"]
    assert reads == ["c"]
    ignored = changes_by(workspace, lambda: lab.put(".gitignore", "c\n"))
    assert [(change.path, change.after.kind) for change in ignored] == [
        (".gitignore", "file"),
        ("d/e/c", "unknown"),
    ]


def test_a_change_within_one_clock_tick_is_seen(lab, monkeypatch):
    for module in (snapshots, stat_cache):
        monkeypatch.setattr(module, "identity", lambda status: (status.st_mode, status.st_size))
    lab.put("a", "1")
    assert [change.path for change in changes_by(workspace_of(lab), lambda: lab.put("a", "2"))] == [
        "a"
    ]


def test_with_gits_quick_check_a_snapshot_equals_one_from_scratch(lab, monkeypatch):
    monkeypatch.setattr(snapshots, "_WORTH_INDEXING", 0)
    roots = [lab.project / f"part{number}" for number in range(25)]
    for seed, root in enumerate(roots):
        root.mkdir()
        scramble(root, random.Random(seed), 12)
        (root / "empty").touch()
    os.utime(lab.put("private/key", "1"), (5, 5))
    workspace, newest = workspace_of(lab), (lab.project / "private/key").stat().st_ctime_ns
    while lab.put("../clock", "tick").stat().st_ctime_ns <= newest + snapshots.TICK_NS + 10**7:
        os.sched_yield()  # git compares whole seconds, so these files must really be that old
    for _ in range(2):
        take_snapshot(workspace, Limits())
    index = stat_cache.StatCache.load(workspace.folder / stat_cache.STAT_CACHE).stat_index
    assert touched_folders(workspace, index) == set()
    (lab.project / "private/key").chmod(0o600)
    assert touched_folders(workspace, index) == {"private/"}
    (workspace.folder / "damaged").write_bytes(b"no index" * 9)
    assert touched_folders(workspace, "damaged") is None
    for seed, root in enumerate(roots):
        scramble(root, random.Random(-seed), 2)
        fresh = Workspace(lab.root / f"store{seed}", str(lab.project))
        assert take_snapshot(workspace, Limits()) == take_snapshot(fresh, Limits())


def test_plain_git_can_read_a_snapshot(lab):
    lab.put("d/a", "content").chmod(0o600)
    workspace = workspace_of(lab)
    snapshot = take_snapshot(workspace, Limits())
    assert (
        git(lab.root, f"--git-dir={workspace.store.git_dir}", "show", f"{snapshot}:d/a")
        == "content"
    )


def test_what_is_never_snapshotted(lab):
    for root, reason in (
        (lab.home, "home folder"),
        ("/", "root folder"),
        (lab.folders.data / "turns", "own store"),
    ):
        with pytest.raises(NoSnapshot, match=reason):
            take_snapshot(Workspace(lab.folders.data, str(root)), Limits())
    lab.put("big", "x" * 2_000_000)
    with pytest.raises(NoSnapshot, match="more than 1 MB"):
        take_snapshot(workspace_of(lab), Limits(max_total_mb=1))
    inside = Workspace(lab.project / "store", str(lab.project))
    take_snapshot(inside, Limits())
    assert set(Trees(inside.store).flatten(take_snapshot(inside, Limits()))) == {"big", "store"}


def test_a_snapshot_that_met_an_error_is_no_snapshot(lab, monkeypatch):
    def unreadable(self, path, **_):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    lab.put("locked", "x")
    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "read_state", unreadable)
        session = lab.run("WORK", lab.write("new", "n"))
        assert Recorder(lab.folders, Limits()).record({}) is not None
    assert "Permission denied" in lab.stderr
    assert lab.history(session, "coverage") == ["edits"]
    assert "snapshots failed" in lab.cli("undo", session)["uncovered"][0]
    assert set(tree(lab.project)) == {"locked"}
