"""Forks that shared one directory, and so lie on top of each other in its files."""

import pytest

from tests.support.numbered_lines import LINES, changed, edit
from tests.support.recorded import recorded


@pytest.fixture
def fork(lab):
    lab.put("a", LINES)
    parent = recorded(lab)
    return lambda *steps: recorded(lab, *steps, on=lab.cli("fork", parent)["id"])


def test_forks_that_changed_neighbouring_lines_never_conflict(lab, fork):
    forks = {"a": fork(edit(2, to="a")), "b": fork(edit(3, to="b")), "c": fork(edit(3, 4, to="c"))}
    expected = {"a": ["a 2"], "b": ["b 3"], "c": ["c 3", "c 4"]}
    for name in "bacab":
        lab.cli("adopt", forks[name])
        assert changed(lab) == expected[name]


def test_a_fork_that_was_resumed_while_taken_out_comes_back_whole(lab, fork):
    first, second = fork(edit(2, 8, to="a")), fork(edit(3, to="b"))
    lab.cli("adopt", second)
    recorded(lab, edit(4, 8, to="more"), on=first)
    assert (
        lab.cli("compare", first, second, "--check", "grep -v line a")["a"]["check"]["output"]
        == "a 2\nmore 4\nmore 8\n"
    )
    lab.cli("adopt", first)
    assert changed(lab) == ["a 2", "more 4", "more 8"]


def test_undoing_an_adopted_fork_does_not_uncover_the_one_it_wrote_over(lab, fork):
    fork(edit(2, to="a"))
    last = fork(edit(2, to="b"))
    lab.cli("adopt", last)
    lab.cli("undo", last)
    assert lab.text("a") == LINES


def test_a_passage_that_a_fork_built_on_stays_and_is_named(lab, fork):
    fork("sed -i '2s/.*/def a():\\n    one\\n    two/' a")
    last = fork("sed -i s/two/three/ a")
    assert [(n["kind"], n["paths"]) for n in lab.cli("adopt", last)["notices"]] == [
        ("wrote_over", ["a"])
    ]
    assert changed(lab) == ["def a():", "    one", "    three"]


def test_a_persons_line_that_a_fork_wrote_over_comes_back_without_it(lab, fork):
    first = fork(edit(2, to="a"))
    lab.put("a", lab.text("a").replace("line 8", "mine"))
    fork(edit(8, to="b"))
    lab.cli("adopt", first)
    assert changed(lab) == ["a 2", "mine"]


def test_a_persons_edit_of_a_relatives_line_is_a_conflict_however_old(lab, fork):
    fork(edit(2, to="a"))
    lab.put("a", lab.text("a").replace("a 2", "a 2, improved"))
    last = fork(edit(8, to="b"))
    assert lab.cli("adopt", last, status=3)["conflicts"] == ["a"]
