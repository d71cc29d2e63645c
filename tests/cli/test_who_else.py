"""What another session, git or turnback changed is never called yours."""

import asyncio
import os
import subprocess
from unittest.mock import AsyncMock

import pytest

from tests.support.recorded import Meanwhile, recorded
from turnback.engine.files import others
from turnback.engine.operations.undo import plan_undo
from turnback.engine.sessions.catalog import Catalog

PULL = "git merge -q side"


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    for name in ("own", "theirs", "pulled", "mine", "undone"):
        lab.put(name, "old\n")
    lab.commit()
    os.chdir(lab.project)
    sh("git switch -qc side; echo new > pulled; git commit -qam side; git switch -q main")


def sh(command):
    subprocess.run(command, shell=True, check=True)


@pytest.fixture
def everyone(lab):
    """A function that has another session, turnback, git and a person each change one file."""
    earlier = recorded(lab, "echo new > undone")

    def work():
        work.session = recorded(lab, "echo new > theirs", prompt="Add logging")
        lab.cli("undo", earlier)
        sh(f"{PULL}; echo new > mine")

    return work


def who(files):
    return {file["path"]: (file["by"], file["others"]) for file in files}


def as_expected(other):
    return {
        "mine": ("unknown", []),
        "pulled": ("git", [{"by": "git", "id": None, "turn": None}]),
        "theirs": ("agent", [{"by": "agent", "id": other, "turn": 1}]),
        "undone": (
            "unknown",
            [{"by": "unknown", "id": None, "turn": None, "operation": "undo turn 1"}],
        ),
    }


def test_in_the_changes_of_a_span(lab, everyone):
    session = recorded(lab, "echo 1 > own")
    everyone()
    recorded(lab, "echo 2 > own", on=session)
    expected = as_expected(everyone.session) | {"own": ("agent", [])}
    for span in (("--from", 1), ("--from", 0), ("--from", 2, "--to", 1)):
        assert who(lab.cli("diff", session, *span)["files"]) == expected


def test_in_the_changes_of_a_turn_and_in_its_undo(lab, everyone):
    session = recorded(lab, "echo 1 > own", Meanwhile(everyone), "echo 2 > own")
    shown = lab.cli("diff", session, "--turn", 1)
    assert who(shown["unattributed"]) == as_expected(everyone.session)
    assert [notice["text"] for notice in shown["notices"]] == [
        "Changed during the turn, outside the agent's tool calls: mine.",
        "Changed during the turn by git: pulled.",
        "Changed during the turn by Add logging · 1: theirs.",
        "Changed during the turn by turnback: undo turn 1: undone.",
    ]

    async def plan():
        await (catalog := Catalog()).refresh()
        return await plan_undo(catalog, catalog.find(session))

    planned = asyncio.run(plan())
    assert {offer.step.path: offer.by for offer in planned.offers} == {
        "own": "",
        "mine": "you",
        "pulled": "git",
        "theirs": "Add logging · 1",
        "undone": "turnback: undo turn 1",
    }
    assert {notice.kind.name: notice.paths for notice in planned.notices if notice.paths} == {
        "UNKNOWN_AUTHOR": ("mine",),
        "BROUGHT_BY_GIT": ("pulled",),
        "KEPT_FOR_SESSION": ("theirs",),
        "KEPT_FOR_OPERATION": ("undone",),
    }


def test_a_file_that_both_changed_names_both(lab):
    session = recorded(lab, "echo 1 > own")
    other = recorded(lab, "echo new > theirs")
    sh("echo more >> theirs")
    recorded(lab, "echo 2 > own", on=session)
    by, others = who(lab.cli("diff", session, "--from", 1)["files"])["theirs"]
    assert (by, [one["id"] for one in others]) == ("unknown", [other, None])


def test_what_i_committed_is_still_mine(lab):
    session = recorded(lab, "echo 1 > own")
    sh("echo new > mine; git commit -qm mine mine; git reset -q HEAD~")
    recorded(lab, "echo 2 > own", on=session)
    assert who(lab.cli("diff", session, "--from", 1)["files"])["mine"] == ("unknown", [])


def test_a_fork_takes_only_my_edits_as_mine(lab, everyone):
    session = recorded(lab, "echo 1 > own")
    everyone()
    fork = lab.cli("fork", session, "--worktree", "--files", "edited")
    assert {notice["kind"]: notice["paths"] for notice in fork["notices"]} == {
        "by_session_since": ["theirs"],
        "by_git_since": ["pulled"],
        "operated_on_since": ["undone"],
    }
    os.chdir(fork["cwd"])
    held = subprocess.check_output(["cat", "mine", "theirs", "pulled"], text=True)
    assert held.split() == ["new", "old", "old"]


def test_authors_are_looked_up_only_for_the_files_that_diff_prints(lab, everyone, monkeypatch):
    session = recorded(lab, "echo 1 > own")
    everyone()
    recorded(lab, "echo 2 > own", on=session)
    monkeypatch.setattr(others, "read_causes", read_causes := AsyncMock(wraps=others.read_causes))

    assert list(who(lab.cli("diff", session, "--from", 0, "--path", "own")["files"])) == ["own"]
    assert read_causes.call_count == 0

    shown = lab.cli("diff", session, "--from", 0, "--path", "theirs")
    assert who(shown["files"]) == {"theirs": as_expected(everyone.session)["theirs"]}


def test_a_piped_patch_of_a_turn_says_who_else_changed_files_meanwhile(lab, everyone):
    session = recorded(lab, "echo 1 > own", Meanwhile(everyone), "echo 2 > own")
    lab.plain("diff", session, "--turn", 1, "--path", "theirs")
    assert "Changed during the turn by Add logging · 1: theirs." in lab.stderr
    assert "pulled" not in lab.stderr
