"""Commands that run in a session's own shell."""

import sys

from tests.support.lab import bash
from tests.support.recorded import recorded


def test_no_id_means_that_session(lab, monkeypatch):
    mine, other = recorded(lab, "echo 1 > a"), recorded(lab, "echo 2 > b")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", mine)
    assert lab.cli("undo")["changed"] == ["a"]
    lab.cli("undo", other)
    assert lab.cli("redo")["changed"] == ["a"]
    assert lab.cli("show")["id"] == mine


def test_a_session_that_is_not_on_record_never_stands_for_another(lab, monkeypatch):
    recorded(lab, "echo 1 > a")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "0123456789")
    assert "This shell belongs to the session 01234567" in lab.cli("undo", status=2)["error"]
    assert lab.text("a") == "1\n"


def test_an_agent_undoes_its_own_turns_one_after_the_other(lab):
    session = lab.run("One", bash("echo 1 > a"), "Done.")
    recorded(lab, "echo 2 > b", on=session)
    recorded(lab, "echo 3 > other")
    undo = bash(f"{sys.executable} -c 'from turnback.tui.commands.main import main; main()' undo")
    lab.run("Undo twice", undo, undo, "Done.", on=session)
    assert set(lab.tree()) == {"other"}
