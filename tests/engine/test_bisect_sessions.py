"""A bisect among several sessions, the person and turnback's own operations."""

import os
import shlex

import pytest

from tests.support.recorded import Slow, recorded
from turnback.engine.files import branch_files
from turnback.storage.snapshots import turn_log

CHECK = "test ! -e bug"


@pytest.fixture(autouse=True)
def in_project(lab):
    lab.put("app", "one\n")
    os.chdir(lab.project)


@pytest.fixture(params=["session", "project"])
def bisect(lab, request):
    """Both ways of looking must name the same culprit."""

    def run(session, check=CHECK, status=0):
        where = session if request.param == "session" else "--all-sessions"
        return lab.cli("bisect", where, "--check", check, status=status)

    return run


def everywhere(lab, check=CHECK, status=0):
    return lab.cli("bisect", "--all-sessions", "--check", check, status=status)


def who(found):
    return found["id"], found["turn"], found["step"], found["by"]


def follow(lab, command):
    return lab.cli(*shlex.split(command)[1:])


def meanwhile(lab, *steps, on=None):
    """A step during which another session has a whole turn. Its id lands in the list."""
    ids = []
    return lambda _: ids.append(recorded(lab, *steps, on=on)), ids


def test_another_sessions_step_is_named_and_undone(lab, bisect):
    mine = recorded(lab, "touch a")
    other = recorded(lab, "touch b", "touch bug", "touch c", prompt="Add Logging")
    recorded(lab, "touch d", on=mine)
    found = bisect(mine)
    assert (who(found), found["today"]) == ((other, 1, 2, "agent"), "pass")
    assert found["first_fail"]["text"] == "step 2 of turn 1 of “Add Logging”"
    assert follow(lab, found["take_out"])["changed"] == ["bug"]


def test_a_break_after_the_sessions_last_turn_is_followed(lab, bisect):
    mine, other = recorded(lab, "touch a"), recorded(lab, "touch b")
    recorded(lab, "touch bug", on=other)
    recorded(lab, "touch c")
    lab.put("mine", "stays")
    found = bisect(mine)
    assert who(found) == (other, 2, 1, "agent")
    follow(lab, found["rewind"])
    assert set(lab.tree()) == {"app", "a", "b", "mine"}


@pytest.mark.parametrize("by_edit_tool", [False, True])
def test_a_break_during_my_slow_command_is_the_other_sessions(lab, bisect, by_edit_tool):
    step, ids = meanwhile(lab, "touch b", lab.write("bug", "") if by_edit_tool else "touch bug")
    mine = recorded(lab, "touch a", Slow(step), "touch c")
    assert who(bisect(mine)) == (ids[0], 1, 2, "agent")


def test_a_command_keeps_a_change_that_another_session_saw_first(lab, bisect):
    watch, _ = meanwhile(lab, "touch b")
    mine = recorded(lab, "touch a", lambda folder: ((folder / "bug").touch(), watch(folder)))
    found = bisect(mine)
    assert (who(found), found["changed"]) == ((mine, 1, 2, "agent"), ["bug"])


def test_an_edit_is_checked_with_what_another_session_wrote_before_it(lab, bisect):
    class AfterTheOther(dict):
        """An edit, before whose first hook another session has a turn."""

        def __getitem__(self, key):
            if key == "name":
                recorded(lab, "touch b")
            return super().__getitem__(key)

    mine = recorded(lab, "touch a", AfterTheOther(lab.write("c", "")), "touch d")
    found = bisect(mine, "! test -e b -a -e c")
    assert (who(found), found["changed"]) == ((mine, 1, 2, "agent"), ["c"])


@pytest.mark.parametrize("goes_on", [True, False])
def test_an_operation_is_named_and_my_edit_before_it_is_mine(lab, bisect, goes_on):
    lab.put("bug", "")
    other = recorded(lab, "rm bug; echo two >> app")
    mine = recorded(lab, "touch a")
    lab.put("app", "MINE\n\n\none\ntwo\n")
    lab.cli("undo", other)
    if goes_on:
        recorded(lab, "touch b", on=mine)
    found = bisect(mine)
    assert (who(found), found["operation"]) == ((None, None, None, "operation"), 1)
    assert (found["take_out"], found["rewind"]) == (None, None)
    assert bisect(mine, "! grep MINE app")["by"] == "unknown"
    said = lab.plain("bisect", mine, "--check", CHECK)
    assert "The operation “undo turn 1” broke it." in said


def test_an_ignored_file_that_an_operation_wrote_is_in_no_copy(lab, bisect):
    lab.put(".gitignore", "key\n")
    lab.commit()
    lab.put("key", "secret")
    lab.put("bug", "")
    other, mine = recorded(lab, "rm key bug"), recorded(lab, "touch a")
    assert lab.cli("undo", other)["changed"] == ["bug", "key"]
    recorded(lab, "touch b", on=mine)
    found = bisect(mine, f"test -e key && exit 200; {CHECK}")
    assert (found["by"], found["changed"]) == ("operation", ["bug"])


def test_my_own_break_since_the_last_turn_is_mine(lab, bisect):
    mine = recorded(lab, "touch a")
    recorded(lab, "touch b", prompt="Other")
    lab.put("bug", "")
    found = bisect(mine)
    assert (who(found), found["changed"]) == ((None, None, None, "unknown"), ["bug"])
    said = lab.plain("bisect", mine, "--check", CHECK)
    assert "You broke it after the end of turn 1 of “Other”." in said


def test_the_work_of_a_session_without_hooks_is_not_laid_on_me(lab, bisect):
    mine = recorded(lab, "touch a")
    logs = set((lab.folders.data / "turns").iterdir())
    recorded(lab, "touch bug", prompt="Unseen")
    (log,) = set((lab.folders.data / "turns").iterdir()) - logs
    log.unlink()
    recorded(lab, "touch b", on=mine)
    found = bisect(mine, status=1)
    assert found["outcome"] == "range"
    assert "turn 1 of “Unseen”" in found["notices"][0]["text"]


def test_going_back_reads_only_the_records_that_it_checks(lab, monkeypatch):
    sessions = [None, None]
    for number in range(24):
        steps = ["touch bug" if number == 13 else f"touch {number}"]
        sessions[number % 2] = recorded(lab, *steps, on=sessions[number % 2])
    read, read_record = set(), branch_files.read_record
    monkeypatch.setattr(
        branch_files, "read_record", lambda *given: read.add(given[1].key) or read_record(*given)
    )
    found = everywhere(lab, f"test -e 20 && exit 1; {CHECK}")
    assert who(found) == (sessions[1], 7, 1, "agent")
    assert found["checks"] <= 10
    read.clear()
    lab.put("mine", "")
    assert everywhere(lab, "test ! -e mine")["checks"] == 3
    assert len(read) == 1


def test_a_test_that_is_younger_than_the_jump_is_still_found_passing(lab):
    session = None
    for step in ["touch a", "touch t", "touch b", "touch bug", *(f"touch {n}" for n in range(4))]:
        session = recorded(lab, step, on=session)
    assert who(everywhere(lab, f"test -e t || exit 4; {CHECK}")) == (session, 4, 1, "agent")


def test_it_says_when_nothing_passes_and_when_today_does(lab):
    recorded(lab, "touch b", on=recorded(lab, "touch a", prompt="First"))
    never = everywhere(lab, "false", status=3)
    assert (never["outcome"], never["id"], never["checks"]) == ("never_passes", None, 3)
    said = lab.plain("bisect", "--all-sessions", "--check", "false", status=3)
    assert "passes at no recorded moment" in said
    assert "back to the start of turn 1 of “First”" in said
    today = everywhere(lab, status=3)
    assert (today["outcome"], today["today"], today["checks"]) == ("end_passes", "pass", 1)
    assert everywhere(lab, "exit 125", status=1)["outcome"] == "untestable"
    assert "--from" in lab.cli("bisect", "--all-sessions", "--from", 1, status=2)["error"]
    for log in turn_log.log_path(lab.folders.data, "any").parent.iterdir():
        log.unlink()
    assert everywhere(lab, status=3)["outcome"] == "unrecorded"


def test_the_command_runs_in_the_current_directory(lab):
    lab.put("web/page", "")
    lab.commit()
    session = recorded(lab, "touch web/bug")
    os.chdir(lab.project / "web")
    assert who(everywhere(lab)) == (session, 1, 1, "agent")
