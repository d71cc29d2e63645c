"""Finding the turn and the step that broke a check, and taking that step out."""

import math
import shlex

import pytest

from tests.support.lab import bash
from tests.support.recorded import recorded
from turnback.storage.snapshots import turn_log

CHECK = "! grep -q BUG app"
BREAK = "sed -i.bak s/two/BUG/ app && rm app.bak"


@pytest.fixture(autouse=True)
def app(lab):
    return lab.put("app", "one\ntwo\nthree\nfour\nfive\nsix\n")


def edit(old, new):
    return lambda folder: (folder / "app").write_text(
        (folder / "app").read_text().replace(old, new)
    )


def turns(lab, *each, on=None):
    for steps in each:
        on = recorded(lab, *steps, on=on)
    return on


def bisect(lab, session, check=CHECK, *flags, status=0):
    return lab.cli("bisect", session, "--check", check, *flags, status=status)


def where(found):
    return found["turn"], found["step"], found["by"]


def take_out(lab, found, status=0):
    return lab.cli(*shlex.split(found["take_out"])[1:], status=status)


def told(found, kind):
    return " ".join(notice["text"] for notice in found["notices"] if notice["kind"] == kind)


def newest_log(lab):
    return max(
        (lab.folders.data / "turns").iterdir(), key=lambda log: turn_log.read_log(log)[0].time
    )


def test_it_finds_the_step_and_takes_out_only_that(lab, app):
    steps = [edit("one", "ONE"), "true", f"{BREAK}; touch junk", edit("three", "THREE")]
    session = turns(lab, ["touch a"], steps, [edit("five", "FIVE")])
    app.write_text(app.read_text() + "mine\n")
    before = lab.tree()
    found = bisect(lab, session)
    assert where(found) == (2, 3, "agent")
    assert (found["changed"], found["today"]) == (["app", "junk"], "pass")
    assert lab.tree() == before
    assert take_out(lab, found)["changed"] == ["app", "junk"]
    assert app.read_text() == "ONE\ntwo\nTHREE\nfour\nFIVE\nsix\nmine\n"
    again = bisect(lab, session)
    assert (again["take_out"], again["today"]) == (None, "pass")
    lab.cli("redo", session)
    assert lab.tree() == before


def test_the_rest_of_the_turn_can_still_be_undone(lab, app):
    before = lab.tree()
    session = recorded(lab, edit("one", "ONE"), BREAK, edit("three", "THREE"))
    lab.cli("rewind", session, "--before", 1, "--step", 2, "--only-step")
    lab.cli("undo", session)
    assert lab.tree() == before


def test_a_later_step_on_the_same_line_is_a_conflict(lab, app):
    session = recorded(lab, BREAK, edit("BUG", "BUG, reworded"), edit("six", "SIX"))
    before = lab.tree()
    refused = lab.cli("rewind", session, "--before", 1, "--step", 1, "--only-step", status=3)
    assert (refused["conflicts"], lab.tree()) == (["app"], before)
    found = bisect(lab, session)
    assert (found["conflicts"], found["today"]) == (["app"], "pass")
    take_out(lab, found)
    assert app.read_text() == "one\ntwo\nthree\nfour\nfive\nSIX\n"


def test_the_text_shows_the_diff_and_says_when_today_still_fails(lab):
    session = turns(lab, ["touch a", BREAK], [edit("six", "BUG")])
    text = lab.plain("bisect", session, "--check", CHECK)
    assert "-two\n+BUG\n" in text
    assert "Step 2 of turn 1 broke it." in text
    assert "still fail without it" in text
    assert f"turnback rewind {session[:8]} --before 1 --step 2 --only-step\n" in text
    assert where(lab.cli("bisect", session)) == (1, 2, "agent")  # with the remembered command


def test_the_checks_are_few_and_equal_trees_are_one_moment(lab):
    busy = [[f"touch {n}a", "true", f"touch {n}b", "touch x", "rm x"] for n in range(6)]
    session = turns(lab, *busy[:4], ["touch y", BREAK], *busy[4:])
    runs = lab.root / "runs"
    found = bisect(lab, session, f"echo >> {runs}; {CHECK}")
    assert (where(found), found["moments"]) == ((5, 2, "agent"), 15)
    assert found["checks"] == len(runs.read_text()) <= math.log2(15) + 5


def test_a_slip_that_the_turn_mended_is_not_blamed(lab):
    slip = ["touch a", BREAK, "touch b", "touch c", edit("BUG", "2")]
    assert where(bisect(lab, turns(lab, slip, [edit("six", "BUG")]))) == (2, 1, "agent")


def test_both_ends_are_confirmed(lab, app):
    session = turns(lab, ["touch a"], ["touch b"], ["rm a"])
    start = bisect(lab, session, "test -e a", status=3)
    assert start["error"] == "The check already fails at the start of turn 1."
    assert where(bisect(lab, session, "test -e a", "--from", 1)) == (3, 1, "agent")
    end = bisect(lab, session, status=3)
    assert (end["outcome"], end["today"], end["turn"]) == ("end_passes", "pass", None)
    assert "before turn 3" in bisect(lab, session, CHECK, "--from", 3, status=2)["error"]


def test_a_break_between_turns_is_not_laid_on_the_agent(lab, app):
    session = recorded(lab, "touch a")
    app.write_text("BUG")
    found = bisect(lab, turns(lab, ["touch b"], ["touch c"], on=session))
    assert (where(found), found["take_out"]) == ((2, None, "unknown"), None)
    assert found["first_fail"]["at"] == "start"


def test_nor_is_a_break_between_steps(lab):
    session = recorded(lab, "touch a", BREAK, "touch b")
    log = newest_log(lab)
    lines = log.read_text().split("\n")
    log.write_text("\n".join(lines[:4] + lines[6:]))  # no hook saw the second call
    found = bisect(lab, session)
    assert where(found) == (1, None, "unknown")
    assert found["first_fail"]["text"] == "a change after step 1 of turn 1"
    assert told(found, "call_not_closed")


def test_skipped_moments_are_named_and_leave_a_range(lab):
    session = turns(lab, ["touch a"], ["touch wip"], [BREAK], ["rm wip"], ["touch b"])
    found = bisect(lab, session, f"test -e wip && exit 125; {CHECK}", status=1)
    assert (found["outcome"], where(found)) == ("range", (None, None, "unknown"))
    assert (found["last_pass"]["turn"], found["first_fail"]["turn"]) == (2, 4)
    assert "the end of turn 2, the end of turn 3" in told(found, "untestable")
    ends = f"test -e a && ! test -e b || exit 125; {CHECK}"
    assert where(bisect(lab, session, ends)) == (3, 1, "agent")
    assert bisect(lab, session, "exit 125", status=1)["outcome"] == "untestable"


@pytest.mark.parametrize("unrecorded, expected", [(2, "range"), (1, "found")])
def test_a_turn_without_snapshots_is_skipped_and_named(lab, unrecorded, expected):
    session = None
    for number, step in enumerate(["touch a", BREAK, "touch b"], 1):
        session = recorded(lab, step, on=session)
        if number == unrecorded:
            newest_log(lab).unlink()
    found = bisect(lab, session, status=int(expected == "range"))
    assert (found["outcome"], found["turn"]) == (expected, 2 if expected == "found" else None)
    assert f"the end of turn {unrecorded}" in told(found, "partly_known")


@pytest.mark.parametrize(
    "ending, said", [("exit 128", "exited with 128"), ("kill $$", "signal 15"), ("sleep 9", "time")]
)
def test_no_verdict_aborts(lab, ending, said):
    flags = ["--timeout", 0.05] if said == "time" else []
    found = bisect(lab, recorded(lab, BREAK), ending, *flags, status=1)
    assert (found["outcome"], found["checks"], found["turn"]) == ("aborted", 1, None)
    assert said in found["error"]


def test_without_any_snapshots_every_moment_is_skipped_and_named(lab, world):
    session = world.session().turn("One").turn("Two").save()
    found = bisect(lab, session.id, status=3)
    assert (found["outcome"], found["checks"], found["turn"]) == ("unrecorded", 0, None)
    assert "the end of turn 1, the end of turn 2" in told(found, "partly_known")


def test_real_edits_are_steps_and_an_ignored_file_is_no_moment(lab, app):
    lab.put(".gitignore", ".env\n")
    lab.commit()
    steps = [lab.write(".env", "x"), *lab.edit("app", "two", "BUG"), lab.write("new/file", "x")]
    found = bisect(lab, lab.run("Work", *steps, bash("touch a")))
    assert (where(found), found["moments"]) == ((1, 2, "agent"), 4)
    take_out(lab, found)
    assert "BUG" not in app.read_text()
    assert {".env", "new/file", "a"} <= set(lab.tree())
