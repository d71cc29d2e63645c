"""The snapshot store as a git repository: packing, pruning, damage and taking over format 1."""

import json
import os
import random
import shutil
import subprocess
import sys
import time

import pytest

from tests.support.killing import each_kill, run_until
from tests.support.lab import bash, git
from tests.support.recorded import recorded
from tests.support.turn_logs import record, session_of
from turnback.engine.recording import upkeep_trigger
from turnback.engine.upkeep.pruning import prune_unasked
from turnback.storage.files import locked
from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.pruned import PrunedFor, why_pruned
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import read_log
from turnback.storage.upkeep import schedule
from turnback.storage.upkeep.damage import find_damage
from turnback.storage.upkeep.packing import Inventory, disk_use
from turnback.storage.upkeep.prune import prune, store_size


@pytest.fixture
def store(lab):
    return ObjectStore(lab.folders.data)


def store_git(store, *arguments):
    return git("/", f"--git-dir={store.git_dir}", *arguments)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def logs(lab):
    return sorted(log.stem for log in lab.folders.data.glob("turns/*.jsonl"))


def files_after(store, log):
    files = Trees(store).flatten(read_log(log)[-1].tree)
    return {path: store.get(state.blob) for path, state in files.items() if state.kind == "file"}


def as_format_1(store):
    """What the first release wrote: loose objects, and neither refs nor config."""
    shutil.rmtree(store.git_dir / "refs/turnback")
    for file in (store.git_dir / "config", *store.git_dir.glob("turnback-*")):
        file.unlink()
    (store.git_dir / "turnback-format").write_text("1\n")


def test_git_gc_is_harmless_after_a_turn_and_after_an_operation(lab, world, store):
    lines = [f"{number}\n" for number in range(20)]
    lab.put("a", "".join(lines)).chmod(0o600)
    lab.put("lib/.git/HEAD", "x"), lab.put(".gitmodules", '[submodule "../x"]\nurl = -u\n')
    record(lab, "p", lambda: lab.put("a", "".join(["agent\n", *lines[1:]])))
    store_git(store, "gc", "-q", "--prune=now")
    lab.put("a", mine := lab.text("a") + "mine\n")
    session = session_of(world, "p")
    lab.cli("undo", session)
    store_git(store, "gc", "-q", "--prune=now")
    assert not Inventory(store).loose
    lab.cli("redo", session)
    assert lab.text("a") == mine
    lab.cli("gc")
    store_git(store, "gc", "-q", "--prune=now")
    checked = subprocess.run(["git", "fsck"], cwd=store.git_dir, capture_output=True, text=True)
    assert checked.returncode == 0
    assert "error" not in checked.stderr
    assert find_damage(lab.folders.data) == []


@pytest.mark.parametrize("by_offset", ["true", "false"])
def test_every_packed_version_is_read_without_git(lab, store, monkeypatch, by_offset):
    chance, content, versions = random.Random(1), bytearray(noise(200_000)), {}
    for _ in range(30):
        at = chance.randrange(len(content))
        content[at : at + chance.randrange(300)] = chance.randbytes(chance.randrange(300))
        versions[store.put(bytes(content))] = bytes(content)
    versions |= {store.put(data): data for data in (b"", noise(2_500_000))}
    store_git(store, "-c", f"repack.useDeltaBaseOffset={by_offset}", "gc", "-q", "--prune=now")
    monkeypatch.setenv("PATH", "")
    assert disk_use(store.git_dir / "objects") < 3_000_000
    assert {name: store.get(name) for name in versions} == versions
    assert all(store.size(name) == len(data) for name, data in versions.items())


def test_small_edits_of_a_large_file_cost_little_once_packed(lab, store):
    text = noise(50_000).hex()
    turns = [record(lab, f"p{n}", lambda n=n: lab.put("a", f"{n}{text}")) for n in range(12)]
    assert prune(lab.folders.data, 30, 0.3).turns == 0  # though they do not fit while loose
    assert disk_use(store.git_dir / "objects") < 90_000
    assert [files_after(store, log)["a"] for log in turns] == [
        f"{n}{text}".encode() for n in range(12)
    ]


def test_an_object_whose_pack_was_pruned_is_stored_again(lab, store):
    record(lab, "p", lambda: lab.put("a", "content"))
    prune(lab.folders.data, 30, 5000)
    assert store.get(name := store.put(b"content")) == b"content"
    run_until(None, lambda: prune(lab.folders.data, 0, 5000))  # in another process
    store.put(b"content")
    assert store_git(store, "cat-file", "-p", name) == "content"


def test_a_store_of_format_1_is_taken_over_whole(lab, store):
    old = record(lab, "old", lambda: lab.put("a", "old"), days_ago=90)
    written = old.read_bytes()
    as_format_1(store)
    record(lab, "new", lambda: lab.put("a", "new"))
    store_git(store, "gc", "-q", "--prune=now")
    assert schedule.is_due(lab.folders.data)
    prune_unasked(lab.folders)
    store_git(store, "gc", "-q", "--prune=now")
    assert not Inventory(store).loose
    assert (old.read_bytes(), files_after(store, old)) == (written, {"a": b"old"})


def test_an_oversized_turn_goes_alone(lab, store):
    (other := lab.root / "other").mkdir()
    record(lab, "theirs", lambda: (other / "a").write_bytes(noise(100_000)), project=other)
    record(lab, "small", lambda: lab.put("a", "a"))
    record(lab, "huge", *[lambda n=n: lab.put("db", noise(400_000, n)) for n in (1, 2, 3)])
    told = lab.plain("gc", "--keep-mb", 1)
    assert "limit pruned the snapshots of 1 recent turn" in told
    assert logs(lab) == ["small", "theirs"]
    assert why_pruned(lab.folders.data, ["huge"]) == PrunedFor.OVERSIZE
    assert lab.cli("doctor")["turns_pruned_for_space"] == 1


def test_the_largest_project_gives_up_its_oldest_turns(lab, store):
    (other := lab.root / "other").mkdir()
    record(lab, "oldest", lambda: (other / "a").write_bytes(noise(100_000)), project=other)
    for n in range(1, 9):
        record(lab, f"p{n}", lambda n=n: lab.put("db", noise(100_000, n)))
    predicted = prune(lab.folders.data, 30, 0.75, dry_run=True)
    assert len(logs(lab)) == 9
    pruned = prune(lab.folders.data, 30, 0.75)
    assert logs(lab) == ["oldest", "p5", "p6", "p7", "p8"]
    assert pruned.turns == 4 <= predicted.turns
    assert pruned.kept_bytes <= store_size(lab.folders.data) + 4096 <= 750_000


def test_a_pruned_turn_says_why(lab):
    session = lab.run("WORK", bash("touch a"))
    lab.cli("gc", "--keep-days", 0)
    assert "pruned, since they were older than keep_days" in lab.plain("undo", session, "--dry-run")


def test_what_is_recorded_while_upkeep_packs_stays(lab, store, monkeypatch):
    record(lab, "old", lambda: lab.put("a", "only the old turn has this"), days_ago=40)
    prune(lab.folders.data, 100, 5000)
    repack = Inventory.repack

    def with_a_turn_meanwhile(*arguments, **more):
        repack(*arguments, **more)
        with locked(lab.folders.data / "gc.lock", wait=False):
            pass  # a hook would not have to wait
        record(lab, "new", lambda: lab.put("b", "b"))

    monkeypatch.setattr(Inventory, "repack", with_a_turn_meanwhile)
    prune(lab.folders.data, 30, 5000)
    store_git(store, "gc", "-q", "--prune=now")
    assert logs(lab) == ["new"]
    assert files_after(store, lab.folders.data / "turns/new.jsonl") == {
        "a": b"only the old turn has this",
        "b": b"b",
    }


def test_upkeep_that_is_killed_at_any_write_loses_nothing(lab, store):
    record(lab, "old", lambda: lab.put("a", "old"), days_ago=40)
    prune(lab.folders.data, 100, 5000)
    log = record(lab, "new", lambda: lab.put("a", "new"))
    for _ in each_kill(lab.folders.data, lambda: prune(lab.folders.data, 30, 5000), most=16):
        store_git(store, "gc", "-q", "--prune=now")
        assert find_damage(lab.folders.data) == []
        assert files_after(store, log) == {"a": b"new"}


def test_unasked_upkeep_spares_an_open_plan_and_obeys_no_broken_config(lab, store):
    record(lab, "old", lambda: lab.put("a", "a"), days_ago=40)
    merged = store.put(b"what a plan that is being shown would write")
    lab.configure('[snapshots]\nkeep_days = "365"\n')
    prune_unasked(lab.folders)
    assert logs(lab) == ["old"]
    lab.configure("")
    prune_unasked(lab.folders)
    assert (logs(lab), store.is_sound(merged)) == ([], True)


def test_the_hook_starts_upkeep_once_the_store_has_grown(lab, store):
    record(lab, "old", lambda: lab.put("a", "a"), days_ago=40)
    assert not schedule.is_due(lab.folders.data)
    lab.put("big", noise(1_100_000))
    event = {"hook_event_name": "Stop", "prompt_id": "p", "cwd": str(lab.project)}
    hook = [sys.executable, "-m", "turnback.engine.hook", *lab.folders[1:]]
    with locked(lab.folders.data / "gc.lock", shared=True):  # upkeep cannot end, but the hook does
        subprocess.run(hook, input=json.dumps(event).encode(), capture_output=True, check=True)
    give_up = time.monotonic() + 60
    while Inventory(store).loose.keys() & {read_log(lab.folders.data / "turns/p.jsonl")[0].tree}:
        assert time.monotonic() < give_up
        os.sched_yield()
    with locked(lab.folders.data / "upkeep.lock"):
        assert logs(lab) == ["p"]


def test_upkeep_is_due_daily_and_only_at_the_end_of_a_turn(lab, store, monkeypatch):
    record(lab, "p", lambda: lab.put("a", "a"))
    os.utime(store.git_dir / "turnback-upkeep", (0, 0))
    monkeypatch.setattr(upkeep_trigger, "_start", (started := []).append)
    for name, starts in (("PreToolUse", 0), ("Stop", 1), ("Stop", 1)):
        upkeep_trigger.start_upkeep_if_due(lab.folders, {"hook_event_name": name})
        assert len(started) == starts


@pytest.mark.parametrize("packed", [False, True])
def test_a_damaged_object_is_named_found_and_written_again(lab, store, packed):
    content = noise(5000)
    log = record(lab, "p", lambda: lab.put("a", content))
    name = store.put(content)
    if packed:
        prune(lab.folders.data, 30, 5000)
    ((path, at),) = [(p.path, at) for p, at in store.packs.places_of(name)] or [
        (store.path_of(name), 0)
    ]
    with open(path, "r+b") as file:
        file.seek(at + 100)
        file.write(b"rotten")
    with pytest.raises(LostObject, match=name[:12]):
        store.get(name)
    assert any(name[2:] in problem for problem in lab.cli("doctor")["problems"])
    record(lab, "q", lambda: lab.put("a", content))
    assert lab.cli("gc")["problems"] == []
    assert files_after(store, log) == {"a": content}
    assert find_damage(lab.folders.data) == []


def test_after_gc_meets_damage_an_unchanged_file_is_read_again(lab, store, monkeypatch):
    monkeypatch.setattr("turnback.storage.capture.walk.TICK_NS", -(10**9))  # files count as old
    log = record(lab, "p", lambda: lab.put("a", noise(5000)))
    prune(lab.folders.data, 30, 5000)
    ((pack, at),) = store.packs.places_of(Trees(store).lookup(read_log(log)[-1].tree, "a").blob)
    with open(pack.path, "r+b") as file:
        file.seek(at + 100)
        file.write(b"rotten")
    assert "Missing or damaged" in prune(lab.folders.data, 30, 5000).problems[0]
    record(lab, "q")
    assert files_after(store, log) == {"a": noise(5000)}


def test_a_damaged_pack_index_is_found_and_made_again(lab, store):
    log = record(lab, "p", lambda: lab.put("a", "a"))
    run_until(None, lambda: prune(lab.folders.data, 30, 5000))
    os.truncate(next(store.git_dir.glob("objects/pack/*.idx")), 100)
    assert any(".pack is damaged" in found for found in find_damage(lab.folders.data))
    assert prune(lab.folders.data, 30, 5000).problems == ()
    assert files_after(store, log) == {"a": b"a"}


def test_a_damaged_last_snapshot_does_not_cost_the_next(lab, store):
    log = record(lab, "p", lambda: lab.put("a", "a"))
    os.truncate(store.path_of(read_log(log)[-1].tree), 5)
    assert "Missing or damaged" in lab.cli("gc")["problems"][0]
    record(lab, "q")
    assert files_after(store, log) == {"a": b"a"}


@pytest.mark.parametrize(
    "path",
    [
        "workspaces/w/journal/00000001.json",
        "worktrees/w.turnback.json",
        "forks/f.json",
        "turns/t.jsonl",
    ],
)
@pytest.mark.parametrize("content", ["", '{"version": 1, "cut of', "[1]"])
def test_what_a_damaged_record_may_need_stays(lab, store, path, content):
    name = store.put(b"only the damaged record knew of this")
    (file := lab.folders.data / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)
    assert path in " ".join(prune(lab.folders.data, 30, 5000).problems)
    assert path in " ".join(find_damage(lab.folders.data))
    store_git(store, "gc", "-q", "--prune=now")
    assert store.is_sound(name)
    file.unlink()
    prune(lab.folders.data, 30, 5000)
    assert not store.has(name)


def test_doctor_names_damaged_moves_and_undo_a_damaged_log(lab):
    session = lab.run("WORK", bash("touch a"))
    (log,) = lab.folders.data.glob("turns/*.jsonl")
    log.write_text(log.read_text().replace('"tree":"', '"tree":"../', 1))
    assert log.name in lab.plain("undo", session, "--dry-run")
    (lab.folders.data / "moves.json").write_text("{")
    problems = " ".join(lab.cli("doctor")["problems"])
    assert "moves.json is damaged" in problems
    assert f"turns/{log.name} is damaged" in problems


def test_a_truncated_object_is_written_again_before_its_file_is_deleted(lab, store):
    notes = lab.put("notes", content := noise(5000))
    session = recorded(lab, "touch other")
    os.truncate(store.path_of(git(lab.project, "hash-object", "notes")), 20)
    notes.touch()
    recorded(lab, "rm notes", on=session)
    lab.cli("undo", session)
    assert notes.read_bytes() == content
