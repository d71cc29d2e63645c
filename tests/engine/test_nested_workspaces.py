"""Sessions whose workspaces lie inside one another, and Claude's own worktrees."""

import os
import threading
from pathlib import Path

import pytest

from tests.support.lab import ALLOW, bash, git
from tests.support.recorded import Slow, recorded
from turnback.engine.api import record_turns
from turnback.engine.recording.recorder import Recorder
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.turn_log import read_logs

ENTER = {"name": "EnterWorktree", "input": {"name": "w"}}
EXIT = {"name": "ExitWorktree", "input": {"action": "keep"}}
MAY_MOVE = (*ALLOW, "--allow", "EnterWorktree", "--allow", "ExitWorktree")


def during_a_command(lab, cwd, command, meanwhile):
    """A recorded session in `cwd`, whose one command lasts until `meanwhile` is done."""
    os.mkfifo(began := lab.home / "began")
    os.mkfifo(done := lab.home / "done")

    def other():
        began.read_text()
        try:
            meanwhile()
        finally:
            done.write_text("")

    thread = threading.Thread(target=other, daemon=True)
    thread.start()
    waiting = bash(f"{command}; : > {began}; cat {done}")
    session = lab.sdk("OURS", waiting, wrap=record_turns, cwd=cwd)
    thread.join()
    return session


def kinds(result):
    return [(notice["kind"], *notice["paths"]) for notice in result["notices"]]


@pytest.mark.parametrize(("ours", "theirs"), [("", "pkg"), ("pkg", "")])
def test_an_edit_that_another_session_recorded_is_left(lab, ours, theirs):
    lab.put("pkg/x", "x")
    git(lab.project / "pkg", "init", "-q")

    def edit():
        write = lab.write("pkg/new/theirs", "t")
        lab.sdk("THEIRS", write, wrap=record_turns, cwd=lab.project / theirs)

    session = during_a_command(lab, lab.project / ours, "touch ours", edit)
    undone = lab.cli("undo", session)
    assert (undone["changed"], undone["doubts"]) == (["ours"], [])
    assert lab.text("pkg/new/theirs") == "t"


@pytest.mark.parametrize("step", ["unrecorded edit", "command"])
def test_undo_asks_about_what_a_nested_session_may_have_written(lab, step):
    lab.put("pkg/x", "x")
    write = bash("touch theirs") if step == "command" else lab.write("pkg/theirs", "t")
    session = during_a_command(
        lab, lab.project, "touch ours", lambda: lab.sdk("THEIRS", write, cwd=lab.project / "pkg")
    )
    assert kinds(lab.cli("undo", session, status=3)) == [("other_session",)]


def test_an_edit_on_top_of_the_commands_own_change_proves_nothing(lab):
    def event(prompt, name, tool, **more):
        fields = {"prompt_id": prompt, "tool_use_id": prompt, "cwd": str(lab.project), **more}
        fields |= {"hook_event_name": name, "tool_name": tool}
        assert Recorder(lab.folders, Limits()).record(fields) is None

    event("ours", "PreToolUse", "Bash")
    lab.put("both", "the command's")
    for name in ("both", "theirs", "theirs"):
        given = {"file_path": str(lab.project / name)}
        event("other", "PreToolUse", "Write", tool_input=given)
        lab.put(name, str(lab.tree()))
        event("other", "PostToolUse", "Write", tool_input=given)
    event("ours", "PostToolUse", "Bash")
    assert read_logs(lab.folders.data, ["ours"])[-1].not_by_call == ("theirs",)


def test_a_session_is_in_the_worktree_from_the_turn_that_enters_to_the_one_that_leaves(lab):
    lab.put("a.txt", "one\n")
    lab.commit()
    worktree = lab.project / ".claude/worktrees/w"
    session = lab.run("ENTER", ENTER, bash("echo two >> a.txt"), flags=MAY_MOVE)
    assert lab.rows()[session]["cwd"] == str(worktree)

    copy = Path(lab.cli("fork", session, "--worktree")["cwd"])
    assert (copy / "a.txt").read_text() == "one\ntwo\n"

    undone = lab.cli("undo", session)
    assert (undone["changed"], kinds(undone)) == (
        ["a.txt"],
        [("new_worktree", ".claude/worktrees/w")],
    )
    assert git(worktree, "status", "--porcelain") == ""

    fork = lab.fork(session, "FORK", bash("touch forked"))
    assert (fork["cwd"], (worktree / "forked").exists()) == (str(worktree), True)
    lab.run("EXIT", EXIT, on=session, flags=MAY_MOVE)
    assert lab.rows()[session]["cwd"] == str(lab.project)


def test_a_fork_that_enters_a_worktree_goes_on_there(lab):
    lab.commit()
    fork = lab.fork(lab.run("FIRST"), "ENTER", ENTER, flags=MAY_MOVE[4:])["id"]
    lab.run("WORK", bash("touch made"), on=fork)
    assert lab.rows()[fork]["cwd"] == str(lab.project / ".claude/worktrees/w")
    assert lab.cli("undo", fork)["changed"] == ["made"]


def test_a_backup_of_the_main_checkout_is_not_taken_for_the_worktrees(lab):
    lab.put("a.txt", "one\n")
    lab.commit()
    inside = ".claude/worktrees/w/a.txt"
    steps = (*lab.edit("a.txt", "one", "main"), ENTER, *lab.edit(inside, "one", "worktree"))
    session = lab.sdk("WORK", *steps, allowed_tools=["EnterWorktree", "Edit"])
    assert ("no_backup", "a.txt") in kinds(lab.cli("undo", session, "--yes"))
    assert (lab.text("a.txt"), lab.text(inside)) == ("one\n", "worktree\n")


def test_an_edit_by_a_session_in_a_subfolder_of_no_repository_is_left(lab):
    lab.put("pkg/x", "x")

    def while_another_session_writes(top):
        (top / "ours").touch()
        lab.project = top / "pkg"
        recorded(lab, lab.write("theirs", "t"))
        lab.project = top

    session = recorded(lab, Slow(while_another_session_writes))
    assert lab.cli("undo", session, "--yes")["changed"] == ["ours"]
    assert lab.text("pkg/theirs") == "t"
