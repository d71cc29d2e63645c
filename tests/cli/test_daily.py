"""Commands with no ID, sessions that wait, and the numbers of operations."""

import os

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import git


@pytest.mark.parametrize(
    ("status", "shown", "wish"),
    [("waiting", "waiting", "input needed"), ("busy", "running", None), ("shell", "done", None)],
)
def test_the_list_tells_what_a_live_session_is_doing(lab, world, status, shown, wish):
    session = world.session().turn("Go").save()
    open_in_claude(lab, session.id, lab.project, status, waitingFor="input needed")
    assert [(row["status"], row["waiting_for"]) for row in lab.cli("list")] == [(shown, wish)]
    assert len(lab.cli("list", "--waiting")) == (status == "waiting")


def test_no_id_never_means_a_session_of_another_project(lab, world):
    lab.commit()
    inner, loose = lab.project / "vendor", lab.home / "notes"
    for folder in (inner, loose, lab.project / "src"):
        folder.mkdir()
    git(inner, "init", "-q")
    world.session().turn("Older").save()
    ours = world.session(lab.project / "src").turn("Ours").save()
    for other in (inner, lab.home, lab.root, "/elsewhere"):
        world.session(other).turn("Newer").save()
    assert lab.cli("show")["id"] == ours.id
    assert "Ours" in lab.stderr
    os.chdir(loose)
    assert "No session ran in this project" in lab.cli("undo", status=2)["error"]


def test_a_word_in_the_place_of_an_id_goes_to_the_next_argument(lab, world):
    session = world.session().turn("Go").save()
    assert lab.cli("rename", "Checkout")["title"] == "Checkout"
    assert lab.cli("rename", session.id[:6], "Cart")["title"] == "Cart"
    lab.plain("rename", session.id[:6], status=2)
    planned = lab.cli("try", "First way", "Second way", "--dry-run")["planned"]
    assert [each["prompt"] for each in planned] == ["First way", "Second way"]
    assert "No session's id" in lab.cli("resume", "3f2g", status=2)["error"]
    assert not lab.model.requests


@pytest.mark.parametrize("words", [("delete", "--yes"), ("undo", ""), ("adopt",)])
def test_an_empty_variable_does_not_pick_a_session(lab, world, words):
    session = world.session().turn("Go").save()
    lab.plain(*words, status=2)
    assert session.path.exists()


def test_operations_name_their_session_and_keep_their_numbers(lab, world):
    sessions = []
    for name in "ab":
        session = world.session()
        session.checkpoint(session.user(f"Edit {name}"), {name: "old\n"})
        session.tool(
            "Edit", file_path=str(lab.put(name, "new\n")), old_string="old", new_string="new"
        )
        sessions.append(session.turn("Thanks").save().id)
        lab.cli("undo")
    assert [(row["number"], row["id"]) for row in lab.cli("operations")] == list(
        enumerate(sessions, 1)
    )
    assert "undo turn 1 of ‘Edit a’" in lab.plain("operations").splitlines()[0]
    lab.cli("redo", "--operation", 1)
    assert (lab.text("a"), lab.text("b")) == ("new\n", "old\n")
