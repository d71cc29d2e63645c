"""Taking a whole project back, across its sessions."""

import random

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import recorded, recorded_fork

BASE = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture(autouse=True)
def project(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", BASE)
    lab.commit()


def edit(line, text):
    return f"sed -i '{line}s/.*/{text}/' a"


def rewind(lab, session, before, *flags):
    return lab.cli("rewind", session, "--before", before, "--all-sessions", *flags)


def test_later_turns_of_all_sessions_go_in_one_operation_and_my_edits_stay(lab):
    first = recorded(lab, edit(2, "stays"))
    second = recorded(lab, edit(5, "five"), "echo new > b")
    recorded(lab, edit(5, "over it"), edit(6, "next to it"), on=first)
    lab.put("a", lab.text("a").replace("line 18", "mine"))
    recorded(lab, edit(5, "and again"), "rm b", "echo c > c")
    before = lab.tree()
    assert rewind(lab, second, 1)["changed"] == ["a", "c"]
    assert lab.text("a") == BASE.replace("line 2\n", "stays\n").replace("line 18", "mine")
    assert lab.history(first, "undone") == ["no", "yes"]
    assert len(lab.cli("operations")) == 1
    lab.cli("redo", first)
    assert lab.tree() == before


def test_a_turn_that_was_under_way_loses_only_its_later_steps(lab):
    inner = []
    meanwhile = lambda _: inner.append(recorded(lab, edit(9, "inner")))  # noqa: E731
    recorded(lab, edit(2, "early"), meanwhile, edit(15, "late"))
    rewind(lab, inner[0], 1, "--yes")
    assert lab.text("a") == BASE.replace("line 2\n", "early\n")


def test_what_another_session_wrote_during_a_turn_goes_and_is_not_called_kept(lab):
    outer = recorded(lab, edit(2, "outer"), lambda _: recorded(lab, lab.write("b", "inner\n")))
    result = rewind(lab, outer, 1)
    assert (result["changed"], result["unattributed"], result["notes"]) == (["a", "b"], [], [])


def test_a_turn_that_was_undone_does_not_clash_with_what_i_wrote_there_since(lab):
    first = recorded(lab, edit(2, "two"))
    lab.cli("undo", first)
    lab.put("a", BASE.replace("line 2\n", "mine\n"))
    recorded(lab, edit(9, "nine"))
    rewind(lab, first, 1)
    assert lab.text("a") == BASE.replace("line 2\n", "mine\n")
    lab.cli("redo")
    assert lab.history(first, "undone") == ["yes"]


def test_the_commits_of_several_sessions_go_with_git(lab):
    first = recorded(lab, f"{edit(2, 'two')}; git commit -qam one")
    recorded(lab, f"{edit(9, 'nine')}; git commit -qam two")
    rewind(lab, first, 1, "--git")
    assert (git(lab.project, "log", "--format=%s"), lab.text("a")) == ("start", BASE)


def test_a_later_adopt_goes_too(lab):
    first = recorded(lab, edit(2, "two"))
    fork = recorded_fork(lab, first, edit(2, "adopted"), flags=["--worktree"])
    lab.cli("adopt", fork["id"])
    recorded(lab, edit(2, "on top"))
    rewind(lab, first, 1)
    assert lab.text("a") == BASE


def test_each_session_is_told_at_its_next_prompt(lab):
    first, second = lab.run("ONE", bash("echo 1 > b")), lab.run("TWO", bash("echo 2 > c"))
    rewind(lab, first, 1)
    for session in (first, second):
        lab.run("NEXT", on=session)
        assert "b (deleted), c (deleted)" in lab.sent


@pytest.mark.parametrize("seed", range(3))
def test_it_reaches_the_files_before_any_turn_of_any_session(lab, seed):
    rng, sessions, moments = random.Random(seed), [None] * 3, []
    for number in range(7):
        at, files = rng.randrange(3), lab.tree()
        steps = [edit(rng.randint(1, 4), f"turn {number}"), "sed -i 2d a", f"echo {number} >> b"]
        sessions[at] = recorded(lab, *rng.sample(steps, 2), on=sessions[at])
        moments.append((sessions[at], sum(m[0] == sessions[at] for m in moments) + 1, files))
    for session, number, files in sorted(rng.sample(moments, 3), key=moments.index, reverse=True):
        rewind(lab, session, number)
        assert lab.tree() == files
