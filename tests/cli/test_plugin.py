"""Installing the plugin, and what `turnback inside` answers it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.support.lab import git, tree
from tests.support.recorded import recorded
from tests.support.with_plugin import fake_claude
from tests.support.worktree_forks import fork_with_work, small_project
from turnback.engine.plugin.installing import keep_plugin_current, plugin_folder
from turnback.storage.claude.processes import OPENED_FROM
from turnback.tui.commands.group import turnback


@pytest.fixture
def folder(lab):
    return plugin_folder(lab.folders)


@pytest.mark.parametrize("has_skills", [False, True])
def test_uninstalling_leaves_claudes_folder_as_it_was(lab, folder, has_skills):
    (folder.parent if has_skills else lab.folders.claude).mkdir(parents=True)
    before = tree(lab.folders.claude)
    assert lab.cli("plugin", "status")["installed"] is False
    lab.cli("plugin", "install")
    status = {"installed": True, "current": True, "path": str(folder), "problem": None}
    assert lab.cli("plugin", "status") == status
    assert lab.cli("plugin", "uninstall")["installed"] is False
    assert tree(lab.folders.claude) == before


def test_files_that_are_not_the_plugins_are_never_touched(lab, folder):
    lab.cli("plugin", "install")
    (folder / "hooks/notes.md").write_text("mine")
    lab.cli("plugin", "uninstall")
    assert set(left := tree(folder)) == {"hooks", "hooks/notes.md"}
    assert "did not put there" in lab.cli("plugin", "install", status=3)["error"]
    assert tree(folder) == left


def test_a_claude_that_is_too_old_is_refused(lab, folder):
    fake_claude(lab, "2.1.294")
    assert "claude update" in lab.cli("plugin", "install", status=3)["error"]
    assert not folder.exists()


def with_receipt(folder, **changes):
    receipt = folder / "installed.json"
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | changes))


def test_it_is_kept_current_unless_another_installation_put_it_there(lab, folder):
    lab.cli("plugin", "install")
    wanted = tree(folder)
    for name in ("hooks/register.ts", "hooks/dropped.ts"):
        (folder / name).write_text("old")
    with_receipt(folder, files=["hooks/dropped.ts"], python="/other/python")
    keep_plugin_current(lab.folders)
    assert lab.cli("plugin", "status")["current"] is False
    with_receipt(folder, python=sys.executable)
    keep_plugin_current(lab.folders)
    assert tree(folder) == wanted


def test_doctor_says_when_it_has_stopped_working(lab, folder):
    def problems():
        return " ".join(lab.cli("doctor")["problems"])

    lab.cli("plugin", "install")
    fake_claude(lab, "2.2.0")
    assert (problems(), lab.cli("doctor")["plugin"]) == ("", "installed")
    fake_claude(lab, "2.3.0", validates=False)
    assert "2.3.0 rejects the plugin" in problems()
    (folder / "hooks/hooks.json").unlink()
    assert "files are gone" in problems()
    with_receipt(folder, python="/gone/python")
    assert "the Python that it runs is gone" in problems()


def test_the_launcher_needs_neither_the_path_nor_the_environment(lab, folder):
    session = recorded(lab, "echo 1 > a")
    lab.cli("plugin", "install")
    elsewhere = os.environ | {"TURNBACK_HOME": str(lab.root / "elsewhere")}
    assert not shutil.which("turnback")
    subprocess.run([folder / "turnback", "undo", session], env=elsewhere, check=True)
    assert lab.tree() == {}


def inside(session, *words, answers=None):
    result = CliRunner().invoke(
        turnback,
        ["inside", *words],
        input=json.dumps(answers or {}),
        env={"CLAUDE_CODE_SESSION_ID": session},
        catch_exceptions=False,
    )
    return json.loads(result.stdout)


def undo(session, answers=None):
    return inside(session, "command", "--", "undo", answers=answers)


@pytest.mark.parametrize(("answer", "commits"), [("Files and git", "1"), ("Only the files", "2")])
def test_gits_rows_are_a_question(lab, answer, commits):
    lab.put("a", "1\n")
    lab.commit()
    session = recorded(lab, "echo 2 > a; git -c user.name=a -c user.email=a@b commit -qam Two")
    asked = undo(session)["question"]
    assert ("in git:" in asked["text"], lab.text("a")) == (True, "2\n")
    assert "question" not in undo(session, {asked["id"]: answer})
    assert (lab.text("a"), git(lab.project, "rev-list", "--count", "HEAD")) == ("1\n", commits)


def test_an_answer_counts_only_for_the_plan_that_was_shown(lab):
    lab.put("a", "1\n")
    session = recorded(lab, "echo 2 > a")
    lab.put("a", "mine\n")
    answers = {undo(session)["question"]["id"]: "Overwrite"}
    lab.put("a", "mine, and more\n")
    asked = undo(session, answers)["question"]
    for answer in ("Cancel", "typed under Other"):
        assert undo(session, {asked["id"]: answer}) == {"text": "Nothing was changed."}
    assert lab.text("a") == "mine, and more\n"


def test_another_running_agent_is_a_doubt_but_the_one_that_asks_is_not(lab, monkeypatch):
    mine, other = recorded(lab, "echo 1 > a"), recorded(lab, "echo 2 > b")
    (lab.folders.claude / "sessions").mkdir()
    busy = {"pid": os.getpid(), "sessionId": mine, "cwd": str(lab.project), "status": "busy"}
    (lab.folders.claude / "sessions/1.json").write_text(json.dumps(busy))
    asked = undo(other)["question"]
    assert asked["labels"] == ["Go ahead", "Cancel"]
    assert "deleted b" in undo(other, {asked["id"]: "Go ahead"})["text"]
    assert "deleted a" in undo(mine)["text"]
    lab.cli("redo", mine, status=3)
    monkeypatch.setenv(OPENED_FROM, mine)
    assert lab.cli("redo", mine)["changed"] == ["a"]


def test_without_hooks_the_answer_itself_tells_the_agent(lab):
    session = recorded(lab, "echo 1 > a")
    assert "a (deleted)" in undo(session)["context"]
    assert "Redid turn 1" in inside(session, "command", "--", "redo")["text"]
    assert lab.text("a") == "1\n"


def test_the_status_line_counts_hunks_and_threads(lab):
    lab.commit()
    session = recorded(lab, "echo 1 > a; echo 2 > b")
    lab.cli("comment", "a:1", "Why?")
    line = "2 hunks unread, 1 thread open · /turnback review"
    assert inside(session, "status") == {"text": line}


def test_other_words_and_a_session_with_no_turn_change_nothing(lab):
    session = recorded(lab, "echo 1 > a")
    assert "/turnback redo" in inside(session, "command", "--", "undo --yes")["text"]
    assert "no turn yet" in undo("0123")["text"]
    assert inside("0123", "command", "--", "review")["open"] == ["open", "--review"]
    assert inside(session, "command", "--", "")["open"] == ["open", session]
    assert lab.text("a") == "1\n"


def test_a_redo_that_would_take_out_an_adopted_fork_asks(lab, world):
    fork, _ = fork_with_work(lab, small_project(lab, world))
    lab.cli("adopt", fork)
    asked = inside(fork, "command", "--", "redo")["question"]
    assert lab.text("work.txt") == "work\n"
    inside(fork, "command", "--", "redo", answers={asked["id"]: "Go ahead"})
    assert "work.txt" not in lab.tree()
