"""What a command reads, and how often it runs git, as the project's history grows.

The benchmarks time these things. These tests hold the counts that the times come from.
"""

from itertools import pairwise
from typing import NamedTuple

import pytest

from tests.support.counting import counted
from tests.support.lab import git
from tests.support.recorded import recorded


class Reads(NamedTuple):
    turn_logs: int
    git_runs: int


def cost_of(lab, *command):
    lab.cli(*command)  # which builds the indexes
    with counted() as cost:
        lab.cli(*command)
    return Reads(len(cost.files_under(lab.folders.data / "turns")), len(cost.git_runs))


@pytest.fixture
def session(lab):
    """A session on the git branch `work`, whose one turn changed `cart.py`."""
    lab.set_git_identity()
    lab.put("cart.py", "a\n")
    lab.commit()
    git(lab.project, "switch", "-c", "work")
    return recorded(lab, "echo b >> cart.py")


def test_unrelated_turns_add_nothing_to_what_is_read(lab, session):
    expected = {
        ("list",): Reads(0, 0),
        ("search", "file:cart.py"): Reads(0, 0),
        ("blame", "cart.py"): Reads(0, 0),
        ("diff", session, "--turn", 1): Reads(1, 0),
        ("undo", session, "--dry-run"): Reads(1, 0),
    }
    for number in range(2):
        recorded(lab, f"echo 1 > other{number}")
        recorded(lab, f"echo 1 > own{number}", on=session)
        assert {command: cost_of(lab, *command) for command in expected} == expected


def test_an_early_turns_patch_reads_no_more_of_the_store_after_later_turns(lab, session):
    def files_read():
        lab.plain("diff", session, "--turn", 1)
        with counted() as cost:
            lab.plain("diff", session, "--turn", 1)
        return len(cost.files_under(lab.folders.data))

    recorded(lab, "echo 1 > own0", on=session)
    at_first = files_read()
    for number in range(1, 5):
        recorded(lab, f"echo 1 > own{number}", on=session)
    assert files_read() == at_first > 0


@pytest.mark.parametrize(
    ("command", "for_each_turn"),
    [
        (("diff", "ID"), Reads(turn_logs=1, git_runs=0)),
        (("show", "ID"), Reads(turn_logs=1, git_runs=0)),
        (("log",), Reads(turn_logs=2, git_runs=1)),
        (("review", "--since", "main"), Reads(turn_logs=2, git_runs=1)),
        (("commit", "--reword", "OLDEST", "-m", "Other", "--dry-run"), Reads(1, 1)),
    ],
    ids=lambda value: value[0] if isinstance(value[0], str) else "",
)
def test_each_turn_that_commits_costs_the_same(lab, session, command, for_each_turn):
    costs = []
    for commits in (1, 2, 3):
        recorded(lab, f"echo 1 > {commits}; git add {commits}; git commit -qm Add", on=session)
        names = {"ID": session, "OLDEST": f"work~{commits - 1}"}
        costs.append(cost_of(lab, *(names.get(word, word) for word in command)))
    for fewer, more in pairwise(costs):
        added = Reads(more.turn_logs - fewer.turn_logs, more.git_runs - fewer.git_runs)
        assert added == for_each_turn
