"""Whom a bisect blames when several wrote at once, and what it does with a flawed snapshot."""

import pytest

from tests.support.recorded import recorded
from turnback.storage.snapshots import turn_log
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import LeftOut, unknown
from turnback.storage.snapshots.trees import Trees


def rerecord(lab, change):
    """`change` gets the only turn's observations: start, each call's open and close, and end."""
    (log,) = (lab.folders.data / "turns").iterdir()
    observations = change(*turn_log.read_log(log))
    log.unlink()
    for observation in observations:
        turn_log.append(lab.folders.data, log.stem, observation)


def bisect(lab, session, status=0):
    return lab.cli("bisect", session, "--check", "test ! -e bug", status=status)


@pytest.mark.parametrize("mine, by, step", [("bug", "unknown", None), ("other", "agent", 1)])
def test_what_a_person_saved_while_a_command_waited_is_a_moment_of_its_own(lab, mine, by, step):
    session = recorded(lab, "touch bug other")
    rerecord(lab, lambda *seen: [*seen[:2], seen[2]._replace(not_by_call=(mine,)), seen[3]])
    found = bisect(lab, session)
    assert (found["by"], found["step"], found["changed"]) == (by, step, ["bug"])


def test_commands_that_ran_together_are_not_told_apart(lab):
    session = recorded(lab, "touch bug", "touch other")

    def together(start, open_1, close_1, open_2, close_2, end):
        return [start, open_1, open_2._replace(tree=start.tree), close_1, close_2, end]

    rerecord(lab, together)
    found = bisect(lab, session)
    assert (found["turn"], found["step"], found["by"]) == (1, None, "agent")
    assert (found["first_fail"]["steps"], found["take_out"]) == ([1, 2], None)


def test_an_edit_made_while_a_command_ran_stays_when_the_command_is_taken_out(lab):
    session = recorded(lab, "touch other", "touch bug")

    def nested(start, open_1, close_1, open_2, close_2, end):

        written = Trees(ObjectStore(lab.folders.data)).lookup(end.tree, "other")
        edit = [
            open_1._replace(tree="", files={"other": None}),
            close_1._replace(tree="", files={"other": written}),
        ]
        return [start, open_2._replace(tree=start.tree), *edit, close_2, end]

    rerecord(lab, nested)
    assert bisect(lab, session)["step"] == 2
    lab.cli("rewind", session, "--before", 1, "--step", 2, "--only-step")
    assert set(lab.tree()) == {"other"}


def test_a_formatters_work_on_an_edit_belongs_to_that_step(lab):
    session = recorded(lab, "echo draft > bug", "echo formatted > bug")

    def formatted(start, open_1, close_1, open_2, close_2, end):
        draft = Trees(ObjectStore(lab.folders.data)).lookup(close_1.tree, "bug")
        edit = [
            open_1._replace(tree="", files={"bug": None}),
            close_1._replace(tree="", files={"bug": draft}),
        ]
        return [start, *edit, end._replace(changed_at={"bug": open_1.time})]

    rerecord(lab, formatted)
    found = lab.cli("bisect", session, "--check", "! grep formatted bug")
    assert (found["step"], found["by"], found["today"]) == (1, "agent", "pass")
    assert lab.cli(*found["take_out"].split()[1:])["changed"] == ["bug"]


def test_a_moment_with_a_file_that_could_not_be_read_is_skipped(lab):
    session = recorded(lab, "touch a", "touch bug")

    def flawed(start, open_1, close_1, open_2, close_2, end):
        busy = close_2._replace(tree="", files={"bug": unknown(LeftOut.BUSY)})
        return [start, open_1, close_1, open_2, busy, end]

    rerecord(lab, flawed)
    found = bisect(lab, session, status=1)
    assert found["outcome"] == "range"
    assert [notice["kind"] for notice in found["notices"]] == ["partly_known"]


def test_a_worktree_fork_is_bisected_through_its_parents_turns(lab):
    lab.commit()
    parent = recorded(lab, "touch bug")
    fork = lab.cli("fork", parent, "--worktree")
    found = bisect(lab, recorded(lab, "touch a", on=fork["id"]))
    assert (found["turn"], found["step"], found["today"]) == (1, 1, "pass")
    assert lab.cli(*found["take_out"].split()[1:])["changed"] == ["bug"]
    assert set(lab.tree()) == {"bug"}  # it went from the fork's own files
