"""Leaving: Claude's folder as it was, and nothing lost with the data."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.lab import git, tree
from tests.support.recorded import recorded
from tests.support.with_plugin import fake_claude
from tests.support.worktree_forks import commit_in, fork_with_work, small_project
from turnback.storage.files import locked
from turnback.storage.folders import find_folders

ALL = ("uninstall", "--data", "--yes")


def put(path, content="theirs\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def own_folders(lab):
    return [f for f in (lab.folders.cache, lab.folders.data, lab.folders.config) if f.exists()]


@pytest.mark.parametrize(
    "before", [None, "", "{}", '{"hooks":{},"a":[1,  2.50],"b":"\\u00e9"}\r\n']
)
def test_claudes_folder_is_as_it_was(lab, before):
    if before is not None:
        put(lab.folders.claude / "settings.json", before)
    was = lab.folders.claude.exists(), tree(lab.folders.claude)
    lab.cli("plugin", "install")
    lab.cli("hooks", "install")
    assert lab.cli("uninstall", status=3)["removed"] == []
    assert "the hooks in" in lab.stderr
    assert len(lab.cli("uninstall", "--yes")["removed"]) == 2
    assert (lab.folders.claude.exists(), tree(lab.folders.claude)) == was
    assert lab.cli("uninstall")["removed"] == []


def test_settings_that_changed_since_keep_the_change(lab):
    settings = put(lab.folders.claude / "settings.json", '{"a":1}')
    lab.cli("hooks", "install")
    put(settings, settings.read_text().replace('"a": 1', '"a": true'))
    lab.cli("uninstall", "--yes")
    assert settings.read_text() == '{\n  "a": true\n}'


def test_all_data_goes_once_sessions_and_commits_are_saved(lab, world):
    session = small_project(lab, world)
    put(lab.folders.config / "config.toml", "[archive]\nauto = false\n")
    lab.folders.config.chmod(0o700)
    gone = recorded(lab, "echo 1 > new")
    lab.cli("undo", gone)
    lab.cli("handoff", gone, "--save")
    lab.cli("hooks", "install")
    worktree = Path(lab.cli("fork", session.id, "--worktree")["cwd"])
    commit, transcript = commit_in(worktree, "Only here"), lab.file(gone).read_bytes()
    lab.cli("archive", "--all")
    lab.file(gone).unlink()

    done = lab.cli(*ALL)
    assert (own_folders(lab), done["left"], worktree.exists()) == ([], [], False)
    assert git(lab.project, "branch", "--contains", commit)
    (bundle,) = lab.home.glob("turnback-sessions-*/*")
    lab.cli("import", bundle)
    assert lab.file(gone).read_bytes() == transcript


def test_the_note_that_claude_takes_the_plugin_goes_too(lab):
    fake_claude(lab, "2.2.0")
    lab.cli("plugin", "install")
    lab.cli("doctor")
    assert (lab.folders.cache / "plugin-passed").exists()
    assert (lab.cli(*ALL)["left"], own_folders(lab)) == ([], [])


def test_a_session_that_shrank_in_claudes_folder_is_saved(lab):
    session = recorded(lab, "true")
    lab.cli("archive", session)
    lab.file(session).write_bytes(lab.file(session).read_bytes().splitlines(keepends=True)[0])
    assert "1 archived session" in lab.cli(*ALL)["saved"][0]


def test_work_in_a_worktree_is_named_and_stops_it_even_if_that_is_put_away(lab, world):
    fork, worktree = fork_with_work(lab, small_project(lab, world))
    lab.cli("hooks", "install")
    assert f"{fork[:8]} in {worktree}: work.txt" in lab.cli(*ALL, status=3)["error"]
    assert lab.cli("hooks", "status")["installed"]
    lab.cli("worktree", "remove", fork, "--yes")
    assert "work.txt" in lab.cli(*ALL, status=3)["error"]
    shutil.rmtree(lab.project)
    os.chdir(lab.root)
    assert "is gone" in lab.cli(*ALL, status=3)["error"]


@pytest.mark.parametrize("lock", ["gc.lock", "conversations/a.lock", "unfinished/a.lock"])
def test_it_refuses_while_turnback_is_at_work(lab, lock):
    lab.cli("hooks", "install")
    with locked(lab.folders.data / lock, shared=True):
        assert "is under way" in lab.cli("uninstall", "--yes", status=3)["error"]


def test_it_refuses_while_an_agent_runs_or_an_operation_is_half_done(lab):
    lab.cli("undo", recorded(lab, "echo 1 > a"))
    (entry,) = lab.folders.data.glob("workspaces/*/journal/*.json")
    entry.rename(entry.with_name("pending.json"))
    assert "has not finished" in lab.cli(*ALL, status=3)["error"]
    process = {"pid": os.getpid(), "sessionId": "s", "status": "busy"}
    put(lab.folders.claude / "sessions" / "1.json", json.dumps(process))
    assert "is running" in lab.cli(*ALL, status=3)["error"]


def test_what_is_not_turnbacks_stays_whatever_its_home_is(lab):
    home = lab.root / "mine"
    names = ["notes", "data/thesis.csv", "data/turns/left.jsonl", "data/worktrees/app/a.py"]
    names += ["data/hooks.log", "data/snapshots.git.old/HEAD", "cache/results/run-1"]
    for name in names:
        put(home / name).chmod(0o644 if "hooks" in name else 0o600)
    put(home / "config/config.toml", "[server]\nport = 80\n")
    (home / "data/forks").mkdir(mode=0o755)
    was = tree(home)
    os.environ["TURNBACK_HOME"] = str(home)
    lab.folders = find_folders()
    lab.cli("hooks", "install")
    assert str(home / "data/thesis.csv") in lab.cli(*ALL)["left"]
    assert tree(home) == was


@pytest.mark.parametrize("name", ["turns", "snapshots.git", "snapshots.git/objects", "."])
def test_no_link_is_followed(lab, name):
    recorded(lab, "echo 1 > a")
    lab.cli("list")
    link, outside = Path(os.path.normpath(lab.folders.data / name)), lab.root / "outside"
    link.rename(outside)
    link.symlink_to(outside)
    was = tree(outside)
    lab.cli(*ALL)
    assert tree(outside) == was


def test_a_copied_data_folder_does_not_take_the_originals_worktrees(lab, world):
    worktree = Path(lab.cli("fork", small_project(lab, world).id, "--worktree")["cwd"])
    shutil.copytree(lab.folders.data, lab.root / "copy/data", symlinks=True)
    os.environ["TURNBACK_HOME"] = str(lab.root / "copy")
    lab.cli(*ALL)
    assert (worktree / "a.txt").exists()


def test_on_a_mac_data_and_config_are_one_folder_and_worktrees_lie_elsewhere(lab, world):
    del os.environ["TURNBACK_HOME"]
    support = str(lab.home / "Application Support")
    os.environ.update(XDG_DATA_HOME=support, XDG_CONFIG_HOME=support)
    lab.folders = find_folders()
    worktree = Path(lab.cli("fork", small_project(lab, world).id, "--worktree")["cwd"])
    assert worktree.is_relative_to(lab.home / ".turnback")
    lab.configure("[archive]\nauto = false\n")
    assert lab.cli(*ALL)["left"] == []
    assert (own_folders(lab), (lab.home / ".turnback").exists()) == ([], False)
