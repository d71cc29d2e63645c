"""What a snapshot leaves out, and that the rest of it stands."""

import errno
import fcntl
import os
import shutil

import pytest

from tests.support.turn_logs import record, session_of
from turnback.storage import files
from turnback.storage.capture import walk
from turnback.storage.capture.walk import NoSnapshot, take_snapshot
from turnback.storage.snapshots import objects
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import LeftOut, State, unknown, unknown_reason
from turnback.storage.snapshots.trees import Trees, write_tree
from turnback.storage.workspace.directory import Workspace


def snapshot(lab):
    """Each path, with its kind or the reason that it was left out."""
    workspace = Workspace(lab.folders.data, str(lab.project))
    found = Trees(workspace.store).flatten(take_snapshot(workspace, Limits()))
    return {path: unknown_reason(state) or state.kind for path, state in found.items()}


@pytest.fixture
def writers(monkeypatch):
    """The files in this set grow whenever any file is being read."""
    busy, name_of = set(), objects._name_of

    def while_they_grow(chunks):
        for path in busy:
            with open(path, "ab") as file:
                file.write(b"GET /\n")
        return name_of(chunks)

    monkeypatch.setattr(objects, "CHUNK", 8)  # so that no file is read in one piece
    monkeypatch.setattr(objects, "_name_of", while_they_grow)
    return busy


@pytest.fixture
def forbidden(monkeypatch):
    """The paths in this set cannot be opened, even by root."""
    paths, real = set(), os.open

    def guarded(path, *arguments, **more):
        if str(path) in map(str, paths):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path, *arguments, **more)

    monkeypatch.setattr(os, "open", guarded)
    return paths


def test_a_file_that_was_busy_once_is_named_and_never_undone(lab, world, writers):
    log, _ = lab.put("server.log", "started up\n"), lab.put("k", "k")
    writers.add(log)

    def quiet_call():
        lab.put("server.log", "a line that the server wrote\n"), (lab.project / "k").unlink()

    record(lab, "p", writers.clear, quiet_call)
    result = lab.cli("undo", session_of(world, "p"))
    assert result["changed"] == ["k"]
    assert {"kind": "busy", "paths": ["server.log"]}.items() <= result["notices"][0].items()


def test_a_file_that_a_command_left_unreadable_is_named_and_the_rest_is_undone(
    lab, world, forbidden
):
    secret = lab.put("secret", "old")

    def lock_it():
        lab.put("secret", "changed")
        forbidden.add(secret)

    record(lab, "p", lock_it, lambda: lab.put("new", "new"))
    result = lab.cli("undo", session_of(world, "p"))
    assert result["changed"] == ["new"]
    assert {"kind": "unreadable", "paths": ["secret"]}.items() <= result["notices"][0].items()


def test_what_cannot_be_read_is_left_out_until_it_can(lab, forbidden, monkeypatch):
    monkeypatch.setattr(walk, "TICK_NS", -(10**9))  # as if the files were old
    for name in ("a", "secret", "d/closed/b", "rules/.gitignore", "rules/.env"):
        lab.put(name, "x")
    forbidden |= {lab.project / name for name in ("secret", "d/closed", "rules/.gitignore")}
    left_out = dict.fromkeys(("secret", "d/closed", "rules"), LeftOut.UNREADABLE)
    assert snapshot(lab) == snapshot(lab) == {"a": "file", "d": "folder", **left_out}
    forbidden.clear()
    whole = snapshot(lab)
    assert (whole["secret"], whole["d/closed/b"], whole["rules/.env"]) == ("file",) * 3
    forbidden.add(lab.project / "d/closed")
    assert snapshot(lab)["d/closed"] == LeftOut.UNREADABLE


def test_a_store_that_cannot_be_written_is_not_blamed_on_the_file(lab, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    lab.put("a", "a")
    monkeypatch.setattr(ObjectStore, "_write", full)
    with pytest.raises(NoSnapshot, match="No space"):
        snapshot(lab)


@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "kill -9 $$"])
def test_a_git_that_fails_does_not_mean_that_nothing_is_ignored(lab, monkeypatch, ending):
    (
        lab.put(".gitignore", ".env*\n!.env.example\n"),
        lab.put(".env", "KEY"),
        lab.put(".env.example", ""),
    )
    with monkeypatch.context() as patch:
        lab.put("../bin/git", f"#!/bin/sh\n{ending}\n").chmod(0o755)
        patch.setenv("PATH", str(lab.root / "bin"))
        with pytest.raises(NoSnapshot, match="ignore rules"):
            snapshot(lab)
    assert snapshot(lab) == {".gitignore": "file", ".env": LeftOut.IGNORED, ".env.example": "file"}


def test_folders_past_the_depth_limit_are_left_out(lab, monkeypatch):
    monkeypatch.setattr(walk, "_DEEPEST", 2)
    lab.put("a/b/c/d/e", "x"), lab.put("a/b/f", "x")
    assert snapshot(lab) == {
        "a": "folder",
        "a/b": "folder",
        "a/b/c": LeftOut.TOO_LARGE,
        "a/b/f": "file",
    }


def test_a_stored_tree_of_any_depth_is_read(lab):
    store = ObjectStore(lab.folders.data)
    with store.without_pins():
        tree = write_tree(store, {})
        for _ in range(1100):
            tree = write_tree(store, {"d": State("folder", 0o755, tree)})
    assert len(Trees(store).flatten(tree)) == 1100


def test_version_control_stores_are_marked_and_never_entered(lab):
    for name in (".git/HEAD", ".jj/repo/op", "lib/.git/HEAD", "sub/.git", "w/_FOSSIL_"):
        lab.put(name, "x")
    stores = dict.fromkeys((".jj", "lib/.git", "sub/.git", "w/_FOSSIL_"), LeftOut.REPOSITORY)
    assert snapshot(lab) == dict.fromkeys(("lib", "sub", "w"), "folder") | stores
    shutil.rmtree(lab.project / "lib/.git")
    assert "lib/.git" not in snapshot(lab)


def test_a_store_inside_an_older_snapshot_is_left_alone_too(lab):
    store = ObjectStore(lab.folders.data)
    inner = [write_tree(store, {"op": State("file", 0o644, store.put(n))}) for n in (b"1", b"2")]
    old, new = (write_tree(store, {".hg": State("folder", 0o755, tree)}) for tree in inner)
    assert list(Trees(store).diff(old, new)) == []
    assert Trees(store).lookup(old, ".hg/op") == unknown(LeftOut.REPOSITORY)


@pytest.mark.parametrize(("refusal", "plain_syncs"), [(None, 0), (errno.ENOTSUP, 2)])
def test_durable_writes_empty_the_drives_cache_where_they_can(
    lab, monkeypatch, refusal, plain_syncs
):
    def control(_, command):
        commands.append(command)
        if refusal:
            raise OSError(refusal, "Not supported")

    commands, plain = [], []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", plain.append)
    files.write_private(lab.root / "file", b"x")
    assert (commands, len(plain)) == ([51, 51], plain_syncs)  # the file, and its folder
