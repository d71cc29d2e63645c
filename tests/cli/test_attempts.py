"""try, compare with more than two, and adopt --continue."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.attempts import attempts
from tests.support.lab import ALLOW, bash
from tests.support.recorded import recorded
from turnback.engine.agent.contract import RunResult, Unattended
from turnback.engine.demo.model import tool
from turnback.engine.guard import Guard
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials import attempts as trying
from turnback.storage.config import RunSettings
from turnback.storage.errors import Failure


@pytest.fixture
def parent(lab):
    lab.put("a", "0\n")
    return recorded(lab, "echo 1 > a", prompt="Start")


def test_attempts_run_apart_and_one_that_fails_neither_stops_nor_beats_the_rest(lab, parent):
    lab.model.scripts |= {
        "BROKEN": [{"error": 400}],
        "WRONG": [bash("echo wrong > b")],
        "RIGHT": [bash("seq 3 > b")],
    }
    before, check = lab.tree(), "! grep -s wrong b"
    tried = lab.cli("try", parent, *lab.model.scripts, "--model=haiku", "--check", check, *ALLOW)
    assert [(a["title"], a["status"], a["check"]["exit_code"]) for a in tried["attempts"]] == [
        ("#3 haiku · RIGHT", "done", 0),
        ("#2 haiku · WRONG", "done", 1),
        ("#1 haiku · BROKEN", "error", 0),
    ]
    assert tried["fork_point"]["check"]["exit_code"] == 0
    assert Path(tried["attempts"][0]["cwd"], "b").read_text() == "1\n2\n3\n"
    assert all("haiku" in r["model"] and "Start" in json.dumps(r) for r in lab.model.requests)
    assert lab.tree() == before


def test_a_dry_run_says_what_would_run_and_too_many_are_refused(lab, parent):
    told = lab.plain("try", parent, "A", "--total-budget-usd=1.5", "--at-once=2", "--dry-run")
    assert "3 attempts, 2 at a time" in told
    assert "Each stops at $0.5" in told
    assert "21 attempts" in lab.cli("try", parent, "A", "-n", 21, status=2)["error"]
    assert list(lab.rows()) == [parent]


def run_with(monkeypatch, forks, execute, **limits):
    """The queue alone: `execute` stands in for a whole run."""
    monkeypatch.setattr(trying, "execute", execute)
    batch = trying.Batch(("Go",), RunSettings(), len(forks), **limits)

    async def run():
        catalog, stop = Catalog(), asyncio.Event()
        await catalog.refresh()
        entrants = [trying.Entrant(catalog.find(name), Unattended(), stop) for name in forks]
        return [result.status for result in await trying.run_attempts(catalog, batch, entrants)]

    return asyncio.run(run())


def test_the_queue_ends_once_the_total_is_spent(lab, parent, monkeypatch):
    async def overspend(catalog, spec, listener, stop):
        assert spec.settings.max_budget_usd == 1
        return RunResult(spec.session, spec.cwd, "done", cost=1.6)

    forks = attempts(lab, parent, None, None, None)
    statuses = run_with(monkeypatch, forks, overspend, at_once=1, total_budget_usd=3)
    assert statuses == ["done", "done", "budget"]


def test_a_stop_ends_those_that_run_and_starts_no_more(lab, parent, monkeypatch):
    started = []

    async def hang(catalog, spec, listener, stop):
        started.append(spec.session)
        if len(started) == 2:
            stop.set()
        await stop.wait()
        return RunResult(spec.session, spec.cwd, "interrupted")

    forks = attempts(lab, parent, None, None, None)
    assert run_with(monkeypatch, forks, hang, at_once=2) == ["interrupted"] * 3
    assert sorted(started) == sorted(forks[:2])


def test_no_attempt_is_left_if_a_worktree_cannot_be_made(lab, parent, monkeypatch):
    make, calls = trying.fork_into_worktree, []

    async def second_fails(*given):
        calls.append(given)
        if len(calls) == 2:
            raise Failure("The disk is full.")
        return await make(*given)

    monkeypatch.setattr(trying, "fork_into_worktree", second_fails)
    assert "disk is full" in lab.cli("try", parent, "A", status=1)["error"]
    assert list(lab.rows()) == [parent]
    assert not list(lab.folders.data.glob("worktrees/shop*"))


def test_compare_ranks_any_number_and_groups_identical_results(lab, parent):
    idle, big, small, twin = attempts(lab, parent, "true", "seq 9 > b", "echo > b", "echo > b")
    sides = lab.cli("compare", idle, big, small, twin)["sides"]
    assert [(side["id"], side["rank"], side["same_as"]) for side in sides] == [
        (idle, 4, None),
        (big, 3, None),
        (small, 1, None),
        (twin, 2, small),
    ]
    sides = lab.cli("compare", idle, small, big, "--check", "grep 9 b")["sides"]
    assert [side["rank"] for side in sides] == [3, 2, 1]


def test_siblings_with_one_title_are_numbered_oldest_first(lab, world):
    session = world.session().turn("One")
    first = session.tip
    session.turn("Two").save()
    forks = [session.offline_fork(first).turn(text).save() for text in ("Same", "Same", "Other")]
    assert [lab.rows()[fork.id]["title"] for fork in forks] == ["Same", "Same", "Other"]
    shown = lab.plain("tree").splitlines()
    for fork, title in zip(forks, ["#1 Same", "#2 Same"], strict=False):
        assert any(fork.id[:8] in line and title in line for line in shown)
    assert lab.cli("export", forks[1].id)["title"] == "Same"


def test_a_check_of_attempts_has_a_time_limit(lab, parent):
    tried = lab.cli("try", parent, "Go", "-n", 1, "--check", "sleep 9", "--timeout", 0.05)
    assert tried["attempts"][0]["check"]["timed_out"]
    assert tried["fork_point"]["check"]["timed_out"]


def test_another_attempt_takes_the_place_of_the_one_adopted(lab, parent):
    first, second = attempts(lab, parent, "touch b", "touch c")
    lab.cli("adopt", first)
    lab.cli("adopt", second)
    assert set(lab.tree()) == {"a", "c"}
    lab.cli("adopt", first, "--beside")
    assert set(lab.tree()) == {"a", "b", "c"}


def test_the_winner_goes_on_in_the_project_knowing_of_the_others(lab, parent):
    loser, won = attempts(lab, parent, "echo lost > c", "echo won > b", check="cat b")
    worktree = lab.rows()[won]["cwd"]
    on = lab.cli("adopt", won, "--continue", "--note-others", "--note", "Be brief")["id"]
    remembered = tool("Write", file_path=f"{worktree}/d", content="d")
    lab.run("NEXT", remembered, bash(f"touch {worktree}/e"), on=on)
    assert f"back in the real project, {lab.project}" in lab.sent
    assert "Be brief" in lab.sent
    assert "changed c (+1 -0); `cat b` failed" in lab.sent
    assert "echo won" in lab.sent
    assert set(lab.tree()) == {"a", "b", "d"}
    assert {path.name for path in Path(worktree).iterdir()} == {"a", "b"}

    def differing(other):
        return [file["path"] for file in lab.cli("compare", other, on)["files"]]

    assert (differing(won), differing(loser)) == (["d"], ["b", "c", "d"])
    assert lab.cli("undo", on)["changed"] == ["d"]
    assert lab.cli("undo", on)["changed"] == ["b"]
    assert "Nothing to undo in this fork" in lab.cli("undo", on, status=3)["error"]


def test_switching_winners_needs_no_un_adopt_and_redo_works_from_the_new_branch(lab, parent):
    first, second = attempts(lab, parent, "touch b", "touch c")
    on_first = lab.cli("adopt", first, "--continue")["id"]
    assert lab.cli("adopt", on_first)["changed"] == []
    switched = lab.cli("adopt", second, "--continue")
    assert [notice["kind"] for notice in switched["notices"]] == ["rival_replaced"]
    assert set(lab.tree()) == {"a", "c"}
    assert "no longer adopted" in lab.cli("adopt", on_first, status=3)["error"]
    lab.cli("redo", switched["id"])
    assert set(lab.tree()) == {"a", "b"}
    assert lab.cli("adopt", first, "--continue")["id"] == on_first


def test_a_second_round_keeps_the_first_rounds_winner(lab, parent):
    (first,) = attempts(lab, parent, "touch b")
    on = lab.cli("adopt", first, "--continue")["id"]
    (second,) = attempts(lab, on, "touch c")
    on = lab.cli("adopt", second, "--continue")["id"]
    assert set(lab.tree()) == {"a", "b", "c"}
    assert lab.cli("rewind", on, "--before", 2)["changed"] == ["b", "c"]
    assert set(lab.tree()) == {"a"}


def test_discarded_attempts_come_back_whole_and_what_would_be_lost_is_asked_about(lab):
    lab.put(".gitignore", "*.log\n")
    lab.commit()
    won, lost = attempts(lab, recorded(lab, "true"), "touch b", "echo c > c; touch run.log")
    worktree, picking = Path(lab.rows()[lost]["cwd"]), ("adopt", won, "--continue")
    assert "run.log" in lab.cli(*picking, "--discard-others", status=3)["doubts"][0]
    assert "b" not in lab.tree()
    lab.cli(*picking, "--discard-others", "--yes")
    assert not worktree.exists()
    assert "discarded" in lab.plain("list")
    lab.cli("worktree", "restore", lost)
    assert (worktree / "c").read_text() == "c\n"
    assert "discarded" not in lab.plain("list")


def test_a_worktree_inside_the_project_is_guarded_too():
    guard = Guard("/home/me", ("/home/me/.turnback/copy",), "You are back.")
    assert guard.redirect("/home/me/.turnback/copy/a") == "/home/me/a"
    assert guard.named_in("touch /home/me/.turnback/copy/a")
    assert not guard.named_in("touch /home/me/a")
    assert Guard.parse(guard.settings()["env"]["TURNBACK_GUARD"]) == guard


def test_attempts_from_the_start_of_a_session_in_a_subfolder_come_back_to_it(lab):
    lab.put("src/a", "a")
    lab.commit()
    project, lab.project = lab.project, lab.project / "src"
    parent = recorded(lab, "true")
    lab.model.scripts["AGAIN"] = [bash("touch b")]
    (tried,) = lab.cli("try", parent, "AGAIN", "--after=0", "-n1", *ALLOW)["attempts"]
    on = lab.cli("adopt", tried["id"], "--continue")["id"]
    assert (lab.rows()[on]["cwd"], lab.history(on, "prompt")) == (str(project / "src"), ["AGAIN"])
    assert set(lab.tree()) == {"a", "b"}


def test_a_retry_of_the_winners_turn_takes_its_place(lab, parent):
    first, second = attempts(lab, parent, "touch b", "touch c")
    lab.cli("adopt", first)
    on = lab.cli("adopt", second, "--continue")["id"]
    (retry,) = attempts(lab, on, "touch d", after=1)
    lab.cli("adopt", retry, "--continue")
    assert set(lab.tree()) == {"a", "d"}
