"""Forks that share a directory can run at once, and write the same file."""

import pytest

from tests.support.lab import git
from tests.support.numbered_lines import LINES, changed
from tests.support.recorded import Meanwhile, Slow, recorded


@pytest.fixture
def forks(lab):
    lab.put("a", LINES)
    lab.commit()
    parent = recorded(lab, "true")
    return [lab.cli("fork", parent)["id"] for _ in range(2)]


def change(lab, line):
    return lab.edit("a", f"line {line}\n", f"new {line}\n")[-1]


def overlap(lab, forks, before, after):
    """The second fork's whole turn runs between two steps of the first's."""
    outer, inner = forks
    steps = [change(lab, line) for line in before]
    steps.append(Meanwhile(lambda: recorded(lab, change(lab, 5), on=inner)))
    recorded(lab, *steps, *(change(lab, line) for line in after), on=outer)


ORDERS = pytest.mark.parametrize(
    ("before", "after"),
    [([], [2, 8]), ([2], [8]), ([2, 8], [])],
    ids=["writes later", "writes around", "writes earlier"],
)


@ORDERS
def test_both_turns_are_in_and_each_can_be_undone(lab, forks, before, after):
    overlap(lab, forks, before, after)
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["no", "no"]
    lab.cli("undo", forks[1], "--yes")
    assert changed(lab) == ["new 2", "new 8"]
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["no", "yes"]
    lab.cli("undo", forks[0], "--yes")
    assert changed(lab) == []


@ORDERS
def test_an_adopt_leaves_just_that_forks_lines(lab, forks, before, after):
    overlap(lab, forks, before, after)
    lab.cli("adopt", forks[1], "--yes")
    assert changed(lab) == ["new 5"]
    lab.cli("adopt", forks[0], "--yes")
    assert changed(lab) == ["new 2", "new 8"]


@ORDERS
def test_each_forks_diff_has_just_its_lines(lab, forks, before, after):
    overlap(lab, forks, before, after)
    patches = [lab.plain("diff", fork).splitlines() for fork in forks]
    added = [[line for line in patch if line.startswith("+new")] for patch in patches]
    assert added == [["+new 2", "+new 8"], ["+new 5"]]


@ORDERS
def test_git_takes_both_out_and_brings_both_back(lab, forks, before, after):
    overlap(lab, forks, before, after)
    git(lab.project, "stash")
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["yes", "yes"]
    recorded(lab, "true", on=forks[1])
    git(lab.project, "stash", "pop")
    assert [lab.history(fork, "undone")[1] for fork in forks] == ["no", "no"]


def test_a_turn_that_ran_during_a_command_is_in(lab, forks):
    outer, inner = forks

    def command(_folder):
        recorded(lab, change(lab, 5), on=inner)
        lab.put("a", lab.text("a").replace("line 2", "new 2"))

    recorded(lab, Slow(command), on=outer)
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["no", "no"]


def test_a_turn_that_edits_a_file_between_its_making_and_its_next_edit_is_in(lab, forks):
    outer, inner = forks
    meanwhile = Meanwhile(lambda: recorded(lab, *lab.edit("b", "line 5", "new 5"), on=inner))
    recorded(lab, lab.write("b", LINES), meanwhile, *lab.edit("b", "line 8", "new 8"), on=outer)
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["no", "no"]


def test_a_turn_that_a_person_took_out_while_another_ran_is_undone(lab, forks):
    outer, inner = forks

    def try_and_reject():
        recorded(lab, change(lab, 5), on=inner)
        lab.put("a", lab.text("a").replace("new 5", "line 5"))

    recorded(lab, change(lab, 2), Meanwhile(try_and_reject), change(lab, 8), on=outer)
    assert [lab.history(fork, "undone")[-1] for fork in forks] == ["no", "yes"]
