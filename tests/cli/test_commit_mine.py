"""`commit --mine`, from the shells of sessions that share a checkout."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from tests.support.lab import bash, git, subagent
from tests.support.recorded import DENIED, Slow, Stopped, recorded
from turnback.engine.recording.rewind_notice import rewound_since
from turnback.storage.workspace.directory import Workspace

TURNBACK = Path(sys.executable).with_name("turnback")
LINES = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture(autouse=True)
def project(lab):
    lab.put("f", LINES)
    lab.commit()
    git(lab.project, "config", "user.name", "test")
    git(lab.project, "config", "user.email", "test@example.invalid")


def sed(number, text):
    return f"sed -i.old 's/^line {number}$/{text}/' f && rm f.old"


def save(lab, number, text):
    lab.put("f", lab.text("f").replace(f"line {number}\n", f"{text}\n"))


def running(lab, *steps, status="busy", result=None):
    """A session whose last step has not returned."""
    with pytest.MonkeyPatch.context() as patch:  # until it is marked as live, it seems stopped
        patch.setattr("turnback.engine.recording.recorder.end_stopped_turns", lambda *_: None)
        session = recorded(lab, *steps[:-1], Stopped(steps[-1], result))
    (folder := lab.folders.claude / "sessions").mkdir(exist_ok=True)
    process = {"pid": os.getpid(), "sessionId": session, "status": status}
    (folder / f"{session}.json").write_text(json.dumps(process))
    return session


def mine(lab, session, *flags, status=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAUDE_CODE_SESSION_ID", session)
        return lab.cli("commit", "--mine", "-m", session, *flags, status=status)


def changed_in(lab, commit="HEAD"):
    lines = git(lab.project, "show", "--format=", "-U0", commit).splitlines()
    return [line for line in lines if line[:1] in "+-" and line[:3] not in ("+++", "---")]


def test_it_takes_the_running_commands_lines_and_nobody_elses(lab):
    recorded(lab, sed(1, "other"))
    save(lab, 4, "person")
    session = running(lab, *lab.edit("f", "line 2", "edited"), sed(6, "same command"))
    mine(lab, session)
    assert changed_in(lab) == ["-line 2", "+edited", "-line 6", "+same command"]
    assert lab.text("f").startswith("other\nedited\nline 3\nperson\n")


def test_a_command_that_runs_beside_does_not_claim_a_named_file(lab):
    other = running(lab, "true")
    session = running(lab, sed(2, "mine"))
    mine(lab, other, status=3)
    mine(lab, session)
    assert changed_in(lab) == ["-line 2", "+mine"]


@pytest.mark.parametrize(
    "theirs", [sed(8, "theirs"), "sed -i.old /8/d f && rm f.old", "rm f", "chmod +x f"]
)
def test_what_either_of_two_running_commands_may_have_done_stays(lab, theirs):
    session = running(lab, "test -e f")
    running(lab, theirs)
    assert "until you keep it" in mine(lab, session, status=3)["error"]


def test_a_command_that_was_denied_or_waits_has_written_nothing(lab):
    denied = running(lab, "test -e f", result=DENIED)
    waiting = running(lab, "test -e f", status="waiting")
    save(lab, 4, "person")
    mine(lab, denied, status=3)
    session = running(lab, sed(2, "mine"))
    mine(lab, session)
    assert changed_in(lab) == ["-line 2", "+mine"]
    assert waiting not in json.dumps(lab.cli("review"))


def test_a_save_during_the_wait_for_permission_is_not_the_commands(lab, monkeypatch):
    session = running(lab, "test -e f")
    save(lab, 4, "person")
    began = time.time()
    monkeypatch.setattr("turnback.engine.recording.running_commands._start_of_shell", lambda: began)
    mine(lab, session, status=3)


def test_unsure_lines_stay_and_are_named(lab):
    slow = Slow(lambda _: save(lab, 7, "maybe"))
    session = running(lab, *lab.edit("f", "line 2", "sure"), slow, "true")
    assert [notice["kind"] for notice in mine(lab, session)["notices"]] == ["unsure"]
    assert changed_in(lab) == ["-line 2", "+sure"]


def test_it_needs_a_session(lab):
    assert "--session ID" in lab.cli("commit", "--mine", status=2)["error"]
    assert "no turn on record" in mine(lab, "0123456789", status=2)["error"]
    assert "Choose one" in mine(lab, "0123456789", "--split", "turn", status=2)["error"]


def test_a_turn_gets_its_own_commit_and_not_one_made_beside_it(lab):
    other, session = recorded(lab, sed(1, "other")), recorded(lab, sed(2, "mine"))
    recorded(lab, Slow(lambda _: [mine(lab, other), mine(lab, session)]), on=session)
    theirs = git(lab.project, "rev-parse", "HEAD^")
    commits = [entry for entry in lab.cli("log") if entry["text"] == session]
    assert [(c["kind"], c["id"], c["turn"]) for c in commits] == [("commit", session, 2)]
    lab.cli("undo", session, "--git")
    assert git(lab.project, "rev-parse", "HEAD") == theirs


def test_a_quick_command_does_not_get_a_commit_that_was_made_meanwhile(lab):
    other = recorded(lab, sed(1, "other"))
    session = recorded(lab, "echo 1 > a", lambda _: mine(lab, other))
    assert lab.cli("undo", session, "--git")["git"] == []
    assert changed_in(lab) == ["-line 1", "+other"]


def test_lines_that_count_as_another_sessions_unsure_ones_are_named(lab):
    session = running(lab, "test -e f")
    recorded(lab, sed(8, "theirs"))
    assert "may be another session's: lines of f" in mine(lab, session, status=3)["error"]


def test_nobody_is_told_that_the_user_changed_git_unless_the_user_did(lab):
    session, workspace = recorded(lab, sed(2, "mine")), Workspace(lab.folders.data, os.getcwd())
    mine(lab, session)
    assert rewound_since(workspace, 0) == ""
    lab.cli("redo", session)
    assert "changed git" in rewound_since(workspace, 0)


def test_a_subagent_commits_its_sessions_lines_in_the_command_that_wrote_some(lab):
    save(lab, 9, "person")
    lab.model.scripts["Sub"] = [bash(f"{sed(5, 'sub')} && {TURNBACK} commit --mine -m x"), "Done."]
    lab.run("Work", *lab.edit("f", "line 2", "main"), subagent("Sub"), "Done.")
    assert changed_in(lab) == ["-line 2", "+main", "-line 5", "+sub"]


def test_without_hooks_it_commits_the_edits_and_names_the_rest(lab):
    commit = bash(f"{sed(5, 'shell')} && {TURNBACK} commit --mine -m x")
    session = lab.sdk("Work", *lab.edit("f", "line 2", "edited"), commit, "Done.")
    assert changed_in(lab) == ["-line 2", "+edited"]
    assert "no record says who wrote them: lines of f" in lab.sent
    assert lab.history(session, "commits") == [1]
